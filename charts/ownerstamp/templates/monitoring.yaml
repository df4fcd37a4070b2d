{{- $labels := include "ownerstamp.labels" . | fromYaml }}
{{- with .Values.monitoring.serviceMonitor }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: ownerstamp
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- merge dict $labels .labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "ownerstamp.selector" $ | nindent 6 }}
  endpoints:
    - port: admin
      path: /metrics
      interval: {{ .interval }}
{{- end }}
{{- end }}
{{- with .Values.monitoring.prometheusRule }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: ownerstamp
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- merge dict $labels .labels | toYaml | nindent 4 }}
spec:
  {{- $.Files.Get "monitoring/alerts.yaml" | trim | nindent 2 }}
{{- end }}
{{- end }}
{{- with .Values.monitoring.dashboard }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: ownerstamp-dashboard
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- merge dict $labels .labels | toYaml | nindent 4 }}
data:
  ownerstamp.json: |
    {{- $.Files.Get "monitoring/dashboard.json" | trim | nindent 4 }}
{{- end }}
{{- end }}
