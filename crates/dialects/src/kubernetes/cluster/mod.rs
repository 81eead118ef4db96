//! What is handed to a real Kubernetes: pods as their owners wrote them, and the names that lead to hearth.

mod addresses;
pub(crate) mod check;
pub(crate) mod main_container;
mod mentions;
pub(crate) mod pod_spec;
mod shadowed;

use std::collections::BTreeMap;

pub use addresses::{
    Address, CORE_SERVICES, DEPLOYMENTS, ENDPOINT_SLICES, ENDPOINTS, INGRESSES, MANAGED_BY, PODS,
};
pub use mentions::mentioned_configs;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Annotations that tools keep for themselves. They change when nothing that runs has.
const PASSING: [&str; 2] = ["kubectl.kubernetes.io/", "hearth/"];

/// The labels and annotations that an object passes on to its pods.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Marks {
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
}

impl Marks {
    pub fn of(object: &Value) -> Self {
        let lasting = |map: &str| {
            let entries = object["metadata"][map].as_object().into_iter().flatten();
            let lasting = entries.filter(|(key, _)| is_lasting(key));
            lasting.filter_map(|(key, value)| Some((key.clone(), value.as_str()?.to_owned()))).collect()
        };
        Self { labels: lasting("labels"), annotations: lasting("annotations") }
    }

    pub fn labelled(mut self, labels: &[(&str, &str)]) -> Self {
        self.labels.extend(labels.iter().map(|(key, value)| (key.to_string(), value.to_string())));
        self
    }
}

pub(crate) fn is_lasting(key: &str) -> bool {
    !PASSING.iter().any(|prefix| key.starts_with(prefix))
}
