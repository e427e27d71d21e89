{{/* Leaves room for "-peers" within the 63 characters of a Service's name. */}}
{{- define "broker.name" -}}
{{- $name := ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) (contains .Chart.Name .Release.Name) }}
{{- .Values.fullnameOverride | default $name | replace "." "-" | trunc 56 | trimAll "-" }}
{{- end }}

{{- define "broker.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "broker.labels" -}}
{{ include "broker.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end }}

{{/* Ends with the labels, so that more can follow. */}}
{{- define "broker.metadata" -}}
name: {{ include "broker.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "broker.labels" . | nindent 2 }}
{{- end }}

{{- define "broker.image" -}}
{{- with .Values.image }}
{{- .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end }}
{{- end }}

{{- define "broker.serverName" -}}
{{ .Values.tls.serverName | default (printf "%s.%s.svc" (include "broker.name" .) .Release.Namespace) }}
{{- end }}

{{- define "broker.scheme" -}}
{{ if .Values.tls.secretName }}https{{ else }}http{{ end }}
{{- end }}

{{/* Selects this release's series in PromQL. */}}
{{- define "broker.series" -}}
job="{{ include "broker.name" . }}",namespace="{{ .Release.Namespace }}"
{{- end }}

{{- define "broker.ports" -}}
- name: grpc
  port: 7070
  targetPort: grpc
  appProtocol: {{ if .Values.tls.secretName }}https{{ else }}kubernetes.io/h2c{{ end }}
- name: http
  port: 7071
  targetPort: http
  appProtocol: {{ include "broker.scheme" . }}
{{- end }}
