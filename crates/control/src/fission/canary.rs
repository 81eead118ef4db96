//! A CanaryConfig: watches the new function's replies for an interval, shifts the weights, and repeats.

use std::collections::HashMap;
use std::convert::Infallible;

use hearth_dialects::Place;
use hearth_dialects::fission::rollout::{self, Shift};
use hearth_dialects::fission::{self, Canary, HttpTrigger, promotion, status};
use hearth_dialects::status::{Reason, Truth, Verdict};
use hearth_model::{ObjectRef, Replies};
use kube::Client;
use serde_json::Value;

use super::Controller;
use super::objects::Objects;
use super::promotion::Promotion;
use crate::api::{self, Call, CallError};
use crate::jobs::{Lane, Pace};

/// Each job's key is the generation of the CanaryConfig that it serves.
pub struct State {
    intervals: Lane<i64, Replies, Infallible>,
    shifts: Lane<i64, Option<Verdict>, CallError>,
    promotions: Lane<i64, Option<Verdict>, CallError>,
    /// Rollouts that have ended, until their stored status says so.
    concluded: HashMap<ObjectRef, (i64, Verdict)>,
}

impl State {
    pub fn new() -> Self {
        Self {
            intervals: Lane::new(Pace::WAITS),
            shifts: Lane::new(Pace::API_WRITES),
            promotions: Lane::new(Pace::WAITS),
            concluded: HashMap::new(),
        }
    }

    pub fn forget(&mut self, name: &ObjectRef) {
        self.stop_shifting(name);
        self.promotions.cancel(name);
    }

    fn stop_shifting(&mut self, name: &ObjectRef) {
        self.intervals.cancel(name);
        self.shifts.cancel(name);
        self.concluded.remove(name);
    }

    /// Takes the outcome of a shift that has landed, and returns the conclusion if there is one.
    fn conclusion(&mut self, name: &ObjectRef, generation: i64) -> Option<Verdict> {
        if let Some((&shifted_at, Ok(conclusion))) = self.shifts.outcome(name) {
            self.stop_shifting(name);
            self.concluded.extend(conclusion.map(|verdict| (name.clone(), (shifted_at, verdict))));
        }
        self.concluded.get(name).filter(|(at, _)| *at == generation).map(|(_, verdict)| verdict.clone())
    }
}

impl Controller {
    pub(super) fn reconcile_canary(&mut self, name: &ObjectRef) {
        let Some(canary) = self.objects.canaries.get(name) else { return };
        let (generation, spec) = (canary.metadata.generation, canary.spec.clone());
        let stored = self.statuses.stored(name).and_then(|stored| rollout::conclusion(&stored, generation));
        let uid = canary.metadata.uid.clone();
        if stored.is_some() {
            self.canaries.stop_shifting(name);
        }
        let (ready, needs) = match (stored.or_else(|| self.canaries.conclusion(name, generation)), spec) {
            (Some(verdict), Ok(spec)) if spec.promotes && verdict.reason == Reason::RolledOut => {
                (self.promote(name, uid, generation, spec).unwrap_or(verdict), Vec::new())
            }
            (Some(verdict), _) => (verdict, Vec::new()),
            (None, Err(verdict)) => {
                self.canaries.forget(name);
                (verdict, Vec::new())
            }
            (None, Ok(spec)) => {
                let ready = progress(&self.objects, name, &spec).unwrap_or_else(|obstacle| obstacle);
                match ready.status {
                    // It has seen its own withdrawal from the trigger before the reply to that write.
                    Truth::False if spec.promotes && self.canaries.shifts.has(name, &generation) => {
                        return self.statuses.hold(name);
                    }
                    Truth::False => self.canaries.intervals.cancel(name),
                    _ => self.advance(name, generation, &spec),
                }
                (ready, vec![spec.trigger(name), spec.new_function(name), spec.old_function(name)])
            }
        };
        let report = rollout::report(ready, self.objects.inputs(needs.clone()));
        self.dependencies.set(name, needs);
        self.statuses.report(&mut self.jobs, name, report);
    }

