//! A copy of every line, for one reader that passes them on.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use hearth_model::ObjectRef;
use tokio::sync::mpsc;

use crate::LogLine;
use crate::line::Batch;

const MAX_BYTES: usize = 8 << 20;
/// So that one function's flood leaves room for the lines of others.
const MAX_BYTES_PER_LOG: usize = 1 << 20;

/// The bytes that a log has in the tap.
pub(crate) type Share = Arc<AtomicUsize>;

#[derive(Default)]
struct Counts {
    bytes: AtomicUsize,
    lost: AtomicU64,
}

struct Parcel {
    owner: ObjectRef,
    lines: Batch,
    size: usize,
    share: Share,
}

/// The channel is bounded by `Counts::bytes`.
pub(crate) struct Inlet(mpsc::UnboundedSender<Parcel>, Arc<Counts>);

/// Lines that find it full are lost to it, and stay in their log.
pub struct Tap(mpsc::UnboundedReceiver<Parcel>, Arc<Counts>);

pub(crate) fn channel() -> (Inlet, Tap) {
    let ((sender, receiver), counts) = (mpsc::unbounded_channel(), Arc::<Counts>::default());
    (Inlet(sender, counts.clone()), Tap(receiver, counts))
}

impl Inlet {
    pub fn offer(&self, owner: &ObjectRef, share: &Share, lines: &Batch, size: usize) {
        let Self(sender, counts) = self;
        if share.load(Relaxed) >= MAX_BYTES_PER_LOG || counts.bytes.load(Relaxed) >= MAX_BYTES {
            counts.lost.fetch_add(lines.len() as u64, Relaxed);
            return;
        }
        share.fetch_add(size, Relaxed);
        counts.bytes.fetch_add(size, Relaxed);
        _ = sender.send(Parcel { owner: owner.clone(), lines: lines.clone(), size, share: share.clone() });
    }
}

impl Tap {
    /// `None` once all logs have gone. Cancelling it loses nothing.
    pub async fn next(&mut self) -> Option<(ObjectRef, Arc<[LogLine]>)> {
        self.0.recv().await.map(|parcel| self.unwrap(parcel))
    }

    pub fn try_next(&mut self) -> Option<(ObjectRef, Arc<[LogLine]>)> {
        self.0.try_recv().ok().map(|parcel| self.unwrap(parcel))
    }

    /// How many lines have found it full.
    pub fn lost(&self) -> u64 {
        self.1.lost.load(Relaxed)
    }

    fn unwrap(&self, Parcel { owner, lines, size, share }: Parcel) -> (ObjectRef, Batch) {
        share.fetch_sub(size, Relaxed);
        self.1.bytes.fetch_sub(size, Relaxed);
        (owner, lines)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Logs;

    #[test]
    fn a_flood_fills_only_its_own_share() {
        let (logs, name) = (Logs::default(), |name| ObjectRef::new("functions", "default", name));
        let (loud, quiet) = (logs.open(&name("loud")), logs.open(&name("quiet")));
        let mut tap = logs.tap().unwrap();
        assert!(logs.tap().is_none());
        (0..1000).for_each(|_| loud.note(&"x".repeat(10_000)));
        quiet.note_about(Some("id"), "heard");
        let all = Vec::from_iter(std::iter::from_fn(|| tap.try_next()));
        let (owner, lines) = all.last().unwrap();
        assert_eq!((&*owner.name, lines[0].request.as_deref()), ("quiet", Some("id")));
        assert!(all.len() < 110 && all.len() as u64 + tap.lost() == 1001);
        loud.note("again");
        assert_eq!(tap.try_next().unwrap().1[0].text, "again");
    }
}
