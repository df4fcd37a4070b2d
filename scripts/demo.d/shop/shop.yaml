# It keeps two old revisions under ownerstamp, and each needs its own ConfigMap.
apiVersion: apps/v1
kind: Deployment
metadata: {name: shop}
spec:
  selector:
    matchLabels: {app: shop}
  template:
    metadata:
      labels: {app: shop}
    spec:
      containers:
        - name: app
          image: shop
          envFrom: [{configMapRef: {name: shop}}, {secretRef: {name: argo-token}}]
---
# It is to go with argo-ui, but shop uses it too.
apiVersion: v1
kind: Secret
metadata:
  name: argo-token
  annotations:
    ownerstamp.io/delete-with: service/argo-ui
