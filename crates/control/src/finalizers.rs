//! Lets an object go that waits for the platform which served it before hearth did. hearth sets no finalizer.

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use hearth_dialects::kubernetes::Metadata;
use hearth_dialects::{Place, fission, knative, kubeless};
use hearth_model::ObjectRef;
use kube::Client;
use serde_json::{Value, json};

use crate::api::{self, Call, CallError};
use crate::controller::Controller;
use crate::jobs::{Jobs, Lane, Pace};

pub struct Finalizers {
    client: Client,
    groups: &'static [&'static str],
    jobs: Jobs,
    writes: Lane<Value, (), CallError>,
}

impl Finalizers {
    pub fn new(client: Client, place: &Place) -> Self {
        let groups: &[_] = match place {
            // Its manifests are passed around with their finalizers.
            Place::Machine => &[kubeless::GROUP],
            Place::Cluster(_) => &[fission::GROUP, knative::GROUP, kubeless::GROUP],
        };
        Self { client, groups, jobs: Jobs::default(), writes: Lane::new(Pace::API_WRITES) }
    }
}

impl Controller for Finalizers {
    fn applied(&mut self, metadata: &Metadata, object: &Value) {
        let Some(patch) = release(self.groups, metadata, object) else {
            return self.writes.cancel(&metadata.name);
        };
        let (client, name) = (self.client.clone(), metadata.name.clone());
        self.writes.ensure(&mut self.jobs, &metadata.name, patch.clone(), move || {
            api::call(client.clone(), name.clone(), Call::Patch(patch.clone())).map(api::unless_overtaken)
        });
    }

    fn deleted(&mut self, name: &ObjectRef) {
        self.writes.cancel(name);
    }

    fn mark(&mut self, _name: &ObjectRef) {}

    fn progress(&mut self) -> LocalBoxFuture<'_, ()> {
        self.jobs.next().map(drop).boxed_local()
    }

    fn reconcile_next(&mut self) -> bool {
        false
    }
}

/// The patch that takes away the finalizers of the object's own platform, once it is being deleted.
fn release(groups: &[&str], metadata: &Metadata, object: &Value) -> Option<Value> {
    object["metadata"]["deletionTimestamp"].as_str()?;
    let group = *groups.iter().find(|group| metadata.name.resource.ends_with(**group))?;
    // Such as `domainmappings.serving.knative.dev`, or a name under `fission.io/`.
    let is_left = |it: &&Value| {
        let domain = it.as_str().and_then(|name| name.split('/').next()).unwrap_or_default();
        domain.strip_suffix(group).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
    };
    let (left, others): (Vec<_>, Vec<_>) =
        object["metadata"]["finalizers"].as_array()?.iter().partition(is_left);
    let patch = json!({"metadata": {"resourceVersion": metadata.resource_version, "finalizers": others}});
    (!left.is_empty()).then_some(patch)
}
