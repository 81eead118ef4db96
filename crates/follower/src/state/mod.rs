//! All that this gateway knows. Whatever happens marks targets as unsettled, and `settle` then brings
//! their queues and orders into line.

mod fates;
mod news;
mod settle;
mod starts;

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use hearth_dispatch::relay::Refusal;
use hearth_dispatch::{Dispatcher, Terms};
use hearth_gateway::RouteTable;
use hearth_model::{Digest, Failure, ObjectRef, Workload};
use hearth_telemetry::Logs;
use hearth_wire::Published;
use hearth_wire::gateway::{FromGateway, Obstacle, Version};
use tokio::sync::{mpsc, watch};
use tokio_util::task::AbortOnDropHandle;

use crate::event::{Event, Events, Start};
use crate::hub::{News, Outbox};
use crate::order::Order;
use crate::peers::Peers;
use crate::pods::{Namespaces, Pods};
use crate::remote::{FIRST_KNOCK, knock};
use crate::reports::Reports;
use crate::stance::Stance;

/// A gateway that is leaving takes connections for a while yet.
const KNOCK_AFTER_DRAINING: Duration = Duration::from_secs(30);
/// What happens together is settled together, so that stopping ten pods is one `Want`.
const MAX_BATCH: usize = 256;

pub struct State {
    dispatcher: Dispatcher,
    routes: Arc<RouteTable>,
    logs: Logs,
    events: Events,
    outbox: Outbox,
    is_ready: watch::Sender<bool>,
    peers: Peers<AbortOnDropHandle<()>>,
    pods: Pods,
    /// When the pods that only an earlier line has offered are forgotten.
    unconfirmed_until: Option<Instant>,
    targets: HashMap<ObjectRef, Entry>,
    route_owners: HashSet<ObjectRef>,
    certificate_owners: HashSet<ObjectRef>,
    obstacles: HashMap<Digest, Obstacle>,
    /// Replaced versions whose Deployments this gateway owned, until their requests have ended.
    closing: HashSet<Digest>,
    unsettled: HashSet<ObjectRef>,
    /// Targets with a start that waits.
    hungry: HashSet<ObjectRef>,
    alarms: BTreeSet<(Instant, ObjectRef)>,
    reports: Reports,
}

struct Entry {
    published: Published,
    version: Result<Version, Failure>,
    /// Whether the dispatcher has yet to hear of those two.
    has_changed: bool,
    tenure: Option<Tenure>,
}

/// The life of one queue.
struct Tenure {
    workload: Arc<Workload>,
    version: Version,
    stance: Stance,
    terms: Terms,
    starts: VecDeque<Start>,
    /// Only the owner of a Deployment has one.
    order: Option<Order>,
}

impl State {
    pub fn new(
        name: Arc<str>,
        dispatcher: Dispatcher,
        routes: Arc<RouteTable>,
        logs: Logs,
        events: Events,
    ) -> Self {
        Self {
            reports: Reports::new(dispatcher.clone(), routes.clone()),
            dispatcher,
            routes,
            logs,
            events,
            outbox: Outbox::default(),
            is_ready: watch::Sender::default(),
            peers: Peers::new(name),
            pods: Pods::default(),
            unconfirmed_until: None,
            targets: HashMap::new(),
            route_owners: HashSet::new(),
            certificate_owners: HashSet::new(),
            obstacles: HashMap::new(),
            closing: HashSet::new(),
            unsettled: HashSet::new(),
            hungry: HashSet::new(),
            alarms: BTreeSet::new(),
        }
    }

    pub fn namespaces(&self) -> Namespaces {
        self.pods.namespaces.clone()
    }

    pub fn readiness(&self) -> watch::Receiver<bool> {
        self.is_ready.subscribe()
    }

    pub async fn run(
        mut self,
        mut news: mpsc::Receiver<News>,
        mut events: mpsc::UnboundedReceiver<Event>,
        mut activity: mpsc::UnboundedReceiver<ObjectRef>,
    ) {
        loop {
            let wake = self.next_wake();
            tokio::select! {
                Some(first) = news.recv() => self.hear(first),
                Some(first) = events.recv() => self.handle(first),
                Some(target) = activity.recv() => self.reports.stir(target),
                () = tokio::time::sleep_until(wake.unwrap_or_else(Instant::now).into()), if wake.is_some() => self.wake(),
                else => return,
            }
            std::iter::from_fn(|| news.try_recv().ok()).take(MAX_BATCH).for_each(|more| self.hear(more));
            std::iter::from_fn(|| events.try_recv().ok()).take(MAX_BATCH).for_each(|more| self.handle(more));
            self.settle();
        }
    }

    fn handle(&mut self, event: Event) {
        match event {
            Event::Start(start) => self.enqueue(start),
            Event::GaveUp(target) => _ = self.unsettled.insert(target),
            Event::Ended { pod, hold, end } => self.end_hold(&pod, hold, end),
            Event::PodAnswers(pod) => self.pardon(&pod),
            Event::PeerRefused(key, refusal) => {
                let after =
                    if matches!(refusal, Refusal::Draining) { KNOCK_AFTER_DRAINING } else { FIRST_KNOCK };
                let has_changed = self.peers.shun(&key, |peer| {
                    tracing::info!("gateway {} takes no requests, so others take its targets", peer.name);
                    knock(peer.address, after, &self.events, Event::PeerAnswers(key.clone()))
                });
                self.unsettle_all_if(has_changed);
            }
            Event::PeerAnswers(key) => {
                let has_changed = self.peers.pardon(&key);
                self.unsettle_all_if(has_changed);
            }
            Event::Leave => {
                self.peers.is_leaving = true;
                self.outbox.send(FromGateway::Leaving);
                self.unsettle_all_if(true);
            }
        }
    }

    fn next_wake(&self) -> Option<Instant> {
        let alarm = self.alarms.first().map(|(at, _)| *at);
        [alarm, self.unconfirmed_until, self.peers.next_expiry(), self.reports.next_look]
            .into_iter()
            .flatten()
            .min()
    }

    fn wake(&mut self) {
        let now = Instant::now();
        while self.alarms.first().is_some_and(|(at, _)| *at <= now) {
            self.unsettled.extend(self.alarms.pop_first().map(|(_, target)| target));
        }
        if self.unconfirmed_until.take_if(|until| *until <= now).is_some() {
            self.forget_unconfirmed(|_| true);
        }
        let has_changed = self.peers.expire(now);
        self.unsettle_all_if(has_changed);
        let stance = |target: &ObjectRef| Some(&self.targets.get(target)?.tenure.as_ref()?.stance);
        self.reports.look_if_due(stance, &mut self.outbox, now);
    }

    fn unsettle_all_if(&mut self, has_changed: bool) {
        if has_changed {
            self.unsettled.extend(self.targets.keys().cloned());
        }
    }
}
