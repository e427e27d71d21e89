apiVersion: v1
kind: Service
metadata:
  {{- include "broker.metadata" . | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "broker.selector" . | nindent 4 }}
  ports:
    {{- include "broker.ports" . | nindent 4 }}
---
# Lists every replica, because one that drains is not ready but still serves its leases through the others.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "broker.name" . }}-peers
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "broker.labels" . | nindent 4 }}
    app.kubernetes.io/component: peers
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "broker.selector" . | nindent 4 }}
  ports:
    {{- include "broker.ports" . | nindent 4 }}
