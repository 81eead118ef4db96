//! The settings by which Knative's objects are judged: a server's, and over them those of the input.

use std::collections::BTreeMap;

use hearth_dialects::knative::{SETTINGS_NAMESPACE, Settings};
use hearth_dialects::{Cluster, Place};
use serde_json::Value;

use super::identity::Identified;
use crate::object::{CONFIG_MAP, Key, SERVICE};
use crate::{Problem, Result, Server};

/// The default is a server's that nobody has configured.
#[derive(Debug, Default)]
pub struct KnativeSettings {
    config_maps: BTreeMap<String, Value>,
    pub(crate) current: Settings,
}

impl KnativeSettings {
    /// For when no server is asked. Whether a cluster lets pods reach their nodes is then not known.
    pub fn offline(is_for_cluster: bool) -> Self {
        match is_for_cluster {
            true => Self::at(&Place::cluster(Cluster { allows_host_access: true, ..Cluster::default() })),
            false => Self::default(),
        }
    }

    fn at(place: &Place) -> Self {
        Self { config_maps: BTreeMap::new(), current: Settings::at(place, []) }
    }

    pub async fn of(server: &Server) -> Result<Self> {
        let mut settings = Self::at(&server.place());
        if !server.api.serves(SERVICE) {
            return Ok(settings);
        }
        for config_map in server.api.list(CONFIG_MAP, Some(SETTINGS_NAMESPACE)).await? {
            settings.take(&Key::of(CONFIG_MAP, &config_map), &config_map);
        }
        Ok(settings)
    }

    /// Returns whether the object changes a setting.
    pub(super) fn take(&mut self, key: &Key, object: &Value) -> bool {
        if key.kind != CONFIG_MAP || !Settings::is_map(&key.namespace, &key.name) {
            return false;
        }
        self.config_maps.insert(key.name.clone(), object.clone());
        let next = Settings::at(&self.current.place, self.config_maps.values());
        std::mem::replace(&mut self.current, next) != self.current
    }
}

/// For settings whose namespace was forgotten.
pub(super) fn astray(identified: &Identified) -> Option<Problem> {
    let Identified { key, origin, names_namespace, .. } = identified;
    let is_astray = key.kind == CONFIG_MAP
        && !names_namespace
        && key.namespace != SETTINGS_NAMESPACE
        && Settings::is_map(SETTINGS_NAMESPACE, &key.name);
    let message = || format!("holds Knative's settings only in namespace {SETTINGS_NAMESPACE}");
    is_astray.then(|| origin.warning("metadata.name", message()))
}
