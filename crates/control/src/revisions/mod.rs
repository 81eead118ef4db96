//! Last good versions, kept as ControllerRevisions so that they outlive a restart.

mod history;

use hearth_dialects::kubernetes::Metadata;
use hearth_dialects::kubernetes::cluster::MANAGED_BY;
use hearth_model::{Digest, ObjectRef};
use history::History;
use kube::Client;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::api::{self, Call, CallError, Kind, REVISIONS};
use crate::jobs::{Jobs, Lane, Pace};

/// `T` is what one revision holds.
pub struct Revisions<T> {
    client: Client,
    pub history: History<T>,
    creations: Lane<T, (), CallError>,
    deletions: Lane<ObjectRef, (), CallError>,
}

impl<T: Clone + PartialEq + Serialize + DeserializeOwned> Revisions<T> {
    pub fn new(client: Client) -> Self {
        let (creations, deletions) = (Lane::new(Pace::API_WRITES), Lane::new(Pace::API_WRITES));
        Self { client, history: History::default(), creations, deletions }
    }

    /// Makes `data` the owner's latest revision. That is done once `history` shows it.
    pub fn record(&mut self, jobs: &mut Jobs, owner: &Metadata, data: &T) {
        if self.history.latest(owner) == Some(data) {
            return self.creations.cancel(&owner.name);
        }
        if self.creations.has(&owner.name, data) {
            return;
        }
        let (name, object) = manifest(owner, self.history.allocate(owner), data);
        let client = self.client.clone();
        self.creations.ensure(jobs, &owner.name, data.clone(), move || {
            let create = api::call(client.clone(), name.clone(), Call::Create(object.clone()));
            async {
                match create.await {
                    // The name is a hash of the content, so an earlier attempt got through.
                    Ok(_) | Err(CallError::Conflict) => Ok(()),
                    Err(error) => Err(error),
                }
            }
        });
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
            "labels": {MANAGED_BY.0: MANAGED_BY.1},
            "ownerReferences": [
                {"apiVersion": api_version, "kind": kind, "name": owner.name.name, "uid": owner.uid, "controller": true},
            ],
        },
        "revision": number,
        "data": data,
    });
    (ObjectRef::new(REVISIONS, &owner.name.namespace, &name), object)
}
