# Workloads that Juju manages keep no history.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: istio-pilot
  labels: {juju-app: istio-pilot}
spec:
  selector:
    matchLabels: {app: istio-pilot}
  template:
    metadata:
      labels: {app: istio-pilot}
    spec:
      containers: [{name: app, image: "app:0"}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: agent
  labels: {juju-app: agent}
spec:
  selector:
    matchLabels: {app: agent}
  updateStrategy:
    rollingUpdate: {maxUnavailable: 100%}
  template:
    metadata:
      labels: {app: agent}
    spec:
      serviceAccountName: agent
      # A sandbox's nodes never report ready.
      tolerations: [{operator: Exists}]
      containers: [{name: app, image: "app:0"}]
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: agent}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: agent}
rules: [{apiGroups: [example.com], resources: [units], verbs: [create]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: agent}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: agent}
subjects: [{kind: ServiceAccount, name: agent}]
