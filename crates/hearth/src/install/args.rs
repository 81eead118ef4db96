use std::num::{NonZeroU16, NonZeroU32};
use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Value, json};

const SERVING: &str = "What to serve";
const NETWORK: &str = "Network";
const STORAGE: &str = "Storage";
const TRIGGERS: &str = "Triggers";
const OTEL: &str = "Traces and logs";
const PODS: &str = "Users' pods";

/// A setting that is left out keeps the value that the installation has.
#[derive(clap::Args)]
pub struct Args {
    /// hearth's image. The first install needs it
    #[arg(long, value_name = "REF")]
    image: Option<String>,
    /// Print the manifests, and change nothing. It needs no cluster
    #[arg(long)]
    pub dry_run: bool,
    /// A YAML file of settings, as for the Helm chart. Flags win over it
    #[arg(long, value_name = "FILE")]
    pub values: Option<PathBuf>,
    /// Start from the default settings. Otherwise, those of the last install stay unless given again
    #[arg(long)]
    pub reset: bool,
    /// Of the controller and the gateways: error, warn, info, debug or trace
    #[arg(long, value_name = "LEVEL")]
    log_level: Option<String>,
    #[command(flatten)]
    pub wait: Wait,
    /// Print the chart's templates/definitions.yaml
    #[arg(long, hide = true, exclusive = true)]
    pub print_definitions: bool,

    /// The APIs to serve [default: fission,knative,kubeless]
    #[arg(long, value_name = "NAMES", value_delimiter = ',', help_heading = SERVING)]
    dialects: Option<Vec<String>>,
    /// Serve only these namespaces, with no rights in others. '' serves all again
    #[arg(long, value_name = "NAMES", value_delimiter = ',', help_heading = SERVING)]
    namespaces: Option<Vec<String>>,
    /// Let a Function use an Environment or a Package of another namespace
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true", help_heading = SERVING)]
    cross_namespace_references: Option<bool>,

    /// How many gateways run [default: 2]
    #[arg(long, value_name = "COUNT", help_heading = NETWORK)]
    gateways: Option<NonZeroU16>,
    /// Of the public Service: ClusterIP, NodePort or LoadBalancer [default: ClusterIP]
    #[arg(long, value_name = "TYPE", help_heading = NETWORK)]
    service_type: Option<String>,
    /// The public Service's port on each node
    #[arg(long, value_name = "PORT", help_heading = NETWORK)]
    node_port: Option<u16>,
    /// The domain of Knative's hosts. With none, Routes are private
    #[arg(long, help_heading = NETWORK)]
    domain: Option<String>,
    /// The port in Knative's URLs [default: 80]
    #[arg(long, value_name = "PORT", help_heading = NETWORK)]
    public_port: Option<NonZeroU16>,
    /// The public Service's port for HTTPS on each node
    #[arg(long, value_name = "PORT", help_heading = NETWORK)]
    https_node_port: Option<u16>,
    /// The port in https:// URLs and in redirects [default: 443]
    #[arg(long, value_name = "PORT", help_heading = NETWORK)]
    public_https_port: Option<NonZeroU16>,
    /// Cluster, or Local to let the gateways see callers' own addresses [default: Cluster]
    #[arg(long, value_name = "POLICY", help_heading = NETWORK)]
    external_traffic_policy: Option<String>,
    /// Whose forwarded headers are believed [default: auto, which is `private` with a ClusterIP and else `none`]
    #[arg(long, value_name = "CIDR,...", help_heading = NETWORK)]
    trusted_proxies: Option<String>,
    /// How many connections the public may have open at each gateway [default: 16384]
    #[arg(long, value_name = "COUNT", help_heading = NETWORK)]
    max_connections: Option<u32>,
    /// How many of them one address may have, unless it is a trusted proxy [default: a quarter]
    #[arg(long, value_name = "COUNT", help_heading = NETWORK)]
    max_connections_per_address: Option<u32>,
    /// How long a caller may send nothing of a request's body, or take nothing of a reply [default: 60]
    #[arg(long, value_name = "SECONDS", help_heading = NETWORK)]
    client_timeout: Option<NonZeroU32>,
    /// The largest body of a public request, such as 10Mi [default: 0, for no limit]
    #[arg(long, value_name = "SIZE", value_parser = crate::up::house_rules::size, help_heading = NETWORK)]
    max_body: Option<u64>,
    /// Make Fission's routes ask for a token. The Secret, in hearth's namespace, has username, password and jwtSigningKey
    #[arg(long, value_name = "SECRET", help_heading = NETWORK)]
    fission_login: Option<String>,

