//! What an operator can choose in the ConfigMap `kubeless-config`. Each setting is named after its key.

mod catalogue;
mod default_catalogue;
mod documents;
#[cfg(test)]
mod tests;

use hearth_model::{FieldIssue, Findings, ObjectRef};
use serde_json::{Value, json};

use super::kinds::service::{NO_ADDRESS, SERVICE_TYPES};
use crate::Place;
use crate::kubernetes::cluster::mentioned_configs;
use crate::kubernetes::is_dns_label;
use crate::kubernetes::keys::{Keys, boolean, one_of, such_that, text};
pub use catalogue::{Catalogue, Phase};
pub(super) use catalogue::{Entry, Release, Step};
pub(super) use default_catalogue::is_official;

pub const SETTINGS_NAMESPACE: &str = "kubeless";
pub const SETTINGS_NAME: &str = "kubeless-config";

/// Keys for parts that hearth does without, each with why.
const IDLE_KEYS: [(&str, &str); 4] = [
    ("provision-image", "hearth fetches and unpacks code itself"),
    ("provision-image-secret", "hearth fetches and unpacks code itself"),
    ("builder-image", "hearth makes and pushes images itself"),
    ("builder-image-secret", "hearth makes and pushes images itself"),
];

/// No default may stand in for these: it could run other images, or with more rights, than was meant.
const DECISIVE_KEYS: [&str; 3] = ["data[runtime-images]", "data[deployment]", "data[functions-namespace]"];

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// It comes from the server, not from the ConfigMap.
    pub place: Place,
    pub catalogue: Catalogue,
    /// What each Function's own is laid over. Null for none.
    pub deployment: Value,
    pub functions_namespace: Option<String>,
    /// Whether an HTTPTrigger gets an Ingress on a cluster.
    pub ingress_enabled: bool,
    /// For a Function that names none.
    pub service_type: String,
    pub enable_build_step: bool,
    pub registry_tls_verify: bool,
    /// What keeps every Function from a new version, in a map that was stored unjudged.
    pub fault: Option<String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            place: Place::Machine,
            catalogue: Catalogue::default(),
            deployment: Value::Null,
            functions_namespace: None,
            ingress_enabled: true,
            service_type: SERVICE_TYPES[0].to_owned(),
            enable_build_step: false,
            registry_tls_verify: true,
            fault: None,
        }
    }
}

impl Settings {
    pub fn is_map(namespace: &str, name: &str) -> bool {
        (namespace, name) == (SETTINGS_NAMESPACE, SETTINGS_NAME)
    }

    /// What the ConfigMap says. A value that is refused keeps its default.
    pub fn at(place: &Place, config_map: Option<&Value>) -> Self {
        let mut settings = Self { place: place.clone(), ..Self::default() };
        let errors = config_map.map(|config_map| settings.read(config_map).errors).unwrap_or_default();
        let is_decisive = |error: &&FieldIssue| DECISIVE_KEYS.iter().any(|key| error.field.starts_with(key));
        settings.fault = errors.iter().find(is_decisive).map(ToString::to_string);
        settings
    }

    /// Judges any ConfigMap.
    pub fn judge_at(place: &Place, config_map: &Value) -> Findings {
        let name = |key: &str| config_map["metadata"][key].as_str().unwrap_or_default();
        match Self::is_map(name("namespace"), name("name")) {
            true => Self::at(place, None).read(config_map),
            false => Findings::default(),
        }
    }

    /// Kubeless's clients read the catalogue there, and one of them reads only JSON.
    pub fn default_config_map() -> Value {
        json!({
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": SETTINGS_NAME, "namespace": SETTINGS_NAMESPACE},
            "data": {"runtime-images": format!("{:#}\n", json!(Catalogue::default()))},
        })
    }

    /// At least the Secrets and ConfigMaps that they add to what a Function in `namespace` names itself.
    pub fn mentioned_configs(&self, namespace: &str) -> Vec<ObjectRef> {
        mentioned_configs(namespace, &json!({"spec": [self.deployment, self.catalogue]}))
    }

    /// Whether Functions in a namespace are run.
    pub fn watches(&self, namespace: &str) -> bool {
        self.functions_namespace.as_ref().is_none_or(|only| only == namespace)
    }

    fn read(&mut self, config_map: &Value) -> Findings {
        let mut keys = Keys::of(config_map, |_| None);
        keys.review.place = self.place.clone();
        if let Some(catalogue) = documents::catalogue(&mut keys) {
            self.catalogue = catalogue;
        }
        self.deployment = documents::deployment(&mut keys).unwrap_or_default();

        let namespace = such_that(text, |it| is_dns_label(it), "name a namespace, or leave it empty for all");
        self.functions_namespace = unless_empty(&mut keys, "functions-namespace", namespace);
        for (key, setting) in [
            ("ingress-enabled", &mut self.ingress_enabled),
            ("enable-build-step", &mut self.enable_build_step),
            ("function-registry-tls-verify", &mut self.registry_tls_verify),
        ] {
            *setting = unless_empty(&mut keys, key, boolean).unwrap_or(*setting);
        }
        let types = SERVICE_TYPES.map(|it| (it, it));
        if let Some(chosen) = unless_empty(&mut keys, "service-type", one_of(&types)) {
            chosen.clone_into(&mut self.service_type);
        }
        for (key, why) in IDLE_KEYS {
            unless_empty(&mut keys, key, text).inspect(|_| keys.warn(key, why));
        }
        self.warn_of_differences(&mut keys);
        keys.finish("Kubeless")
    }

    fn warn_of_differences(&self, keys: &mut Keys) {
        if self.place.is_cluster() && !self.ingress_enabled {
            let message = "is ignored by Kubeless, but here it leaves HTTPTriggers without an Ingress; set it \
                           to \"true\" if you need those";
            keys.review.warn("data[ingress-enabled]", message);
        }
        if !self.place.is_cluster() && self.service_type != SERVICE_TYPES[0] {
            keys.review.warn("data[service-type]", NO_ADDRESS);
        }
    }
}

/// Kubeless ships its keys with empty values, which count as absent.
fn unless_empty<T>(keys: &mut Keys, key: &str, parse: impl FnOnce(&str) -> Result<T, String>) -> Option<T> {
    keys.read(key, |text| if text.is_empty() { Ok(None) } else { parse(text).map(Some) }).flatten()
}
