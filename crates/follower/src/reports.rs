//! Tells the controller what happens to targets. It looks only at those that have stirred lately, so
//! the rest cost nothing.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use hearth_dispatch::{Dispatcher, Engine};
use hearth_gateway::RouteTable;
use hearth_model::{ObjectRef, Observation, Replies, Route, RouteSink};
use hearth_telemetry::{LogLine, LogReader};
use hearth_wire::gateway::{FromGateway, Report};

use crate::hub::Outbox;
use crate::stance::Stance;

/// Also keeps a report from taking a core from the cold request that caused it.
const LOOK_INTERVAL: Duration = Duration::from_millis(50);
/// For all but the number and state of instances.
const COUNT_INTERVAL: Duration = Duration::from_millis(400);
/// Long enough for the last second's load and the last counts to be told.
const LINGER: Duration = Duration::from_millis(1500);
const MAX_NOTES_AT_ONCE: usize = 100;

pub struct Reports {
    dispatcher: Dispatcher,
    routes: Arc<RouteTable>,
    /// With when each last stirred.
    active: HashMap<ObjectRef, Instant>,
    told: HashMap<ObjectRef, Told>,
    /// By target, and then by the owner of a route that splits its traffic: the replies last told.
    splits: HashMap<ObjectRef, HashMap<ObjectRef, Replies>>,
    /// The same pairs, by the owner.
    split_targets: HashMap<ObjectRef, Vec<ObjectRef>>,
    pub next_look: Option<Instant>,
}

struct Told {
    report: Option<Report>,
    counted: Instant,
    notes: LogReader,
}

impl Reports {
    pub fn new(dispatcher: Dispatcher, routes: Arc<RouteTable>) -> Self {
        let (active, told, splits, split_targets) = Default::default();
        Self { dispatcher, routes, active, told, splits, split_targets, next_look: None }
    }

    pub fn stir(&mut self, target: ObjectRef) {
        let now = Instant::now();
        self.active.insert(target, now);
        self.next_look.get_or_insert(now + LOOK_INTERVAL);
    }

    /// The snapshot that follows stirs every target, and sets every route.
    pub fn begin_line(&mut self) {
        self.told.values_mut().for_each(|told| told.report = None);
    }

    pub fn forget(&mut self, target: &ObjectRef) {
        self.told.remove(target);
    }

    pub fn set_routes(&mut self, owner: &ObjectRef, routes: &[Route]) {
        for target in self.split_targets.remove(owner).unwrap_or_default() {
            if self.splits.get_mut(&target).is_some_and(|it| it.remove(owner).is_some() && it.is_empty()) {
                self.splits.remove(&target);
            }
        }
        for share in routes.iter().filter(|it| it.destinations.len() > 1).flat_map(|it| &it.destinations) {
            self.splits.entry(share.target.clone()).or_default().insert(owner.clone(), Replies::default());
            self.split_targets.entry(owner.clone()).or_default().push(share.target.clone());
        }
    }

    pub fn look_if_due<'a>(
        &mut self,
        stance: impl Fn(&ObjectRef) -> Option<&'a Stance>,
        outbox: &mut Outbox,
        now: Instant,
    ) {
        if self.next_look.take_if(|due| *due <= now).is_none() {
            return;
        }
        let mut active = std::mem::take(&mut self.active);
        active.retain(|target, stirred| {
            if self.look(target, stance(target), outbox, now) == Some(true) {
                *stirred = now;
            }
            now.saturating_duration_since(*stirred) < LINGER
        });
        self.next_look = (!active.is_empty()).then(|| now + LOOK_INTERVAL);
        self.active = active;
    }

    /// Returns whether the target has a request, if it exists.
    fn look(
        &mut self,
        target: &ObjectRef,
        stance: Option<&Stance>,
        outbox: &mut Outbox,
        now: Instant,
    ) -> Option<bool> {
        let endpoint = self.dispatcher.resolve(target)?;
        endpoint.calm();
        let mut observation = Observation { workload: None, ..self.dispatcher.observe(target)? };
        let is_busy = observation.in_flight + observation.waiting > 0;
        if !outbox.is_open() {
            return Some(false);
        }
        match stance {
            Some(Stance::Direct(owner)) => endpoint.take_load().into_iter().for_each(|load| {
                outbox.send(FromGateway::Load { to: owner.clone(), target: target.clone(), load });
            }),
            // The owner counts them.
            Some(Stance::Relay(_)) => (observation.in_flight, observation.waiting) = (0, 0),
            Some(Stance::Owner) | None => {}
        }
        let fleet =
            self.dispatcher.watch_fleet(target).filter(|_| matches!(stance, Some(Stance::Owner) | None));
        let fleet = fleet.map(|fleet| fleet.borrow().clone());
        let report = Report {
            target: target.clone(),
            observation,
            fleet,
            incidents: self.dispatcher.incidents(target),
            measures: self.dispatcher.measures(target),
        };

        let fresh = || Told { report: None, counted: now, notes: endpoint.log().reader(None) };
        let told = self.told.entry(target.clone()).or_insert_with(fresh);
        let is_like = |last: &Report| {
            (&last.fleet, last.observation.instances) == (&report.fleet, report.observation.instances)
        };
        if told.report.as_ref().is_some_and(is_like) && now < told.counted + COUNT_INTERVAL {
            return Some(is_busy);
        }
        told.counted = now;
        let mut notes = told.notes.take();
        if let Some(excess @ 1..) = notes.len().checked_sub(MAX_NOTES_AT_ONCE) {
            notes.drain(..excess);
            notes[0] = LogLine::gap(notes[0].time, excess as u64 + 1);
        }
        if !notes.is_empty() {
            outbox.send(FromGateway::Log(target.clone(), notes));
        }
        if told.report.as_ref() != Some(&report) {
            outbox.send(FromGateway::Report(Box::new(report.clone())));
            told.report = Some(report);
        }
        for (owner, last) in self.splits.get_mut(target).into_iter().flatten() {
            let replies = self.routes.replies(owner, target);
            if std::mem::replace(last, replies) != replies {
                outbox.send(FromGateway::Replies { owner: owner.clone(), target: target.clone(), replies });
            }
        }
        Some(is_busy)
    }
}
