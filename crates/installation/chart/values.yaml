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

# The domain of Knative's hosts, for config-domain, and the port in their URLs. With no domain, Routes are private.
domain: ""
publicPort: 80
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
  annotations: {}

# Made only where the Prometheus operator's CRD exists.
serviceMonitor:
  enabled: true
  # Those by which your Prometheus selects its ServiceMonitors.
  labels: {}
