{{- if eq .Values.certificates.mode "selfManaged" -}}
# The server fills it. It exists beforehand because RBAC cannot limit `create` to one name.
apiVersion: v1
kind: Secret
metadata:
  name: ownerstamp-ca
  {{- include "ownerstamp.metadata" . | nindent 2 }}
type: Opaque
{{- end }}
