//! The settings by which Knative's and Kubeless's objects are judged: a server's, and over them those of
//! the input.

use std::collections::BTreeMap;

use hearth_dialects::knative::{self, SETTINGS_NAMESPACE, Settings};
use hearth_dialects::{Cluster, Place, Reading, kubeless};
use hearth_model::Findings;
use http::StatusCode;
use serde_json::Value;

use super::identity::Identified;
use crate::object::{CONFIG_MAP, KUBELESS_FUNCTION, Key, SERVICE};
use crate::{Problem, Result, Server};

/// The default is a server's that nobody has configured.
#[derive(Debug, Default)]
pub struct ServerSettings {
    config_maps: BTreeMap<String, Value>,
    pub(crate) knative: Settings,
    pub(crate) kubeless: kubeless::Settings,
    /// The server has a catalogue of runtimes that could not be read, so only it can judge a Function's.
    is_catalogue_hidden: bool,
}

impl ServerSettings {
    /// For when no server is asked. Whether a cluster lets pods reach their nodes is then not known.
    pub fn offline(is_for_cluster: bool) -> Self {
        match is_for_cluster {
            true => Self::at(&Place::cluster(Cluster { allows_host_access: true, ..Cluster::default() })),
            false => Self::default(),
        }
    }

    /// For when the server does not answer.
    pub fn unreachable(is_for_cluster: bool) -> Self {
        Self { is_catalogue_hidden: true, ..Self::offline(is_for_cluster) }
    }

    fn at(place: &Place) -> Self {
        Self {
            knative: Settings::at(place, []),
            kubeless: kubeless::Settings::at(place, None),
            ..Self::default()
        }
    }

    pub async fn of(server: &Server) -> Result<Self> {
        let mut settings = Self::of_kubeless(server).await?;
        if server.api.serves(SERVICE) {
            for config_map in server.api.list(CONFIG_MAP, Some(SETTINGS_NAMESPACE)).await? {
                settings.take(&Key::of(CONFIG_MAP, &config_map), &config_map);
            }
        }
        Ok(settings)
    }

    /// Knative's are left at their defaults.
    pub(crate) async fn of_kubeless(server: &Server) -> Result<Self> {
        let mut settings = Self::at(&server.place());
        if server.api.serves(KUBELESS_FUNCTION) {
            let key = Key::new(CONFIG_MAP, kubeless::SETTINGS_NAMESPACE, kubeless::SETTINGS_NAME);
            match server.api.get(&key).await {
                Err(error) if error.has_status(StatusCode::FORBIDDEN) => settings.is_catalogue_hidden = true,
                found => _ = found?.map(|config_map| settings.take(&key, &config_map)),
            }
        }
        Ok(settings)
    }

    pub(crate) fn place(&self) -> &Place {
        &self.knative.place
    }

    /// Returns the API group whose settings the object changes.
    pub(super) fn take(&mut self, key: &Key, object: &Value) -> Option<&'static str> {
        if is_kubeless_map(key) {
            let next = kubeless::Settings::at(self.place(), Some(object));
            let was_hidden = std::mem::take(&mut self.is_catalogue_hidden);
            let has_changed = std::mem::replace(&mut self.kubeless, next) != self.kubeless;
            return (has_changed || was_hidden).then_some(kubeless::GROUP);
        }
        if key.kind != CONFIG_MAP || !Settings::is_map(&key.namespace, &key.name) {
            return None;
        }
        self.config_maps.insert(key.name.clone(), object.clone());
        let next = Settings::at(self.place(), self.config_maps.values());
        (std::mem::replace(&mut self.knative, next) != self.knative).then_some(knative::GROUP)
    }

    pub(super) fn admit(&self, key: &Key, object: &mut Value, reading: Reading) -> Findings {
        let languages = hearth_runtimes::languages();
        if is_kubeless_map(key) {
            return kubeless::Settings::judge_at(self.place(), object);
        }
        if !key.is_of_kubeless() {
            return hearth_dialects::admit_manifest(&key.kind, object, &languages, reading, &self.knative);
        }
        let mut findings = kubeless::admit(&key.kind, object, &self.kubeless, &languages);
        findings.errors.retain(|it| !self.is_catalogue_hidden || it.field != "spec.runtime");
        findings
    }
}

fn is_kubeless_map(key: &Key) -> bool {
    key.kind == CONFIG_MAP && kubeless::Settings::is_map(&key.namespace, &key.name)
}

/// For settings whose namespace was forgotten.
pub(super) fn astray(identified: &Identified) -> Option<Problem> {
    let Identified { key, origin, names_namespace, .. } = identified;
    let (dialect, home) = match key.name.as_str() {
        kubeless::SETTINGS_NAME => ("Kubeless", kubeless::SETTINGS_NAMESPACE),
        name if Settings::is_map(SETTINGS_NAMESPACE, name) => ("Knative", SETTINGS_NAMESPACE),
        _ => return None,
    };
    let is_astray = key.kind == CONFIG_MAP && !names_namespace && key.namespace != home;
    is_astray.then(|| {
        origin.warning("metadata.name", format!("holds {dialect}'s settings only in namespace {home}"))
    })
}
