# The `routes` preset ties these two to the Services that they point at. They declare nothing.
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata:
  name: argo-ui
  labels: {juju-app: istio-pilot}
spec:
  http: [{route: [{destination: {host: argo-ui}}]}]
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata:
  name: dashboard
  labels: {juju-app: istio-pilot}
spec:
  http: [{route: [{destination: {host: dashboard}}]}]
---
apiVersion: v1
kind: Service
metadata: {name: argo-ui}
spec: {ports: [{port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: dashboard}
spec: {ports: [{port: 80}]}
---
# These two belong to istio-pilot's first apply.
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata:
  name: gateway
  annotations:
    ownerstamp.io/delete-with: deployment/istio-pilot
    ownerstamp.io/apply-number: "1"
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata:
  name: legacy
  annotations:
    ownerstamp.io/delete-with: deployment/istio-pilot
    ownerstamp.io/apply-number: "1"
