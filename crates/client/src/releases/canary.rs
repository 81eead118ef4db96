//! A Fission function's canary: a copy of the Function that gets a share of its route, and a CanaryConfig if that
//! share is to grow by itself. Every step leaves the route whole, so a command may be interrupted anywhere.

use std::time::Duration;

use hearth_dialects::declared::Declared;
use hearth_dialects::fission::promotion::{
    BASE_ANNOTATION, CANARY_LABEL, PROMOTE_ANNOTATION, is_canary_of, promoted, withdrawal,
};
use hearth_dialects::status::Truth;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::history::CANARY;
use super::shares::{ALL, scaled};
use super::{CanaryReport, CanaryState, Work};
use crate::object::{CANARY_CONFIG, FUNCTION, HTTP_TRIGGER, Key, annotation, patched, text};
use crate::server::{Mode, Written};
use crate::source::MAX_NAME_LENGTH;
use crate::{Error, Result, Server, deploy, function, routes, verdict, wait};

/// On a canary that is an earlier version of its Function, that version's number.
pub(super) const VERSION_ANNOTATION: &str = "hearth/canary-version";
const POLL: Duration = Duration::from_millis(50);
const SLOW_POLL: Duration = Duration::from_secs(1);
/// For the requests that still wait in the canary's queue.
const TIME_TO_DRAIN: Duration = Duration::from_secs(30);

/// What `--canary` asks for.
#[derive(Clone, Debug)]
pub struct Canary {
    /// Its first share, and each step.
    pub percent: u32,
    /// Between steps. Without one it keeps its share.
    pub interval: Option<Duration>,
    /// The percentage of failed replies that is still tolerated.
    pub threshold: u32,
}

/// A canary that has been started.
pub struct Trial {
    function: Key,
    pub key: Key,
    /// Null if somebody has deleted it from under its trigger.
    pub object: Value,
    config: Option<Value>,
    /// Those that give it a weight.
    triggers: Vec<Value>,
}

pub fn key_of(function: &Key) -> Key {
    Key { name: format!("{}-{CANARY}", function.name), ..function.clone() }
}

fn config_of(function: &Key) -> Key {
    Key { kind: CANARY_CONFIG, ..key_of(function) }
}

/// The Function that `object` is the canary of.
pub fn owner_of(key: &Key, object: &Value) -> Option<Key> {
    let name = object["metadata"]["labels"][CANARY_LABEL].as_str()?;
    Some(Key::new(FUNCTION, &key.namespace, name)).filter(|owner| key_of(owner) == *key)
}

/// A canary changes only through its Function.
pub fn refuse_as_subject(key: &Key, object: &Value) -> Result<()> {
    let Some(owner) = owner_of(key, object) else { return Ok(()) };
    Err(Error::input(
        format!("{key} is the canary of {owner}"),
        format!("name {} instead", owner.arguments()),
    ))
}

/// A Function's canary and a Service's tagged host both have a longer name.
pub fn require_short_name(key: &Key) -> Result<()> {
    let most = MAX_NAME_LENGTH - CANARY.len() - 1;
    if key.name.len() <= most {
        return Ok(());
    }
    let message = format!("{key} cannot have a canary, as its name has over {most} characters");
    Err(Error::input(message, "deploy it under a shorter --name"))
}

/// The HTTPTrigger whose requests are shared out: one that is split already, or else the one of the function's
/// name, or else the only one. Also returns how many lead to the function.
pub async fn route_of(server: &Server, function: &Key) -> Result<(Option<Value>, usize)> {
    let mut all = server.api.list(HTTP_TRIGGER, Some(&function.namespace)).await?;
    all.retain(|trigger| routes::functions(trigger).contains(function));
    let split = all.iter().find(|trigger| routes::functions(trigger).len() > 1);
    let named = all.iter().find(|trigger| text(trigger, "/metadata/name") == function.name);
    Ok((split.or(named).or(all.first().filter(|_| all.len() == 1)).cloned(), all.len()))
}

/// Of each function that `trigger` leads to.
pub fn percentages(trigger: &Value) -> Vec<(Key, u32)> {
    let functions = routes::functions(trigger);
    let weight =
        |key: &Key| trigger["spec"]["functionref"]["functionweights"][&key.name].as_u64().unwrap_or(1);
    let percentages = scaled(&Vec::from_iter(functions.iter().map(weight)), ALL);
    functions.into_iter().zip(percentages).collect()
}

