//! The connections that have yet to show a token. Pure.

use std::collections::{BTreeMap, HashMap};
use std::net::{IpAddr, Ipv6Addr};

use crate::limits;

/// A newcomer always gets in, or whoever filled the table would lock the owner out.
pub struct Strangers<T> {
    /// By order of arrival.
    waiting: BTreeMap<u64, (IpAddr, T)>,
}

impl<T> Default for Strangers<T> {
    fn default() -> Self {
        Self { waiting: BTreeMap::new() }
    }
}

impl<T> Strangers<T> {
    /// Returns the one that must make room: the oldest from the network that has the most.
    pub fn enter(&mut self, number: u64, address: IpAddr, connection: T) -> Option<T> {
        self.waiting.insert(number, (network(address), connection));
        if self.waiting.len() <= limits::STRANGERS {
            return None;
        }
        let mut counts = HashMap::<_, usize>::new();
        self.waiting.values().for_each(|(network, _)| *counts.entry(*network).or_default() += 1);
        let most = counts.values().max();
        let oldest = *self.waiting.iter().find(|(_, (network, _))| counts.get(network) == most)?.0;
        self.leave(oldest)
    }

    pub fn leave(&mut self, number: u64) -> Option<T> {
        self.waiting.remove(&number).map(|(_, connection)| connection)
    }

    pub fn count(&self) -> usize {
        self.waiting.len()
    }
}

/// Whoever has one IPv6 address has its whole /64.
fn network(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_pushes_out_only_its_own() {
        let mut strangers = Strangers::default();
        assert_eq!(strangers.enter(0, [192, 0, 2, 1].into(), 0), None);
        let room = limits::STRANGERS as u64;
        for number in 1..3 * room {
            let address = Ipv6Addr::new(0x2001, 0xdb8, 0, 0, 0, 0, 0, number as u16);
            let expected = (number >= room).then(|| number - room + 1);
            assert_eq!(strangers.enter(number, address.into(), number), expected);
        }
        assert_eq!(strangers.leave(0), Some(0));
    }
}
