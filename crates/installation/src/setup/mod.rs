//! `hearth install` and `hearth uninstall`.

mod address;
mod adoption;
mod install;
mod obstacles;
mod removal;
mod rivals;
mod rollout;
mod storage;

use std::time::Duration;

pub use install::install;
pub use removal::uninstall;
use serde_json::Value;

use crate::api::{Api, CONFIG_MAP, DEFINITION, Name, text};
use crate::error::{Error, Result};
use crate::{Abilities, Values};

const MANAGER: &str = "hearth-install";
const GATEWAY: &str = "hearth-gateway";
const LABELS: &str = "labelSelector";
/// Selects the installation's own objects.
const OWN: (&str, &str) = (LABELS, "app.kubernetes.io/name=hearth");
const POLL_PERIOD: Duration = Duration::from_millis(250);

pub trait Progress {
    fn step(&self, text: &str);
    fn warn(&self, text: &str);
}

/// What a cluster's installation says of itself.
pub struct Installed {
    pub namespace: String,
    /// A layer for [`Values::of`].
    pub values: Value,
    pub helm_release: Option<String>,
}

pub async fn abilities(client: kube::Client) -> Result<Abilities> {
    let monitors = DEFINITION.named("", "servicemonitors.monitoring.coreos.com");
    Ok(Abilities { has_service_monitors: Api::new(client, MANAGER).get(monitors).await?.is_some() })
}

/// A cluster has at most one, as its CRDs and webhooks have no namespace.
pub async fn find(client: kube::Client) -> Result<Option<Installed>> {
    let api = Api::new(client, MANAGER);
    api.version().await?;
    // Any user can make a ConfigMap of that name. Only an administrator can make the binding.
    let Some(binding) = api.get(removal::BINDING.named("", crate::CONTROLLER)).await? else {
        return Ok(None);
    };
    let namespace = text(&binding, "/subjects/0/namespace");
    let record = api.get(CONFIG_MAP.named(namespace, "hearth")).await?.unwrap_or_default();
    let values = Values::parse_layer(text(&record, "/data/values.json"))
        .map_err(|error| Error::new(format!("{} is damaged, so delete it: {error}", Name::of(&record))))?;
    let helm_release = record["metadata"]["annotations"]["meta.helm.sh/release-name"].as_str();
    Ok(Some(Installed {
        namespace: namespace.to_owned(),
        values,
        helm_release: helm_release.map(Into::into),
    }))
}

/// By Helm's mark, an object that holds users' data and so outlives the installation.
fn is_kept(object: &Value) -> bool {
    object["metadata"]["annotations"]["helm.sh/resource-policy"] == "keep"
}

fn is_going(object: &Value) -> bool {
    object["metadata"]["deletionTimestamp"].is_string()
}
