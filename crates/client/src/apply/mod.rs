//! Makes the server's objects match manifests.

mod affected;
mod canaries;
mod guards;
mod knative;
mod ownership;
mod pause;
mod rehearsal;
mod replacement;
mod series;
mod services;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use affected::{dependent_functions, urls};
use canaries::Canaries;
use hearth_dialects::status::Truth;
use ownership::Stale;
use services::Leftovers;

use crate::manifest::Manifest;
use crate::object::{FUNCTION, FUNCTIONS, KUBELESS_FUNCTION, Key, NAMESPACE, has_verdict, rank};
use crate::server::{Change, Mode};
use crate::{Error, Manifests, Problem, Progress, Result, Server, Severity, verdict, wait};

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
    let expected = rehearsal::run(server, manifests, &stale, &new_namespaces, &canaries, options).await?;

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
    let remarks = Mutex::default();
    let desired = |live: Option<&serde_json::Value>| {
        let desired = canaries.replacement(manifest, live);
        if let Ok(mut remarks) = remarks.lock() {
            *remarks = live.map(|live| guards::remarks(live, &desired));
        }
        desired
    };
    let written = match server.api.put(&manifest.key, Mode::Store, desired).await {
        Err(Error::Refused(refusal)) => {
            return Err(Error::input(
                manifest.origin.error("", rehearsal::explained(&refusal)).to_string(),
                "the objects before this one were applied; run this again for the rest",
            ));
        }
        result => result?,
    };
    progress.note(&format!("{} {}", manifest.key, written.change));
    let remarks: guards::Remarks = remarks.into_inner().ok().flatten().unwrap_or_default();
    remarks.notes.iter().for_each(|it| progress.note(&format!("{} {it}", manifest.key)));
    remarks.warnings.iter().for_each(|it| progress.warn(&format!("{} {it}", manifest.key)));
    canaries.explain(manifest, &written.object, progress);
    let warnings = written.warnings.iter().map(|warning| manifest.origin.remark(warning));
    warnings.filter(|warning| !said.contains(warning)).for_each(|it| progress.warn(&it.to_string()));
    Ok(written.change)
}