/// Returns once requests follow them.
pub async fn set_weights(work: Work<'_>, trigger: &Key, weights: &[(&str, u32)]) -> Result<()> {
    let weights = Value::from_iter(weights.iter().copied());
    let weighted = |mut live: Value| {
        live["spec"]["functionref"] =
            json!({"type": "function-weights", "name": "", "functionweights": weights});
        live
    };
    change(work.server, trigger, weighted).await?;
    wait::until_ready(work.server, vec![trigger.clone()], work.timeout, work.progress).await
}

/// Unlike a put, never brings back what has just been deleted.
pub async fn change(server: &Server, key: &Key, edit: impl Fn(Value) -> Value) -> Result<Written> {
    if server.api.get(key).await?.is_none() {
        return Err(Error::input(format!("{key} was deleted in the meantime"), "deploy it again"));
    }
    server.api.put(key, Mode::Store, |live| edit(live.cloned().unwrap_or_else(|| key.blank()))).await
}

/// All that is needed to start one, checked before anything is written.
pub struct Start {
    function: Key,
    trigger: Key,
    previous: Option<Trial>,
}

impl Start {
    pub async fn plan(work: Work<'_>, function: &Key) -> Result<Self> {
        require_short_name(function)?;
        let (server, key, name) = (work.server, key_of(function), function.arguments());
        for key in [&key, &config_of(function)] {
            if server.api.get(key).await?.is_some_and(|it| !is_canary_of(&it, &function.name)) {
                let message = format!("{key} exists already, and the canary of {function} needs that name");
                return Err(Error::input(message, "delete or rename that one"));
            }
        }
        let (route, count) = route_of(server, function).await?;
        let Some(route) = route else {
            let hint =
                format!("a canary shares the requests of the HTTPTrigger {}; make that one", function.name);
            return Err(Error::input(format!("{function} has {count} HTTPTriggers"), hint));
        };
        let trigger = Key::of(HTTP_TRIGGER, &route);
        if let Some(other) = routes::functions(&route).into_iter().find(|it| it != function && *it != key) {
            let hint = format!("take that one out of it, or set the weights with `hearth traffic {name}`");
            return Err(Error::input(format!("{trigger} also leads to {other}"), hint));
        }
        if count > 1 {
            work.progress.warn(&format!("only {trigger} is split; the other routes of {function} are not"));
        }
        Ok(Self { function: function.clone(), trigger, previous: Trial::find(server, function).await? })
    }

    /// `wanted` is the Function `live` as it will be if the canary is promoted.
    pub async fn carry_out(
        self,
        work: Work<'_>,
        live: &Value,
        wanted: &Value,
        canary: &Canary,
    ) -> Result<()> {
        let (Self { function, trigger, previous }, Work { server, timeout, progress }) = (self, work);
        if let Some(previous) = previous {
            previous.end(work).await?;
            progress.note(&format!("the earlier canary of {function} was removed"));
        }
        let key = key_of(&function);
        let (base, version) = (live["spec"].to_string(), annotation(wanted, VERSION_ANNOTATION));
        let marks = json!({BASE_ANNOTATION: base, VERSION_ANNOTATION: version});
        let copy = Declared::of(wanted).0.onto(owned(&key, &function, live, marks));
        let written = server.api.put(&key, Mode::Store, |_| copy.clone()).await?;
        progress.note(&format!("{key} {}", written.change));
        deploy::warn(&key, &written, progress);
        let loaded = wait::until_ready(server, vec![key.clone()], timeout, progress).await;
        loaded.inspect_err(|_| progress.note(&format!("{function} keeps all its requests")))?;

        let Canary { percent, interval, threshold } = *canary;
        set_weights(work, &trigger, &[(&function.name, ALL.saturating_sub(percent)), (&key.name, percent)])
            .await?;
        let Some(interval) = interval.filter(|_| percent > 0) else { return Ok(()) };
        let spec = json!({
            "trigger": trigger.name,
            "oldfunction": function.name,
            "newfunction": key.name,
            "weightincrement": percent,
            "duration": as_go_writes(interval),
            "failurethreshold": threshold,
            "failureType": "status-code",
        });
        let name = config_of(&function);
        let config = owned(&name, &function, &written.object, json!({PROMOTE_ANNOTATION: "true"}));
        let config = patched(config, &json!({ "spec": spec }));
        if let Err(error) = server.api.put(&name, Mode::Store, |_| config.clone()).await {
            // Nothing would watch over it.
            withdraw_from(server, &trigger, &function).await?;
            return Err(error);
        }
        Ok(())
    }
}

