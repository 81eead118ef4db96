//! For a dispatcher that is one of several, and whose instances outlive it.

use std::sync::Arc;

use hearth_model::{Load, ObjectRef, Target};
use tokio::sync::mpsc;

use super::{Dispatcher, Endpoint, close};
use crate::backend::Instance;
use crate::terms::Terms;

impl Dispatcher {
    /// Publishes a target, and adds instances that are running already.
    ///
    /// A queue and its terms last for as long as the target has the very same `Arc` of its workload. If
    /// only that `Arc` changes, waiting requests move to a new queue and those in flight are not hurried.
    pub fn share(&self, target: Target, terms: Terms, running: Vec<Instance>) {
        let _changing = self.0.changing.lock();
        let stats = self.stats_of(&target.name);
        let mut previous = self.resolve(&target.name).and_then(|endpoint| endpoint.queue.clone().ok());
        let queue = target.workload.clone().map(|workload| {
            let same = previous.take_if(|queue| Arc::ptr_eq(&queue.workload, &workload));
            let queue = same.unwrap_or_else(|| self.new_queue(workload, target.policy, terms, &stats));
            queue.inherit(running);
            queue.set_policy(target.policy);
            queue
        });
        let id = queue.as_ref().ok().map(|queue| queue.workload.id());
        self.replace(Endpoint { target, queue, stats }, || match previous {
            Some(queue) if Some(queue.workload.id()) == id => queue.update(|it, _| it.hand_over()),
            other => other.iter().for_each(close),
        });
    }

    /// Names a target when something happens to it, and then not again until [`Endpoint::calm`], which
    /// bounds the channel. Only the first caller hears anything, and `take_stirred` then has nothing.
    pub fn watch_activity(&self) -> mpsc::UnboundedReceiver<ObjectRef> {
        self.0.stirred.lock().take().unwrap_or_else(|| mpsc::unbounded_channel().1)
    }
}

impl Endpoint {
    pub fn calm(&self) {
        self.stats.calm();
    }

    /// With [`Duty::Use`](crate::Duty::Use): the last whole second, once, if it had any request.
    pub fn take_load(&self) -> Option<Load> {
        self.queue.as_ref().ok()?.take_load()
    }

    /// Counts until `from` tells of its next second, or has been silent for two.
    pub fn add_load(&self, from: Arc<str>, load: &Load) {
        if let Ok(queue) = &self.queue {
            queue.add_load(from, load);
        }
    }
}
