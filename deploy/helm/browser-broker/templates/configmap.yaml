{{- include "broker.check" . -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "broker.metadata" . | nindent 2 }}
data:
  config.yaml: |
    {{- include "broker.config" . | nindent 4 }}
