//! Puts a canary that has done well in its Function's place. Each step is decided from the stored objects, so
//! a restart goes on where this stopped, and one who deletes the CanaryConfig stops it.

use std::sync::Arc;
use std::time::Duration;

use hearth_dialects::fission::Canary;
use hearth_dialects::fission::promotion::{is_canary_of, promoted, withdrawal};
use hearth_dialects::status::{Reason, Truth, Verdict, readiness};
use hearth_dispatch::Engine;
use hearth_model::ObjectRef;
use kube::Client;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use crate::api::{self, Call, CallError};

const QUICK_POLL: Duration = Duration::from_millis(20);
const SLOW_POLL: Duration = Duration::from_secs(5);
/// For the requests that still wait in the canary's queue.
const TIME_TO_DRAIN: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Promotion {
    pub client: Client,
    pub engine: Arc<dyn Engine>,
    pub config: ObjectRef,
    pub uid: String,
    pub spec: Canary,
}

/// One that does not exist is null.
struct Scene {
    function: Value,
    canary: Value,
    trigger: Value,
}

#[derive(Debug, PartialEq)]
enum Step {
    PatchFunction(Value),
    PatchTrigger(Value),
    Wait,
    RemoveCanary,
    GiveUp(String),
}

impl Promotion {
    /// Returns why the canary was not promoted, if it was not.
    pub async fn run(self) -> Result<Option<Verdict>, CallError> {
        let Self { config, spec, .. } = &self;
        let (function, canary, trigger) =
            (spec.old_function(config), spec.new_function(config), spec.trigger(config));
        let started = Instant::now();
        loop {
            let scene = Scene {
                function: self.get(&function).await?,
                canary: self.get(&canary).await?,
                trigger: self.get(&trigger).await?,
            };
            // Read last: whoever takes over deletes it first, and their next write fails any of ours.
            if self.get(config).await?["metadata"]["uid"] != *self.uid {
                return Ok(None);
            }
            match next_step(&scene, &function.name, &canary.name) {
                Step::PatchFunction(patch) => self.patch(&function, &scene.function, patch).await?,
                Step::PatchTrigger(patch) => self.patch(&trigger, &scene.trigger, patch).await?,
                Step::Wait => {}
                Step::RemoveCanary => return self.remove(&canary, &scene.canary).await.map(|()| None),
                Step::GiveUp(cause) => {
                    if let Some(patch) = withdrawal(&scene.trigger, &function.name, &canary.name) {
                        self.patch(&trigger, &scene.trigger, patch).await?;
                    }
                    let message = format!(
                        "{} was not promoted, and all traffic was moved back to {}: {cause}",
                        canary.name, function.name
                    );
                    return Ok(Some(Verdict::new(Reason::RolledBack, message)));
                }
            }
            sleep((started.elapsed() / 10).clamp(QUICK_POLL, SLOW_POLL)).await;
        }
    }

    async fn get(&self, name: &ObjectRef) -> Result<Value, CallError> {
        match api::call(self.client.clone(), name.clone(), Call::Get).await {
            Err(CallError::NotFound) => Ok(Value::Null),
            found => found,
        }
    }

    async fn patch(&self, name: &ObjectRef, read: &Value, mut patch: Value) -> Result<(), CallError> {
        patch["metadata"]["resourceVersion"] = read["metadata"]["resourceVersion"].clone();
        api::call(self.client.clone(), name.clone(), Call::Patch(patch)).await.map(drop)
    }

    async fn remove(&self, name: &ObjectRef, canary: &Value) -> Result<(), CallError> {
        let deadline = Instant::now() + TIME_TO_DRAIN;
        while self.engine.observe(name).is_some_and(|it| it.waiting > 0) && Instant::now() < deadline {
            sleep(QUICK_POLL).await;
        }
        // On a cluster the controller may delete no Function, so the copy goes as the CanaryConfig's dependant.
        if !canary.is_null() {
            let config = &self.config.name;
            let owner = json!({"apiVersion": "fission.io/v1", "kind": "CanaryConfig", "name": config, "uid": self.uid});
            self.patch(name, canary, json!({"metadata": {"ownerReferences": [owner]}})).await?;
        }
        let delete = Call::DeleteIf(self.uid.clone());
        api::unless_overtaken(api::call(self.client.clone(), self.config.clone(), delete).await)
    }
}

