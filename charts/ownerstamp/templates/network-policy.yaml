{{- if .Values.networkPolicy.enabled -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: ownerstamp
  {{- include "ownerstamp.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "ownerstamp.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    {{- range $port, $peers := dict "webhook" .Values.networkPolicy.webhookFrom "admin" .Values.networkPolicy.metricsFrom }}
    - ports:
        - port: {{ get $.Values.ports $port | int }}
          protocol: TCP
      {{- with $peers }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- end }}
{{- end }}
