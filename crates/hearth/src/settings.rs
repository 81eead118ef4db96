//! Keeps the dialects' settings in step with their ConfigMaps, for all who read them.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use hearth_apiserver::{Configured, Verdict};
use hearth_dialects::knative::{Domain, SETTINGS_NAMESPACE, Settings};
use hearth_dialects::{Place, kubeless};
use serde_json::Value;
use tokio::sync::watch;

use crate::kinds::verdict;
use crate::log::Log;

/// Knative's, and beside them Kubeless's.
pub struct LiveSettings {
    config_maps: Mutex<BTreeMap<String, Value>>,
    current: watch::Sender<Arc<Settings>>,
    kubeless: Arc<KubelessSettings>,
    place: Place,
    log: Log,
}

impl LiveSettings {
    pub fn new(place: Place, public_port: u16, log: Log) -> Self {
        let current = watch::Sender::new(Arc::new(Settings { public_port, ..Settings::at(&place, []) }));
        let kubeless = KubelessSettings(watch::Sender::new(Arc::new(kubeless::Settings::at(&place, None))));
        Self { config_maps: Mutex::default(), current, kubeless: Arc::new(kubeless), place, log }
    }

    /// For before anything is read or subscribed to.
    pub fn with_https(self, https_port: Option<u16>, own_domain: Option<&str>) -> Self {
        let own_domain = own_domain.map(str::to_owned);
        let flags = Settings { https_port, own_domain, ..(**self.current.borrow()).clone() };
        self.current.send_replace(Arc::new(with_flags(flags.clone(), &flags)));
        self
    }

    pub fn subscribe(&self) -> watch::Receiver<Arc<Settings>> {
        self.current.subscribe()
    }

    pub fn kubeless(&self) -> watch::Receiver<Arc<kubeless::Settings>> {
        self.kubeless.0.subscribe()
    }

    /// What must be told of ConfigMaps, by dialect.
    pub fn listeners(self: &Arc<Self>) -> [(&'static str, Arc<dyn Configured>); 2] {
        [("knative", self.clone()), ("kubeless", self.kubeless.clone())]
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
        let settings = with_flags(Settings::at(&self.place, config_maps.values()), &self.current.borrow());
        if settings != **self.current.borrow() {
            self.log.follow(&settings);
            self.current.send_replace(Arc::new(settings));
        }
    }
}

/// Adds what the server's flags say. Its domain is for the Routes that `config-domain` gives no other.
fn with_flags(mut settings: Settings, flags: &Settings) -> Settings {
    if settings.domains.iter().all(|it| !it.selector.is_empty()) {
        settings
            .domains
            .extend(flags.own_domain.clone().map(|name| Domain { name, selector: BTreeMap::new() }));
    }
    let Settings { public_port, https_port, .. } = *flags;
    Settings { public_port, https_port, own_domain: flags.own_domain.clone(), ..settings }
}

struct KubelessSettings(watch::Sender<Arc<kubeless::Settings>>);

impl Configured for KubelessSettings {
    fn namespace(&self) -> &str {
        kubeless::SETTINGS_NAMESPACE
    }

    fn config_maps(&self) -> Vec<&str> {
        vec![kubeless::SETTINGS_NAME]
    }

    /// The controller makes it, with the catalogue that Kubeless's clients look for.
    fn starts_empty(&self) -> bool {
        false
    }

    fn judge(&self, config_map: &Value) -> Verdict {
        let place = self.0.borrow().place.clone();
        verdict(kubeless::Settings::judge_at(&place, config_map))
    }

    fn take(&self, name: &str, config_map: Option<Value>) {
        if name != kubeless::SETTINGS_NAME {
            return;
        }
        // Kubeless may have left it, unjudged.
        for error in config_map.iter().flat_map(|it| self.judge(it).errors) {
            tracing::warn!("ConfigMap {}/{name}: {}: {}", self.namespace(), error.field, error.message);
        }
        let settings = kubeless::Settings::at(&self.0.borrow().place, config_map.as_ref());
        if settings != **self.0.borrow() {
            self.0.send_replace(Arc::new(settings));
        }
    }
}
