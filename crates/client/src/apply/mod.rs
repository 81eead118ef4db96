//! Makes the server's objects match manifests.

mod canaries;
mod knative;
mod ownership;
mod pause;
mod replacement;
mod series;
mod services;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::{Duration, Instant};

use canaries::Canaries;
use hearth_dialects::status::Truth;
use ownership::Stale;
use serde_json::Value;
use services::Leftovers;

use crate::leaving::Leaving;
use crate::manifest::Manifest;
use crate::object::{
    FUNCTION, FUNCTIONS, HTTP_TRIGGERS, KUBELESS_FUNCTION, Key, NAMESPACE, has_verdict, rank,
};
use crate::server::{Change, Mode};
use crate::{Error, Manifests, Problem, Progress, Refusal, Result, Server, Severity, routes, verdict, wait};

#[derive(Clone, Copy, Debug)]
pub struct ApplyOptions {
    pub timeout: Duration,
    /// Delete what a spec folder or a serverless.yml once made and no longer holds.
    pub prune: bool,
    /// Let a spec folder replace objects that it did not make.
    pub adopt: bool,
}

/// Writes nothing unless the server would accept everything. Returns the URLs once all is ready.
pub async fn apply(
    server: &Server,
    manifests: &Manifests,
    options: ApplyOptions,
    progress: &dyn Progress,
) -> Result<Vec<String>> {
    manifests.objects.iter().try_for_each(|it| server.api.require(it.key.kind, &it.key.namespace))?;
    let prunes_specs = options.prune && (manifests.services.is_empty() || !manifests.spec_folders.is_empty());
    let mut stale = if prunes_specs { Stale::find(server, manifests).await? } else { Stale::default() };
    let leftovers = Leftovers::find(server, manifests, options.prune).await?;
    stale.keys.extend(leftovers.once_ready.iter().cloned());
    let new_namespaces = missing_namespaces(server, &manifests.objects).await?;
    let canaries = Canaries::find(server, &manifests.objects).await?;
    let (mut problems, mut expected) = (Vec::new(), Vec::new());
    for manifest in &manifests.objects {
        problems.extend(stale.needed_by(manifest));
        // A server refuses even a dry run in a namespace that does not exist yet. But all there is
        // new, and so was judged in full when it was read.
        // Nor can it judge by settings that it does not have yet.
        let awaits_settings = manifests.changed_settings.contains(&manifest.key.kind.group);
        if !new_namespaces.contains(manifest.key.namespace.as_str()) && !awaits_settings {
            match dry_run(server, manifest, &canaries, options).await {
                Ok(change) => expected.push((manifest.key.clone(), change)),
                Err(Error::Manifests(refusals)) => problems.extend(refusals),
                Err(error) => return Err(error),
            }
        } else if awaits_settings {
            problems.extend(server.api.get(&manifest.key).await?.and_then(|live| doomed(manifest, &live)));
        }
    }
    if !problems.is_empty() {
        return Err(Error::Manifests(problems));
    }

    let warnings = manifests.problems.iter().filter(|problem| problem.severity == Severity::Warning);
    warnings.for_each(|warning| progress.warn(&warning.to_string()));
    upload(server, &manifests.objects, progress).await?;
    for name in new_namespaces {
        if !manifests.objects.iter().any(|manifest| manifest.key == Key::new(NAMESPACE, "", name)) {
            ensure_namespace(server, name, progress).await?;
        }
    }
    let functions = server.api.list_all(&FUNCTIONS, None).await?;
    leftovers.clear(server, progress).await?;
    pause::pause(server, &expected).await?;
    let last: HashMap<_, _> = manifests.objects.iter().enumerate().map(|(at, it)| (&it.key, at)).collect();
    let (mut changes, mut repeated) = (Vec::new(), HashSet::new());
    for (at, manifest) in manifests.objects.iter().enumerate() {
        if last.get(&manifest.key) != Some(&at) {
            repeated.insert(&manifest.key);
            series::make_revision(server, manifest, options.timeout, progress).await?;
            continue;
        }
        if repeated.contains(&manifest.key) {
            series::prepare_last(server, manifest, options.timeout, progress).await?;
        }
        changes.push((
            manifest.key.clone(),
            write(server, manifest, &canaries, &manifests.problems, progress).await?,
        ));
    }

    knative::note_new_values(server, &changes, progress).await?;
    let active = manifests.objects.iter().filter(|it| has_verdict(it.key.kind) && !it.is_dormant);
    let mut awaited: Vec<_> = active.map(|manifest| manifest.key.clone()).collect();
    awaited.extend(dependent_functions(&changes, &functions));
    awaited.retain(|key| !stale.keys.contains(key));
    settle(server, &awaited, &stale, options.timeout, progress).await?;
    Ok([urls(server, &awaited, progress).await?, knative::urls(server, &awaited, progress).await?].concat())
}

