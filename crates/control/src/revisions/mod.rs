//! Last good versions, kept as ControllerRevisions so that they outlive a restart.

mod history;
mod writing;

use hearth_artifacts::Store;
use hearth_dialects::declared::OWNER_LABEL;
use hearth_dialects::kubernetes::Metadata;
use hearth_dialects::kubernetes::cluster::MANAGED_BY;
use hearth_model::{Digest, ObjectRef};
use history::History;
use kube::Client;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use writing::Writing;

use crate::api::{self, Call, CallError, Kind, REVISIONS};
use crate::jobs::{Jobs, Lane, Pace};

/// `T` is what one revision holds.
pub struct Revisions<T> {
    client: Client,
    store: Store,
    pub history: History<T>,
    creations: Lane<Creation<T>, (), CallError>,
    deletions: Lane<ObjectRef, (), CallError>,
}

#[derive(PartialEq)]
struct Creation<T> {
    data: T,
    number: i64,
    /// Of the spec that asks for `data`, unless that has been replaced.
    generation: Option<i64>,
}

impl<T: Clone + PartialEq + Serialize + DeserializeOwned> Revisions<T> {
    pub fn new(client: Client, store: Store) -> Self {
        let (creations, deletions) = (Lane::new(Pace::API_WRITES), Lane::new(Pace::API_WRITES));
        Self { client, store, history: History::default(), creations, deletions }
    }

    /// Makes `data` the owner's latest revision. That is done once `history` shows it.
    pub fn record(&mut self, jobs: &mut Jobs, owner: &Metadata, data: &T, is_as_declared: bool) {
        if self.history.latest(owner) == Some(data) {
            return self.creations.cancel(&owner.name);
        }
        let generation = is_as_declared.then_some(owner.generation);
        let number = match self.creations.key(&owner.name).filter(|begun| begun.data == *data) {
            Some(begun) if begun.generation == generation => return,
            Some(begun) => begun.number,
            None => self.history.allocate(owner),
        };
        let (name, object) = manifest(owner, number, data);
        let (client, store) = (self.client.clone(), self.store.clone());
        let writing = Writing { client, store, name, object, owner: is_as_declared.then(|| owner.clone()) };
        let creation = Creation { data: data.clone(), number, generation };
        self.creations.ensure(jobs, &owner.name, creation, move || writing.clone().run());
    }

    /// Why the owner's newest revision is not stored yet, if an attempt has failed.
    pub fn failure(&self, owner: &ObjectRef) -> Option<String> {
        self.creations.outcome(owner)?.1.err().map(|error| error.to_string())
    }

    /// Deletes one revision that is no longer needed; seeing it go brings on the next. `uid` is that of
    /// the object that has the name now, if any.
    pub fn prune(&mut self, jobs: &mut Jobs, owner: &ObjectRef, uid: Option<&str>) {
        let Some(surplus) = self.history.surplus(owner, uid).cloned() else {
            return self.deletions.cancel(owner);
        };
        let client = self.client.clone();
        self.deletions.ensure(jobs, owner, surplus.clone(), move || {
            let delete = api::call(client.clone(), surplus.clone(), Call::Delete);
            async {
                match delete.await {
                    Ok(_) | Err(CallError::NotFound) => Ok(()),
                    Err(error) => Err(error),
                }
            }
        });
    }

    pub fn owner_deleted(&mut self, owner: &ObjectRef) {
        self.creations.cancel(owner);
        self.history.reset_numbers(owner);
    }
}

fn manifest(owner: &Metadata, number: i64, data: &impl Serialize) -> (ObjectRef, Value) {
    let content = Digest::of(json!([owner.uid, number, data]).to_string().as_bytes());
    let name = format!("{}-{}", owner.name.name, content.short());
    let (api_version, kind) = Kind::of(&owner.name).map(|it| (it.api.api_version, it.api.kind)).unzip();
    let object = json!({
        "apiVersion": "apps/v1",
        "kind": "ControllerRevision",
        "metadata": {
            "name": name,
            "namespace": owner.name.namespace,
            "labels": {MANAGED_BY.0: MANAGED_BY.1, OWNER_LABEL: owner.uid},
            "ownerReferences": [
                {"apiVersion": api_version, "kind": kind, "name": owner.name.name, "uid": owner.uid, "controller": true},
            ],
        },
        "revision": number,
        "data": data,
    });
    (ObjectRef::new(REVISIONS, &owner.name.namespace, &name), object)
}
