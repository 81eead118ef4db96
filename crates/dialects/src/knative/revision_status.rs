//! What a Revision's status says of its images and its instances.

use hearth_model::{Failure, FleetState, ImageReference, Reason};
use serde_json::{Value, json};

use super::status::{Report, State, Status};
use super::{Container, Runnable, Settings};
use crate::kubernetes::{PinnedImages, Supply};
use crate::status::{PODS_AVAILABLE, Verdict};

const RESOURCES_AVAILABLE: &str = "ResourcesAvailable";
const CONTAINER_HEALTHY: &str = "ContainerHealthy";
pub(super) const ACTIVE: &str = "Active";
/// Is there only while instances run on values that a Secret or a ConfigMap no longer has.
const CONFIG_CURRENT: &str = "ConfigCurrent";
pub(super) const DEPLOYING: &str = "Deploying";
/// As the reason of `Active`, it is also how a restart knows not to try the Revision again.
const UNROUTED: &str = "Unrouted";
const GIVEN_UP: &str = "Its start was given up, as no Route refers to it. It starts afresh once one does.";

const IMAGE_LISTS: [&str; 2] = ["containerStatuses", "initContainerStatuses"];

/// Why a Revision has no workload.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Obstacle {
    Unreadable(Verdict),
    Images(Supply),
    Config(Verdict),
    Claim(String),
    /// No Route refers to it, and its first start failed or was late, as this condition says.
    GivenUp(&'static str, State),
}

/// How a Revision that has a workload is doing.
pub struct Running<'a> {
    pub fleet: &'a FleetState,
    /// Now or before a restart. From then on it is Ready, whatever happens to single instances.
    pub has_started: bool,
    /// Why the workload is not the one that its Secrets and ConfigMaps now make.
    pub outdated: Option<String>,
}

impl Obstacle {
    /// For a Revision that has never started, and that no Route refers to. `None` while all goes well.
    pub fn given_up(fleet: &FleetState) -> Option<Self> {
        // Not `False`: it might yet have started, and a Route that turns to it should wait and see.
        let late = |delay| State::unknown(UNROUTED, format!("{GIVEN_UP} When it was given up, {delay}"));
        let late = fleet.delay.as_ref().map(|delay| (RESOURCES_AVAILABLE, late(delay)));
        let (kind, state) = fleet.failure.as_ref().map(of_failure).or(late)?;
        Some(Self::GivenUp(kind, state))
    }

    /// What [`Self::given_up`] gave before a restart.
    pub fn given_up_earlier(status: &Status) -> Option<Self> {
        status.condition(ACTIVE).filter(|active| active.reason == UNROUTED)?;
        let is_unhealthy = status.condition(CONTAINER_HEALTHY).is_some_and(State::is_false);
        let kind = if is_unhealthy { CONTAINER_HEALTHY } else { RESOURCES_AVAILABLE };
        Some(Self::GivenUp(kind, status.condition(kind)?.clone()))
    }

    /// For the requests that reach it meanwhile.
    pub fn failure(&self) -> Failure {
        Failure::new(Reason::SpecializationFailed, self.state().1.message)
    }

    fn state(&self) -> (&'static str, State) {
        let unavailable = |reason, message: &str| (RESOURCES_AVAILABLE, State::failed(reason, message));
        match self {
            Self::Unreadable(verdict) => unavailable("FailedCreate", &verdict.message),
            Self::Config(verdict) => unavailable("CreateContainerConfigError", &verdict.message),
            Self::GivenUp(kind, state) => (kind, state.clone()),
            Self::Claim(message) => unavailable("Unschedulable", message),
            Self::Images(supply @ Supply::Failed { .. }) => {
                (CONTAINER_HEALTHY, State::failed("ContainerMissing", supply.message()))
            }
            Self::Images(supply @ Supply::Resolving) => {
                (RESOURCES_AVAILABLE, State::unknown("ResolvingDigests", supply.message()))
            }
            Self::Images(supply) => (RESOURCES_AVAILABLE, State::unknown(DEPLOYING, supply.message())),
        }
    }
}

/// The digests that were chosen for a Revision, once and for all.
pub fn pinned_images(status: &Status) -> PinnedImages {
    let entries = IMAGE_LISTS.iter().filter_map(|list| status.field(list).as_array()).flatten();
    let pin = |entry: &Value| {
        let image = ImageReference::parse(entry["imageDigest"].as_str()?).ok()?;
        Some((entry["name"].as_str()?.to_owned(), image))
    };
    entries.filter_map(pin).collect()
}

