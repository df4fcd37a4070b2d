{{- if not .Values.priorityClassName }}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: ownerstamp
  labels:
    {{- include "ownerstamp.labels" . | nindent 4 }}
# The highest that is not reserved for the system's classes, which some providers put under a quota.
value: 1000000000
preemptionPolicy: PreemptLowerPriority
description: Some writes wait while ownerstamp is down, so it is scheduled before ordinary workloads.
{{- end }}
{{- if .Values.podDisruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: ownerstamp
  {{- include "ownerstamp.metadata" . | nindent 2 }}
spec:
  maxUnavailable: {{ .Values.podDisruptionBudget.maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "ownerstamp.selector" . | nindent 6 }}
{{- end }}
