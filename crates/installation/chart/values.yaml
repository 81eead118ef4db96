# The settings of an installation, for Helm and for `hearth install --values`.

# hearth's image. Required.
image: ""
imagePullPolicy: IfNotPresent
# For the controller and the gateways, as in a pod's spec.
imagePullSecrets: []
# Of the controller and the gateways. If empty, the controller follows config-logging.
logLevel: ""

dialects: [fission, knative, kubeless]
# The namespaces to serve. If empty, all of them.
namespaces: []

# The domain of Knative's hosts, for config-domain, and the ports in their URLs. With no domain, Routes are private.
domain: ""
publicPort: 80
publicHttpsPort: 443
clusterDomain: cluster.local

# Whether users' pods get Istio's sidecar.
istio: false
# Whether users' pods may have hostPath, hostNetwork, privileged containers and the like.
allowHostAccess: false
# Whether a Function may use an Environment or a Package of another namespace.
crossNamespaceReferences: false

# What `hearth deploy` names and Kubeless's functions run in, by language.
# One that is absent has Fission's official image.
images: {}
builderImages: {}

agent:
  # If empty, hearth's image.
  image: ""
  logLevel: info
  resources:
    requests: {cpu: 10m, memory: 16Mi}

builds:
  parallel: 4
  timeoutSeconds: 900

storage:
  # If empty, the cluster's default class.
  class: ""
  size: 5Gi
  keepUnusedSeconds: 3600
  # With a bucket, there is no volume. A bucket needs an endpoint and a secret.
  s3:
    bucket: ""
    prefix: ""
    endpoint: ""
    region: us-east-1
    # In hearth's namespace, with the keys AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
    secret: ""

triggers:
  # For triggers that name no broker: HOST:PORT,... and a URL.
  kafkaBrokers: ""
  natsUrl: ""
  # In hearth's namespace, with the keys username, password, sasl, token, tls, ca, cert and key, as needed.
  kafkaSecret: ""
  natsSecret: ""
  # Whether a KubernetesWatchTrigger may watch other namespaces than its own.
  watchAnyNamespace: false

# Traces and function logs, for an OpenTelemetry collector.
otel:
  # For the gateways and the controller. With no OTEL_EXPORTER_OTLP_ENDPOINT or the like, nothing is sent.
  # Quote a number of a million or more, which Helm would write with an exponent.
  variables: {}
  # In hearth's namespace. Its key `headers` is OTEL_EXPORTER_OTLP_HEADERS, and each key is a file in /etc/hearth/otel.
  secret: ""

controller:
  resources:
    requests: {cpu: 50m, memory: 64Mi}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []

gateways: 2
gateway:
  resources:
    requests: {cpu: 50m, memory: 32Mi}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []

# The public side.
service:
  type: ClusterIP
  # With 0, Kubernetes chooses.
  nodePort: 0
  httpsNodePort: 0
  # With Local, the gateways see callers' own addresses, and not the nodes'.
  externalTrafficPolicy: Cluster
  annotations: {}

# What each gateway allows those who call the public side.
callers:
  # Whose forwarded headers are believed: CIDR,..., `private` or `none`. `auto` is `private` with a ClusterIP, which
  # only the cluster can reach, and otherwise `none`, since anybody may then arrive from a node's address.
  trustedProxies: auto
  # With 0, 16384, and a quarter of that for one address.
  maxConnections: 0
  maxConnectionsPerAddress: 0
  timeoutSeconds: 60
  # With 0, no limit.
  maxBodyBytes: 0
  # Makes Fission's routes ask for a token from /auth/login. Its keys are username, password and jwtSigningKey.
  loginSecret: ""

# Made only where the Prometheus operator's CRD exists.
serviceMonitor:
  enabled: true
  # Those by which your Prometheus selects its ServiceMonitors.
  labels: {}