/// A blank object that belongs to the canary of `function`, and goes with `owner`.
fn owned(key: &Key, function: &Key, owner: &Value, annotations: Value) -> Value {
    let (name, uid) = (text(owner, "/metadata/name"), text(owner, "/metadata/uid"));
    let reference =
        json!({"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name, "uid": uid});
    let labels = json!({CANARY_LABEL: function.name});
    let metadata = json!({"labels": labels, "annotations": annotations, "ownerReferences": [reference]});
    patched(key.blank(), &json!({ "metadata": metadata }))
}

fn as_go_writes(time: Duration) -> String {
    match time.as_millis() {
        millis if millis % 60_000 == 0 => format!("{}m", millis / 60_000),
        millis if millis % 1000 == 0 => format!("{}s", millis / 1000),
        millis => format!("{millis}ms"),
    }
}

async fn withdraw_from(server: &Server, trigger: &Key, function: &Key) -> Result<()> {
    let without = |live: Value| match withdrawal(&live, &function.name, &key_of(function).name) {
        Some(patch) => patched(live, &patch),
        None => live,
    };
    change(server, trigger, without).await.map(drop)
}

impl Trial {
    pub async fn find(server: &Server, function: &Key) -> Result<Option<Self>> {
        if function.kind != FUNCTION {
            return Ok(None);
        }
        let key = key_of(function);
        let has_share = |trigger: &Value| withdrawal(trigger, &function.name, &key.name).is_some();
        let route = Key { kind: HTTP_TRIGGER, ..function.clone() };
        let object = match server.api.get(&key).await? {
            Some(object) if is_canary_of(&object, &function.name) => object,
            None if server.api.get(&route).await?.as_ref().is_some_and(has_share) => Value::Null,
            _ => return Ok(None),
        };
        let config =
            server.api.get(&config_of(function)).await?.filter(|it| is_canary_of(it, &function.name));
        let mut triggers = server.api.list(HTTP_TRIGGER, Some(&function.namespace)).await?;
        triggers.retain(|trigger| has_share(trigger) && routes::functions(trigger).contains(function));
        Ok(Some(Self { function: function.clone(), key, object, config, triggers }))
    }

    /// Why it cannot be given requests.
    pub fn problem(&self) -> Option<String> {
        if self.object.is_null() {
            return Some(format!("{} was deleted", self.key));
        }
        let verdict = Some(verdict::unchecked(&self.object)).filter(|it| it.status != Truth::True)?;
        Some(function::in_user_terms(&self.object, verdict.message.lines().next().unwrap_or_default()))
    }

    pub fn report(&self) -> CanaryReport {
        let is_routed = !self.triggers.is_empty();
        let promoting =
            || CanaryReport::new(CanaryState::Promoting, "it did well, and is taking the function's place");
        let Some(config) = &self.config else {
            return match self.problem() {
                // It is about to follow the CanaryConfig that promoted it.
                _ if text(&self.object, "/metadata/ownerReferences/0/kind") == CANARY_CONFIG.kind => {
                    promoting()
                }
                Some(problem) if verdict::unchecked(&self.object).status == Truth::False && !is_routed => {
                    CanaryReport::new(CanaryState::Failed, problem)
                }
                Some(problem) => CanaryReport::new(CanaryState::Blocked, problem),
                None => CanaryReport::held(&self.function),
            };
        };
        let (verdict, spec) = (verdict::unchecked(config), &config["spec"]);
        match text(config, "/status/status") {
            "succeeded" => promoting(),
            "failed" => CanaryReport::new(CanaryState::Failed, verdict.message),
            "aborted" => CanaryReport::held(&self.function),
            _ if verdict.status == Truth::False => CanaryReport::new(CanaryState::Blocked, verdict.message),
            _ => CanaryReport::new(
                CanaryState::Running,
                format!(
                    "it gets {}% more after each {} in which it has requests, and is withdrawn if over {}% of its \
                     replies have a status of 400 or more",
                    spec["weightincrement"],
                    text(spec, "/duration"),
                    spec["failurethreshold"].as_u64().unwrap_or_default()
                ),
            ),
        }
    }

    /// After this the server no longer moves or promotes it.
    pub async fn stop(&self, server: &Server) -> Result<()> {
        if self.config.is_some() {
            server.api.delete(&config_of(&self.function)).await?;
        }
        Ok(())
    }

    /// Gives its share back to the Function.
    pub async fn withdraw(&self, server: &Server) -> Result<()> {
        self.stop(server).await?;
        for trigger in self.routes() {
            withdraw_from(server, &trigger, &self.function).await?;
        }
        Ok(())
    }

    /// For one that has been withdrawn.
    pub async fn remove(&self, work: Work<'_>) -> Result<()> {
        let (server, deadline) = (work.server, Instant::now() + TIME_TO_DRAIN.min(work.timeout));
        // Any verdict shows that the new route is in force.
        for trigger in self.routes() {
            let is_unseen = |live: Value| verdict::is_unseen(&verdict::unchecked(&live));
            while server.api.get(&trigger).await?.is_some_and(is_unseen) && Instant::now() < deadline {
                sleep(POLL / 5).await;
            }
        }
        // On a cluster the user may have no right to see the queues.
        while let Ok(observations) = server.internal.observations().await
            && observations.get(&self.key.to_ref()).is_some_and(|it| it.waiting > 0)
            && Instant::now() < deadline
        {
            sleep(POLL).await;
        }
        server.api.delete(&self.key).await.map(drop)
    }

    pub async fn end(&self, work: Work<'_>) -> Result<()> {
        self.withdraw(work.server).await?;
        self.remove(work).await
    }

    /// The canary keeps its share until the Function serves its code.
    pub async fn promote(&self, work: Work<'_>, live: &Value) -> Result<()> {
        let (Work { server, timeout, progress }, function) = (work, &self.function);
        promoted(live, &self.object).map_err(|field| {
            Error::input(
                format!(
                    "{field} of {function} was changed while its canary ran, and the canary would undo that"
                ),
                format!("deploy again, or end the canary with `hearth rollback {}`", function.arguments()),
            )
        })?;
        self.stop(server).await?;
        let written = change(server, function, |live| promoted(&live, &self.object).unwrap_or(live)).await?;
        deploy::warn(function, &written, progress);
        wait::until_ready(server, vec![function.clone()], timeout, progress).await?;
        self.end(work).await
    }

    fn routes(&self) -> Vec<Key> {
        self.triggers.iter().map(|trigger| Key::of(HTTP_TRIGGER, trigger)).collect()
    }
}

/// Returns once `function` has no canary, unless the one that it had was not promoted.
pub(super) async fn follow(work: Work<'_>, function: &Key) -> Result<()> {
    let (Work { server, timeout, progress }, started) = (work, Instant::now());
    let (mut followed, mut shown) = (None::<Value>, String::new());
    while let Some(trial) = Trial::find(server, function).await? {
        let report = trial.report();
        // Its objects were read one by one, perhaps as a promotion was deleting them.
        if report.require_motion(function).is_err() {
            let Some(again) = Trial::find(server, function).await? else { break };
            again.report().require_motion(function)?;
        }
        let mut shares = trial.triggers.iter().flat_map(percentages);
        let percent = shares.find(|(key, _)| *key == trial.key).map(|(_, percent)| percent);
        let activity = percent.map_or(shown.clone(), |it| format!("the canary of {function} has {it}%"));
        if started.elapsed() >= timeout {
            return Err(Error::NotReady {
                causes: vec![format!("the canary of {function} has not ended after {} s", timeout.as_secs())],
                hint: Some(
                    "it goes on, but moves only while it gets requests; pass a longer --timeout".into(),
                ),
            });
        }
        if activity != shown {
            progress.step(&activity);
            shown = activity;
        }
        followed.get_or_insert(trial.object);
        sleep((started.elapsed() / 10).clamp(POLL, SLOW_POLL)).await;
    }
    let (Some(canary), live) = (followed, server.api.get(function).await?) else { return Ok(()) };
    if live.is_some_and(|live| promoted(&live, &canary).is_ok_and(|it| it["spec"] == live["spec"])) {
        return Ok(());
    }
    Err(Error::NotReady {
        causes: vec![format!("somebody ended or replaced the canary of {function}")],
        hint: None,
    })
}