/// Nothing is pruned before the new code serves. Routes are awaited after that, since one may be
/// waiting for the path of a stale one.
async fn settle(
    server: &Server,
    awaited: &[Key],
    stale: &Stale,
    timeout: Duration,
    progress: &dyn Progress,
) -> Result<()> {
    stale.explain_spared(progress);
    if stale.keys.is_empty() {
        return wait::until_ready(server, awaited.to_vec(), timeout, progress).await;
    }
    let started = Instant::now();
    let (code, routes) = awaited
        .iter()
        .cloned()
        .partition(|key| rank(key.kind) <= rank(FUNCTION) || key.kind == KUBELESS_FUNCTION);
    if let Err(error) = wait::until_ready(server, code, timeout, progress).await {
        progress.warn("nothing is pruned until the functions are ready");
        return Err(error);
    }
    stale.delete(server, progress).await?;
    wait::until_ready(server, routes, timeout.saturating_sub(started.elapsed()), progress).await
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
    for name in names.clone() {
        if server.api.get(&Key::new(NAMESPACE, "", name)).await?.is_some() {
            names.remove(name);
        }
    }
    Ok(names)
}

async fn dry_run(
    server: &Server,
    manifest: &Manifest,
    canaries: &Canaries<'_>,
    options: ApplyOptions,
) -> Result<Change> {
    if manifest.spec_folder.is_some()
        && !options.adopt
        && let Some(live) = server.api.get(&manifest.key).await?
        && let Some(problem) = ownership::trespass(manifest, &live)
    {
        return Err(Error::Manifests(vec![problem]));
    }
    match server.api.put(&manifest.key, Mode::DryRun, |live| canaries.replacement(manifest, live)).await {
        Err(Error::Refused(refusal)) => Err(Error::Manifests(placed(manifest, &refusal))),
        Err(error) => Err(error),
        Ok(written) => match doomed(manifest, &written.object) {
            Some(problem) => Err(Error::Manifests(vec![problem])),
            None => Ok(written.change),
        },
    }
}

fn doomed(manifest: &Manifest, live: &Value) -> Option<Problem> {
    let Leaving { fate, advice } = Leaving::of(&manifest.key, live)?;
    Some(manifest.origin.error("", format!("{fate}; {advice}")))
}

/// An object that is ready with the same archive proves that the server has that.
async fn upload(server: &Server, manifests: &[Manifest], progress: &dyn Progress) -> Result<()> {
    let mut seen = HashSet::new();
    let uploads = manifests.iter().flat_map(|user| user.uploads.iter().map(move |upload| (user, upload)));
    for (user, upload) in uploads.filter(|(_, upload)| seen.insert(upload.digest)) {
        let is_there = server.api.get(&user.key).await?.is_some_and(|live| {
            live["spec"][upload.field] == user.object["spec"][upload.field]
                && verdict::unchecked(&live).status == Truth::True
        });
        if !is_there {
            let mebibytes = upload.content.len() as f64 / f64::from(1 << 20);
            progress.step(&format!("{}: uploading {mebibytes:.1} MiB", user.key));
            server.internal.upload(upload.content.clone(), upload.digest).await?;
        }
    }
    Ok(())
}

/// `said` is what the user has been told already.
async fn write(
    server: &Server,
    manifest: &Manifest,
    canaries: &Canaries<'_>,
    said: &[Problem],
    progress: &dyn Progress,
) -> Result<Change> {
    let written =
        match server.api.put(&manifest.key, Mode::Store, |live| canaries.replacement(manifest, live)).await {
            Err(Error::Refused(refusal)) => {
                return Err(Error::input(
                    manifest.origin.error("", explained(&refusal)).to_string(),
                    "the objects before this one were applied; run this again for the rest",
                ));
            }
            result => result?,
        };
    progress.note(&format!("{} {}", manifest.key, written.change));
    canaries.explain(manifest, &written.object, progress);
    let warnings = written.warnings.iter().map(|warning| manifest.origin.remark(warning));
    warnings.filter(|warning| !said.contains(warning)).for_each(|it| progress.warn(&it.to_string()));
    Ok(written.change)
}

