{{/* What the schema cannot check, or could not explain. Every mistake is reported at once. */}}
{{- define "broker.check" -}}
{{- $v := .Values }}
{{- $monitor := $v.serviceMonitor }}
{{- $outside := false }}
{{- range $v.networkPolicy.from }}{{ $outside = or $outside (hasKey . "ipBlock") }}{{ end }}

{{- $rules := dict
  "image.repository is required: build the Dockerfile, push the image, and name it here"
    (not $v.image.repository)
  "tokens.secretName is required: whoever reaches a broker without tokens can drive its browser. Make a file with `brokerctl token new --file tokens.yaml`, and a Secret from it"
    (not $v.tokens.secretName)
  "tls.secretName is required, unless tls.providedInFront says that an Ingress or a mesh provides TLS"
    (not (or $v.tls.secretName $v.tls.providedInFront))
  "tls.secretName and tls.providedInFront exclude each other"
    (and $v.tls.secretName $v.tls.providedInFront)
  "tls.clientCA needs tls.secretName"
    (and $v.tls.clientCA.secretName (not $v.tls.secretName))
  "sandbox.localhostProfile needs sandbox.enabled"
    (and $v.sandbox.localhostProfile (not $v.sandbox.enabled))
  "sharedVolume.existingClaim needs sharedVolume.enabled"
    (and $v.sharedVolume.existingClaim (not $v.sharedVolume.enabled))
  "ingress needs two different hosts, ingress.grpc.host and ingress.http.host"
    (and $v.ingress.enabled (lt (list $v.ingress.grpc.host $v.ingress.http.host | compact | uniq | len) 2))
  "this service.type takes workers from outside the cluster, whom the network policy would drop: add an ipBlock to networkPolicy.from"
    (and (ne $v.service.type "ClusterIP") $v.networkPolicy.enabled (not $outside))
  "serviceMonitor.token.secretName is required: make a token with `brokerctl token new --role metrics`"
    (and $monitor.enabled (not $monitor.token.secretName) (not (get $v.settings "public-metrics")))
  "serviceMonitor.clientCertSecretName is required under mutual TLS"
    (and $monitor.enabled $v.tls.clientCA.secretName (not $monitor.clientCertSecretName))
  "prometheusRule needs serviceMonitor.enabled"
    (and $v.prometheusRule.enabled (not $monitor.enabled))
  "keda needs serviceMonitor.enabled and keda.prometheusURL"
    (and $v.keda.enabled (not (and $monitor.enabled $v.keda.prometheusURL)))
  "keda.minReplicas is more than keda.maxReplicas"
    (gt (int $v.keda.minReplicas) (int $v.keda.maxReplicas))
  "keda.authenticationRef and keda.authModes go together"
    (ne (empty $v.keda.authenticationRef) (empty $v.keda.authModes))
}}
{{- $mistakes := list }}
{{- range $message, $broken := $rules }}
  {{- if $broken }}{{ $mistakes = append $mistakes $message }}{{ end }}
{{- end }}

{{- range $v.browserFlags }}
  {{- if regexMatch "^--((no|disable)-[a-z-]*sandbox|single-process)(=|$)" . }}
    {{- $mistakes = append $mistakes (printf "browserFlags has %s: to go without the sandbox, set sandbox.enabled=false" .) }}
  {{- end }}
{{- end }}

{{/* The pod, its Services and its scaling depend on these settings, so each has one source. */}}
{{- $owned := dict
  "advertise-url" "advertiseURL" "browser-flag" "browserFlags" "max-leases" "maxLeases"
  "drain-timeout" "drain.timeoutSeconds" "data-dir" "sharedVolume" "tokens-file" "tokens.secretName"
  "tls-cert" "tls.secretName" "tls-key" "tls.secretName" "tls-client-ca" "tls.clientCA"
  "behind-tls-proxy" "tls.providedInFront" "peer-ca" "tls.caKey" "peer-server-name" "tls.serverName"
  "config" "" "listen" "" "http-listen" "" "state-dir" "" "peer" "" "replica-name" ""
}}
{{- $given := dict }}
{{- range keys $v.settings }}{{ $_ := set $given (print "settings." .) . }}{{ end }}
{{- range $v.extraEnv }}
  {{- if hasPrefix "BROKER_" .name }}
    {{- $_ := set $given (print "extraEnv " .name) (trimPrefix "BROKER_" .name | lower | replace "_" "-") }}
  {{- end }}
{{- end }}
{{- range $where, $key := $given }}
  {{- if hasKey $owned $key }}
    {{- $advice := "the chart sets it" }}
    {{- with get $owned $key }}{{ $advice = print "use " . }}{{ end }}
    {{- $mistakes = append $mistakes (printf "%s is not allowed: %s" $where $advice) }}
  {{- end }}
{{- end }}

{{- with $mistakes }}{{ fail (print "\n- " (join "\n- " .)) }}{{ end }}
{{- end }}
