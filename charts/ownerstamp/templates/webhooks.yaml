{{- /*
The server fills in rules, selectors, conditions and caBundle, so nothing is intercepted before it runs.
Each hook is a name, a failure policy and a timeout.
*/ -}}
{{- $configurations := list
  (dict "kind" "Mutating" "path" "/mutate" "hooks" (list
    (list "stamps" "Ignore" 3)
    (list "owners" "Fail" 10)))
  (dict "kind" "Validating" "path" "/validate" "hooks" (list
    (list "warnings" "Ignore" 3)
    (list "denials" "Fail" 10)
    (list "orphans" "Fail" 10)))
}}
{{- range $configuration := $configurations }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ .kind }}WebhookConfiguration
metadata:
  name: ownerstamp
  labels:
    {{- include "ownerstamp.labels" $ | nindent 4 }}
  {{- if eq $.Values.certificates.mode "certManager" }}
  annotations:
    cert-manager.io/inject-ca-from: {{ $.Release.Namespace }}/ownerstamp
  {{- end }}
webhooks:
  {{- range .hooks }}
  - name: {{ index . 0 }}.ownerstamp.io
    failurePolicy: {{ index . 1 }}
    timeoutSeconds: {{ index . 2 }}
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    matchPolicy: Equivalent
    {{- if eq $configuration.kind "Mutating" }}
    reinvocationPolicy: Never
    {{- end }}
    clientConfig:
      service:
        namespace: {{ $.Release.Namespace | quote }}
        name: ownerstamp
        port: {{ int $.Values.service.port }}
        path: {{ $configuration.path }}
  {{- end }}
{{- end }}
