//! One pod, as the API and its agent show it.

use std::collections::HashMap;
use std::time::{Duration, Instant, SystemTime};

use hearth_model::{ContainerState, Digest, Failure, ObjectRef, Reason};
use hearth_wire::agent::{Contact, State as Stage, ToAgent};

use super::Outbox;
use super::offers::Told;
use crate::explain::{self, Hindrance};
use crate::pods::DeploymentName;
use crate::seen::SeenPod;

/// How long after an agent the kubelet may notice a container's end. Only the kubelet knows its cause.
pub const INQUEST: Duration = Duration::from_secs(3);
/// After this, a start that shows nothing wrong says what it is waiting for.
pub const LATE: Duration = Duration::from_secs(10);

pub struct Pod {
    /// The one that made it.
    pub deployment: DeploymentName,
    /// A pool's pod has one.
    pub fit: Option<Digest>,
    pub known_since: Instant,
    pub seen: Option<SeenPod>,
    pub agent: Option<Agent>,
    pub task: Option<Task>,
    pub told: Told,
    pub serving_since: Option<SystemTime>,
    /// It gets no more work, and is deleted from this time on.
    pub doom: Option<Instant>,
    /// For each container, the time of the last line that was read from its log.
    pub read_until: HashMap<String, jiff::Timestamp>,
    pub has_last_words_read: bool,
}

pub struct Agent {
    pub contact: Contact,
    pub stage: Stage,
    pub stage_since: Instant,
    /// What it last said that its start waits for.
    pub awaited: Option<String>,
    /// Or when it was lost.
    pub line: Result<Line, Instant>,
}

pub struct Line {
    pub outbox: Outbox<ToAgent>,
    pub has_assignment: bool,
    pub is_offered_for_builds: bool,
    /// What it was last told of them.
    pub containers: Vec<ContainerState>,
}

/// What a pod runs. It never has another.
#[derive(Clone, Debug)]
pub struct Task {
    pub target: ObjectRef,
    pub version: Digest,
    pub basis: Basis,
    pub since: Instant,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Basis {
    /// Its agent says so, as after the controller's restart. That entitles it to nothing.
    Hearsay,
    /// It was chosen for a trial, and a gateway's claim may yet be first.
    Trial,
    /// By a grant, or by its Deployment.
    Right,
}

impl Pod {
    pub fn new(deployment: DeploymentName, told: Told, now: Instant) -> Self {
        Self {
            deployment,
            fit: None,
            known_since: now,
            seen: None,
            agent: None,
            task: None,
            told,
            serving_since: None,
            doom: None,
            read_until: HashMap::new(),
            has_last_words_read: false,
        }
    }

    pub fn stage(&self) -> Option<&Stage> {
        self.agent.as_ref().map(|agent| &agent.stage)
    }

    pub fn line(&self) -> Option<&Line> {
        self.agent.as_ref()?.line.as_ref().ok()
    }

    pub fn line_mut(&mut self) -> Option<&mut Line> {
        self.agent.as_mut()?.line.as_mut().ok()
    }

    pub fn shows(&self, property: impl FnOnce(&SeenPod) -> bool) -> bool {
        self.seen.as_ref().is_some_and(property)
    }

    pub fn runs(&self, version: Digest) -> bool {
        self.task.as_ref().is_some_and(|task| task.version == version)
    }

    /// Whether it came from a pool, and is no longer a spare.
    pub fn is_claimed(&self) -> bool {
        self.fit.is_some() && (self.task.is_some() || self.shows(|it| it.is_detached))
    }

    pub fn is_terminating(&self) -> bool {
        self.shows(|it| it.is_terminating)
    }

    pub fn is_leaving(&self) -> bool {
        self.doom.is_some() || self.is_terminating()
    }

    pub fn is_spare(&self) -> bool {
        let is_free = self.line().is_some() && self.task.is_none() && !self.is_leaving();
        is_free && matches!(self.stage(), Some(Stage::Spare(_)))
    }

    pub fn is_serving(&self) -> bool {
        let is_ready = |containers: &[ContainerState]| containers.iter().all(|it| it.is_ready);
        matches!(self.stage(), Some(Stage::Serving { containers, .. }) if is_ready(containers))
    }

    /// Whether processes of it may hold a workload's code.
    pub fn is_instance(&self) -> bool {
        let has_failed = matches!(self.stage(), Some(Stage::Failed { .. }));
        !self.shows(|it| it.ended.is_some()) && (!self.is_leaving() || self.line().is_some() && !has_failed)
    }

    /// Whether it does what it is there for, or did so when the controller last knew.
    pub fn is_sound(&self) -> bool {
        match self.stage() {
            None => self.shows(|it| it.is_ready),
            Some(Stage::Spare(_)) => self.task.is_none(),
            Some(Stage::Serving { .. }) => {
                let is_down =
                    |it: &SeenPod| it.users_containers().any(|it| it.end.is_some() && !it.is_running);
                self.is_serving() || self.serving_since.is_some() && !self.shows(is_down)
            }
            Some(_) => false,
        }
    }

    /// For one that is not sound.
    pub fn hindrance(&self, now: Instant) -> Option<Hindrance> {
        let shown = self.seen.as_ref().and_then(explain::of_pod);
        let lateness = || {
            let seen = self.seen.as_ref().filter(|_| now >= self.known_since + LATE)?;
            Some(explain::of_lateness(seen, self.line().is_some()))
        };
        let found = match self.agent.as_ref().map(|agent| (&agent.stage, agent.stage_since)) {
            Some((Stage::Failed { failure, .. }, since)) if is_unexplained(failure) => {
                shown.or_else(|| (now >= since + INQUEST).then(|| Hindrance::Fatal(failure.clone())))
            }
            Some((Stage::Failed { failure, .. }, _)) => Some(Hindrance::Fatal(failure.clone())),
            Some((Stage::Loading { delay: Some(delay), .. }, _)) => {
                shown.or_else(|| Some(Hindrance::Slow(delay.clone())))
            }
            Some((Stage::Loading { .. }, _)) if self.is_claimed() => None,
            Some((Stage::Starting, _)) => {
                let awaited = || self.agent.as_ref()?.awaited.clone().map(Hindrance::Slow);
                shown.or_else(awaited).or_else(lateness)
            }
            _ => shown.or_else(lateness),
        };
        // What has served is likely to again, once the kubelet has restarted it.
        found.map(|found| if self.serving_since.is_some() { found.softened() } else { found })
    }
}

/// Whether it says that a process went, but not why.
pub fn is_unexplained(failure: &Failure) -> bool {
    failure.exit_code.is_none() && matches!(failure.reason, Reason::InstanceExited | Reason::ConnectionFailed)
}

/// The target and the version that an agent says it has.
pub fn named_by(stage: &Stage) -> Option<(&ObjectRef, Digest)> {
    match stage {
        Stage::Loading { target, version, .. }
        | Stage::Serving { target, version, .. }
        | Stage::Failed { target, version, .. } => Some((target, *version)),
        Stage::Starting | Stage::Spare(_) | Stage::Draining => None,
    }
}
