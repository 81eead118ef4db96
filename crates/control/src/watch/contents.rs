//! Reads only the Secrets and ConfigMaps that some object names. A cluster has many that are others'.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::{Stream, StreamExt, stream};
use hearth_dialects::kubeless::{self, export};
use hearth_dialects::kubernetes::cluster::mentioned_configs;
use hearth_dialects::kubernetes::{CONFIG_MAPS, Metadata, SECRETS};
use hearth_model::ObjectRef;
use kube::Client;
use serde_json::Value;
use tokio::sync::watch;

use super::Change;
use crate::Control;
use crate::api::{self, Call, CallError};
use crate::dependencies::Dependencies;

const RETRY_DELAY: Duration = Duration::from_secs(1);

/// `changes` has only the metadata of Secrets and ConfigMaps. In the result, each comes whole before the first
/// object that names it, so that none is taken for missing, and is deleted after the last.
pub fn with_contents<S: Stream<Item = Change> + Unpin>(
    control: &Control,
    changes: S,
) -> impl Stream<Item = Change> + use<S> {
    let (client, settings) = (control.client.clone(), control.kubeless_settings.clone());
    let (mentions, versions, heirs) = Default::default();
    let contents = Contents { client, mentions, versions, settings, heirs };
    let passed = stream::unfold((changes, contents), |(mut changes, mut contents)| async move {
        let passed = tokio::select! {
            biased;
            Ok(()) = contents.settings.changed() => contents.follow_settings().await,
            change = changes.next() => contents.pass(change?).await,
        };
        Some((stream::iter(passed), (changes, contents)))
    });
    passed.flatten()
}

struct Contents {
    client: Client,
    mentions: Dependencies,
    /// The resourceVersion of each that has been passed on.
    versions: HashMap<ObjectRef, String>,
    settings: watch::Receiver<Arc<kubeless::Settings>>,
    /// Kubeless's Functions also read what the settings name.
    heirs: HashMap<ObjectRef, Heir>,
}

/// What a Function names itself.
#[derive(Clone)]
struct Heir {
    own: Vec<ObjectRef>,
    /// The kubelet's to read, unless images are pushed.
    pull_secrets: Vec<String>,
}

impl Contents {
    async fn pass(&mut self, change: Change) -> Vec<Change> {
        let is_config = |name: &ObjectRef| [SECRETS, CONFIG_MAPS].contains(&&*name.resource);
        let (name, mentioned) = match &change {
            Change::Applied(Metadata { name, resource_version, .. }, _) if is_config(name) => {
                let is_news = self.is_named(name) && self.versions.get(name) != Some(resource_version);
                return if is_news { Vec::from_iter(self.read(name).await) } else { Vec::new() };
            }
            Change::Deleted(name) if is_config(name) => return Vec::from_iter(self.forget(name)),
            Change::Applied(Metadata { name, .. }, object) => {
                (name.clone(), mentioned_configs(&name.namespace, object))
            }
            Change::Deleted(name) => (name.clone(), Vec::new()),
            Change::Listed => return vec![change],
        };
        match &change {
            Change::Applied(_, object) if &*name.resource == kubeless::FUNCTIONS => {
                let pull_secrets = export::pull_secrets_of(&object["spec"]["deployment"]);
                self.heirs.insert(name.clone(), Heir { own: mentioned.clone(), pull_secrets })
            }
            _ => self.heirs.remove(&name),
        };
        self.mention(&name, mentioned, Some(change)).await
    }

    async fn follow_settings(&mut self) -> Vec<Change> {
        let mut passed = Vec::new();
        for (name, Heir { own, .. }) in self.heirs.clone() {
            passed.extend(self.mention(&name, own, None).await);
        }
        passed
    }

    async fn mention(
        &mut self,
        name: &ObjectRef,
        mut mentioned: Vec<ObjectRef>,
        change: Option<Change>,
    ) -> Vec<Change> {
        if let Some(heir) = self.heirs.get(name) {
            let settings = self.settings.borrow().clone();
            mentioned.extend(settings.mentioned_configs(&name.namespace));
            mentioned.extend(export::mentioned_logins(name, &heir.pull_secrets, &settings));
        }
        let mut passed = Vec::new();
        for config in &mentioned {
            if !self.is_named(config) {
                passed.extend(self.read(config).await);
            }
        }
        passed.extend(change);
        for config in self.mentions.replace(name, mentioned) {
            passed.extend(self.forget(&config));
        }
        passed
    }

    fn is_named(&self, config: &ObjectRef) -> bool {
        self.mentions.dependants(config).next().is_some()
    }

    /// While the API server is away no watch has news either, so to wait here holds nothing up.
    async fn read(&mut self, name: &ObjectRef) -> Option<Change> {
        let mut object = loop {
            match api::call(self.client.clone(), name.clone(), Call::Get).await {
                Ok(object) => break object,
                Err(CallError::NotFound) => return self.forget(name),
                Err(_) => tokio::time::sleep(RETRY_DELAY).await,
            }
        };
        let metadata = Metadata::of(&name.resource, &object);
        object["metadata"]["managedFields"] = Value::Null;
        self.versions.insert(name.clone(), metadata.resource_version.clone());
        Some(Change::Applied(metadata, object))
    }

    fn forget(&mut self, name: &ObjectRef) -> Option<Change> {
        self.versions.remove(name).map(|_| Change::Deleted(name.clone()))
    }
}
