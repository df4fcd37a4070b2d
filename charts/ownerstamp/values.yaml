# The policy, as a map, or as text with `--set-file policy=FILE`. A change needs no restart.
policy:
# Helm tries the policy in a Job first, and stops with the cause if it is bad.
policyCheck: true

# Kinds that may own objects, beside the built-in ones, as PLURAL or PLURAL.GROUP.
# The server is allowed to read them.
ownerKinds: []
# Namespaces that are never stamped, beside Kubernetes' own and this release's.
excludedNamespaces: []
# Kinds that are never stamped, tied or owners, as PLURAL or PLURAL.GROUP. The server also leaves out, by itself,
# those that the platform lets no webhook name.
excludedKinds: []
# The most Anchors in one namespace.
maxAnchors: 20000
# What becomes of a write that ownerstamp would stamp while no replica answers: Ignore admits it unstamped,
# and Fail refuses it. Neither deletes anything.
failurePolicy: Ignore

image:
  # Where you pushed the image.
  repository: ownerstamp
  # By default the chart's appVersion. A digest wins over a tag.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

certificates:
  # selfManaged, certManager or existingSecret.
  mode: selfManaged
  selfManaged:
    # Durations such as 720h. Empty means the server's default.
    caLifetime: ""
    leafLifetime: ""
  certManager:
    # Any issuer that fills in ca.crt. certs/cert-manager.yaml makes this one.
    issuerRef:
      kind: Issuer
      name: ownerstamp-ca
  existingSecret:
    # A Secret in the release's namespace with tls.crt, tls.key and ca.crt.
    name: ownerstamp-tls

# Accept only callers whose client certificate this CA (PEM) signed, and, if set, bears this name.
clientAuth:
  ca: ""
  name: ""

replicas: 2
resources:
  requests:
    cpu: 50m
    memory: 64Mi
  limits:
    memory: 256Mi
podDisruptionBudget:
  enabled: true
  maxUnavailable: 1
# By default the chart makes a PriorityClass of its own, above ordinary workloads.
priorityClassName: ""
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
# By default replicas spread over nodes and zones where they can.
topologySpreadConstraints: []
podLabels: {}
podAnnotations: {}
# On OpenShift, which assigns the ids, set runAsUser and runAsGroup to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile:
    type: RuntimeDefault

# For an API server that cannot reach pod addresses. It needs the `privileged` Pod Security level.
hostNetwork: false
ports:
  webhook: 8443
  admin: 8080
service:
  port: 443
  clusterIP: ""

logLevel: info
# How long a pod keeps serving after SIGTERM, while its endpoint is withdrawn.
drainSeconds: 5
extraArgs: []

networkPolicy:
  enabled: false
  # NetworkPolicy peers that may call the webhook and read metrics. Empty means any.
  webhookFrom: []
  metricsFrom: []

monitoring:
  # These two need the Prometheus operator's CRDs.
  serviceMonitor:
    enabled: false
    interval: 30s
    labels: {}
  prometheusRule:
    enabled: false
    labels: {}
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard:
    enabled: false
    labels:
      grafana_dashboard: "1"
