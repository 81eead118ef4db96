//! Keeps `apply` from undoing what a CanaryConfig has done to its trigger's weights.

use std::collections::HashMap;

use serde_json::Value;

use super::replacement::replacement;
use crate::manifest::Manifest;
use crate::object::{HTTP_TRIGGER, Key, text};
use crate::{Progress, Result, Server};

const WEIGHTS: &str = "/spec/functionref/functionweights";

/// The input's CanaryConfigs that the server already has as they are, by their triggers. A new or changed
/// one begins a rollout, and that starts from the manifest's weights.
pub struct Canaries<'a>(HashMap<Key, &'a Manifest>);

impl<'a> Canaries<'a> {
    pub async fn find(server: &Server, manifests: &'a [Manifest]) -> Result<Self> {
        let mut unchanged = HashMap::new();
        for canary in manifests.iter().filter(|manifest| manifest.key.kind.kind == "CanaryConfig") {
            if server.api.get(&canary.key).await?.is_some_and(|live| live["spec"] == canary.object["spec"]) {
                let trigger = text(&canary.object, "/spec/trigger");
                unchanged.insert(Key::new(HTTP_TRIGGER, &canary.key.namespace, trigger), canary);
            }
        }
        Ok(Self(unchanged))
    }

    /// What `manifest` makes of the object `live`.
    pub fn replacement(&self, manifest: &Manifest, live: Option<&Value>) -> Value {
        let mut desired = replacement(&manifest.object, live);
        let weights = desired.pointer_mut(WEIGHTS).and_then(Value::as_object_mut);
        let moved = live.and_then(|live| live.pointer(WEIGHTS));
        if let (Some(canary), Some(weights), Some(moved)) = (self.0.get(&manifest.key), weights, moved) {
            let names = ["/spec/oldfunction", "/spec/newfunction"].map(|field| text(&canary.object, field));
            // A manifest that has dropped the old function has moved on from the rollout.
            if weights.contains_key(names[0]) {
                weights.extend(
                    names.iter().filter_map(|name| Some((name.to_string(), moved.get(name)?.clone()))),
                );
            }
        }
        desired
    }

    /// Says so if `written` has other weights than its manifest.
    pub fn explain(&self, manifest: &Manifest, written: &Value, progress: &dyn Progress) {
        let (wanted, kept) = (manifest.object.pointer(WEIGHTS), written.pointer(WEIGHTS));
        if let (Some(canary), Some(kept)) = (self.0.get(&manifest.key), kept.filter(|_| kept != wanted)) {
            progress.note(&format!(
                "{} keeps the weights {kept} from {}; change or remove that to use the manifest's",
                manifest.key, canary.key
            ));
        }
    }
}
