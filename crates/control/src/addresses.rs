//! Keeps the Services and Ingresses that objects have on a cluster. Kubernetes removes them with their owners.

use std::collections::HashMap;

use hearth_dialects::kubernetes::cluster::{Address, CORE_SERVICES, ENDPOINT_SLICES, ENDPOINTS, INGRESSES};
use hearth_dialects::kubernetes::{Metadata, Packed};
use hearth_model::{Digest, ObjectRef};
use kube::Client;
use serde_json::Value;

use crate::api::{self, Call, CallError, Kind};
use crate::dependencies::Dependencies;
use crate::jobs::{Jobs, Lane, Pace};

/// An annotation: a hash of the manifest that was last written.
const MARK: &str = "hearth/manifest";

pub struct Addresses {
    client: Client,
    /// The resource whose objects these are for.
    owners: &'static str,
    stored: HashMap<ObjectRef, Stored>,
    /// Each depends on its owner.
    links: Dependencies,
    writes: Lane<Vec<Step>, (), String>,
}

struct Stored {
    owner_uid: String,
    mark: Value,
    spec: Packed,
}

#[derive(Clone, PartialEq)]
enum Step {
    Write(Address),
    Delete(ObjectRef),
}

pub enum Standing {
    /// They all exist, though a change to one may be on its way.
    There,
    Coming,
    Refused(String),
}

impl Addresses {
    pub fn new(client: Client, owners: &'static str) -> Self {
        let (stored, links) = Default::default();
        Self { client, owners, stored, links, writes: Lane::new(Pace::API_WRITES) }
    }

    /// Returns the object that this is an address of, or was until now.
    pub fn applied(&mut self, name: &ObjectRef, object: &Value) -> Option<ObjectRef> {
        if ![CORE_SERVICES, ENDPOINTS, ENDPOINT_SLICES, INGRESSES].contains(&&*name.resource) {
            return None;
        }
        let owner = controller_of(object).and_then(|reference| {
            Some((Kind::owner(reference, &name.namespace)?, reference["uid"].as_str()?))
        });
        let Some((owner, uid)) = owner.filter(|(owner, _)| &*owner.resource == self.owners) else {
            return self.deleted(name);
        };
        let (mark, spec) = (object["metadata"]["annotations"][MARK].clone(), Packed::of(&object["spec"]));
        self.stored.insert(name.clone(), Stored { owner_uid: uid.to_owned(), mark, spec });
        self.links.set(name, vec![owner.clone()]);
        Some(owner)
    }

    /// Of an address or an owner. Returns the owner of an address.
    pub fn deleted(&mut self, name: &ObjectRef) -> Option<ObjectRef> {
        self.writes.cancel(name);
        self.stored.remove(name)?;
        let owner = self.links.needs(name).first().cloned();
        self.links.set(name, Vec::new());
        // It may have to make the very write that it has just made.
        owner.inspect(|owner| self.writes.cancel(owner))
    }

    pub fn ensure(&mut self, jobs: &mut Jobs, owner: &Metadata, mut wanted: Vec<Address>) -> Standing {
        let own = |name: &ObjectRef| self.stored.get(name).filter(|it| it.owner_uid == owner.uid);
        for Address { manifest, .. } in &mut wanted {
            manifest["metadata"]["annotations"][MARK] =
                Digest::of(manifest.to_string().as_bytes()).short().to_string().into();
        }
        let is_surplus = |name: &&ObjectRef| own(name).is_some() && wanted.iter().all(|it| it.name != **name);
        let mut surplus = Vec::from_iter(self.links.dependants(&owner.name).filter(is_surplus).cloned());
        surplus.sort();
        let are_there = wanted.iter().all(|it| own(&it.name).is_some());
        wanted.retain(|Address { name, manifest }| {
            let is_current = |it: &Stored| {
                it.mark == manifest["metadata"]["annotations"][MARK]
                    && holds(&it.spec.unpack(), &manifest["spec"])
            };
            !own(name).is_some_and(is_current)
        });
        let steps = wanted.into_iter().map(Step::Write).chain(surplus.into_iter().map(Step::Delete));
        let steps = Vec::from_iter(steps);
        if steps.is_empty() {
            self.writes.cancel(&owner.name);
            return Standing::There;
        }
        let (client, uid) = (self.client.clone(), owner.uid.clone());
        self.writes.ensure(jobs, &owner.name, steps.clone(), move || {
            take(client.clone(), uid.clone(), steps.clone())
        });
        match self.writes.outcome(&owner.name) {
            Some((_, Err(cause))) => Standing::Refused(cause),
            None if !are_there => Standing::Coming,
            _ => Standing::There,
        }
    }
}

fn controller_of(object: &Value) -> Option<&Value> {
    object["metadata"]["ownerReferences"].as_array()?.iter().find(|it| it["controller"] == true)
}

fn has_owner(object: &Value, uid: &str) -> bool {
    object["metadata"]["ownerReferences"].as_array().into_iter().flatten().any(|it| it["uid"] == uid)
}

/// Whether `stored` says all that `wanted` does. The API server adds defaults.
pub fn holds(stored: &Value, wanted: &Value) -> bool {
    match (stored, wanted) {
        (_, Value::Object(fields)) => fields.iter().all(|(key, value)| holds(&stored[key], value)),
        (Value::Array(stored), Value::Array(wanted)) => {
            stored.len() == wanted.len() && stored.iter().zip(wanted).all(|(a, b)| holds(a, b))
        }
        _ => stored == wanted,
    }
}

async fn take(client: Client, owner_uid: String, steps: Vec<Step>) -> Result<(), String> {
    for step in steps {
        let (name, outcome) = match step {
            Step::Write(address) => (address.name.clone(), write(&client, &owner_uid, address).await),
            Step::Delete(name) => match api::call(client.clone(), name.clone(), Call::Delete).await {
                Ok(_) | Err(CallError::NotFound) => continue,
                Err(error) => (name, Err(error)),
            },
        };
        let kind = Kind::of(&name).map(|kind| kind.api.kind).unwrap_or_default();
        outcome.map_err(|cause| format!("{kind} {name} cannot be written: {cause}"))?;
    }
    Ok(())
}

async fn write(
    client: &Client,
    owner_uid: &str,
    Address { name, manifest }: Address,
) -> Result<(), CallError> {
    let call = match api::call(client.clone(), name.clone(), Call::Get).await {
        // They go with the Service of their name, which has just been written.
        Ok(_) if [ENDPOINTS, ENDPOINT_SLICES].contains(&&*name.resource) => Call::Apply(manifest),
        // Kubeless left it. Changed in place, a Service would go on leading to the pods that it once selected.
        Ok(stored) if controller_of(&stored).is_none() && has_owner(&stored, owner_uid) => {
            api::call(client.clone(), name.clone(), Call::Delete).await?;
            Call::Apply(manifest)
        }
        Ok(stored) if controller_of(&stored).is_none_or(|it| it["uid"] != owner_uid) => {
            return Err(CallError::Other(
                "it exists and is another's; delete it, or choose another name".into(),
            ));
        }
        // As in Knative, it keeps the labels and annotations that its owner has lost.
        Ok(_) if &*name.resource == CORE_SERVICES => Call::Patch(manifest),
        Ok(_) | Err(CallError::NotFound) => Call::Apply(manifest),
        Err(error) => return Err(error),
    };
    api::call(client.clone(), name, call).await.map(drop)
}
