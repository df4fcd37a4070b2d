{{/* Names are fixed: a cluster has one ownerstamp, and the server finds its objects by name. */}}

{{- define "ownerstamp.selector" -}}
app.kubernetes.io/name: ownerstamp
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "ownerstamp.labels" -}}
{{ include "ownerstamp.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Namespace and labels of a namespaced object. */}}
{{- define "ownerstamp.metadata" -}}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "ownerstamp.labels" . | nindent 2 }}
{{- end }}

{{/* Annotations with which Helm, Argo CD and Flux leave an object behind on uninstall. */}}
{{- define "ownerstamp.keep" -}}
helm.sh/resource-policy: keep
argocd.argoproj.io/sync-options: Prune=false,Delete=false
kustomize.toolkit.fluxcd.io/prune: disabled
{{- end }}

{{/*
Labels of a webhook configuration. Gardener reads no match conditions, so it would take the entries that fail
closed for a danger to the cluster and set them to Ignore, after which nothing is deleted.
*/}}
{{- define "ownerstamp.webhookLabels" -}}
{{ include "ownerstamp.labels" . }}
remediation.webhook.shoot.gardener.cloud/exclude: "true"
{{- end }}

{{- define "ownerstamp.caInjection" -}}
{{- if eq .Values.certificates.mode "certManager" -}}
cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/ownerstamp
{{- end }}
{{- end }}

{{/*
One webhook entry, from the chart's context, a name, a failure policy and a timeout. The server fills in
rules, selectors, conditions, caBundle and the path, so nothing is intercepted before it runs.
*/}}
{{- define "ownerstamp.webhook" -}}
{{- $chart := index . 0 -}}
- name: {{ index . 1 }}.ownerstamp.io
  failurePolicy: {{ index . 2 }}
  timeoutSeconds: {{ index . 3 }}
  admissionReviewVersions: [v1]
  sideEffects: NoneOnDryRun
  matchPolicy: Equivalent
  clientConfig:
    service:
      namespace: {{ $chart.Release.Namespace | quote }}
      name: ownerstamp
      port: {{ int $chart.Values.service.port }}
{{- end }}

{{- define "ownerstamp.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end }}
{{- end }}

{{/* The Secret that is mounted for TLS; none when the server signs its own leaf. */}}
{{- define "ownerstamp.tlsSecret" -}}
{{- with .Values.certificates -}}
{{- if eq .mode "certManager" }}ownerstamp-tls{{ end }}
{{- if eq .mode "existingSecret" }}{{ .existingSecret.name }}{{ end }}
{{- end }}
{{- end }}

{{- define "ownerstamp.args" -}}
- serve
- --listen=0.0.0.0:{{ int .Values.ports.webhook }}
- --admin-listen=0.0.0.0:{{ int .Values.ports.admin }}
- --policy=/etc/ownerstamp/config/policy.yaml
- --manage-cluster
- --namespace={{ .Release.Namespace }}
- --service=ownerstamp
- --max-anchors={{ int .Values.maxAnchors }}
- --log-level={{ .Values.logLevel }}
- --drain={{ int .Values.drainSeconds }}s
{{- range .Values.ownerKinds }}
- --owner-kind={{ . }}
{{- end }}
{{- range .Values.excludedKinds }}
- --exclude-kind={{ . }}
{{- end }}
{{- range .Values.excludedNamespaces }}
- --exclude-namespace={{ . }}
{{- end }}
{{- with .Values.certificates }}
{{- if eq .mode "selfManaged" }}
- --ca-secret=ownerstamp-ca
{{- with .selfManaged.caLifetime }}
- --ca-lifetime={{ . }}
{{- end }}
{{- with .selfManaged.leafLifetime }}
- --leaf-lifetime={{ . }}
{{- end }}
{{- else }}
- --tls-cert=/etc/ownerstamp/tls/tls.crt
- --tls-key=/etc/ownerstamp/tls/tls.key
{{- end }}
{{- if eq .mode "existingSecret" }}
- --tls-ca=/etc/ownerstamp/tls/ca.crt
{{- end }}
{{- end }}
{{- if .Values.clientAuth.ca }}
- --client-ca=/etc/ownerstamp/config/client-ca.crt
{{- else if .Values.clientAuth.name }}
{{- fail "clientAuth.name needs clientAuth.ca: without a CA no caller is checked" }}
{{- end }}
{{- with .Values.clientAuth.name }}
- {{ printf "--client-name=%s" . | quote }}
{{- end }}
{{- range .Values.extraArgs }}
- {{ quote . }}
{{- end }}
{{- end }}
