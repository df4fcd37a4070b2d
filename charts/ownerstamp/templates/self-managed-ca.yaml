{{- if eq .Values.certificates.mode "selfManaged" -}}
# The server fills it. It exists beforehand because RBAC cannot limit `create` to one name.
apiVersion: v1
kind: Secret
metadata:
  name: ownerstamp-ca
  {{- include "ownerstamp.metadata" . | nindent 2 }}
type: Opaque
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: ownerstamp
  {{- include "ownerstamp.metadata" . | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [ownerstamp-ca]
    verbs: [get, list, watch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: ownerstamp
  {{- include "ownerstamp.metadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: ownerstamp}
subjects:
  - {kind: ServiceAccount, name: ownerstamp, namespace: {{ .Release.Namespace | quote }}}
{{- end }}
