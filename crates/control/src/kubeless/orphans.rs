//! Deletes the HTTP and cron triggers of a Function that has been deleted, as Kubeless does.

use futures::FutureExt;
use hearth_dialects::kubeless::Functions;
use hearth_dialects::kubernetes::Metadata;
use hearth_model::ObjectRef;
use kube::Client;

use super::objects::Objects;
use crate::api::{self, Call, CallError};
use crate::jobs::{Jobs, Lane, Pace};

pub struct Orphans {
    client: Client,
    deletions: Lane<(), (), CallError>,
}

impl Orphans {
    pub fn new(client: Client) -> Self {
        Self { client, deletions: Lane::new(Pace::API_WRITES) }
    }

    /// A deletion names the trigger's uid, so one that is made anew meanwhile stays.
    pub fn delete(&mut self, jobs: &mut Jobs, function: &ObjectRef, objects: &Objects) {
        if !objects.settings.watches(&function.namespace) {
            return;
        }
        for Metadata { name, uid, .. } in triggers_of(function, objects) {
            let (client, trigger, call) = (self.client.clone(), name.clone(), Call::DeleteIf(uid.clone()));
            self.deletions.ensure(jobs, name, (), move || {
                api::call(client.clone(), trigger.clone(), call.clone()).map(api::unless_overtaken)
            });
        }
    }

    /// For a trigger that has changed or gone.
    pub fn spare(&mut self, trigger: &ObjectRef) {
        self.deletions.cancel(trigger);
    }
}

fn triggers_of<'a>(function: &'a ObjectRef, objects: &'a Objects) -> impl Iterator<Item = &'a Metadata> {
    let is_it = |name: &String| **name == *function.name;
    let http =
        objects.triggers.values().filter(move |it| it.spec.as_ref().is_ok_and(|spec| is_it(&spec.function)));
    let cron = objects.event_triggers.values().filter(move |it| {
        it.spec.as_ref().is_ok_and(|spec| matches!(&spec.functions, Functions::Named(name) if is_it(name)))
    });
    let all = http.map(|it| &it.metadata).chain(cron.map(|it| &it.metadata));
    all.filter(|it| it.name.namespace == function.namespace)
}
