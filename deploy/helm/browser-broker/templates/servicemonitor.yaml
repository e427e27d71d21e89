{{- $monitor := .Values.serviceMonitor }}
{{- $tls := .Values.tls }}
{{- if $monitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "broker.metadata" . | nindent 2 }}
    {{- with $monitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  # The headless Service, which keeps replicas that drain.
  selector:
    matchLabels:
      {{- include "broker.selector" . | nindent 6 }}
      app.kubernetes.io/component: peers
  endpoints:
    - port: http
      path: /metrics
      scheme: {{ include "broker.scheme" . }}
      interval: {{ $monitor.interval }}
      relabelings:
        - {action: replace, targetLabel: job, replacement: {{ include "broker.name" . }}}
      {{- if $monitor.token.secretName }}
      authorization:
        credentials: {name: {{ quote $monitor.token.secretName }}, key: {{ quote $monitor.token.key }}}
      {{- end }}
      {{- if $tls.secretName }}
      tlsConfig:
        serverName: {{ include "broker.serverName" . | quote }}
        {{- with $tls.caKey }}
        ca:
          secret: {name: {{ quote $tls.secretName }}, key: {{ quote . }}}
        {{- end }}
        {{- with $monitor.clientCertSecretName }}
        cert:
          secret: {name: {{ quote . }}, key: tls.crt}
        keySecret: {name: {{ quote . }}, key: tls.key}
        {{- end }}
      {{- end }}
{{- end }}
