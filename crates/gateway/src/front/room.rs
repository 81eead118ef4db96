//! Which of the public's connections are let in, and which give way to them.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::Seat;

/// A connection that was used more lately is probably about to be used again.
const LEAST_IDLE: Duration = Duration::from_secs(1);
/// Bounds the work that a flood of connections can cause.
const SEARCH_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Full {
    Room,
    Share,
}

#[derive(Clone, Default)]
pub struct Room(Arc<Mutex<Seating>>);

/// Gives the seat back when it is dropped.
pub struct Place {
    pub seat: Arc<Seat>,
    id: u64,
    room: Room,
}

#[derive(Default)]
struct Seating {
    last_id: u64,
    all: Group,
    by_network: HashMap<IpAddr, Group>,
}

#[derive(Default)]
struct Group {
    /// Each with the network whose share it counts towards.
    seats: HashMap<u64, (Arc<Seat>, Option<IpAddr>)>,
    /// As the last search found them, with the longest idle last.
    idle: Vec<u64>,
    searched: Option<Instant>,
}

impl Room {
    /// `share` is the caller's network, and how many seats that may have.
    pub fn admit(&self, size: usize, share: Option<(IpAddr, usize)>, now: Instant) -> Result<Place, Full> {
        let mut seating = self.0.lock();
        if let Some((network, most)) = share
            && let Some(group) = seating.by_network.get_mut(&network).filter(|it| it.seats.len() >= most)
        {
            let evicted = group.evict_idlest(now).ok_or(Full::Share)?;
            seating.remove(evicted);
        }
        if seating.all.seats.len() >= size {
            let evicted = seating.all.evict_idlest(now).ok_or(Full::Room)?;
            seating.remove(evicted);
        }
        seating.last_id += 1;
        let (id, seat, network) = (seating.last_id, Seat::new(now), share.map(|(network, _)| network));
        seating.all.seats.insert(id, (seat.clone(), network));
        if let Some(network) = network {
            seating.by_network.entry(network).or_default().seats.insert(id, (seat.clone(), Some(network)));
        }
        Ok(Place { seat, id, room: self.clone() })
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.room.0.lock().remove(self.id);
    }
}

impl Seating {
    fn remove(&mut self, id: u64) {
        let Some((_, Some(network))) = self.all.seats.remove(&id) else { return };
        let Some(group) = self.by_network.get_mut(&network) else { return };
        group.seats.remove(&id);
        if group.seats.is_empty() {
            self.by_network.remove(&network);
        }
    }
}

impl Group {
    fn evict_idlest(&mut self, now: Instant) -> Option<u64> {
        let long_idle = |seat: &Seat| seat.idle_since().filter(|since| *since + LEAST_IDLE <= now);
        loop {
            while let Some(id) = self.idle.pop() {
                if self.seats.get(&id).is_some_and(|(seat, _)| long_idle(seat).is_some() && seat.evict()) {
                    return Some(id);
                }
            }
            if self.searched.is_some_and(|searched| now < searched + SEARCH_INTERVAL) {
                return None;
            }
            let found = self.seats.iter().filter_map(|(id, (seat, _))| Some((long_idle(seat)?, *id)));
            let mut found = Vec::from_iter(found);
            found.sort_unstable_by_key(|it| Reverse(*it));
            (self.idle, self.searched) = (found.into_iter().map(|(_, id)| id).collect(), Some(now));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn share(last: u8) -> Option<(IpAddr, usize)> {
        Some((IpAddr::from([192, 0, 2, last]), 2))
    }

    #[test]
    fn one_network_cannot_take_all_and_leaves_nothing_behind() {
        let (room, now) = (Room::default(), Instant::now());
        let mut places = vec![room.admit(4, share(1), now).unwrap(), room.admit(4, share(1), now).unwrap()];
        assert_eq!(room.admit(4, share(1), now).err(), Some(Full::Share));
        places.extend([room.admit(4, share(2), now).unwrap(), room.admit(4, None, now).unwrap()]);
        assert_eq!(room.admit(4, share(3), now).err(), Some(Full::Room));
        places.swap_remove(0);
        assert!(room.admit(4, share(1), now).is_ok());
        drop(places);
        let seating = room.0.lock();
        assert!(seating.all.seats.is_empty() && seating.by_network.is_empty());
    }

    #[test]
    fn the_longest_idle_gives_way_and_a_busy_one_never() {
        let (room, start) = (Room::default(), Instant::now());
        let at = |seconds| start + Duration::from_secs(seconds);
        let [busy, older, newer] = [0, 1, 2].map(|second| room.admit(3, None, at(second)).unwrap());
        let _request = busy.seat.occupy();
        let _first = room.admit(3, None, at(9)).unwrap();
        assert!(older.seat.occupy().is_none() && newer.seat.idle_since().is_some());
        let _second = room.admit(3, None, at(9)).unwrap();
        drop((older, newer));
        assert_eq!(room.admit(3, None, at(9)).err(), Some(Full::Room));
    }

    #[test]
    fn a_network_at_its_share_displaces_only_its_own() {
        let (room, now) = (Room::default(), Instant::now());
        let [other, own, _third] = [2, 1, 1].map(|last| room.admit(3, share(last), now).unwrap());
        let _newest = room.admit(3, share(1), now + LEAST_IDLE).unwrap();
        assert!(own.seat.occupy().is_none() && other.seat.occupy().is_some());
    }
}