fn placed(manifest: &Manifest, refusal: &Refusal) -> Vec<Problem> {
    if refusal.causes.is_empty() {
        return vec![manifest.origin.error("", explained(refusal))];
    }
    refusal.causes.iter().map(|cause| manifest.origin.error(&cause.field, &cause.message)).collect()
}

/// Only a CRD that does not keep every field finds `spec` unknown.
fn explained(Refusal { message, .. }: &Refusal) -> String {
    match message.contains(r#"unknown field "spec""#) {
        true => {
            format!("{message}; the cluster's CRD for this kind drops it, and `hearth install` repairs that")
        }
        false => message.clone(),
    }
}

/// `functions` are as they were before the changes. Beside a Function, only what changed counts, and only
/// for those that worked: someone else's broken function on a shared Environment is not this command's failure.
fn dependent_functions(changes: &[(Key, Change)], functions: &[(Key, Value)]) -> Vec<Key> {
    let has_function = changes.iter().any(|(key, _)| FUNCTIONS.contains(&key.kind));
    let counts = |(_, change): &&(Key, Change)| !has_function || *change != Change::Unchanged;
    let applied: HashSet<_> = changes.iter().filter(counts).map(|(key, _)| key).collect();
    let depends =
        |(_, function): &&(Key, Value)| verdict::inputs(function).iter().any(|input| applied.contains(input));
    let counts =
        |(_, function): &&(Key, Value)| !has_function || verdict::unchecked(function).status != Truth::False;
    functions.iter().filter(counts).filter(depends).map(|(key, _)| key.clone()).collect()
}

/// Of the triggers among `keys`, and of those that lead to the functions among them.
async fn urls(server: &Server, keys: &[Key], progress: &dyn Progress) -> Result<Vec<String>> {
    let wanted: HashSet<_> = keys.iter().collect();
    let mut accounted_for = HashSet::new();
    let mut urls = Vec::new();
    for (key, trigger) in server.api.list_all(&HTTP_TRIGGERS, None).await? {
        let functions = routes::functions(&trigger);
        let is_wanted = wanted.contains(&key)
            || (routes::is_in_force(&trigger) && functions.iter().any(|function| wanted.contains(function)));
        let url = routes::url(&server.gateway, &trigger);
        if is_wanted && !urls.contains(&url) {
            urls.push(url);
        }
        accounted_for.extend(functions);
    }
    for key in keys.iter().filter(|key| FUNCTIONS.contains(&key.kind) && accounted_for.insert((*key).clone()))
    {
        progress.note(&format!("{key} has no route; call it with `hearth invoke {}`", key.arguments()));
    }
    Ok(urls)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::object::SECRET;
    use crate::verdict::tests::judged;

    #[test]
    fn functions_that_use_what_was_applied_are_awaited() {
        let (secret, user, other) =
            (Key::new(SECRET, "a", "s"), Key::new(FUNCTION, "a", "f"), Key::new(FUNCTION, "a", "g"));
        let inputs = json!([{"resource": "secrets", "namespace": "a", "name": "s", "missing": true}]);
        let functions = [
            (user.clone(), judged(&user, "False", "", inputs.clone())),
            (other.clone(), judged(&other, "True", "", json!([]))),
        ];
        let awaited = |changes: &[(Key, Change)]| dependent_functions(changes, &functions);
        assert_eq!(awaited(&[(secret.clone(), Change::Unchanged)]), std::slice::from_ref(&user));
        let beside_function = |change| [(secret.clone(), change), (other.clone(), Change::Created)];
        assert_eq!(awaited(&beside_function(Change::Configured)), []);
        let working = [(user.clone(), judged(&user, "True", "", inputs))];
        assert_eq!(dependent_functions(&beside_function(Change::Configured), &working), [user]);
        assert_eq!(dependent_functions(&beside_function(Change::Unchanged), &working), []);
    }
}