fn next_step(scene: &Scene, name: &str, canary_name: &str) -> Step {
    let Scene { function, canary, trigger } = scene;
    let withdrawal = withdrawal(trigger, name, canary_name);
    if canary.is_null() && withdrawal.is_none() {
        return Step::RemoveCanary;
    }
    // The label is the consent of one who may write Functions, which a CanaryConfig's author may not.
    if function.is_null() || !is_canary_of(canary, name) {
        return Step::GiveUp(format!("it is not, or no longer, a copy of {name}"));
    }
    let wanted = match promoted(function, canary) {
        Ok(wanted) => wanted,
        Err(field) => return Step::GiveUp(format!("{field} of {name} was changed while the canary ran")),
    };
    let once_ready = |object: &Value, step: Step| match readiness(object).map(|it| it.ready) {
        Some(ready) if ready.status == Truth::True => step,
        Some(ready) if ready.status == Truth::False => Step::GiveUp(ready.message),
        _ => Step::Wait,
    };
    match withdrawal {
        Some(_) if wanted != *function => {
            once_ready(canary, Step::PatchFunction(difference(function, &wanted)))
        }
        Some(patch) => once_ready(function, Step::PatchTrigger(patch)),
        None if wanted["spec"] != function["spec"] => Step::GiveUp("it was taken out of the trigger".into()),
        None if !trigger.is_null() && readiness(trigger).is_none() => Step::Wait,
        None => Step::RemoveCanary,
    }
}

/// The merge patch that makes `to` of `from`.
fn difference(from: &Value, to: &Value) -> Value {
    let (Some(from), Some(to)) = (from.as_object(), to.as_object()) else { return to.clone() };
    let removed = from.keys().filter(|key| !to.contains_key(*key)).map(|key| (key.clone(), json!(null)));
    let changed = to.iter().filter(|(key, value)| from.get(*key) != Some(value));
    let changed =
        changed.map(|(key, value)| (key.clone(), difference(from.get(key).unwrap_or(&json!(null)), value)));
    removed.chain(changed).collect()
}

#[cfg(test)]
mod tests {
    use hearth_dialects::fission::promotion::CANARY_LABEL;

    use super::*;

    fn function(spec: Value, ready: &str) -> Value {
        let ready = json!({"type": "Ready", "status": ready, "observedGeneration": 1, "message": "why"});
        let metadata = json!({"generation": 1, "labels": {CANARY_LABEL: "f"}});
        json!({"metadata": metadata, "spec": spec, "status": {"conditions": [ready]}})
    }

    #[test]
    fn the_trigger_goes_back_only_to_a_function_that_serves_the_canary_s_code() {
        let (old, new) = (json!({"package": {"a": 1}, "env": [1]}), json!({"package": {"a": 2}}));
        let weights = json!({"type": "function-weights", "functionweights": {"f": 0, "c": 100}});
        let step = |own: Value, canary: Value| {
            let trigger = json!({"spec": {"functionref": weights}});
            next_step(&Scene { function: own, canary, trigger }, "f", "c")
        };
        let canary = function(new.clone(), "True");
        let patch = json!({"spec": {"package": {"a": 2}, "env": null}});
        assert_eq!(step(function(old.clone(), "True"), canary.clone()), Step::PatchFunction(patch));
        assert_eq!(step(function(new.clone(), "Unknown"), canary.clone()), Step::Wait);
        assert_eq!(step(function(new.clone(), "False"), canary.clone()), Step::GiveUp("why".into()));
        assert!(matches!(step(function(new.clone(), "True"), canary), Step::PatchTrigger(_)));
        assert!(matches!(step(function(old, "True"), json!({"spec": new})), Step::GiveUp(_)));
    }
}
