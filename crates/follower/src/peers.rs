//! Which gateway owns a target. Pure.
//!
//! Each ranks the gateways that it knows by a hash of their name and the target's, and the first owns it.
//! A request is thus only ever relayed to a higher rank, and cannot go round even while views differ. The
//! exception is a gateway that is leaving, and that one takes no relayed request.

use std::sync::Arc;
use std::time::{Duration, Instant};

use hearth_model::{Digest, ObjectRef};
use hearth_wire::Token;
use hearth_wire::gateway::Peer;

/// How long the others have to find a new controller, before their targets are taken from them.
const GRACE: Duration = Duration::from_secs(3);

/// `S` is kept for as long as a gateway is shunned.
pub struct Peers<S> {
    me: Arc<str>,
    pub is_leaving: bool,
    others: Vec<Other<S>>,
}

struct Other<S> {
    peer: Peer,
    /// Set while only an earlier line has listed it.
    kept_until: Option<Instant>,
    shunned: Option<S>,
}

impl<S> Peers<S> {
    pub fn new(me: Arc<str>) -> Self {
        Self { me, is_leaving: false, others: Vec::new() }
    }

    /// `None` for this gateway.
    pub fn owner(&self, target: &ObjectRef) -> Option<&Peer> {
        let usable = self.others.iter().filter(|other| other.shunned.is_none());
        let (best, peer) = usable.map(|it| (rank(&it.peer.name, target), &it.peer)).max_by_key(|it| it.0)?;
        (self.is_leaving || best > rank(&self.me, target)).then_some(peer)
    }

    pub fn begin_line(&mut self, now: Instant) {
        self.others.iter_mut().for_each(|other| other.kept_until = Some(now + GRACE));
    }

    pub fn end_line(&mut self) {
        self.others.iter_mut().for_each(|other| other.kept_until = None);
    }

    pub fn set(&mut self, listed: Vec<Peer>) {
        let mut former = std::mem::take(&mut self.others);
        for peer in listed.into_iter().filter(|peer| peer.name != self.me) {
            let known = former.extract_if(.., |other| other.peer.name == peer.name).next();
            let shunned = known.filter(|known| known.peer == peer).and_then(|known| known.shunned);
            self.others.push(Other { peer, kept_until: None, shunned });
        }
        self.others.extend(former.into_iter().filter(|other| other.kept_until.is_some()));
    }

    pub fn next_expiry(&self) -> Option<Instant> {
        self.others.iter().filter_map(|other| other.kept_until).min()
    }

    /// This and the next two say whether owners may have changed.
    pub fn expire(&mut self, now: Instant) -> bool {
        self.others.extract_if(.., |other| other.kept_until.is_some_and(|until| until <= now)).count() > 0
    }

    pub fn shun(&mut self, key: &Token, shun: impl FnOnce(&Peer) -> S) -> bool {
        let other = self.others.iter_mut().find(|other| other.peer.key == *key && other.shunned.is_none());
        other.map(|other| other.shunned = Some(shun(&other.peer))).is_some()
    }

    pub fn pardon(&mut self, key: &Token) -> bool {
        self.others.iter_mut().any(|other| other.peer.key == *key && other.shunned.take().is_some())
    }
}

/// Releases of different age must agree on it.
fn rank(gateway: &str, target: &ObjectRef) -> Digest {
    Digest::of(format!("{gateway}/{}/{target}", target.resource).as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn peer(name: &str) -> Peer {
        Peer { name: name.into(), address: ([127, 0, 0, 1], 1).into(), key: Token::new(name) }
    }

    fn view(me: &str, listed: &[&str]) -> Peers<()> {
        let mut peers = Peers::new(me.into());
        peers.set(listed.iter().copied().map(peer).collect());
        peers
    }

    fn owners(peers: &Peers<()>) -> Vec<String> {
        let targets = (0..300).map(|n| ObjectRef::new("functions", "default", &format!("f{n}")));
        targets.map(|target| peers.owner(&target).map_or(&peers.me, |it| &it.name).to_string()).collect()
    }

    #[test]
    fn all_agree_on_owners_and_a_newcomer_takes_only_its_share() {
        let (before, after) = (owners(&view("a", &["a", "b"])), owners(&view("a", &["c", "b", "a"])));
        assert_eq!(after, owners(&view("c", &["a", "b"])));
        let moved: Vec<_> = after.iter().zip(&before).filter(|(new, old)| new != old).collect();
        assert!(moved.iter().all(|(new, _)| *new == "c"));
        assert!((70..130).contains(&moved.len()), "{}", moved.len());
    }

    #[test]
    fn a_gateway_that_leaves_keeps_targets_only_while_nobody_else_answers() {
        let mut peers = Peers { is_leaving: true, ..view("a", &["a", "b"]) };
        assert_eq!(owners(&peers), ["b"; 300]);
        assert!(peers.shun(&Token::new("b"), |_| ()));
        peers.set(vec![peer("b")]);
        assert_eq!(owners(&peers), ["a"; 300]);
        peers.set(vec![Peer { key: Token::new("restarted"), ..peer("b") }]);
        assert_eq!(owners(&peers), ["b"; 300]);
    }

    #[test]
    fn a_new_controller_moves_no_target_while_the_others_look_for_it() {
        let (mut peers, now) = (view("a", &["a", "b", "c"]), Instant::now());
        let before = owners(&peers);
        peers.begin_line(now);
        peers.end_line();
        assert!(!peers.expire(now + GRACE));
        peers.begin_line(now);
        peers.set(vec![peer("a")]);
        peers.set(vec![peer("a"), peer("b")]);
        assert_eq!(owners(&peers), before);
        assert!(peers.expire(now + GRACE));
        assert_eq!(owners(&peers), owners(&view("a", &["b"])));
    }
}
