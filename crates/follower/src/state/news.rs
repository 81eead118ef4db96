//! What the controller says.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use hearth_dispatch::Engine;
use hearth_model::{Certificate, ObjectRef, Route, RouteSink};
use hearth_wire::gateway::{FromGateway, ToGateway};

use super::{Entry, State};
use crate::hub::{News, Outbox};
use crate::pods::{Disposal, Standing};

/// How long agents have to find a new controller, before their pods get no more requests.
const POD_GRACE: Duration = Duration::from_secs(15);

impl State {
    pub(super) fn hear(&mut self, news: News) {
        match news {
            News::Connected(snapshot, outbox) => self.begin_line(snapshot, outbox),
            News::Message(message) => self.apply(*message),
            News::Disconnected => {
                // Whoever has not found this controller yet has no way to, and is probably serving still.
                (self.outbox, self.unconfirmed_until) = (Outbox::default(), None);
                self.peers.end_line();
                self.unsettle_all_if(true);
            }
        }
    }

    fn begin_line(&mut self, snapshot: Vec<ToGateway>, outbox: Outbox) {
        let now = Instant::now();
        self.outbox = outbox;
        if self.peers.is_leaving {
            self.outbox.send(FromGateway::Leaving);
        }
        self.peers.begin_line(now);
        self.reports.begin_line();
        self.obstacles.clear();
        self.unconfirmed_until = Some(now + POD_GRACE);
        for (name, pod) in &mut self.pods.all {
            pod.is_confirmed = false;
            if matches!(pod.standing, Standing::Doomed(Disposal::Release)) {
                self.outbox.send(FromGateway::Release(name.clone()));
            }
        }
        let orders = self.targets.values_mut().filter_map(|entry| entry.tenure.as_mut()?.order.as_mut());
        orders.for_each(|order| order.begin_line(now));

        // No queue is made before the peers and pods are known, and no route leads to a missing target.
        let mut gone: HashSet<_> = self.targets.keys().cloned().collect();
        let mut unrouted = self.route_owners.clone();
        let mut uncertified = self.certificate_owners.clone();
        let (mut routes, mut marks) = (Vec::new(), Vec::new());
        for message in snapshot {
            match &message {
                ToGateway::Target(published, _) => _ = gone.remove(&published.name),
                ToGateway::Routes(owner, _) => _ = unrouted.remove(owner),
                ToGateway::Certificates(owner, _) => _ = uncertified.remove(owner),
                _ => {}
            }
            match message {
                ToGateway::Routes(..) => routes.push(message),
                ToGateway::Mark(_) => marks.push(message),
                _ => self.apply(message),
            }
        }
        self.forget_unconfirmed(|pod| pod.purpose().is_none() && !pod.is_held());
        routes.into_iter().for_each(|message| self.apply(message));
        unrouted.into_iter().for_each(|owner| self.set_routes(owner, Vec::new()));
        uncertified.into_iter().for_each(|owner| self.set_certificates(owner, Vec::new()));
        gone.iter().for_each(|target| self.remove_target(target));
        marks.into_iter().for_each(|message| self.apply(message));
        self.is_ready.send_replace(true);
    }

    fn apply(&mut self, message: ToGateway) {
        match message {
            ToGateway::Target(published, version) => {
                let (name, published) = (published.name.clone(), *published);
                let tenure = self.targets.remove(&name).and_then(|entry| entry.tenure);
                self.targets.insert(name.clone(), Entry { published, version, has_changed: true, tenure });
                self.unsettled.insert(name);
            }
            ToGateway::TargetGone(target) => self.remove_target(&target),
            ToGateway::Routes(owner, routes) => self.set_routes(owner, routes),
            ToGateway::Domains(domains) => self.routes.set_domains(domains),
            ToGateway::Certificates(owner, certificates) => self.set_certificates(owner, certificates),
            ToGateway::Pod(offer) => self.take_offer(offer),
            ToGateway::PodLeaving(pod) => self.withdraw(&pod, Standing::Leaving),
            ToGateway::PodGone(pod, failure) => self.bury(&pod, failure),
            ToGateway::Obstacle { version, obstacle: Some(obstacle) } => {
                self.obstacles.insert(version, obstacle);
                self.unsettled.extend(self.hungry.iter().cloned());
            }
            ToGateway::Obstacle { version, obstacle: None } => _ = self.obstacles.remove(&version),
            ToGateway::Peers(peers) => {
                self.peers.set(peers);
                self.unsettle_all_if(true);
            }
            ToGateway::Load { from, target, load } => {
                self.dispatcher.resolve(&target).inspect(|endpoint| endpoint.add_load(from, &load));
            }
            ToGateway::Mark(mark) => {
                self.settle();
                self.outbox.send(FromGateway::Ack(mark));
            }
        }
    }

    fn set_routes(&mut self, owner: ObjectRef, routes: Vec<Route>) {
        self.settle();
        self.reports.set_routes(&owner, &routes);
        let is_empty = routes.is_empty();
        self.routes.set_routes(&owner, routes);
        _ = if is_empty { self.route_owners.remove(&owner) } else { self.route_owners.insert(owner) };
    }

    fn set_certificates(&mut self, owner: ObjectRef, certificates: Vec<Certificate>) {
        match certificates.is_empty() {
            true => self.certificate_owners.remove(&owner),
            false => self.certificate_owners.insert(owner.clone()),
        };
        self.routes.set_certificates(&owner, certificates);
    }

    fn remove_target(&mut self, target: &ObjectRef) {
        if let Some(tenure) = self.targets.remove(target).and_then(|entry| entry.tenure) {
            self.closing.extend(tenure.order.map(|_| tenure.version.id));
        }
        self.dispatcher.remove(target);
        self.logs.remove(target);
        self.reports.forget(target);
        self.hungry.remove(target);
    }
}
