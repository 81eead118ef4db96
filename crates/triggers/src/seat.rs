//! A trigger's name at its broker, which one consumer has at a time.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use hearth_model::{ObjectRef, Reader};
use parking_lot::Mutex;

use crate::message::Message;

/// It passes from a trigger that is changed, or deleted and made anew, to its successor.
#[derive(Default)]
pub struct Seat {
    pub turn: tokio::sync::Mutex<()>,
    /// What the last consumer had taken from a broker that cannot take it back.
    pub leftovers: Mutex<Vec<Message>>,
}

impl Drop for Seat {
    fn drop(&mut self) {
        if let [first, ..] = &self.leftovers.get_mut()[..] {
            let topic = first.topic.clone();
            tracing::warn!("{} messages on {topic} went with their trigger", self.leftovers.get_mut().len());
        }
    }
}

#[derive(Default)]
pub struct Seats(HashMap<(ObjectRef, String), Weak<Seat>>);

impl Seats {
    pub fn find(&mut self, owner: &ObjectRef, reader: &Reader) -> Arc<Seat> {
        // Only when the map would otherwise grow, so that a start costs the same however many there are.
        if self.0.len() == self.0.capacity() {
            self.0.retain(|_, seat| seat.strong_count() > 0);
        }
        let entry = self.0.entry((owner.clone(), name_of(reader).to_owned())).or_default();
        let seat = entry.upgrade().unwrap_or_default();
        *entry = Arc::downgrade(&seat);
        seat
    }
}

fn name_of(reader: &Reader) -> &str {
    match reader {
        Reader::Kafka { group, .. } | Reader::RedisStream { group, .. } => group,
        Reader::Nats { queue } => queue,
        Reader::JetStream { consumer, .. } => consumer,
        Reader::RabbitMq { virtual_host } => virtual_host,
        Reader::RedisList { in_progress, .. } => in_progress,
    }
}
