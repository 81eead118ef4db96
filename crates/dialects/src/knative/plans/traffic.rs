//! From the targets in a Route's spec to the Revisions that they stand for.

use serde::{Deserialize, Serialize};

use super::configuration::{latest_ready, newest};
use super::{Object, Scene};
use crate::knative::names::SERVICE;
use crate::knative::status::State;
use crate::knative::{CONFIGURATIONS, REVISIONS, TrafficTarget};

const REVISION_MISSING: &str = "RevisionMissing";

/// An item of `status.traffic`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Entry {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub tag: String,
    pub revision_name: String,
    pub latest_revision: bool,
    pub percent: u32,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub url: String,
}

impl Entry {
    /// The last routing that was in force.
    pub fn stored(route: &Object) -> Vec<Self> {
        Deserialize::deserialize(route.status.field("traffic")).unwrap_or_default()
    }
}

/// An entry for each target, with like ones summed. Or the first failure, or else the first wait.
pub(super) fn resolve(scene: Scene, route: &Object) -> Result<Vec<Entry>, State> {
    let (mut entries, mut obstacles) = (Vec::<Entry>::new(), Vec::new());
    for target in &route.traffic {
        let revision = match revision_for(scene, route, target) {
            Ok(revision) => revision,
            Err(obstacle) => {
                obstacles.push(obstacle);
                continue;
            }
        };
        let entry = Entry {
            tag: target.tag.clone(),
            revision_name: revision.name().to_owned(),
            latest_revision: target.revision_name.is_empty(),
            percent: u32::try_from(target.percent).unwrap_or_default(),
            url: String::new(),
        };
        match entries.iter_mut().find(|it| **it == Entry { percent: it.percent, ..entry.clone() }) {
            Some(like) => like.percent += entry.percent,
            None => entries.push(entry),
        }
    }
    obstacles.into_iter().min_by_key(|it| !it.is_false()).map_or(Ok(entries), Err)
}

fn revision_for<'a>(scene: Scene<'a>, route: &Object, target: &TrafficTarget) -> Result<&'a Object, State> {
    let revision = match target.revision_name.as_str() {
        "" => latest_of(scene, route, &target.configuration_name)?,
        name => named(scene, route, name)?,
    };
    match revision.ready() {
        Some(ready) if ready.is_true() => Ok(revision),
        ready => {
            Err(unready(format!("Revision {:?}", revision.name()), ["is not ready yet", "has failed"], ready))
        }
    }
}

/// As the Configuration's own plan finds it, so that requests do not wait for its status to be written.
fn latest_of<'a>(scene: Scene<'a>, route: &Object, name: &str) -> Result<&'a Object, State> {
    let configuration = scene.objects.get(&route.neighbour(CONFIGURATIONS, name));
    let configuration =
        configuration.ok_or_else(|| missing("ConfigurationMissing", "Configuration", name))?;
    let (latest, _) = latest_ready(scene, configuration, &newest(scene, configuration));
    scene.objects.get(&route.neighbour(REVISIONS, latest)).ok_or_else(|| {
        let phrases = ["is waiting for a Revision to become ready", "has no ready Revision"];
        unready(format!("Configuration {name:?}"), phrases, configuration.ready())
    })
}

fn named<'a>(scene: Scene<'a>, route: &Object, name: &str) -> Result<&'a Object, State> {
    let revision = scene.objects.get(&route.neighbour(REVISIONS, name));
    let revision = revision.ok_or_else(|| missing(REVISION_MISSING, "Revision", name))?;
    match route.label(SERVICE) {
        service if service.is_empty() || service == revision.label(SERVICE) => Ok(revision),
        service => Err(State::failed(
            "RevisionNotOwned",
            format!(
                "Revision {name:?} does not belong to Service {service:?}. To split traffic across Services, use a Route."
            ),
        )),
    }
}

fn missing(reason: &str, kind: &str, name: &str) -> State {
    State::failed(reason, format!("{kind} {name:?}, which spec.traffic names, does not exist."))
}

fn unready(subject: String, [waits, has_failed]: [&str; 2], ready: Option<&State>) -> State {
    match ready.filter(|it| it.is_false()) {
        Some(failure) => {
            State::failed(REVISION_MISSING, format!("{subject} {has_failed}: {}", failure.message))
        }
        None => State::unknown(REVISION_MISSING, format!("{subject} {waits}.")),
    }
}
