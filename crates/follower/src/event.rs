//! What the dispatcher's side tells the task that owns the state.

use std::sync::Arc;
use std::time::Instant;

use hearth_dispatch::Instance;
use hearth_dispatch::relay::Refusal;
use hearth_model::{Failure, ObjectRef, Workload};
use hearth_wire::agent::Contact;
use hearth_wire::claim::Claim;
use hearth_wire::{PodName, Token};
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};

use crate::remote::Grip;

pub enum Event {
    Start(Start),
    /// A start of this target no longer waits.
    GaveUp(ObjectRef),
    /// Of the instance that had this hold on the pod.
    Ended {
        pod: PodName,
        hold: u64,
        end: End,
    },
    PodAnswers(PodName),
    /// From the gateway with this key.
    PeerRefused(Token, Refusal),
    PeerAnswers(Token),
    Leave,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    /// The pod is not needed any more.
    Stopped,
    /// Nothing was decided about the pod.
    Dropped,
    /// Another claim was first.
    Taken,
    /// The pod cannot be reached, or takes no requests.
    Lost,
}

/// A queue's call for one more instance.
pub struct Start {
    /// The very `Arc` that the queue was published with.
    pub workload: Arc<Workload>,
    pub deadline: Instant,
    pub delay: Arc<Delay>,
    pub answer: oneshot::Sender<Result<Supplied, Failure>>,
}

pub struct Supplied {
    pub instance: Instance,
    /// The instance is of no use unless this succeeds.
    pub to_claim: Option<Spare>,
}

pub struct Spare {
    pub contact: Contact,
    pub claim: Claim,
    pub grip: Arc<Grip>,
}

/// What a start is waiting for.
pub struct Delay {
    last: Mutex<Option<String>>,
    tell: Box<dyn Fn(String) + Send + Sync>,
}

impl Delay {
    pub fn new(tell: Box<dyn Fn(String) + Send + Sync>) -> Self {
        Self { last: Mutex::default(), tell }
    }

    pub fn set(&self, text: &str) {
        if self.last.lock().replace(text.to_owned()).as_deref() != Some(text) {
            (self.tell)(text.to_owned());
        }
    }

    pub fn last(&self) -> Option<String> {
        self.last.lock().clone()
    }
}

/// It never blocks, so a `Drop` can use it. Each start and instance sends only a few, which bounds it.
#[derive(Clone)]
pub struct Events(mpsc::UnboundedSender<Event>);

impl Events {
    pub fn new() -> (Self, mpsc::UnboundedReceiver<Event>) {
        let (sender, receiver) = mpsc::unbounded_channel();
        (Self(sender), receiver)
    }

    pub fn send(&self, event: Event) {
        // Nobody listens only while the process ends.
        _ = self.0.send(event);
    }
}
