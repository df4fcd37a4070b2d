apiVersion: v1
kind: Service
metadata:
  name: ownerstamp
  {{- include "ownerstamp.metadata" . | nindent 2 }}
spec:
  {{- /* The server sets publishNotReadyAddresses, until the first pod of a new install is ready. */}}
  {{- with .Values.service.clusterIP }}
  clusterIP: {{ quote . }}
  {{- end }}
  selector:
    {{- include "ownerstamp.selector" . | nindent 4 }}
  ports:
    - name: webhook
      port: {{ int .Values.service.port }}
      targetPort: webhook
    - name: admin
      port: {{ int .Values.ports.admin }}
      targetPort: admin
