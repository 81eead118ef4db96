//! Makes the server's objects match manifests.

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use http::StatusCode;
use serde_json::{Value, json};

use crate::event_triggers::is_event_trigger;
use crate::manifest::Manifest;
use crate::object::{DEFAULT_NAMESPACE, FUNCTION, HTTP_TRIGGER, Key, NAMESPACE, has_verdict, patched};
use crate::server::{Change, Mode};
use crate::{Error, Manifests, Problem, Progress, Refusal, Result, Server, routes, verdict, wait};

/// Writes nothing unless the server would accept everything. Returns the URLs once all is ready.
pub async fn apply(
    server: &Server,
    manifests: &Manifests,
    timeout: Duration,
    progress: &dyn Progress,
) -> Result<Vec<String>> {
    manifests.warnings.iter().for_each(|warning| progress.warn(&warning.to_string()));
    let manifests = &manifests.objects;
    let new_namespaces = missing_namespaces(server, manifests).await?;
    let mut problems = Vec::new();
    for manifest in manifests {
        let is_homeless = new_namespaces.contains(manifest.key.namespace.as_str());
        match dry_run(server, manifest, is_homeless).await {
            Err(Error::Refused(refusal)) => problems.extend(placed(manifest, &refusal)),
            result => result?,
        }
    }
    if !problems.is_empty() {
        return Err(Error::Manifests(problems));
    }

    for name in new_namespaces {
        if !manifests.iter().any(|manifest| manifest.key == Key::new(NAMESPACE, "", name)) {
            ensure_namespace(server, name, progress).await?;
        }
    }
    let mut changes = Vec::new();
    for manifest in manifests {
        changes.push((manifest.key.clone(), write(server, manifest, progress).await?));
    }

    let mut awaited: Vec<_> =
        changes.iter().map(|(key, _)| key.clone()).filter(|key| has_verdict(key.kind)).collect();
    awaited.retain(|key| !is_event_trigger(key.kind));
    awaited.extend(dependent_functions(&changes, &server.api.list(FUNCTION, None).await?));
    wait::until_ready(server, awaited.clone(), timeout, progress).await?;
    urls(server, &awaited, progress).await
}

pub(crate) async fn ensure_namespace(server: &Server, name: &str, progress: &dyn Progress) -> Result<()> {
    let key = Key::new(NAMESPACE, "", name);
    if server.api.get(&key).await?.is_none()
        && server.api.create(&key, &key.blank(), Mode::Store).await?.is_some()
    {
        progress.note(&format!("{key} {}", Change::Created));
    }
    Ok(())
}

async fn missing_namespaces<'a>(server: &Server, manifests: &'a [Manifest]) -> Result<BTreeSet<&'a str>> {
    let mut names: BTreeSet<_> = manifests.iter().map(|manifest| manifest.key.namespace.as_str()).collect();
    names.remove("");
    for namespace in server.api.list(NAMESPACE, None).await? {
        names.remove(Key::of(NAMESPACE, &namespace).name.as_str());
    }
    Ok(names)
}

/// A server refuses even a dry run in a namespace that does not exist yet. A dialect's objects have
/// been through its admission already; the others are tried as new objects in the default namespace.
async fn dry_run(server: &Server, manifest: &Manifest, is_homeless: bool) -> Result<()> {
    let Manifest { key, object, .. } = manifest;
    if !is_homeless {
        return server.api.put(key, Mode::DryRun, |live| replacement(object, live)).await.map(drop);
    }
    if has_verdict(key.kind) {
        return Ok(());
    }
    let stand_in = Key::new(key.kind, DEFAULT_NAMESPACE, &key.name);
    match server.api.create(&stand_in, &patched(object.clone(), &stand_in.blank()), Mode::DryRun).await {
        Err(error) if error.has_status(StatusCode::NOT_FOUND) => Ok(()),
        result => result.map(drop),
    }
}

async fn write(server: &Server, manifest: &Manifest, progress: &dyn Progress) -> Result<Change> {
    let written =
        match server.api.put(&manifest.key, Mode::Store, |live| replacement(&manifest.object, live)).await {
            Err(Error::Refused(refusal)) => {
                let message = manifest.problem("", &refusal.message).to_string();
                return Err(Error::input(
                    message,
                    "the objects before this one were applied; run this again for the rest",
                ));
            }
            result => result?,
        };
    progress.note(&format!("{} {}", manifest.key, written.change));
    written.warnings.iter().for_each(|warning| progress.warn(&manifest.remark(warning).to_string()));
    Ok(written.change)
}

