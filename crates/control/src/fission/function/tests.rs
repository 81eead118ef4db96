use hearth_dialects::fission::{ENVIRONMENTS, FUNCTIONS, PACKAGES, Version, status};
use hearth_dialects::kubernetes::{Metadata, SECRETS};
use hearth_dialects::status::{Reason, Truth, Verdict};
use hearth_model::{Digest, Failure, Language, RuntimeReport, Target};
use serde_json::{Value, json};

use super::*;
use crate::Seal;
use crate::fission::objects::Objects;
use crate::rollouts::{self, Progress};

type Plan = rollouts::Plan<Version>;
type Release = rollouts::Release<Version>;
type Revision = rollouts::Revision<Version>;

const PYTHON: Language = Language {
    title: "Python",
    image_names: &["python-env"],
    ..Language::bare("python", hearth_model::Convention::Fission)
};

/// One Function, and the part of a controller that carries out its plans.
#[derive(Default)]
struct World {
    objects: Objects,
    writes: i64,
    published: Option<Target>,
    proved: Option<Revision>,
    recorded: Option<Revision>,
    recording_failure: Option<String>,
    failed_trial: Option<(Release, Failure)>,
}

fn name(resource: &str) -> ObjectRef {
    ObjectRef::new(resource, "default", "it")
}

impl World {
    fn new() -> Self {
        let mut world = Self::default();
        world.objects.languages = vec![PYTHON];
        world.environment(Some(Ok(RuntimeReport { toolchain: "Python 3".into(), notes: Vec::new() })));
        world.package("djE=");
        world.secret("aHVudGVyMg==");
        world.function(json!({}));
        world
    }

    fn serving() -> Self {
        let mut world = Self::new();
        world.finish_trial(Ok(()));
        world.recorded = world.plan().proved;
        world
    }

    fn put(&mut self, resource: &str, mut object: Value) {
        self.writes += 1;
        object["metadata"] = json!({"namespace": "default", "name": "it", "uid": "u", "generation": self.writes,
            "resourceVersion": self.writes.to_string()});
        self.objects.insert(&Metadata::of(resource, &object), &object);
    }

    fn environment(&mut self, prepared: Option<Result<RuntimeReport, Failure>>) {
        self.put(ENVIRONMENTS, json!({"spec": {"version": 3, "runtime": {"image": "fission/python-env"}}}));
        self.objects.offers.insert(name(ENVIRONMENTS), status::runtime("python", &[PYTHON], prepared).into());
    }

    fn package(&mut self, literal: &str) {
        self.put(
            PACKAGES,
            json!({"spec": {"environment": {"name": "it"}, "deployment": {"literal": literal}}}),
        );
        self.objects.artifacts.insert(name(PACKAGES), Digest::of(literal.as_bytes()));
        self.objects.offers.insert(name(PACKAGES), status::archive(Some(Ok(()))).into());
    }

    fn secret(&mut self, value: &str) {
        self.put(SECRETS, json!({"data": {"key": value}}));
    }

    fn function(&mut self, changes: Value) {
        let mut spec = json!({"environment": {"name": "it"}, "package": {"packageref": {"name": "it"}},
            "secrets": [{"name": "it"}]});
        spec.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        self.put(FUNCTIONS, json!({"spec": spec}));
    }

    fn plan(&mut self) -> Plan {
        let progress = Progress {
            published: self.published.as_ref(),
            proved: self.proved.as_ref().or(self.recorded.as_ref()),
            recorded: self.recorded.as_ref(),
            recording_failure: self.recording_failure.clone(),
            failed_trial: self.failed_trial.as_ref().map(|(release, failure)| (release, failure.clone())),
            slow_trial: None,
        };
        let plan = plan(&self.objects, &self.objects.functions[&name(FUNCTIONS)], &progress);
        (self.published, self.proved) = (Some(plan.target.clone()), plan.proved.clone());
        plan
    }

    fn finish_trial(&mut self, outcome: Result<(), &str>) {
        let release = self.plan().trial.unwrap();
        match outcome {
            Ok(()) => (self.published, self.proved) = (Some(release.target), Some(release.revision)),
            Err(text) => {
                self.failed_trial =
                    Some((release, Failure::new(hearth_model::Reason::SpecializationFailed, text)));
            }
        }
    }

    fn restart(&mut self) {
        let stored = serde_json::to_string(&self.recorded).unwrap();
        assert!(!stored.contains("hunter2") && !stored.contains("aHVudGVyMg"));
        self.recorded = serde_json::from_str(&stored).unwrap();
        (self.published, self.proved, self.failed_trial) = (None, None, None);
        self.environment(None);
    }
}

impl Plan {
    fn ready(&self) -> &Verdict {
        &self.report.as_ref().unwrap().conditions[0].1
    }

    fn workload(&self) -> Option<Digest> {
        self.target.workload.as_ref().ok().map(|workload| workload.id())
    }
}

#[test]
fn a_new_function_is_prepared_then_loaded_then_recorded_then_ready() {
    let mut world = World::new();
    world.environment(None);
    let plan = world.plan();
    assert_eq!((plan.ready().message.as_str(), &plan.trial), ("preparing Python", &None));
    assert!(plan.workload().is_some(), "requests wait for the first load");
    world.environment(Some(Ok(RuntimeReport { toolchain: "Python 3".into(), notes: Vec::new() })));
    world.finish_trial(Err("SyntaxError"));
    assert_eq!(world.plan().workload(), None);

    let mut world = World::new();
    assert_eq!(world.plan().offer.verdict.reason, Reason::Loading);
    world.finish_trial(Ok(()));
    let plan = world.plan();
    assert!(plan.workload().is_some() && plan.trial.is_none() && plan.report.is_none());
    world.recording_failure = Some("disk full".into());
    assert_eq!(world.plan().ready().reason, Reason::Recording);
    world.recorded = plan.proved;
    assert_eq!(world.plan().ready().status, Truth::True);
}

