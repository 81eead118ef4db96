//! Applies a Service that the input holds several times, to make a named Revision with each.
//!
//! Only the last document says what is to serve. Until that can, the traffic stays where it is.

use std::time::Duration;

use hearth_dialects::knative::names::{CONFIGURATION_UID, SERVICE_UID};
use hearth_dialects::knative::status::Status;
use hearth_dialects::status::Truth;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::replacement::replacement;
use crate::manifest::Manifest;
use crate::object::{CONFIGURATION, Key, REVISION, SERVICE, items, text};
use crate::server::{Change, Mode};
use crate::{Error, Progress, Result, Server, verdict, wait};

const POLL: Duration = Duration::from_millis(20);

/// For a document that a later one replaces.
pub async fn make_revision(
    server: &Server,
    manifest: &Manifest,
    timeout: Duration,
    progress: &dyn Progress,
) -> Result<()> {
    let (key, template) = (&manifest.key, &manifest.object["spec"]["template"]);
    let revision = Key::new(REVISION, &key.namespace, text(template, "/metadata/name"));
    if let (Some(owner), Some(made)) = (server.api.get(key).await?, server.api.get(&revision).await?)
        && made["metadata"]["labels"][if key.kind == SERVICE { SERVICE_UID } else { CONFIGURATION_UID }]
            == owner["metadata"]["uid"]
    {
        progress.note(&format!("{revision} {}", Change::Unchanged));
        if !is_within(&template["spec"], &made["spec"]) {
            let message = format!("differs from {revision}, which cannot change; give it a new name");
            progress.warn(&manifest.origin.warning("spec.template", message).to_string());
        }
        return Ok(());
    }
    if key.kind == SERVICE && server.api.get(key).await?.is_some_and(|live| serves(&live)) {
        // In a write of its own: a Service passes a new template on before it does new traffic.
        server.api.put(key, Mode::Store, |live| held(live.unwrap_or(&manifest.object), live)).await?;
        until(server, key, key, timeout, |service| is_passed_on(service, "RoutesReady")).await?;
    }
    let written = server.api.put(key, Mode::Store, |live| held(&manifest.object, live)).await?;
    if written.change == Change::Created {
        progress.note(&format!("{key} {}", written.change));
    }
    // A template that is replaced before the server has seen it makes no Revision.
    until(server, key, &revision, timeout, |_| true).await?;
    progress.note(&format!("{revision} {}", Change::Created));
    Ok(())
}

/// Before the last document is written. Until its Revision is ready, "the latest" is an earlier document's.
pub async fn prepare_last(
    server: &Server,
    manifest: &Manifest,
    timeout: Duration,
    progress: &dyn Progress,
) -> Result<()> {
    let key = &manifest.key;
    let is_held = |live: Value| !follows_latest(&live) && serves(&live);
    if key.kind != SERVICE
        || !follows_latest(&manifest.object)
        || !server.api.get(key).await?.is_some_and(is_held)
    {
        return Ok(());
    }
    server.api.put(key, Mode::Store, |live| held(&manifest.object, live)).await?;
    until(server, key, key, timeout, |service| is_passed_on(service, "ConfigurationsReady")).await?;
    let configuration = Key { kind: CONFIGURATION, ..key.clone() };
    wait::until_ready(server, vec![configuration], timeout, progress).await.inspect_err(|_| {
        progress.warn(&format!(
            "{key} keeps its traffic where it was, and what follows it was not applied; mend it and apply again"
        ));
    })
}

/// A Service that serves takes only the template, and has its traffic tied to the Revisions that get it now.
fn held(object: &Value, live: Option<&Value>) -> Value {
    let Some(live) = live.filter(|it| serves(it)) else {
        return replacement(object, live);
    };
    let tied = |target: &Value| {
        let mut tied = json!({"latestRevision": false});
        for field in ["revisionName", "percent", "tag"].into_iter().filter(|it| !target[it].is_null()) {
            tied[field] = target[field].clone();
        }
        tied
    };
    let traffic: Vec<_> = items(live, "/status/traffic").iter().map(tied).collect();
    let mut held = live.clone();
    held["spec"] = json!({"template": object["spec"]["template"], "traffic": traffic});
    held
}

fn serves(service: &Value) -> bool {
    !items(service, "/status/traffic").is_empty()
}

/// Whether the child that `condition` speaks for has acted on the Service's present spec.
fn is_passed_on(service: &Value, condition: &str) -> bool {
    let status = Status::of(service);
    service["metadata"]["generation"] == status.observed_generation
        && status.condition(condition).is_some_and(|it| it.reason != "OutOfDate")
}

fn follows_latest(service: &Value) -> bool {
    let traffic = items(service, "/spec/traffic");
    traffic.is_empty() || traffic.iter().any(|target| text(target, "/revisionName").is_empty())
}

/// Whether `stored` is `given` but for defaults, and for the empty values that a server drops.
fn is_within(given: &Value, stored: &Value) -> bool {
    match (given, stored) {
        (Value::Object(given), _) => given.iter().all(|(key, it)| is_within(it, &stored[key])),
        (Value::Array(given), Value::Array(stored)) => {
            given.len() == stored.len() && given.iter().zip(stored).all(|(a, b)| is_within(a, b))
        }
        (Value::Number(given), Value::String(stored)) => given.to_string() == *stored,
        _ => given == stored || [json!(null), json!(""), json!(0), json!(false), json!([])].contains(given),
    }
}

/// Gives up once `owner`, which is to bring that about, has gone or has failed for good.
async fn until(
    server: &Server,
    owner: &Key,
    key: &Key,
    timeout: Duration,
    holds: impl Fn(&Value) -> bool,
) -> Result<()> {
    let (started, mut last_hope) = (Instant::now(), Instant::now());
    while !server.api.get(key).await?.is_some_and(|object| holds(&object)) {
        match server.api.get(owner).await?.map_or(Some(wait::DELETED.to_owned()), |it| failure(&it)) {
            None => last_hope = Instant::now(),
            Some(cause) if last_hope.elapsed() >= wait::TIME_TO_RECOVER => {
                return Err(Error::NotReady {
                    causes: vec![format!("{owner} is not ready: {cause}")],
                    hint: None,
                });
            }
            Some(_) => {}
        }
        if started.elapsed() >= timeout {
            return Err(Error::Timeout {
                timeout,
                pending: vec![format!("the server has yet to act on {key}")],
            });
        }
        sleep(POLL).await;
    }
    Ok(())
}

/// A Service's traffic may well name a Revision that is yet to be made, so its routes do not count.
fn failure(owner: &Value) -> Option<String> {
    let ready = Some(verdict::unchecked(owner)).filter(|it| it.status == Truth::False)?;
    match Status::of(owner).condition("ConfigurationsReady") {
        Some(state) => state.is_false().then(|| state.message.clone()),
        None => Some(ready.message),
    }
}
