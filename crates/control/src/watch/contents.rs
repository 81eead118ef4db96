//! Reads only the Secrets and ConfigMaps that some object names. A cluster has many that are others'.

use std::collections::HashMap;
use std::time::Duration;

use futures::{Stream, StreamExt, stream};
use hearth_dialects::kubernetes::cluster::mentioned_configs;
use hearth_dialects::kubernetes::{CONFIG_MAPS, Metadata, SECRETS};
use hearth_model::ObjectRef;
use kube::Client;
use serde_json::Value;

use super::Change;
use crate::api::{self, Call, CallError};
use crate::dependencies::Dependencies;

const RETRY_DELAY: Duration = Duration::from_secs(1);

/// `changes` has only the metadata of Secrets and ConfigMaps. In the result, each comes whole before the first
/// object that names it, so that none is taken for missing, and is deleted after the last.
pub fn with_contents(
    client: Client,
    changes: impl Stream<Item = Change> + Unpin,
) -> impl Stream<Item = Change> {
    let contents = Contents { client, mentions: Dependencies::default(), versions: HashMap::new() };
    let passed = stream::unfold((changes, contents), |(mut changes, mut contents)| async move {
        let passed = contents.pass(changes.next().await?).await;
        Some((stream::iter(passed), (changes, contents)))
    });
    passed.flatten()
}

struct Contents {
    client: Client,
    mentions: Dependencies,
    /// The resourceVersion of each that has been passed on.
    versions: HashMap<ObjectRef, String>,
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
        let mut passed = Vec::new();
        for config in &mentioned {
            if !self.is_named(config) {
                passed.extend(self.read(config).await);
            }
        }
        passed.push(change);
        let former = self.mentions.needs(&name).to_vec();
        self.mentions.set(&name, mentioned);
        for config in former {
            if !self.is_named(&config) {
                passed.extend(self.forget(&config));
            }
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
