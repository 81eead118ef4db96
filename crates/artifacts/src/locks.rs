use std::collections::HashMap;
use std::sync::{Arc, Weak};

use hearth_model::Digest;
use parking_lot::Mutex;

/// One lock `L` for each digest, so that the same work is not done twice at once.
#[derive(Debug, Default)]
pub struct Locks<L>(Mutex<HashMap<Digest, Weak<L>>>);

impl<L: Default> Locks<L> {
    /// It is forgotten once nobody has it.
    pub fn of(&self, digest: Digest) -> Arc<L> {
        let mut locks = self.0.lock();
        locks.retain(|_, lock| lock.strong_count() > 0);
        let lock = locks.get(&digest).and_then(Weak::upgrade).unwrap_or_default();
        locks.insert(digest, Arc::downgrade(&lock));
        lock
    }
}
