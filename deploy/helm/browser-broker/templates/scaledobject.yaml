{{- $keda := .Values.keda }}
{{- if $keda.enabled }}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  {{- include "broker.metadata" . | nindent 2 }}
spec:
  scaleTargetRef:
    name: {{ include "broker.name" . }}
  minReplicaCount: {{ int $keda.minReplicas }}
  maxReplicaCount: {{ int $keda.maxReplicas }}
  advanced:
    horizontalPodAutoscalerConfig:
      # KEDA's own choice of name is too long for some releases.
      name: {{ include "broker.name" . }}
      behavior:
        scaleDown:
          stabilizationWindowSeconds: {{ int $keda.scaleDownSeconds }}
          policies: [{type: Pods, value: 1, periodSeconds: 60}]
  triggers:
    - type: prometheus
      metricType: AverageValue
      metadata:
        serverAddress: {{ quote $keda.prometheusURL }}
        {{- $series := include "broker.series" . }}
        query: {{ printf "sum(browserbroker_leases{%s}) + sum(browserbroker_queued_workers{%s})" $series $series | quote }}
        threshold: {{ divf (mul .Values.maxLeases $keda.targetPercent) 100 | quote }}
        # Missing metrics hold the replica count. They do not read as no demand.
        ignoreNullValues: "false"
        {{- with $keda.authModes }}
        authModes: {{ quote . }}
        {{- end }}
      {{- with $keda.authenticationRef }}
      authenticationRef:
        name: {{ quote . }}
      {{- end }}
{{- end }}
