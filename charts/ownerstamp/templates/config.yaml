{{- if and (kindIs "string" .Values.policy) (not (trim .Values.policy)) }}
{{- fail "policy: the file is empty, which would end audit mode and drop every rule; write {} to ask for the default policy" }}
{{- end }}
{{- $policy := .Values.policy | default dict -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: ownerstamp
  {{- include "ownerstamp.metadata" . | nindent 2 }}
data:
  {{- $data := dict "policy.yaml" (kindIs "string" $policy | ternary $policy (toYaml $policy | printf "%s\n")) }}
  {{- with .Values.clientAuth.ca }}
  {{- $_ := set $data "client-ca.crt" . }}
  {{- end }}
  {{- range $file, $text := $data }}
  {{ $file }}: {{ toJson $text }}
  {{- end }}