#[test]
fn whatever_breaks_the_newest_version_leaves_the_previous_one_serving_even_after_a_restart() {
    type Breakage = fn(&mut World);
    let cases: [(Breakage, &str); 6] = [
        (|world| world.objects.remove(&name(PACKAGES)), "Package default/it does not exist"),
        (
            |world| world.function(json!({"configmaps": [{"name": "x"}]})),
            "ConfigMap default/x does not exist",
        ),
        (
            |world| world.function(json!({"environment": {"name": "x"}})),
            "Environment default/x does not exist",
        ),
        (|world| world.function(json!({"concurrency": "many"})), "spec.concurrency: must be a whole number"),
        (
            |world| {
                world.package("djI=");
                world.objects.offers.insert(name(PACKAGES), status::archive(Some(Err("bad zip"))).into());
            },
            "Package default/it: bad zip",
        ),
        (
            |world| {
                world.package("djI=");
                world.finish_trial(Err("SyntaxError\n  stack"));
            },
            "SyntaxError (the previous version is still serving)\n  stack",
        ),
    ];
    for (breakage, cause) in cases {
        let mut world = World::serving();
        let good = world.plan().workload();
        breakage(&mut world);
        let plan = world.plan();
        assert_eq!((plan.workload(), plan.ready().status), (good, Truth::False), "{cause}");
        assert!(plan.ready().message.starts_with(cause), "{}", plan.ready().message);
        assert!(plan.ready().message.contains("still serving") && plan.offer.verdict.status == Truth::True);
        world.restart();
        assert_eq!(world.plan().workload(), good, "{cause}");
    }
}

#[test]
fn a_proved_workload_is_not_tried_again() {
    let mut world = World::serving();
    let before = world.plan();
    world.restart();
    let plan = world.plan();
    assert_eq!((&plan.trial, plan.ready(), &plan.target), (&None, before.ready(), &before.target));

    world.function(json!({"functionTimeout": 5}));
    let plan = world.plan();
    assert_eq!((&plan.trial, plan.workload()), (&None, before.workload()));
    assert_eq!(plan.target.policy.request_timeout.as_secs(), 5);
    assert_ne!(plan.proved, before.proved);
}

#[test]
fn a_stored_version_does_not_show_its_workloads_id_and_an_older_one_that_does_still_counts() {
    let mut world = World::serving();
    let id = world.plan().workload().unwrap();
    let mut stored = serde_json::to_value(&world.recorded).unwrap();
    assert!(!stored.to_string().contains(&id.to_string()));

    stored.as_object_mut().unwrap().remove("sealedWorkload").unwrap();
    stored["workload"] = json!(id);
    let sealed = std::mem::replace(&mut world.recorded, serde_json::from_value(stored).unwrap());
    world.restart();
    let plan = world.plan();
    assert_eq!((plan.workload(), &plan.trial, &plan.proved), (Some(id), &None, &sealed));

    world.objects.seal = Seal::new("another server's");
    assert_eq!((world.plan().workload(), world.plan().ready().status), (Some(id), Truth::Unknown));
}

#[test]
fn a_changed_secret_rolls_the_function_and_shows_in_its_inputs() {
    let mut world = World::serving();
    let before = world.plan();
    world.secret("bmV3");
    let plan = world.plan();
    assert!(plan.trial.is_some() && plan.needs.contains(&name(SECRETS)));
    assert_eq!((plan.workload(), plan.ready().status), (before.workload(), Truth::Unknown));
    assert_ne!(plan.report.unwrap().inputs, before.report.as_ref().unwrap().inputs);

    world.objects.remove(&name(SECRETS));
    let plan = world.plan();
    assert_eq!(plan.workload(), before.workload());
    assert!(plan.report.unwrap().inputs.iter().any(|input| input.missing && input.object() == name(SECRETS)));
}

#[test]
fn a_restored_version_that_fails_with_todays_secret_is_not_said_to_serve() {
    let mut world = World::serving();
    world.secret("bmV3");
    world.restart();
    world.environment(Some(Ok(RuntimeReport { toolchain: "Python 3".into(), notes: Vec::new() })));
    world.finish_trial(Err("wrong password"));
    let plan = world.plan();
    assert_eq!((plan.ready().message.as_str(), plan.offer.verdict.status), ("wrong password", Truth::False));
}

#[test]
fn deleting_the_environment_stops_the_function_until_it_is_back() {
    let mut world = World::serving();
    let good = world.plan().workload();
    world.objects.remove(&name(ENVIRONMENTS));
    let plan = world.plan();
    assert_eq!(plan.target.workload.unwrap_err().detail, "Environment default/it does not exist");
    assert_eq!(plan.offer.verdict.status, Truth::False);
    world.environment(None);
    assert_eq!(world.plan().workload(), good);
}

#[test]
fn another_namespace_is_out_of_reach_unless_allowed() {
    for (allowed, reason) in [(false, Reason::ReferenceForbidden), (true, Reason::ReferenceMissing)] {
        let mut world = World::new();
        world.objects.cross_namespace_references = allowed;
        world.function(json!({"package": {"packageref": {"name": "it", "namespace": "other"}}}));
        let plan = world.plan();
        assert_eq!(plan.ready().reason, reason);
        assert_eq!(plan.needs.iter().any(|need| &*need.namespace == "other"), allowed);
    }
}
