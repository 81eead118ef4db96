//! Reads the `config-*` ConfigMaps. No two of them set the same thing.

mod autoscaler;
mod defaults;
mod features;
mod keys;
mod logging;
mod network;
mod revisions;

use hearth_model::Findings;
use serde_json::Value;

use super::Settings;
use crate::Place;
use keys::Keys;

/// Only here does a ConfigMap hold settings.
pub const SETTINGS_NAMESPACE: &str = "knative-serving";

type Read = fn(&mut Keys, &mut Settings);

const MAPS: [(&str, Read); 9] = [
    ("config-autoscaler", autoscaler::read),
    ("config-defaults", defaults::read),
    ("config-deployment", revisions::read_deployment),
    ("config-domain", network::read_domains),
    ("config-features", features::read),
    ("config-gc", revisions::read_collection),
    ("config-logging", logging::read_levels),
    ("config-network", network::read),
    ("config-observability", logging::read_observability),
];

/// An installation has these too, for parts that hearth does without.
const IDLE_MAPS: [&str; 6] = [
    "config-certmanager",
    "config-contour",
    "config-gateway",
    "config-istio",
    "config-kourier",
    "config-leader-election",
];

impl Settings {
    /// The ConfigMaps that hold settings.
    pub fn map_names() -> impl Iterator<Item = &'static str> {
        MAPS.iter().map(|(name, _)| *name)
    }

    /// Whether a ConfigMap is one of them.
    pub fn is_map(namespace: &str, name: &str) -> bool {
        namespace == SETTINGS_NAMESPACE && Self::map_names().any(|known| known == name)
    }

    /// What some ConfigMaps say, of which none may come twice. A value that is refused keeps its default.
    pub fn of<'a>(config_maps: impl IntoIterator<Item = &'a Value>) -> Self {
        Self::at(&Place::Machine, config_maps)
    }

    pub fn at<'a>(place: &Place, config_maps: impl IntoIterator<Item = &'a Value>) -> Self {
        let mut settings = Self { place: place.clone(), ..Self::default() };
        place.as_cluster().inspect(|cluster| settings.cluster_domain.clone_from(&cluster.cluster_domain));
        config_maps.into_iter().for_each(|config_map| _ = settings.read(config_map));
        settings
    }

    /// Judges any ConfigMap.
    pub fn judge(config_map: &Value) -> Findings {
        Self::judge_at(&Place::Machine, config_map)
    }

    pub fn judge_at(place: &Place, config_map: &Value) -> Findings {
        Self::at(place, []).read(config_map)
    }

    fn read(&mut self, config_map: &Value) -> Findings {
        let (metadata, mut keys) = (&config_map["metadata"], Keys::of(config_map, keys::former_spelling));
        if metadata["namespace"] != SETTINGS_NAMESPACE {
            return Findings::default();
        }
        match MAPS.iter().find(|(name, _)| metadata["name"] == *name) {
            Some((_, read)) => read(&mut keys, self),
            None if metadata["name"] == "config-tracing" => logging::pass_over_tracing(&mut keys),
            None if IDLE_MAPS.iter().any(|name| metadata["name"] == *name) => {
                keys.pass_over(&[""], "hearth has no such part");
            }
            None => return Findings::default(),
        }
        keys.finish("today's Knative")
    }
}
