//! Makes the writes that each object's latest plan asks for.

use hearth_dialects::knative::plans::{Refusal, Write};
use hearth_dialects::kubernetes::Metadata;
use hearth_model::ObjectRef;
use kube::Client;
use serde_json::Value;

use crate::api::{self, Call, CallError};
use crate::jobs::{Jobs, Lane, Pace};

/// Each write comes back through the watch and brings a new plan, which asks for the rest.
const MOST_AT_ONCE: usize = 16;

pub struct Writes {
    client: Client,
    lane: Lane<Grounds, (), Refusal>,
}

/// The versions that a plan was made from. Its writes are no key, since they may hold the time of day.
#[derive(PartialEq)]
struct Grounds {
    owner: String,
    written: Vec<(ObjectRef, Value)>,
}

impl Writes {
    pub fn new(client: Client) -> Self {
        Self { client, lane: Lane::new(Pace::API_WRITES) }
    }

    pub fn ensure(&mut self, jobs: &mut Jobs, owner: &Metadata, mut writes: Vec<Write>) {
        if writes.is_empty() {
            return self.forget(&owner.name);
        }
        writes.truncate(MOST_AT_ONCE);
        let written = writes.iter().map(|write| match write {
            Write::Patch(name, patch) => (name.clone(), patch["metadata"]["resourceVersion"].clone()),
            Write::Create(name, _) | Write::Delete(name) => (name.clone(), Value::Null),
        });
        let grounds = Grounds { owner: owner.resource_version.clone(), written: written.collect() };
        let (client, metadata) = (self.client.clone(), owner.clone());
        self.lane.ensure(jobs, &owner.name, grounds, move || {
            make_all(client.clone(), metadata.clone(), writes.clone())
        });
    }

    /// For as long as the write is being repeated.
    pub fn refusal(&self, owner: &ObjectRef) -> Option<Refusal> {
        self.lane.outcome(owner)?.1.err()
    }

    pub fn forget(&mut self, owner: &ObjectRef) {
        self.lane.cancel(owner);
    }
}

/// One that fails holds up no other.
async fn make_all(client: Client, owner: Metadata, writes: Vec<Write>) -> Result<(), Refusal> {
    let mut outcome = Ok(());
    for write in writes {
        let (object, call) = match write {
            Write::Create(name, manifest) => (name, Call::Create(manifest)),
            Write::Patch(name, patch) => (name, Call::Patch(patch)),
            Write::Delete(name) => (name, Call::Delete),
        };
        // After a conflict or a deletion, the watch brings what the next plan needs.
        if let Err(CallError::Other(cause)) = make(&client, &owner, object.clone(), call).await {
            outcome = outcome.and(Err(Refusal { object, cause }));
        }
    }
    outcome
}

async fn make(client: &Client, owner: &Metadata, object: ObjectRef, call: Call) -> Result<Value, CallError> {
    // Each kind has a watch of its own, so a child's deletion can be known before its parent's.
    if matches!(call, Call::Create(_)) {
        let parent = api::call(client.clone(), owner.name.clone(), Call::Get).await?;
        if parent["metadata"]["uid"] != owner.uid || parent["metadata"]["deletionTimestamp"].is_string() {
            return Err(CallError::NotFound);
        }
    }
    api::call(client.clone(), object, call).await
}
