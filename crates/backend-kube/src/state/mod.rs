//! All that is wanted and all that is known, in memory. It makes no call and never waits.
//!
//! News changes a record and touches it. A review of what was touched then tells gateways and agents what
//! follows, and touches what depends on it. What Kubernetes must be told is worked out last, in `writes`.

mod agenda;
mod agents;
mod builders;
mod deployments;
mod gateways;
mod incidents;
mod offers;
mod outbox;
mod output;
mod pod;
mod pods;
mod pools;
mod reports;
mod targets;
#[cfg(test)]
mod tests;
mod trials;
mod versions;
mod writes;

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

pub use agenda::Subject;
use agenda::{Agenda, Item};
use hearth_model::{Certificate, Digest, Failure, ObjectRef, Reason, Route};
use hearth_telemetry::Logs;
use hearth_wire::{PodName, Signer};
pub use outbox::Outbox;
pub use output::Source;
use tokio::sync::watch;
pub use trials::{Progress, TrialId};
pub use writes::{Outcome, Write};

use crate::Settings;
use crate::builds::Builders;
use crate::pods::manifests::Stamps;
use crate::pods::{DeploymentName, Site};

/// After a restart, pools are set and gateways are told what serves before anything is taken for unwanted.
const COLLECTION_DELAY: Duration = Duration::from_secs(5);

pub struct State {
    settings: Arc<Settings>,
    signer: Signer,
    authority: String,
    stamps: Stamps,
    logs: Logs,
    builders: Arc<Builders>,
    /// Of the news that is being dealt with.
    now: Instant,
    /// When all that served before was published again, and all pods and Deployments had been listed.
    opened: Option<Instant>,
    agenda: Agenda,

    targets: HashMap<ObjectRef, targets::Record>,
    versions: HashMap<Digest, versions::Version>,
    trials: HashMap<Digest, trials::Trial>,
    pools: HashMap<ObjectRef, pools::Pool>,
    builder_pools: HashMap<ObjectRef, DeploymentName>,
    routes: HashMap<ObjectRef, Vec<Route>>,
    domains: Vec<String>,
    certificates: HashMap<ObjectRef, Vec<Certificate>>,

    deployments: HashMap<DeploymentName, deployments::Deployment>,
    pods: HashMap<PodName, pod::Pod>,
    /// The latest, oldest first. One that was deleted by force runs a little longer, and its agent calls again.
    deleted_pods: VecDeque<PodName>,
    /// The pods that run a target, in any version.
    residents: HashMap<ObjectRef, BTreeSet<PodName>>,
    gateways: gateways::Gateways,
    replies: reports::Tallies,
    /// What a gateway began to count before then is another controller's.
    started: SystemTime,
    /// The targets that the next `take_stirred` names, besides those that have pods.
    stirred: HashSet<ObjectRef>,
    /// By target, the reasons whose incidents have changed since they were last taken.
    incident_news: HashMap<ObjectRef, Vec<Reason>>,
    troubles: watch::Sender<HashMap<ObjectRef, Failure>>,
}

impl State {
    pub fn new(
        settings: Arc<Settings>,
        signer: Signer,
        authority: String,
        logs: Logs,
        builders: Arc<Builders>,
    ) -> Self {
        Self {
            stamps: Stamps::of(&Site { settings: &settings, authority: &authority }),
            settings,
            signer,
            authority,
            logs,
            builders,
            now: Instant::now(),
            opened: None,
            agenda: Agenda::default(),
            targets: HashMap::new(),
            versions: HashMap::new(),
            trials: HashMap::new(),
            pools: HashMap::new(),
            builder_pools: HashMap::new(),
            routes: HashMap::new(),
            domains: Vec::new(),
            certificates: HashMap::new(),
            deployments: HashMap::new(),
            pods: HashMap::new(),
            deleted_pods: VecDeque::new(),
            residents: HashMap::new(),
            gateways: gateways::Gateways::default(),
            replies: reports::Tallies::default(),
            started: SystemTime::now(),
            stirred: HashSet::new(),
            incident_news: HashMap::new(),
            troubles: watch::Sender::default(),
        }
    }

    /// Makes a change, and reviews all that it touches or that has become due.
    pub fn update<T>(&mut self, now: Instant, change: impl FnOnce(&mut Self) -> T) -> T {
        self.now = now;
        let result = change(self);
        while let Some(item) = self.agenda.next_review(now) {
            match item {
                Item::Pod(name) => self.review_pod(&name),
                Item::Deployment(name) => self.review_deployment(&name),
                Item::Version(id) => self.review_version(id),
                Item::Pool(name) => self.review_pool(&name),
                Item::Target(name) => self.review_target(&name),
            }
        }
        result
    }

    /// When `update` must next be called, and whether a write may be due now.
    pub fn outlook(&self) -> (Option<Instant>, bool) {
        (self.agenda.next_alarm(), self.agenda.has_writes())
    }

    /// Until now nothing was written to the API.
    pub fn open(&mut self) {
        self.opened = Some(self.now);
        self.touch_all();
    }

    pub fn set_authority(&mut self, authority: String) {
        if authority != self.authority {
            self.authority = authority;
            self.stamps = Stamps::of(&self.site());
            self.touch_all();
        }
    }

    pub fn troubles(&self) -> watch::Receiver<HashMap<ObjectRef, Failure>> {
        self.troubles.subscribe()
    }

    fn site(&self) -> Site<'_> {
        Site { settings: &self.settings, authority: &self.authority }
    }

    fn touch_all(&mut self) {
        self.pods.keys().for_each(|name| self.agenda.touch(name));
        self.deployments.keys().for_each(|name| self.agenda.touch(name));
    }

    /// From when what is not wanted may be removed.
    fn collects_from(&self) -> Option<Instant> {
        self.opened.map(|opened| opened + COLLECTION_DELAY)
    }

    fn set_trouble(&self, owner: &ObjectRef, trouble: Option<Failure>) {
        self.troubles.send_if_modified(|all| match trouble {
            Some(trouble) => all.insert(owner.clone(), trouble.clone()) != Some(trouble),
            None => all.remove(owner).is_some(),
        });
    }
}
