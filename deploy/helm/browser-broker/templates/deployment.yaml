{{- $v := .Values -}}
{{- $scheme := include "broker.scheme" . | upper -}}
{{- $secrets := dict "tokens" $v.tokens.secretName "tls" $v.tls.secretName "client-ca" $v.tls.clientCA.secretName -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "broker.metadata" . | nindent 2 }}
spec:
  {{- if not $v.keda.enabled }}
  replicas: {{ int $v.replicas }}
  {{- end }}
  # A replica starts to drain only once another is ready to take its workers.
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
  selector:
    matchLabels:
      {{- include "broker.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "broker.labels" . | fromYaml) $v.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- $checksum := dict "checksum/config" (include "broker.config" . | sha256sum) }}
        {{- merge $checksum $v.podAnnotations | toYaml | nindent 8 }}
    spec:
      # After the drain the broker takes up to 17 s to end what is left, and then closes its browsers.
      terminationGracePeriodSeconds: {{ add $v.drain.delaySeconds $v.drain.timeoutSeconds 25 }}
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        {{- range $field, $id := $v.podSecurityContext }}
        {{- if $id }}
        {{ $field }}: {{ int64 $id }}
        {{- end }}
        {{- end }}
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          {{- if not $v.sandbox.enabled }}
          type: RuntimeDefault
          {{- else if $v.sandbox.localhostProfile }}
          type: Localhost
          localhostProfile: {{ $v.sandbox.localhostProfile | quote }}
          {{- else }}
          type: Unconfined
          {{- end }}
      containers:
        - name: broker
          image: {{ include "broker.image" . | quote }}
          imagePullPolicy: {{ $v.image.pullPolicy }}
          args: [--config, /etc/browserbroker/config/config.yaml]
          env:
            - {name: HOME, value: /tmp}
            {{- with $v.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: grpc, containerPort: 7070}
            - {name: http, containerPort: 7071}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          startupProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /readyz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 3
            timeoutSeconds: 3
            failureThreshold: 2
          # Patient, because a restart ends every lease, and pages can keep the CPU busy.
          livenessProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 10
            timeoutSeconds: 10
            failureThreshold: 6
          {{- with int $v.drain.delaySeconds }}
          lifecycle:
            preStop:
              exec: {command: [sleep, {{ quote . }}]}
          {{- end }}
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            {{- toYaml $v.resources | nindent 12 }}
          # Whole folders: Kubernetes never updates a file that is mounted with subPath.
          volumeMounts:
            - {name: config, mountPath: /etc/browserbroker/config, readOnly: true}
            {{- range $name, $secret := $secrets }}
            {{- if $secret }}
            - {name: {{ $name }}, mountPath: /etc/browserbroker/{{ $name }}, readOnly: true}
            {{- end }}
            {{- end }}
            - {name: state, mountPath: /var/lib/browserbroker}
            - {name: temp, mountPath: /tmp}
            - {name: shm, mountPath: /dev/shm}
            {{- if $v.sharedVolume.enabled }}
            - {name: data, mountPath: /data}
            {{- end }}
            {{- with $v.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ include "broker.name" . }}}
        {{- range $name, $secret := $secrets }}
        {{- if $secret }}
        - name: {{ $name }}
          secret:
            secretName: {{ quote $secret }}
            defaultMode: 288 # 0440
            {{- if eq $name "client-ca" }}
            # A CA's Secret may also hold its private key.
            items: [{key: {{ quote $v.tls.clientCA.key }}, path: {{ quote $v.tls.clientCA.key }}}]
            {{- end }}
        {{- end }}
        {{- end }}
        - name: state
          emptyDir: {sizeLimit: {{ $v.storage.state }}}
        - name: temp
          emptyDir: {sizeLimit: {{ $v.storage.temp }}}
        - name: shm
          emptyDir: {medium: Memory, sizeLimit: {{ $v.storage.shm }}}
        {{- if $v.sharedVolume.enabled }}
        - name: data
          persistentVolumeClaim:
            claimName: {{ $v.sharedVolume.existingClaim | default (include "broker.name" .) | quote }}
        {{- end }}
        {{- with $v.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- with $v.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- $placement := pick $v "priorityClassName" "runtimeClassName" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" }}
      {{- range $field, $value := $placement }}
      {{- if $value }}
      {{- dict $field $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- if not $v.topologySpreadConstraints }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "broker.selector" . | nindent 14 }}
      {{- end }}
