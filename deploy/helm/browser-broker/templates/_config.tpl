{{/* The broker's configuration file. */}}
{{- define "broker.config" -}}
{{- $v := .Values -}}
listen: ":7070"
http-listen: ":7071"
peer: ["{{ include "broker.name" . }}-peers.{{ .Release.Namespace }}.svc:7070"]
state-dir: /var/lib/browserbroker/state
max-leases: {{ int $v.maxLeases }}
drain-timeout: {{ int $v.drain.timeoutSeconds }}s
tokens-file: /etc/browserbroker/tokens/{{ $v.tokens.key }}
{{- if $v.tls.secretName }}
tls-cert: /etc/browserbroker/tls/tls.crt
tls-key: /etc/browserbroker/tls/tls.key
peer-server-name: {{ include "broker.serverName" . | quote }}
{{- with $v.tls.caKey }}
peer-ca: /etc/browserbroker/tls/{{ . }}
{{- end }}
{{- else }}
behind-tls-proxy: true
{{- end }}
{{- if $v.tls.clientCA.secretName }}
tls-client-ca: /etc/browserbroker/client-ca/{{ $v.tls.clientCA.key }}
{{- end }}
{{- if $v.sharedVolume.enabled }}
data-dir: /data
{{- end }}
{{- if or $v.advertiseURL $v.ingress.enabled }}
advertise-url: {{ $v.advertiseURL | default (print "https://" $v.ingress.http.host) | quote }}
{{- end }}
{{- if and $v.ingress.enabled (not (hasKey ($v.settings | default dict) "advertise-addr")) }}
advertise-addr: {{ print "grpcs://" $v.ingress.grpc.host ":443" | quote }}
{{- end }}
{{- with concat ($v.browserFlags | default list) (ternary (list) (list "--no-sandbox") $v.sandbox.enabled) }}
browser-flag: {{ toJson . }}
{{- end }}
{{- with $v.settings }}
{{ toYaml . }}
{{- end }}
{{- end }}
