//! An installation's settings. `chart/values.yaml` has their defaults and meanings.

use std::collections::{BTreeMap, BTreeSet};
use std::num::{NonZeroU16, NonZeroU32};

use hearth_dialects::events::BrokerType;
use hearth_dialects::kubernetes::{is_dns_label, is_dns_subdomain, thousandths};
use hearth_model::ImageReference;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::api::text;
use crate::callers::Callers;
use crate::error::{Error, Result};

const DEFAULTS: &str = include_str!("../chart/values.yaml");
pub const DIALECTS: [&str; 3] = ["fission", "knative", "kubeless"];
const LOG_LEVELS: [&str; 5] = ["error", "warn", "info", "debug", "trace"];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Values {
    pub image: String,
    pub image_pull_policy: String,
    image_pull_secrets: Vec<PullSecret>,
    log_level: String,
    pub dialects: BTreeSet<String>,
    pub namespaces: BTreeSet<String>,
    pub domain: String,
    pub public_port: NonZeroU16,
    pub public_https_port: NonZeroU16,
    pub cluster_domain: String,
    pub istio: bool,
    pub allow_host_access: bool,
    pub cross_namespace_references: bool,
    pub images: BTreeMap<String, String>,
    pub builder_images: BTreeMap<String, String>,
    pub agent: Agent,
    pub builds: Builds,
    pub storage: Storage,
    pub triggers: Triggers,
    otel: Otel,
    controller: Pods,
    pub gateways: NonZeroU16,
    gateway: Pods,
    service: Service,
    callers: Callers,
    service_monitor: ServiceMonitor,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Agent {
    image: String,
    pub log_level: String,
    pub resources: Resources,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an entry such as {name: login}")]
struct PullSecret {
    name: String,
}

/// Quantities by resource.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Resources {
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    requests: Map<String, Value>,
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    limits: Map<String, Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Builds {
    pub parallel: NonZeroU16,
    pub timeout_seconds: NonZeroU32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Storage {
    class: String,
    size: String,
    pub keep_unused_seconds: NonZeroU32,
    pub s3: S3,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct S3 {
    pub bucket: String,
    pub prefix: String,
    pub endpoint: String,
    pub region: String,
    pub secret: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Triggers {
    pub kafka_brokers: String,
    pub kafka_secret: String,
    pub nats_url: String,
    pub nats_secret: String,
    pub watch_any_namespace: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Otel {
    /// YAML makes numbers and booleans of some.
    variables: Map<String, Value>,
    secret: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Pods {
    resources: Resources,
    pod_annotations: BTreeMap<String, String>,
    node_selector: BTreeMap<String, String>,
    tolerations: Vec<Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Service {
    r#type: String,
    node_port: u16,
    https_node_port: u16,
    external_traffic_policy: String,
    annotations: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct ServiceMonitor {
    enabled: bool,
    labels: BTreeMap<String, String>,
}

impl Values {
    /// The defaults, with each layer merged over them in turn. A null takes a setting back to its default.
    pub fn of(layers: &[Value]) -> Result<Self> {
        let (mut chosen, mut all) = (Value::Object(Map::new()), Self::parse_layer(DEFAULTS)?);
        layers.iter().for_each(|layer| json_patch::merge(&mut chosen, layer));
        json_patch::merge(&mut all, &chosen);
        let values: Self = serde_path_to_error::deserialize(all)
            .map_err(|error| Error::new(format!("the setting {}: {}", error.path(), error.inner())))?;
        values.check().map(|()| values)
    }

    /// From YAML or JSON.
    pub fn parse_layer(text: &str) -> Result<Value> {
        let layer: Option<Map<String, Value>> = serde_saphyr::from_str(text).map_err(|error| {
            let message = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
            Error::new(message.trim_start_matches("error: "))
        })?;
        Ok(layer.unwrap_or_default().into())
    }

    pub fn agent_image(&self) -> &str {
        if self.agent.image.is_empty() { &self.image } else { &self.agent.image }
    }

    /// Whether artifacts are in another place than under the `recorded` settings.
    pub fn moves_storage(&self, recorded: &Value) -> bool {
        let (S3 { bucket, prefix, .. }, old) = (&self.storage.s3, &recorded["storage"]["s3"]);
        old.is_object() && (text(old, "/bucket"), text(old, "/prefix")) != (bucket, prefix)
    }

    pub(crate) fn serves(&self, namespace: &str) -> bool {
        self.namespaces.is_empty() || self.namespaces.contains(namespace)
    }

    fn check(&self) -> Result<()> {
        require(!self.image.is_empty(), "name hearth's image with --image")?;
        let agent = Some(&self.agent.image).filter(|it| !it.is_empty());
        let languages = self.images.values().chain(self.builder_images.values());
        for image in [&self.image].into_iter().chain(agent).chain(languages) {
            ImageReference::parse(image)
                .map_err(|error| Error::new(format!("the image {image:?}: {error}")))?;
        }
        // Kubernetes would refuse these only half way through, and the agent's only in users' pods.
        size("storage.size", &self.storage.size.as_str().into())?;
        self.agent.resources.check("agent")?;
        self.controller.resources.check("controller")?;
        self.gateway.resources.check("gateway")?;
        require(!self.dialects.is_empty(), "choose at least one dialect")?;
        self.dialects.iter().try_for_each(|dialect| one_of("a dialect", dialect, &DIALECTS))?;
        one_of("the pull policy", &self.image_pull_policy, &["IfNotPresent", "Always", "Never"])?;
        one_of("the Service's type", &self.service.r#type, &["ClusterIP", "NodePort", "LoadBalancer"])?;
        one_of("the agent's log level", &self.agent.log_level, &LOG_LEVELS)?;
        if !self.log_level.is_empty() {
            one_of("the log level", &self.log_level, &LOG_LEVELS)?;
        }
        for name in &self.namespaces {
            require(is_dns_label(name), format!("{name:?} cannot be the name of a namespace"))?;
        }
        for name in [&self.cluster_domain].into_iter().chain(Some(&self.domain).filter(|it| !it.is_empty())) {
            require(is_dns_subdomain(name), format!("{name:?} cannot be a domain"))?;
        }
        require(
            self.service.node_port == 0 || self.service.r#type != "ClusterIP",
            "a node port needs --service-type NodePort or LoadBalancer; --node-port 0 gives it up",
        )?;
        require(
            self.service.https_node_port == 0 || self.service.r#type != "ClusterIP",
            "a node port needs --service-type NodePort or LoadBalancer; --https-node-port 0 gives it up",
        )?;
        one_of("the external traffic policy", &self.service.external_traffic_policy, &["Cluster", "Local"])?;
        self.callers.check()?;
        self.triggers.check()?;
        self.otel.check()?;
        let S3 { bucket, secret, endpoint, .. } = &self.storage.s3;
        require(
            [secret, endpoint].iter().all(|it| it.is_empty() == bucket.is_empty()),
            "S3 needs all of --s3-bucket, --s3-endpoint and --s3-secret",
        )?;
        require(
            endpoint.is_empty() || ["http://", "https://"].iter().any(|scheme| endpoint.starts_with(scheme)),
            format!("the S3 endpoint {endpoint:?} must start with https:// or http://"),
        )
    }
}

impl Triggers {
    fn check(&self) -> Result<()> {
        for (broker, (flag, address), (secret_flag, secret)) in [
            (
                BrokerType::Kafka,
                ("--kafka-brokers", &self.kafka_brokers),
                ("--kafka-secret", &self.kafka_secret),
            ),
            (BrokerType::Nats, ("--nats-url", &self.nats_url), ("--nats-secret", &self.nats_secret)),
        ] {
            if !address.is_empty() {
                broker.check_address(address).map_err(|why| Error::new(format!("{flag} {why}")))?;
            }
            if !secret.is_empty() {
                require(is_dns_subdomain(secret), format!("{secret:?} cannot be the name of a Secret"))?;
                require(!address.is_empty(), format!("{secret_flag} needs {flag}"))?;
            }
        }
        Ok(())
    }
}

impl Otel {
    /// A pod would only warn, where nobody may look.
    fn check(&self) -> Result<()> {
        let Self { variables, secret } = self;
        require(
            secret.is_empty() || is_dns_subdomain(secret),
            format!("{secret:?} cannot be the name of a Secret"),
        )?;
        for (name, value) in variables {
            require(
                name.starts_with("OTEL_"),
                format!("--otel takes only OTEL_* variables, and {name:?} is none"),
            )?;
            require(
                !value.is_array() && !value.is_object(),
                format!("the setting otel.variables.{name} must be text"),
            )?;
            require(
                !name.ends_with("_HEADERS"),
                format!(
                    "{name} would be kept in plain text; put it in a Secret's key `headers`, for --otel-secret"
                ),
            )?;
        }
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let (_, complaints) =
            hearth_otlp::Settings::read(variables.iter().map(|(name, it)| (name.clone(), text(it))));
        complaints.into_iter().next().map_or(Ok(()), |complaint| Err(Error::new(complaint)))
    }
}

impl Resources {
    fn check(&self, owner: &str) -> Result<()> {
        for (part, amounts) in [("requests", &self.requests), ("limits", &self.limits)] {
            for (name, amount) in amounts {
                let setting = format!("{owner}.resources.{part}.{name}");
                let is_known = ["cpu", "memory", "ephemeral-storage"].contains(&name.as_str());
                require(
                    is_known || name.contains('/') || name.starts_with("hugepages-"),
                    format!("the setting {setting}: there is no such resource; write cpu or memory"),
                )?;
                if name == "memory" { size(&setting, amount) } else { quantity(&setting, amount) }?;
            }
        }
        for (name, limit) in &self.limits {
            let request = self.requests.get(name).unwrap_or(limit);
            require(
                thousandths(request) <= thousandths(limit),
                format!(
                    "the setting {owner}.resources: the {name} limit {limit} is below the request {request}"
                ),
            )?;
        }
        Ok(())
    }
}

fn quantity(setting: &str, amount: &Value) -> Result<()> {
    require(
        thousandths(amount).is_some(),
        format!("the setting {setting}: {amount} is no amount such as 100m or 5Gi"),
    )
}

/// Kubernetes takes `64m` for a fraction of a byte.
fn size(setting: &str, amount: &Value) -> Result<()> {
    const MEGABYTE: u64 = 1_000_000_000;
    quantity(setting, amount)?;
    let is_plausible = thousandths(amount).is_some_and(|it| it == 0 || it >= MEGABYTE);
    require(
        is_plausible,
        format!("the setting {setting}: {amount} is less than a megabyte; end it with Mi or Gi"),
    )
}

fn require(holds: bool, otherwise: impl Into<String>) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::new(otherwise)) }
}

fn one_of(what: &str, value: &str, choices: &[&str]) -> Result<()> {
    require(
        choices.contains(&value),
        format!("{what} cannot be {value:?}; choose from {}", choices.join(", ")),
    )
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_later_layer_wins_and_a_null_restores_the_default() {
        let recorded = json!({"image": "old", "gateways": 3, "storage": {"size": "1Gi", "class": "fast"}});
        let values = Values::of(&[recorded, json!({"image": "new", "storage": {"size": null}})]).unwrap();
        assert_eq!((values.agent_image(), values.gateways.get()), ("new", 3));
        assert_eq!((&*values.storage.size, &*values.storage.class), ("5Gi", "fast"));
    }

    #[test]
    fn a_bad_setting_is_named() {
        for (layer, expected) in [
            (json!({"storage": {"sise": "1Gi"}}), "storage.sise"),
            (json!({"gateways": 0}), "gateways"),
            (json!({"imagePullSecrets": ["login"]}), "{name: login}"),
            (json!({"dialects": ["lambda"]}), "choose from fission, knative"),
            (json!({"namespaces": ["A B"]}), "\"A B\""),
            (json!({"storage": {"s3": {"bucket": "b"}}}), "--s3-secret"),
            (json!({"service": {"nodePort": 30000}}), "--service-type"),
            (json!({"callers": {"trustedProxies": "private, 10.0.0.0/33"}}), "\"10.0.0.0/33\""),
            (
                json!({"agent": {"resources": {"limits": {"memory": "64 MB"}}}}),
                "agent.resources.limits.memory",
            ),
            (json!({"agent": {"resources": {"limits": {"mem": "64Mi"}}}}), "no such resource"),
            (json!({"agent": {"resources": {"limits": {"memory": "8Mi"}}}}), "below the request \"16Mi\""),
            (json!({"agent": {"resources": {"limits": {"memory": "64m"}}}}), "Mi or Gi"),
            (json!({"storage": {"size": "5GB"}}), "storage.size"),
            (json!({"storage": {"size": "5"}}), "Mi or Gi"),
            (json!({"images": {"node": "my node"}}), "my node"),
            (json!({"storage": {"s3": {"bucket": "b", "secret": "s", "endpoint": "s3.test"}}}), "https://"),
        ] {
            let error = Values::of(&[json!({"image": "i"}), layer]).unwrap_err().to_string();
            assert!(error.contains(expected), "{error}");
        }
    }
}
