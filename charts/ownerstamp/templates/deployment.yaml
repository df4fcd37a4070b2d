{{- $tlsSecret := include "ownerstamp.tlsSecret" . -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ownerstamp
  {{- include "ownerstamp.metadata" . | nindent 2 }}
spec:
  replicas: {{ int .Values.replicas }}
  revisionHistoryLimit: 2
  strategy:
    type: RollingUpdate
    rollingUpdate:
      {{- if .Values.hostNetwork }}
      {{- /* A further pod may find no node with its ports free. */}}
      maxSurge: 0
      maxUnavailable: 1
      {{- else }}
      maxSurge: 1
      maxUnavailable: 0
      {{- end }}
  selector:
    matchLabels:
      {{- include "ownerstamp.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "ownerstamp.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: ownerstamp
      priorityClassName: {{ .Values.priorityClassName | default "ownerstamp" | quote }}
      terminationGracePeriodSeconds: {{ add .Values.drainSeconds 25 }}
      enableServiceLinks: false
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      {{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values $field }}
      {{ $field }}:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
        {{- with .Values.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "ownerstamp.selector" $ | nindent 14 }}
        {{- end }}
        {{- end }}
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      containers:
        - name: ownerstamp
          image: {{ include "ownerstamp.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            {{- include "ownerstamp.args" . | nindent 12 }}
          ports:
            - name: webhook
              containerPort: {{ int .Values.ports.webhook }}
            - name: admin
              containerPort: {{ int .Values.ports.admin }}
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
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
            {{- if $tlsSecret }}
            - {name: tls, mountPath: /etc/ownerstamp/tls, readOnly: true}
            {{- end }}
      volumes:
        - name: config
          configMap:
            name: ownerstamp
        {{- with $tlsSecret }}
        - name: tls
          secret:
            secretName: {{ quote . }}
        {{- end }}