    /// Returns a verdict if the promotion has failed. One that succeeds deletes the CanaryConfig.
    fn promote(&mut self, name: &ObjectRef, uid: String, generation: i64, spec: Canary) -> Option<Verdict> {
        let (client, engine) = (self.control.client.clone(), self.control.engine.clone());
        let promotion = Promotion { client, engine, config: name.clone(), uid, spec };
        self.canaries.promotions.ensure(&mut self.jobs, name, generation, move || promotion.clone().run());
        self.canaries.promotions.outcome(name)?.1.ok()?
    }

    fn advance(&mut self, name: &ObjectRef, generation: i64, spec: &Canary) {
        let State { intervals, shifts, promotions, .. } = &mut self.canaries;
        promotions.cancel(name);
        if shifts.has(name, &generation) {
            return;
        }
        shifts.cancel(name);
        let (trigger, function) = (spec.trigger(name), spec.new_function(name));
        if let Some((_, Ok(replies))) = intervals.outcome(name).filter(|(at, _)| **at == generation) {
            let is_serving =
                self.objects.offers.get(&function).is_some_and(|it| it.verdict.status == Truth::True);
            let (client, place, spec) =
                (self.control.client.clone(), self.objects.place.clone(), spec.clone());
            return shifts.ensure(&mut self.jobs, name, generation, move || {
                shift(client.clone(), place.clone(), trigger.clone(), spec.clone(), replies, is_serving)
            });
        }
        let (routes, interval) = (self.control.routes.clone(), spec.interval);
        intervals.ensure(&mut self.jobs, name, generation, move || {
            let (routes, trigger, function) = (routes.clone(), trigger.clone(), function.clone());
            async move {
                let before = routes.replies(&trigger, &function);
                tokio::time::sleep(interval).await;
                Ok(routes.replies(&trigger, &function).since(before))
            }
        });
    }
}

/// What is under way, or what is in the way.
fn progress(objects: &Objects, name: &ObjectRef, spec: &Canary) -> Result<Verdict, Verdict> {
    let trigger_name = spec.trigger(name);
    let trigger = objects.triggers.get(&trigger_name).ok_or_else(|| status::missing(&trigger_name))?;
    let trigger: &HttpTrigger =
        trigger.spec.as_ref().map_err(|cause| status::inherited(&trigger_name, cause))?;
    let (new, old) = (spec.new_function(name), spec.old_function(name));
    let offer = |function| objects.offers.get(function).ok_or_else(|| status::missing(function));
    let (new_verdict, _) = (&offer(&new)?.verdict, offer(&old)?);
    if new_verdict.status == Truth::False && !rollout::has_begun(spec, trigger) {
        return Err(status::inherited(&new, new_verdict));
    }
    Ok(rollout::progress(name, spec, trigger))
}

/// Decides from the trigger as it is stored, and writes only over that, so nobody's change is lost.
async fn shift(
    client: Client,
    place: Place,
    name: ObjectRef,
    canary: Canary,
    replies: Replies,
    is_serving: bool,
) -> Result<Option<Verdict>, CallError> {
    let mut object: Value = match api::call(client.clone(), name.clone(), Call::Get).await {
        Err(CallError::NotFound) => return Ok(None),
        found => found?,
    };
    let trigger = fission::read_trigger(&mut object, &place).ok();
    // A function that is still being built or loaded is not given its first share.
    let usable = trigger.filter(|trigger| is_serving || rollout::has_begun(&canary, trigger));
    let Some(Shift { mut patch, conclusion }) = usable.and_then(|it| rollout::shift(&canary, &it, replies))
    else {
        return Ok(None);
    };
    // The failed copy stays for its log, and deleting it must not break the route.
    if canary.promotes && conclusion.as_ref().is_some_and(|it| it.reason == Reason::RolledBack) {
        let (old, new) = (canary.old_function(&name), canary.new_function(&name));
        patch = promotion::withdrawal(&object, &old.name, &new.name).unwrap_or(patch);
    }
    patch["metadata"]["resourceVersion"] = object["metadata"]["resourceVersion"].take();
    api::call(client, name, Call::Patch(patch)).await?;
    Ok(conclusion)
}