    /// Of the volume that stores code [default: the cluster's]
    #[arg(long, value_name = "CLASS", help_heading = STORAGE)]
    storage_class: Option<String>,
    /// Of that volume [default: 5Gi]
    #[arg(long, value_name = "SIZE", help_heading = STORAGE)]
    storage_size: Option<String>,
    /// Store code in this S3 bucket, and have no volume
    #[arg(long, value_name = "NAME", help_heading = STORAGE)]
    s3_bucket: Option<String>,
    /// The S3 server
    #[arg(long, value_name = "URL", help_heading = STORAGE)]
    s3_endpoint: Option<String>,
    /// A Secret in hearth's namespace with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY
    #[arg(long, value_name = "NAME", help_heading = STORAGE)]
    s3_secret: Option<String>,
    /// The bucket's region [default: us-east-1]
    #[arg(long, value_name = "NAME", help_heading = STORAGE)]
    s3_region: Option<String>,
    /// What the keys in the bucket start with
    #[arg(long, value_name = "TEXT", help_heading = STORAGE)]
    s3_prefix: Option<String>,

    /// Kafka, for triggers that name no broker
    #[arg(long, value_name = "HOST:PORT,...", help_heading = TRIGGERS)]
    kafka_brokers: Option<String>,
    /// A Secret in hearth's namespace with its username, password, sasl, tls, ca, cert and key, as needed
    #[arg(long, value_name = "NAME", help_heading = TRIGGERS)]
    kafka_secret: Option<String>,
    /// NATS, for triggers that name no broker
    #[arg(long, value_name = "URL", help_heading = TRIGGERS)]
    nats_url: Option<String>,
    /// A Secret in hearth's namespace with its username, password, token, tls, ca, cert and key, as needed
    #[arg(long, value_name = "NAME", help_heading = TRIGGERS)]
    nats_secret: Option<String>,
    /// Let a KubernetesWatchTrigger watch other namespaces than its own
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true", help_heading = TRIGGERS)]
    watch_any_namespace: Option<bool>,

    /// An OTEL_* variable for the gateways and the controller (repeatable). With no value, it is removed
    #[arg(long, value_name = "NAME=VALUE", value_parser = pair, help_heading = OTEL)]
    otel: Vec<(String, String)>,
    /// A Secret in hearth's namespace with the collector's `headers`, and certificates as needed
    #[arg(long, value_name = "NAME", help_heading = OTEL)]
    otel_secret: Option<String>,

    /// The image that `hearth deploy` names for a language (repeatable)
    #[arg(long, value_name = "LANGUAGE=REF", value_parser = pair, help_heading = PODS)]
    language_image: Vec<(String, String)>,
    /// The builder that it names (repeatable)
    #[arg(long, value_name = "LANGUAGE=REF", value_parser = pair, help_heading = PODS)]
    builder_image: Vec<(String, String)>,
    /// The agent's image [default: hearth's]
    #[arg(long, value_name = "REF", help_heading = PODS)]
    agent_image: Option<String>,
    /// What the agent requests [default: cpu=10m,memory=16Mi]
    #[arg(long, value_name = "RESOURCE=AMOUNT", value_delimiter = ',', value_parser = pair, help_heading = PODS)]
    agent_requests: Vec<(String, String)>,
    /// The agent's limits. With no amount, as in memory=, that limit is removed
    #[arg(long, value_name = "RESOURCE=AMOUNT", value_delimiter = ',', value_parser = pair, help_heading = PODS)]
    agent_limits: Vec<(String, String)>,
    /// The agent's log level [default: info]
    #[arg(long, value_name = "LEVEL", help_heading = PODS)]
    agent_log_level: Option<String>,
    /// Have Istio inject its sidecar
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true", help_heading = PODS)]
    istio: Option<bool>,
    /// Allow hostPath, hostNetwork, privileged containers and the like
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true", help_heading = PODS)]
    allow_host_access: Option<bool>,
}

