{{- $open := .Values.failurePolicy }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: ownerstamp
  labels:
    {{- include "ownerstamp.webhookLabels" . | nindent 4 }}
  {{- with include "ownerstamp.caInjection" . }}
  annotations:
    {{- . | nindent 4 }}
  {{- end }}
webhooks:
  {{- range list "creates" "stamps" "excluded" }}
  {{- include "ownerstamp.webhook" (list $ . $open 5) | nindent 2 }}
    reinvocationPolicy: Never
  {{- end }}
  {{- /* It gets only the server's own dry run. Failing closed tells the server why a call failed. */}}
  {{- include "ownerstamp.webhook" (list $ "probe" "Fail" 3) | nindent 2 }}
    reinvocationPolicy: Never
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: ownerstamp
  labels:
    {{- include "ownerstamp.webhookLabels" . | nindent 4 }}
  {{- with include "ownerstamp.caInjection" . }}
  annotations:
    {{- . | nindent 4 }}
  {{- end }}
webhooks:
  {{- range list "ties" "denials" "orphans" }}
  {{- include "ownerstamp.webhook" (list $ . "Fail" 10) | nindent 2 }}
  {{- end }}
  {{- range list "renewals" "deploys" }}
  {{- include "ownerstamp.webhook" (list $ . "Ignore" 3) | nindent 2 }}
  {{- end }}
