{{- /*
Runs the new image on the new policy before Helm changes anything. A rollback is checked too, since the
revision before the current one may be the very one that failed here.

`lookup` finds nothing under `helm template` and Argo CD, whose output would keep a finished Job for good.
`--reuse-values` from an older chart leaves policyCheck unset.
*/ -}}
{{- if and .Values.policy (ne (toString .Values.policyCheck) "false") (lookup "v1" "Namespace" "" "default") }}
{{- $name := "ownerstamp-policy-check" }}
{{- /* Another name keeps the pod out of the Service and the PodDisruptionBudget. */}}
{{- $labels := merge (dict "app.kubernetes.io/name" $name) (include "ownerstamp.labels" . | fromYaml) }}
{{- $hook := dict
  "helm.sh/hook" "pre-install,pre-upgrade,pre-rollback"
  "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded,hook-failed" }}
{{- $config := include (print .Template.BasePath "/config.yaml") . | fromYaml }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- toYaml $labels | nindent 4 }}
  annotations:
    {{- toYaml $hook | nindent 4 }}
    {{- /* After the last check's hooks. A failed install is retried as an upgrade, which would not run those. */}}
    helm.sh/hook-weight: "1"
data:
  policy.yaml: {{ get $config.data "policy.yaml" | toJson }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- toYaml $labels | nindent 4 }}
  annotations:
    {{- toYaml $hook | nindent 4 }}
    helm.sh/hook-weight: "2"
    helm.sh/hook-output-log-policy: hook-failed
spec:
  backoffLimit: 0
  # For a Helm that is interrupted before it can delete the Job.
  ttlSecondsAfterFinished: 600
  template:
    metadata:
      {{- /* A mesh's sidecar would keep the Job from finishing. */}}
      labels:
        {{- merge (dict "sidecar.istio.io/inject" "false") $labels .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- merge (dict "linkerd.io/inject" "disabled") .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      {{- /* The chart's own class does not exist before an install. */}}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      {{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" }}
      {{- with get $.Values $field }}
      {{ $field }}:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      {{- /* An anti-affinity that spreads the replicas could leave no node for this pod. */}}
      {{- with (.Values.affinity).nodeAffinity }}
      affinity:
        nodeAffinity:
          {{- toYaml . | nindent 10 }}
      {{- end }}
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      containers:
        - name: policy-check
          image: {{ include "ownerstamp.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [check-policy, /etc/ownerstamp/config/policy.yaml]
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: config, mountPath: /etc/ownerstamp/config, readOnly: true}
      volumes:
        - name: config
          configMap:
            name: {{ $name }}
{{- end }}