/// The manifest replaces the whole object, except for what controllers have attached to it.
fn replacement(object: &Value, live: Option<&Value>) -> Value {
    let Some(live) = live else { return object.clone() };
    let attached =
        ["finalizers", "ownerReferences"].into_iter().filter(|field| object["metadata"][field].is_null());
    let metadata: Value = attached.map(|field| (field, live["metadata"][field].clone())).collect();
    patched(object.clone(), &json!({ "metadata": metadata }))
}

fn placed(manifest: &Manifest, refusal: &Refusal) -> Vec<Problem> {
    if !refusal.causes.is_empty() {
        return refusal.causes.iter().map(|cause| manifest.problem(&cause.field, &cause.message)).collect();
    }
    // Strict decoding names its fields only in the message.
    let fields = refusal.message.split("unknown field \"").skip(1).filter_map(|rest| rest.split('"').next());
    let unknown: Vec<_> = fields.map(|field| manifest.problem(field, "unknown field")).collect();
    if unknown.is_empty() { vec![manifest.problem("", &refusal.message)] } else { unknown }
}

/// Beside a Function, only what changed counts: someone else's broken function on a shared and
/// unchanged Environment is not this command's failure.
fn dependent_functions(changes: &[(Key, Change)], functions: &[Value]) -> Vec<Key> {
    let has_function = changes.iter().any(|(key, _)| key.kind == FUNCTION);
    let counts = |(_, change): &&(Key, Change)| !has_function || *change != Change::Unchanged;
    let applied: HashSet<_> = changes.iter().filter(counts).map(|(key, _)| key).collect();
    let depends = |function: &&Value| verdict::inputs(function).iter().any(|input| applied.contains(input));
    functions.iter().filter(depends).map(|function| Key::of(FUNCTION, function)).collect()
}

/// Of the triggers among `keys`, and of those that lead to the functions among them.
async fn urls(server: &Server, keys: &[Key], progress: &dyn Progress) -> Result<Vec<String>> {
    let wanted: HashSet<_> = keys.iter().collect();
    let mut accounted_for = HashSet::new();
    let mut urls = Vec::new();
    for trigger in server.api.list(HTTP_TRIGGER, None).await? {
        let functions = routes::functions(&trigger);
        let is_wanted = wanted.contains(&Key::of(HTTP_TRIGGER, &trigger))
            || (routes::is_in_force(&trigger) && functions.iter().any(|function| wanted.contains(function)));
        let url = routes::url(&server.gateway, &trigger);
        if is_wanted && !urls.contains(&url) {
            urls.push(url);
        }
        accounted_for.extend(functions);
    }
    for key in keys.iter().filter(|key| key.kind == FUNCTION && accounted_for.insert((*key).clone())) {
        progress.note(&format!("{key} has no route; call it with `hearth invoke {}`", key.arguments()));
    }
    Ok(urls)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::object::SECRET;
    use crate::verdict::tests::judged;

    #[test]
    fn a_field_that_left_the_manifest_leaves_the_object() {
        let live =
            json!({"metadata": {"labels": {"a": "b"}, "finalizers": ["f"]}, "data": {"a": "1", "b": "2"}});
        let desired = replacement(&json!({"metadata": {}, "data": {"a": "1"}}), Some(&live));
        assert_eq!(desired, json!({"metadata": {"finalizers": ["f"]}, "data": {"a": "1"}}));
    }

    #[test]
    fn functions_that_use_what_was_applied_are_awaited() {
        let (secret, user, other) =
            (Key::new(SECRET, "a", "s"), Key::new(FUNCTION, "a", "f"), Key::new(FUNCTION, "a", "g"));
        let inputs = json!([{"resource": "secrets", "namespace": "a", "name": "s", "missing": true}]);
        let functions = [judged(&user, "False", "", inputs), judged(&other, "True", "", json!([]))];
        let awaited = |changes: &[(Key, Change)]| dependent_functions(changes, &functions);
        assert_eq!(awaited(&[(secret.clone(), Change::Unchanged)]), std::slice::from_ref(&user));
        assert_eq!(awaited(&[(secret.clone(), Change::Created), (other.clone(), Change::Created)]), [user]);
        assert_eq!(awaited(&[(secret, Change::Unchanged), (other, Change::Created)]), []);
    }
}
