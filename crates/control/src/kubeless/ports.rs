//! Gives each Function's Service a port of its own on a cluster's gateways.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::Range;

use hearth_model::ObjectRef;

/// Clear of the gateways' own, of Istio's, and of those that Linux gives to outgoing connections.
const RANGE: Range<u16> = 16_000..32_000;

#[derive(Default)]
pub struct Ports {
    by_owner: HashMap<ObjectRef, u16>,
    taken: HashSet<u16>,
}

impl Ports {
    /// A stored Service says which port it had before a restart.
    pub fn recall(&mut self, owner: &ObjectRef, port: u16) {
        if RANGE.contains(&port) && !self.by_owner.contains_key(owner) && self.taken.insert(port) {
            self.by_owner.insert(owner.clone(), port);
        }
    }

    /// They are scattered, so that a deleted Function's callers do not reach the next one that is made.
    pub fn assign(&mut self, owner: &ObjectRef, uid: &str) -> Option<u16> {
        if !self.by_owner.contains_key(owner) {
            let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(uid);
            let first = RANGE.start + (hash % RANGE.len() as u64) as u16;
            let free =
                (first..RANGE.end).chain(RANGE.start..first).find(|port| !self.taken.contains(port))?;
            self.recall(owner, free);
        }
        self.by_owner.get(owner).copied()
    }

    pub fn release(&mut self, owner: &ObjectRef) {
        self.by_owner.remove(owner).inspect(|port| _ = self.taken.remove(port));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_port_is_kept_across_a_restart_but_never_shared_or_one_of_the_gateways_own() {
        let [a, b, c] = ["a", "b", "c"].map(|name| ObjectRef::new("functions", "default", name));
        let mut ports = Ports::default();
        [(&a, 20_000), (&b, 20_000), (&c, 8081)]
            .into_iter()
            .for_each(|(owner, port)| ports.recall(owner, port));
        let given = [&a, &b, &c].map(|owner| ports.assign(owner, "same").unwrap());
        assert_eq!((given[0], HashSet::from(given).len()), (20_000, 3));
        assert!(given.iter().all(|port| RANGE.contains(port)));
    }
}