/// For a Revision whose spec cannot be read.
pub fn unreadable(verdict: &Verdict, stored: &Status) -> Report {
    let fields = IMAGE_LISTS.map(|list| (list, stored.field(list).clone())).into();
    Report { fields, ..conditions(&Err(Obstacle::Unreadable(verdict.clone()))) }
}

pub fn report(
    revision: &Runnable,
    images: &PinnedImages,
    outcome: &Result<Running, Obstacle>,
    settings: &Settings,
) -> Report {
    let list = |containers: &[Container]| {
        // On a cluster only the kubelet resolves a tag.
        let entry = |it: &Container| match images.get(&it.name)? {
            image if image.digest().is_some() => Some(json!({"name": it.name, "imageDigest": image})),
            _ => Some(json!({"name": it.name})),
        };
        json!(containers.iter().map(entry).collect::<Option<Vec<_>>>().filter(|list| !list.is_empty()))
    };
    let (spec, fleet) = (&revision.revision.spec, outcome.as_ref().ok().map(|running| running.fleet));
    let log_url = settings.revision_url_template.replace("${REVISION_UID}", &revision.facts.uid);
    let fields = vec![
        (IMAGE_LISTS[0], list(&spec.containers)),
        (IMAGE_LISTS[1], list(&spec.init_containers)),
        ("actualReplicas", fleet.map_or(0, |fleet| fleet.ready).into()),
        ("desiredReplicas", fleet.map(|fleet| fleet.desired).into()),
        ("logUrl", Some(log_url).filter(|url| !url.is_empty()).into()),
    ];
    Report { fields, ..conditions(outcome) }
}

/// Says what stands in the way of the Revision's pods, which takes no Revision that has started out of service.
pub fn add_trouble(report: &mut Report, trouble: &Failure) {
    report.informational.push((PODS_AVAILABLE, State::failed("PodsUnavailable", trouble.detail.trim_end())));
}

fn conditions(outcome: &Result<Running, Obstacle>) -> Report {
    let deploying = |message: &str| State::unknown(DEPLOYING, message);
    let unmet = match outcome {
        Err(obstacle) => Some(obstacle.state()),
        Ok(running) if running.has_started => None,
        Ok(Running { fleet: FleetState { failure: Some(failure), .. }, .. }) => Some(of_failure(failure)),
        Ok(Running { fleet, .. }) => {
            Some((RESOURCES_AVAILABLE, deploying(fleet.delay.as_deref().unwrap_or_default())))
        }
    };
    // `Ready` copies the more recent of two that are Unknown, so both must have the message.
    let state = |kind| match &unmet {
        None => State::TRUE,
        Some((unmet, state)) if *unmet == kind || !state.is_false() => state.clone(),
        Some(_) => deploying(""),
    };
    let activity = match outcome {
        Ok(running) => active(running),
        Err(Obstacle::GivenUp(..)) => State::failed(UNROUTED, GIVEN_UP),
        Err(_) => deploying(""),
    };
    let mut informational = vec![(ACTIVE, activity)];
    let outdated = outcome.as_ref().ok().and_then(|running| running.outdated.as_ref());
    informational.extend(outdated.map(|why| {
        (CONFIG_CURRENT, State::failed("Outdated", format!("It runs with the previous values: {why}")))
    }));
    let dependents = [RESOURCES_AVAILABLE, CONTAINER_HEALTHY].map(|kind| (kind, state(kind))).into();
    Report { dependents, informational, fields: Vec::new() }
}

fn of_failure(Failure { reason, detail, exit_code, .. }: &Failure) -> (&'static str, State) {
    match (reason, exit_code) {
        (Reason::SpecializationTimeout, _) => {
            let message = format!("Initial scale was never achieved: {detail}");
            (RESOURCES_AVAILABLE, State::failed("ProgressDeadlineExceeded", message))
        }
        (_, Some(code)) => (
            CONTAINER_HEALTHY,
            State::failed(format!("ExitCode{code}"), format!("Container failed with: {detail}")),
        ),
        (Reason::RuntimeUnavailable, _) => (RESOURCES_AVAILABLE, State::failed("Unschedulable", detail)),
        _ => (CONTAINER_HEALTHY, State::failed("RunContainerError", detail)),
    }
}

fn active(Running { fleet, has_started, .. }: &Running) -> State {
    match &fleet.failure {
        Some(failure) if fleet.ready == 0 => {
            State::failed("TimedOut", format!("The last start failed: {failure}"))
        }
        _ if !has_started => State::unknown(DEPLOYING, ""),
        _ if fleet.ready == 0 && fleet.desired > 0 => {
            State::unknown("Queued", fleet.delay.as_deref().unwrap_or("Requests wait for an instance."))
        }
        _ if fleet.is_active => State::TRUE,
        _ => State::failed("NoTraffic", "No request has come for a while."),
    }
}
