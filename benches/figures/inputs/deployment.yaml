apiVersion: apps/v1
kind: Deployment
metadata:
  name: checkout
  labels:
    app.kubernetes.io/name: checkout
    app.kubernetes.io/part-of: shop
    app.kubernetes.io/version: 2.14.1
    team: payments
spec:
  replicas: 3
  selector:
    matchLabels:
      app.kubernetes.io/name: checkout
  template:
    metadata:
      labels:
        app.kubernetes.io/name: checkout
      annotations:
        prometheus.io/scrape: "true"
    spec:
      serviceAccountName: checkout
      securityContext:
        runAsNonRoot: true
      containers:
        - name: checkout
          image: shop/checkout:2.14.1
          args: [--config=/etc/checkout/config.yaml]
          ports:
            - name: http
              containerPort: 8080
          env:
            - name: LOG_LEVEL
              value: info
            - name: PAYMENTS_URL
              value: http://payments.shop.svc:8080
            - name: DATABASE_PASSWORD
              valueFrom:
                secretKeyRef:
                  name: checkout
                  key: database-password
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: TRACING_URL
              value: http://collector.tracing.svc:4317
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
          resources:
            requests:
              cpu: 100m
              memory: 128Mi
            limits:
              memory: 256Mi
          readinessProbe:
            httpGet:
              path: /ready
              port: http
          livenessProbe:
            httpGet:
              path: /live
              port: http
          volumeMounts:
            - name: config
              mountPath: /etc/checkout
      volumes:
        - name: config
          configMap:
            name: checkout
