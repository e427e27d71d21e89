# Three things have no default: image.repository, tokens.secretName, and tls.secretName (or tls.providedInFront).
# The chart makes no Secret. It refers to yours, in the release's namespace.

image:
  # Where you pushed the image that you built from the Dockerfile.
  repository: ""
  # The chart's appVersion if empty.
  tag: ""
  # sha256:..., which wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Replaces the name of every object, which is otherwise made from the release's.
fullnameOverride: ""

# Ignored with keda.enabled.
replicas: 2

# Leases at once on each replica. Allow each 128 MiB or more of resources.limits.memory.
maxLeases: 24

resources:
  requests:
    cpu: "2"
    memory: 4Gi
  limits:
    memory: 4Gi

# The file that `brokerctl token new --file` writes. Edits apply without a restart.
tokens:
  secretName: ""
  key: tokens.yaml

tls:
  # Holds tls.crt and tls.key. Renewals apply without a restart.
  secretName: ""
  # The key in that Secret with the certificate's issuer. Empty for one that the system trusts.
  caKey: ca.crt
  # A name in the certificate, by which replicas and Prometheus check it. NAME.NAMESPACE.svc if empty.
  serverName: ""
  # Turns on mutual TLS. Replicas present their own certificate, so it needs the clientAuth usage and an issuer here.
  clientCA:
    secretName: ""
    key: ca.crt
  # In place of secretName: an Ingress or a mesh provides TLS. The pods then take tokens in clear text.
  providedInFront: false

sandbox:
  # Chromium's sandbox needs user namespaces, which the RuntimeDefault seccomp profile forbids.
  # With false the pod gets that profile, and a page that breaks out of its renderer can read every tenant's data.
  enabled: true
  # A seccomp profile on each node, relative to the kubelet's seccomp folder, such as a copy of
  # deploy/seccomp/browser-broker.json. If empty, the pod's profile is Unconfined.
  localhostProfile: ""

drain:
  # How long a stopping pod goes on as usual, until Services and Ingresses have stopped sending it new workers.
  delaySeconds: 5
  # How long running leases may then go on. The pod's grace period follows from both.
  timeoutSeconds: 300

# The base of each grant's cdp_url. If empty: ingress.http.host, or else the host by which the worker came.
advertiseURL: ""

# Chrome flags for every launched browser.
browserFlags: []

# Other keys of the broker's configuration file, such as `max-lease-age: 1h`.
settings:
  log-format: json

storage:
  # /dev/shm. What is used of it counts towards the pod's memory.
  shm: 1Gi
  # /tmp, and the state folder with browser profiles, uploads and downloads. A pod that exceeds either is evicted.
  temp: 2Gi
  state: 10Gi

# One ReadWriteMany volume for saved profiles and evidence. Without it each pod has its own, and loses them when it goes.
sharedVolume:
  enabled: false
  # If empty the chart makes a claim, which an uninstall keeps.
  existingClaim: ""
  storageClass: ""
  size: 20Gi

# Ports 7070 (gRPC) and 7071 (HTTP).
service:
  type: ClusterIP
  annotations: {}

# One Ingress for each port, always with TLS. The annotations tell your controller the backend's protocol and timeouts.
ingress:
  enabled: false
  className: ""
  # The controller's default certificate if empty.
  tlsSecretName: ""
  grpc:
    host: ""
    annotations: {}
  http:
    host: ""
    annotations: {}

networkPolicy:
  enabled: true
  # Who may connect, besides other replicas: workers, Prometheus and the Ingress controller. By default, any pod.
  from:
    - namespaceSelector: {}
  # More ingress rules, such as for a load balancer that reaches pods from a subnet of its own.
  extraIngress: []
  # Lets pages reach public addresses. Private and link-local ones, such as a cloud's metadata service, stay closed.
  allowInternet: true
  # More egress rules, such as for a site under test in the cluster.
  extraEgress: []

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

serviceMonitor:
  enabled: false
  interval: 15s
  labels: {}
  # A token with the role `metrics`.
  token:
    secretName: ""
    key: token
  # Holds tls.crt and tls.key for Prometheus. Needed under mutual TLS.
  clientCertSecretName: ""

# The alerts in files/alerts.yaml. Needs serviceMonitor.
prometheusRule:
  enabled: false
  labels: {}

# Scales on leases plus waiting workers. Needs serviceMonitor.
keda:
  enabled: false
  prometheusURL: ""
  # A TriggerAuthentication, and its kinds (such as "bearer"), if Prometheus needs credentials.
  authenticationRef: ""
  authModes: ""
  minReplicas: 2
  maxReplicas: 10
  # The share of maxLeases that each replica should have in use.
  targetPercent: 75
  # How long demand has to stay low before replicas go.
  scaleDownSeconds: 600

# The pod never runs as root. Set these to null where the platform assigns them.
podSecurityContext:
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001

# Further variables, such as TZ, or BROKER_ATTACH_HEADER from a Secret.
extraEnv: []
# Further volumes, such as fonts.
extraVolumes: []
extraVolumeMounts: []

podLabels: {}
podAnnotations: {}
priorityClassName: ""
runtimeClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
# If empty, replicas prefer different nodes.
topologySpreadConstraints: []
