{{- if .Values.ingress.enabled }}
{{- range $port, $route := pick .Values.ingress "grpc" "http" }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ include "broker.name" $ }}-{{ $port }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "broker.labels" $ | nindent 4 }}
  {{- with $route.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- with $.Values.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls:
    - hosts: [{{ quote $route.host }}]
      {{- with $.Values.ingress.tlsSecretName }}
      secretName: {{ quote . }}
      {{- end }}
  rules:
    - host: {{ quote $route.host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: {{ include "broker.name" $ }}
                port: {name: {{ $port }}}
{{- end }}
{{- end }}
