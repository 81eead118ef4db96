//! The gateways that follow the controller: what each is sent, and what it says.

use std::collections::BTreeMap;
use std::sync::Arc;

use hearth_wire::gateway::{FromGateway, Peer, ToGateway};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::{Outbox, State};

#[derive(Default)]
pub struct Gateways {
    lines: BTreeMap<Arc<str>, Line>,
    count: watch::Sender<usize>,
    mark: u64,
    has_unmarked_news: bool,
}

struct Line {
    peer: Peer,
    outbox: Outbox<Arc<ToGateway>>,
    acknowledged: watch::Sender<u64>,
    is_leaving: bool,
}

/// One gateway's part in a wait for all of them.
pub struct Receipt {
    pub gateway: Arc<str>,
    pub mark: u64,
    /// Closed when the line is.
    pub acknowledged: watch::Receiver<u64>,
    pub hang_up: CancellationToken,
}

impl Gateways {
    pub fn broadcast(&mut self, message: ToGateway) {
        self.tell_older_than(u64::MAX, message);
    }

    pub fn tell_older_than(&mut self, id: u64, message: ToGateway) {
        let message = Arc::new(message);
        self.lines
            .values()
            .filter(|line| line.outbox.id < id)
            .for_each(|line| line.outbox.send(message.clone()));
        self.has_unmarked_news = true;
    }

    pub fn has(&self, name: &str) -> bool {
        self.lines.contains_key(name)
    }

    fn peers(&self) -> ToGateway {
        ToGateway::Peers(self.lines.values().filter(|it| !it.is_leaving).map(|it| it.peer.clone()).collect())
    }

    fn mark(&mut self) -> u64 {
        if self.has_unmarked_news {
            self.mark += 1;
            self.broadcast(ToGateway::Mark(self.mark));
            self.has_unmarked_news = false;
        }
        self.mark
    }
}

impl State {
    /// Returns all that there is, which must be sent before what is in the outbox.
    pub fn gateway_joined(&mut self, peer: Peer, outbox: Outbox<Arc<ToGateway>>) -> Vec<ToGateway> {
        let name = peer.name.clone();
        let line = Line { peer, outbox, acknowledged: watch::Sender::new(0), is_leaving: false };
        self.gateways.lines.insert(name, line).inspect(|before| before.outbox.hang_up.cancel());
        self.gateways.count.send_replace(self.gateways.lines.len());
        self.gateways.broadcast(self.gateways.peers());

        let mut all = vec![self.gateways.peers(), ToGateway::Domains(self.domains.clone())];
        all.extend(self.offers());
        all.extend(self.versions.iter().filter_map(|(id, version)| {
            Some(ToGateway::Obstacle { version: *id, obstacle: Some(version.hindrance.as_ref()?.obstacle()) })
        }));
        all.extend(self.targets.values().filter_map(|record| self.describe_target(record)));
        all.extend(
            self.routes.iter().map(|(owner, routes)| ToGateway::Routes(owner.clone(), routes.clone())),
        );
        all.extend(
            self.certificates.iter().map(|(owner, it)| ToGateway::Certificates(owner.clone(), it.clone())),
        );
        all.push(ToGateway::Mark(self.gateways.mark));
        all
    }

    pub fn gateway_left(&mut self, name: &str, line: u64) {
        if self.gateways.lines.get(name).is_some_and(|it| it.outbox.id == line) {
            self.gateways.lines.remove(name);
            self.gateways.count.send_replace(self.gateways.lines.len());
            self.gateways.broadcast(self.gateways.peers());
        }
    }

    pub fn hear_gateway(&mut self, name: &Arc<str>, line: u64, message: FromGateway) {
        let Some(line) = self.gateways.lines.get_mut(name).filter(|it| it.outbox.id == line) else { return };
        match message {
            FromGateway::Ack(mark) => _ = line.acknowledged.send_replace(mark),
            FromGateway::Want { version, replicas, remove, is_minimum } => {
                self.hear_want(version, replicas, &remove, is_minimum);
            }
            FromGateway::Release(pod) => self.doom(&pod),
            FromGateway::Report(report) => self.hear_report(name, *report),
            FromGateway::Replies { owner, target, replies } => {
                if self.routes.contains_key(&owner) {
                    self.replies.set(owner, target, name.clone(), replies);
                }
            }
            FromGateway::Load { to, target, load } => {
                let message = ToGateway::Load { from: name.clone(), target, load };
                self.gateways.lines.get(&to).inspect(|owner| owner.outbox.send(Arc::new(message)));
            }
            FromGateway::Log(target, lines) => _ = self.logs.find(&target).inspect(|log| log.extend(lines)),
            FromGateway::Leaving => {
                line.is_leaving = true;
                self.gateways.broadcast(self.gateways.peers());
            }
        }
    }

    pub fn count_gateways(&self) -> watch::Receiver<usize> {
        self.gateways.count.subscribe()
    }

    /// Asks each gateway to say when all that it has been sent is in force.
    pub fn ask_for_receipts(&mut self) -> Vec<Receipt> {
        let mark = self.gateways.mark();
        let receipt = |(gateway, line): (&Arc<str>, &Line)| Receipt {
            gateway: gateway.clone(),
            mark,
            acknowledged: line.acknowledged.subscribe(),
            hang_up: line.outbox.hang_up.clone(),
        };
        self.gateways.lines.iter().map(receipt).collect()
    }
}
