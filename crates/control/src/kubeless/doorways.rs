//! Keeps a doorway in each of a cluster's namespaces that has a Function's Service, and in no other.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use futures::FutureExt;
use hearth_dialects::Cluster;
use hearth_dialects::kubeless::doorway;
use hearth_dialects::kubernetes::Packed;
use hearth_dialects::kubernetes::cluster::PODS;
use hearth_model::ObjectRef;
use kube::Client;
use serde_json::Value;

use crate::addresses::holds;
use crate::api::{self, Call, CallError};
use crate::jobs::{Jobs, Lane, Pace};

pub struct Doorways {
    client: Client,
    by_namespace: HashMap<Arc<str>, Doorway>,
    /// The namespaces that may have lost their last user.
    doubtful: HashSet<Arc<str>>,
    /// The key says whether the Deployment is to exist.
    writes: Lane<bool, (), CallError>,
}

#[derive(Default)]
struct Doorway {
    users: HashSet<ObjectRef>,
    /// Of the stored Deployment.
    spec: Option<Packed>,
    /// Of the pods that can serve.
    addresses: BTreeMap<ObjectRef, Value>,
}

impl Doorways {
    pub fn new(client: Client) -> Self {
        let (by_namespace, doubtful) = Default::default();
        Self { client, by_namespace, doubtful, writes: Lane::new(Pace::API_WRITES) }
    }

    /// `None` for an object that has gone. Returns the Functions that this is news for.
    pub fn observe(&mut self, name: &ObjectRef, object: Option<&Value>) -> Vec<ObjectRef> {
        let is_deployment = *name == doorway::name(&name.namespace);
        if !is_deployment && &*name.resource != PODS {
            return Vec::new();
        }
        self.doubtful.insert(name.namespace.clone());
        let known = self.by_namespace.entry(name.namespace.clone()).or_default();
        let has_changed = if is_deployment {
            let spec = object.map(|it| Packed::of(&it["spec"]));
            std::mem::replace(&mut known.spec, spec) != known.spec
        } else {
            match object.and_then(doorway::address) {
                Some(address) => known.addresses.insert(name.clone(), address.clone()) != Some(address),
                None => known.addresses.remove(name).is_some(),
            }
        };
        if is_deployment && has_changed {
            // It may have to make the very write that it has just made.
            self.writes.cancel(name);
        }
        known.users.iter().filter(|_| has_changed).cloned().collect()
    }

    /// The Functions that need this object, if it is a doorway's Deployment.
    pub fn users(&self, name: &ObjectRef) -> impl Iterator<Item = &ObjectRef> {
        let known =
            self.by_namespace.get(&name.namespace).filter(|_| *name == doorway::name(&name.namespace));
        known.into_iter().flat_map(|it| &it.users)
    }

    /// Returns the doorway's addresses, and why it cannot be written if that is so.
    pub fn enter(
        &mut self,
        jobs: &mut Jobs,
        function: &ObjectRef,
        cluster: &Cluster,
    ) -> (Vec<Value>, Option<String>) {
        let known = self.by_namespace.entry(function.namespace.clone()).or_default();
        known.users.insert(function.clone());
        let addresses = known.addresses.values().cloned().collect();
        let (name, wanted) =
            (doorway::name(&function.namespace), doorway::deployment(&function.namespace, cluster));
        if known.spec.as_ref().is_some_and(|spec| holds(&spec.unpack(), &wanted["spec"])) {
            self.writes.cancel(&name);
        } else {
            self.write(jobs, &name, Call::Apply(wanted));
        }
        let failure = self.writes.outcome(&name).and_then(|(_, outcome)| outcome.err());
        (
            addresses,
            failure
                .map(|cause| format!("Deployment {name}, for the API's proxy, cannot be written: {cause}")),
        )
    }

    pub fn leave(&mut self, function: &ObjectRef) {
        if self.by_namespace.get_mut(&function.namespace).is_some_and(|it| it.users.remove(function)) {
            self.doubtful.insert(function.namespace.clone());
        }
    }

    /// Only for when every Function has been reconciled, since until then one may yet enter.
    pub fn remove_unused(&mut self, jobs: &mut Jobs) {
        for namespace in std::mem::take(&mut self.doubtful) {
            let Some(unused) = self.by_namespace.get(&namespace).filter(|it| it.users.is_empty()) else {
                continue;
            };
            let name = doorway::name(&namespace);
            if unused.spec.is_some() {
                self.write(jobs, &name, Call::Delete);
            } else if unused.addresses.is_empty() {
                self.writes.cancel(&name);
                self.by_namespace.remove(&namespace);
            }
        }
    }

    fn write(&mut self, jobs: &mut Jobs, name: &ObjectRef, call: Call) {
        let (client, object) = (self.client.clone(), name.clone());
        self.writes.ensure(jobs, name, !matches!(call, Call::Delete), move || {
            api::call(client.clone(), object.clone(), call.clone()).map(api::unless_overtaken)
        });
    }
}
