# Values that turn on every part of the chart.
image: {repository: registry.example/browser-broker, tag: test, pullSecrets: [registry]}
tokens: {secretName: tokens}
tls:
  secretName: tls
  clientCA: {secretName: client-ca}
sandbox: {localhostProfile: browser-broker.json}
maxLeases: 2
drain: {delaySeconds: 7, timeoutSeconds: 600}
browserFlags: ["--lang=de", '--user-agent=A "quoted": agent, #1']
settings: {max-screenshot-pixels: 32000000, max-lease-age: 1h}
sharedVolume: {enabled: true, storageClass: nfs}
service:
  type: LoadBalancer
  annotations: {example.com/internal: "true"}
ingress:
  enabled: true
  className: main
  tlsSecretName: public
  grpc: {host: broker.example, annotations: {example.com/protocol: grpc}}
  http: {host: cdp.broker.example}
networkPolicy:
  from: [{ipBlock: {cidr: 192.0.2.0/24}}]
  extraIngress: [{from: [{ipBlock: {cidr: 10.129.0.0/23}}]}]
  extraEgress: [{to: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: staging}}}]}]
podDisruptionBudget: {maxUnavailable: 25%}
serviceMonitor:
  enabled: true
  interval: 1s
  labels: {release: monitoring}
  token: {secretName: metrics}
  clientCertSecretName: client
prometheusRule:
  enabled: true
  labels: {release: monitoring}
keda: {enabled: true, prometheusURL: "http://prometheus.monitoring:9090", authenticationRef: prometheus, authModes: bearer}
extraEnv: [{name: TZ, value: Europe/Zurich}]
extraVolumes: [{name: extra, emptyDir: {}}]
extraVolumeMounts: [{name: extra, mountPath: /extra}]
podLabels: {team: platform, app.kubernetes.io/name: cannot-leave-the-selector}
podAnnotations: {example.com/note: "1"}
nodeSelector: {kubernetes.io/os: linux}
tolerations: [{key: browsers, operator: Exists}]
