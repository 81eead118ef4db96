//! The build that each object has under way or has ended with, and its log.

use std::collections::{HashMap, HashSet};
use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use hearth_dialects::status::Verdict;
use hearth_dialects::verdicts;
use hearth_model::{Build, Digest, ObjectRef, REUSE_DEPENDENCIES_ANNOTATION};
use hearth_telemetry::Logs;
use serde_json::Value;

use super::{Builds, Order};
use crate::jobs::{Jobs, Lane, Pace};
use crate::pools::builder_of;
use crate::troubles::Troubles;
use crate::{Control, Seal};

/// The end of a log, which is stored in the status.
const STORED_LOG_BYTES: usize = 32 << 10;
const LOG_INTERVAL: Duration = Duration::from_secs(1);
/// A build waits for its turn by itself, and a tick takes no time.
const UNBOUNDED: Pace =
    Pace { parallel: 1 << 16, first_delay: Duration::from_millis(50), longest_delay: LOG_INTERVAL };

/// While a build runs, its log has its owner's name.
pub struct Runs {
    builds: Builds,
    logs: Logs,
    seal: Seal,
    runs: HashMap<ObjectRef, Run>,
    /// The owners that ask for their dependencies to be built apart.
    layered: HashSet<ObjectRef>,
    jobs: Lane<(), Result<Digest, String>, Infallible>,
    /// Never succeed, and so have the status of each running build brought up to date.
    ticks: Lane<(), (), ()>,
}

#[derive(Clone, Copy)]
pub struct Keys {
    /// It is shown in the owner. Without Secrets it is the same on every server.
    pub whole: Digest,
    /// Of all but the source, for a build in layers.
    pub(super) of_settings: Option<Digest>,
}

enum Run {
    Active(Arc<Order>),
    Ended(Ended),
}

#[derive(Clone)]
pub struct Ended {
    pub key: Digest,
    pub result: Result<Digest, String>,
    printed: String,
}

pub enum Progress {
    /// With its log so far.
    Underway(Verdict, String),
    Ended(Ended),
}

impl Ended {
    pub fn log(&self) -> String {
        format!("{}{}\n", self.printed, self.last_line())
    }

    pub fn outcome(&self) -> Result<Digest, Verdict> {
        self.result.clone().map_err(|cause| verdicts::build_failed(&cause, &self.printed))
    }

    fn last_line(&self) -> String {
        match &self.result {
            Ok(_) => "hearth: the build succeeded".to_owned(),
            Err(cause) => format!("hearth: the build failed: {cause}"),
        }
    }
}

impl Runs {
    pub fn new(Control { builds, logs, seal, .. }: &Control) -> Self {
        let (builds, logs, seal) = (builds.clone(), logs.clone(), seal.clone());
        let (jobs, ticks) = (Lane::new(UNBOUNDED), Lane::new(UNBOUNDED));
        Self { builds, logs, seal, runs: HashMap::new(), layered: HashSet::new(), jobs, ticks }
    }

    /// `None` for an owner that has gone.
    pub fn observe(&mut self, owner: &ObjectRef, object: Option<&Value>) {
        match object.is_some_and(|it| it["metadata"]["annotations"][REUSE_DEPENDENCIES_ANNOTATION] == "true")
        {
            true => self.layered.insert(owner.clone()),
            false => self.layered.remove(owner),
        };
    }

    pub fn keys_for(&self, owner: &ObjectRef, build: &Build, toolchain: &str) -> Keys {
        let sealed = |key| if build.secrets.is_empty() { key } else { self.seal.on(key) };
        if !self.layered.contains(owner) {
            return Keys { whole: sealed(build.key(toolchain)), of_settings: None };
        }
        // Its code is not compiled ahead, so its result must not pass for that of an ordinary build.
        let whole = sealed(build.key(&format!("{toolchain} in layers")));
        let settings = Build { source: Digest::of(&[]), ..build.clone() };
        Keys { whole, of_settings: Some(sealed(settings.key(toolchain))) }
    }

    pub fn key(&self, owner: &ObjectRef) -> Option<Digest> {
        Some(match self.runs.get(owner)? {
            Run::Active(order) => order.keys.whole,
            Run::Ended(ended) => ended.key,
        })
    }

    /// `None` also while it is under way.
    pub fn ended(&self, owner: &ObjectRef) -> Option<&Ended> {
        match self.runs.get(owner)? {
            Run::Active(_) => None,
            Run::Ended(ended) => Some(ended),
        }
    }

    /// What has been built, and may not be in any object yet.
    pub fn results(&self) -> impl Iterator<Item = Digest> {
        self.runs.keys().filter_map(|owner| self.ended(owner)?.result.clone().ok())
    }

    pub fn start(&mut self, jobs: &mut Jobs, owner: &ObjectRef, build: Build, keys: Keys, may_reuse: bool) {
        let (builds, log) = (self.builds.clone(), self.logs.open(owner));
        let order = Arc::new(Order { build, keys, may_reuse, log, has_begun: false.into() });
        self.runs.insert(owner.clone(), Run::Active(order.clone()));
        self.jobs.ensure(jobs, owner, (), move || {
            let (builds, order) = (builds.clone(), order.clone());
            async move { Ok(builds.run(&order).await) }
        });
        self.ticks.ensure(jobs, owner, (), || async { Err(()) });
    }

    /// Stops it, or forgets how it ended.
    pub fn forget(&mut self, owner: &ObjectRef) {
        self.runs.remove(owner);
        self.jobs.cancel(owner);
        self.ticks.cancel(owner);
        self.logs.remove(owner);
    }

    pub fn follow(&mut self, owner: &ObjectRef, troubles: &Troubles) -> Progress {
        match (self.runs.get(owner), self.jobs.outcome(owner)) {
            (Some(Run::Ended(ended)), _) => Progress::Ended(ended.clone()),
            (Some(Run::Active(order)), Some((_, Ok(result)))) => {
                let ended =
                    Ended { key: order.keys.whole, result, printed: order.log.text(STORED_LOG_BYTES) };
                order.log.note(&ended.last_line());
                self.forget(owner);
                self.runs.insert(owner.clone(), Run::Ended(ended.clone()));
                Progress::Ended(ended)
            }
            (Some(Run::Active(order)), _) if order.has_begun.load(Relaxed) => {
                let trouble = order.build.pool.as_ref().and_then(|pool| troubles.of(&builder_of(pool)));
                let verdict = trouble.map_or_else(verdicts::building, |it| verdicts::hindered(&it.detail));
                Progress::Underway(verdict, order.log.text(STORED_LOG_BYTES))
            }
            _ => Progress::Underway(verdicts::queued(), String::new()),
        }
    }
}
