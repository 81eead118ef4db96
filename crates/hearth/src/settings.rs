//! Keeps Knative's settings in step with their ConfigMaps, for all who read them.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use hearth_apiserver::{Configured, Verdict};
use hearth_dialects::Place;
use hearth_dialects::knative::{SETTINGS_NAMESPACE, Settings};
use serde_json::Value;
use tokio::sync::watch;

use crate::kinds::verdict;
use crate::log::Log;

pub struct LiveSettings {
    config_maps: Mutex<BTreeMap<String, Value>>,
    current: watch::Sender<Arc<Settings>>,
    place: Place,
    log: Log,
}

impl LiveSettings {
    pub fn new(place: Place, public_port: u16, log: Log) -> Self {
        let current = watch::Sender::new(Arc::new(Settings { public_port, ..Settings::at(&place, []) }));
        Self { config_maps: Mutex::default(), current, place, log }
    }

    pub fn subscribe(&self) -> watch::Receiver<Arc<Settings>> {
        self.current.subscribe()
    }
}

impl Configured for LiveSettings {
    fn namespace(&self) -> &str {
        SETTINGS_NAMESPACE
    }

    fn config_maps(&self) -> Vec<&str> {
        Settings::map_names().collect()
    }

    fn judge(&self, config_map: &Value) -> Verdict {
        verdict(Settings::judge_at(&self.place, config_map))
    }

    fn take(&self, name: &str, config_map: Option<Value>) {
        if !Settings::is_map(SETTINGS_NAMESPACE, name) {
            return;
        }
        let config_map = config_map.unwrap_or_default();
        // An earlier hearth may have stored it unjudged.
        for error in Settings::judge_at(&self.place, &config_map).errors {
            tracing::warn!("ConfigMap {SETTINGS_NAMESPACE}/{name}: {error}");
        }
        let mut config_maps = self.config_maps.lock().unwrap_or_else(PoisonError::into_inner);
        config_maps.insert(name.to_owned(), config_map);
        let public_port = self.current.borrow().public_port;
        let settings = Settings { public_port, ..Settings::at(&self.place, config_maps.values()) };
        if settings != **self.current.borrow() {
            self.log.follow(&settings);
            self.current.send_replace(Arc::new(settings));
        }
    }
}
