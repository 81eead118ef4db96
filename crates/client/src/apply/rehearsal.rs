//! Asks the server what it would do with each object, before anything is written.

use std::collections::BTreeSet;

use serde_json::Value;

use super::ApplyOptions;
use super::canaries::Canaries;
use super::ownership::{self, Stale};
use crate::leaving::Leaving;
use crate::manifest::Manifest;
use crate::object::Key;
use crate::server::{Change, Mode};
use crate::{Error, Manifests, Problem, Refusal, Result, Server};

/// What each write is going to do, or else every reason against one.
pub async fn run(
    server: &Server,
    manifests: &Manifests,
    stale: &Stale,
    new_namespaces: &BTreeSet<&str>,
    canaries: &Canaries<'_>,
    options: ApplyOptions,
) -> Result<Vec<(Key, Change)>> {
    let (mut problems, mut expected) = (Vec::new(), Vec::new());
    for manifest in &manifests.objects {
        problems.extend(stale.needed_by(manifest));
        // A server refuses even a dry run in a namespace that does not exist yet. But all there is
        // new, and so was judged in full when it was read.
        // Nor can it judge by settings that it does not have yet.
        let awaits_settings = manifests.changed_settings.contains(&manifest.key.kind.group);
        if !new_namespaces.contains(manifest.key.namespace.as_str()) && !awaits_settings {
            match dry_run(server, manifest, canaries, options).await {
                Ok(change) => expected.push((manifest.key.clone(), change)),
                Err(Error::Manifests(refusals)) => problems.extend(refusals),
                Err(error) => return Err(error),
            }
        } else if awaits_settings {
            problems.extend(server.api.get(&manifest.key).await?.and_then(|live| doomed(manifest, &live)));
        }
    }
    if problems.is_empty() { Ok(expected) } else { Err(Error::Manifests(problems)) }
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

fn placed(manifest: &Manifest, refusal: &Refusal) -> Vec<Problem> {
    if refusal.causes.is_empty() {
        return vec![manifest.origin.error("", explained(refusal))];
    }
    refusal.causes.iter().map(|cause| manifest.origin.error(&cause.field, &cause.message)).collect()
}

/// Only a CRD that does not keep every field finds `spec` unknown.
pub fn explained(Refusal { message, .. }: &Refusal) -> String {
    match message.contains(r#"unknown field "spec""#) {
        true => {
            format!("{message}; the cluster's CRD for this kind drops it, and `hearth install` repairs that")
        }
        false => message.clone(),
    }
}
