{{- /*
The server fills in rules, selectors, conditions and caBundle, so nothing is intercepted before it runs.
Each hook is a name, a failure policy, a timeout and a path. The order of the first three matters.
*/ -}}
{{- $configurations := list
  (dict "kind" "Mutating" "hooks" (list
    (list "copies" "Fail" 10 "/mutate")
    (list "workloads" "Ignore" 3 "/mutate/undeclared")
    (list "declared" "Fail" 10 "/mutate")
    (list "stamps" "Ignore" 3 "/mutate")
    (list "owners" "Fail" 10 "/mutate")))
  (dict "kind" "Validating" "hooks" (list
    (list "warnings" "Ignore" 3 "/validate")
    (list "denials" "Fail" 10 "/validate")
    (list "orphans" "Fail" 10 "/validate")))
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
        path: {{ index . 3 }}
  {{- end }}
{{- end }}
