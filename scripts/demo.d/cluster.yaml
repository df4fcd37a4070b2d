# Stand-ins for Istio's CRD and for a registry of units, and four nodes.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: virtualservices.networking.istio.io}
spec:
  group: networking.istio.io
  scope: Namespaced
  names: {kind: VirtualService, plural: virtualservices}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: units.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Unit, plural: units}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object}
---
apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: Node, metadata: {name: node-1}}
  - {apiVersion: v1, kind: Node, metadata: {name: node-2}}
  - {apiVersion: v1, kind: Node, metadata: {name: node-3}}
  - {apiVersion: v1, kind: Node, metadata: {name: node-4}}
