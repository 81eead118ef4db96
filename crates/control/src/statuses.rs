//! Brings each object's stored status into line with the latest report on it.

use std::collections::HashMap;
use std::sync::Arc;

use hearth_dialects::kubernetes::{Metadata, Packed};
use hearth_dialects::status::{Report, Reporting, Truth};
use hearth_dispatch::Engine;
use hearth_model::ObjectRef;
use jiff::Timestamp;
use kube::Client;
use serde_json::{Value, json};

use crate::Control;
use crate::api::{self, Call, CallError};
use crate::jobs::{Jobs, Lane, Pace};

pub struct Statuses<R: Reporting = Report> {
    client: Client,
    engine: Arc<dyn Engine>,
    stored: HashMap<ObjectRef, Stored>,
    writes: Lane<(String, R), (), CallError>,
}

struct Stored {
    resource_version: String,
    generation: i64,
    /// The object, with nothing but its status.
    object: Packed,
}

impl Statuses {
    pub fn says_ready(&self, name: &ObjectRef) -> bool {
        let Some((stored, status)) = self.stored.get(name).zip(self.stored(name)) else { return false };
        status.ready_at(stored.generation).is_some_and(|ready| ready.status == Truth::True)
    }
}

impl<R: Reporting> Statuses<R> {
    pub fn new(Control { client, engine, .. }: &Control) -> Self {
        let (client, engine) = (client.clone(), engine.clone());
        Self { client, engine, stored: HashMap::new(), writes: Lane::new(Pace::API_WRITES) }
    }

    pub fn observe(&mut self, metadata: &Metadata, object: &Value) {
        let stored = Stored {
            resource_version: metadata.resource_version.clone(),
            generation: metadata.generation,
            object: Packed::of(&json!({"status": object["status"]})),
        };
        self.stored.insert(metadata.name.clone(), stored);
    }

    pub fn forget(&mut self, name: &ObjectRef) {
        self.stored.remove(name);
        self.writes.cancel(name);
    }

    pub fn stored(&self, name: &ObjectRef) -> Option<R::Status> {
        Some(R::stored(&self.stored.get(name)?.object.unpack()))
    }

    pub fn resource_version(&self, name: &ObjectRef) -> Option<&str> {
        Some(&self.stored.get(name)?.resource_version)
    }

    /// Whether the stored status is not yet the one that was last reported.
    pub fn is_writing(&self, name: &ObjectRef) -> bool {
        !self.writes.is_idle(name)
    }

    /// Leaves the stored status as it is, and gives up any write that has not begun.
    pub fn hold(&mut self, name: &ObjectRef) {
        self.writes.cancel(name);
    }

    /// A write names the version that it was made for, so it never lands on a newer object. Landing or
    /// not, the object then comes back through the watch and is reported on again. Ready waits until
    /// every gateway has what was published.
    pub fn report(&mut self, jobs: &mut Jobs, name: &ObjectRef, report: R) {
        let Some(stored) = self.stored.get(name) else { return };
        let Some(status) =
            report.patch(&R::stored(&stored.object.unpack()), stored.generation, Timestamp::now())
        else {
            return self.hold(name);
        };
        let (client, object, version) = (self.client.clone(), name.clone(), stored.resource_version.clone());
        let engine = report.says_ready().then(|| self.engine.clone());
        self.writes.ensure(jobs, name, (version.clone(), report), move || {
            let patch = json!({"metadata": {"resourceVersion": version}, "status": status});
            let write = api::call(client.clone(), object.clone(), Call::PatchStatus(patch));
            let settled = engine.as_ref().map(|engine| engine.settled());
            async {
                if let Some(settled) = settled {
                    settled.await;
                }
                match write.await {
                    Ok(_) | Err(CallError::Conflict) => Ok(()),
                    Err(error) => Err(error),
                }
            }
        });
    }
}
