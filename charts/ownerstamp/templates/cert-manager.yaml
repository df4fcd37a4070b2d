{{- if eq .Values.certificates.mode "certManager" -}}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: ownerstamp
  {{- include "ownerstamp.metadata" . | nindent 2 }}
spec:
  secretName: {{ include "ownerstamp.tlsSecret" . }}
  dnsNames:
    - ownerstamp.{{ .Release.Namespace }}.svc
  usages: [digital signature, server auth]
  privateKey:
    algorithm: ECDSA
    size: 256
    rotationPolicy: Always
  revisionHistoryLimit: 1
  issuerRef:
    {{- toYaml .Values.certificates.certManager.issuerRef | nindent 4 }}
{{- end }}