#[derive(clap::Args)]
pub struct Wait {
    /// How long to wait for pods
    #[arg(long, value_name = "SECONDS", default_value_t = 300, value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
}

impl Wait {
    pub fn duration(&self) -> Duration {
        Duration::from_secs(self.timeout.into())
    }
}

impl Args {
    /// The settings that the flags give, laid out as the chart's values.
    pub fn layer(&self) -> Value {
        let namespaces =
            self.namespaces.as_ref().map(|all| Vec::from_iter(all.iter().filter(|it| !it.is_empty())));
        let mut layer = json!({
            "image": self.image,
            "logLevel": self.log_level,
            "dialects": self.dialects,
            "namespaces": namespaces,
            "crossNamespaceReferences": self.cross_namespace_references,
            "gateways": self.gateways,
            "service": {
                "type": self.service_type,
                "nodePort": self.node_port,
                "httpsNodePort": self.https_node_port,
                "externalTrafficPolicy": self.external_traffic_policy,
            },
            "publicHttpsPort": self.public_https_port,
            "domain": self.domain,
            "publicPort": self.public_port,
            "storage": {
                "class": self.storage_class,
                "size": self.storage_size,
                "s3": {
                    "bucket": self.s3_bucket,
                    "endpoint": self.s3_endpoint,
                    "secret": self.s3_secret,
                    "region": self.s3_region,
                    "prefix": self.s3_prefix,
                },
            },
            "triggers": {
                "kafkaBrokers": self.kafka_brokers,
                "kafkaSecret": self.kafka_secret,
                "natsUrl": self.nats_url,
                "natsSecret": self.nats_secret,
                "watchAnyNamespace": self.watch_any_namespace,
            },
            "agent": {"image": self.agent_image, "logLevel": self.agent_log_level},
            "otel": {"secret": self.otel_secret},
            "istio": self.istio,
            "allowHostAccess": self.allow_host_access,
        });
        layer["callers"] = json!({
            "trustedProxies": self.trusted_proxies,
            "maxConnections": self.max_connections,
            "maxConnectionsPerAddress": self.max_connections_per_address,
            "timeoutSeconds": self.client_timeout,
            "maxBodyBytes": self.max_body,
            "loginSecret": self.fission_login,
        });
        remove_nulls(&mut layer);
        // A null takes an entry back to its default.
        let map = |pairs: &[(String, String)]| {
            Value::from_iter(
                pairs.iter().map(|(name, value)| (name, Some(value.as_str()).filter(|it| !it.is_empty()))),
            )
        };
        layer["otel"]["variables"] = map(&self.otel);
        layer["images"] = map(&self.language_image);
        layer["builderImages"] = map(&self.builder_image);
        layer["agent"]["resources"] =
            json!({"requests": map(&self.agent_requests), "limits": map(&self.agent_limits)});
        layer
    }
}

fn remove_nulls(value: &mut Value) {
    if let Value::Object(fields) = value {
        fields.retain(|_, field| !field.is_null());
        fields.values_mut().for_each(remove_nulls);
    }
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    let pair = text.split_once('=').filter(|(name, _)| !name.is_empty());
    pair.map(|(name, value)| (name.to_owned(), value.to_owned())).ok_or("write a name, = and a value")
}
