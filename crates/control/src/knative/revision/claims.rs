//! PersistentVolumeClaims. A deleted one stays, with its folder, until no Revision runs on it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use hearth_dialects::kubernetes::Metadata;
use hearth_dispatch::Engine;
use hearth_model::ObjectRef;
use kube::Client;
use serde_json::{Value, json};

use crate::Control;
use crate::api::{self, Call, CallError};
use crate::jobs::{Jobs, Lane, Pace};

/// The API server gives it to every claim.
const PROTECTION: &str = "kubernetes.io/pvc-protection";
const REMOVALS: Pace =
    Pace { parallel: 4, first_delay: Duration::from_millis(200), longest_delay: Duration::from_secs(10) };

pub struct Claims {
    client: Client,
    engine: Arc<dyn Engine>,
    known: HashMap<ObjectRef, Claim>,
    removals: Lane<Value, (), ()>,
}

struct Claim {
    is_going: bool,
    /// The patch that lets it go.
    release: Option<Value>,
}

impl Claims {
    pub fn new(Control { client, engine, .. }: &Control) -> Self {
        let (client, engine) = (client.clone(), engine.clone());
        Self { client, engine, known: HashMap::new(), removals: Lane::new(REMOVALS) }
    }

    pub fn observe(&mut self, Metadata { name, resource_version, .. }: &Metadata, object: &Value) {
        let finalizers = object["metadata"]["finalizers"].as_array().into_iter().flatten();
        let (own, others): (Vec<_>, Vec<_>) = finalizers.partition(|it| *it == PROTECTION);
        let patch = json!({"metadata": {"resourceVersion": resource_version, "finalizers": others}});
        let is_going = object["metadata"]["deletionTimestamp"].is_string();
        self.known.insert(
            name.clone(),
            Claim { is_going, release: (is_going && !own.is_empty()).then_some(patch) },
        );
    }

    pub fn forget(&mut self, name: &ObjectRef) {
        self.known.remove(name);
        self.removals.cancel(name);
    }

    pub fn is_going(&self, name: &ObjectRef) -> bool {
        self.known.get(name).is_some_and(|claim| claim.is_going)
    }

    /// Why a Revision cannot use it. One that `keeps` its claims goes on using a deleted one.
    pub fn obstacle(&self, name: &ObjectRef, keeps: bool) -> Option<String> {
        let is_kept = |claim: &Claim| keeps && claim.release.is_some() && self.removals.is_idle(name);
        match self.known.get(name) {
            None => Some(format!("PersistentVolumeClaim {name} does not exist")),
            Some(claim) if claim.is_going && !is_kept(claim) => {
                Some(format!("PersistentVolumeClaim {name} is being deleted"))
            }
            Some(_) => None,
        }
    }

    pub fn reconcile(&mut self, jobs: &mut Jobs, name: &ObjectRef, is_used: bool) {
        let Some(patch) = self.known.get(name).and_then(|claim| claim.release.clone()).filter(|_| !is_used)
        else {
            return;
        };
        let (client, engine, claim) = (self.client.clone(), self.engine.clone(), name.clone());
        self.removals.ensure(jobs, name, patch.clone(), move || {
            release(client.clone(), engine.clone(), claim.clone(), patch.clone())
        });
    }
}

async fn release(client: Client, engine: Arc<dyn Engine>, claim: ObjectRef, patch: Value) -> Result<(), ()> {
    let removal = engine.remove_claim(&claim).await;
    removal.map_err(|why| tracing::info!("the folder of claim {claim} stays for now: {why}"))?;
    match api::call(client, claim, Call::Patch(patch)).await {
        Err(CallError::Other(_)) => Err(()),
        // After a conflict the claim comes back through the watch.
        _ => Ok(()),
    }
}
