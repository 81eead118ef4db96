//! How many pods an owner asks of a Deployment. Pure.
//!
//! That is those it has and those it waits for, and also those that are on their way with nobody waiting.
//! Otherwise each start that is given up, and each eviction, would delete a pod that is nearly there.

use std::time::{Duration, Instant};

use hearth_model::Digest;
use hearth_wire::PodName;
use hearth_wire::gateway::FromGateway;

/// How long it may take until all pods that exist have been offered.
const UNSURE: Duration = Duration::from_secs(15);

/// Why nobody waits for a pod that is coming.
#[derive(Clone, Copy, Debug)]
pub enum Cause {
    /// The demand has gone.
    GivenUp,
    /// Kubernetes replaces one that has left.
    Replacement,
    /// What was in its way may pass, and the kubelet tries again more cheaply than a new pod would.
    Failed,
}

impl Cause {
    fn patience(self) -> Duration {
        Duration::from_secs(match self {
            Self::GivenUp => 10,
            Self::Replacement => 30,
            Self::Failed => 120,
        })
    }
}

pub struct Order {
    /// When each pod that nobody waits for is given up.
    coming: Vec<Instant>,
    sure_from: Instant,
    said: Option<(u32, Vec<PodName>, bool)>,
}

impl Order {
    pub fn new(now: Instant) -> Self {
        Self { coming: Vec::new(), sure_from: now + UNSURE, said: None }
    }

    pub fn begin_line(&mut self, now: Instant) {
        (self.sure_from, self.said) = (now + UNSURE, None);
    }

    pub fn expect(&mut self, cause: Cause, now: Instant) {
        self.coming.push(now + cause.patience());
        // A gateway that took itself for the owner may have removed the pod, and lowered the number.
        self.said.take_if(|_| matches!(cause, Cause::Replacement));
    }

    /// A pod that was coming has a start that waits for it now, or has come.
    pub fn account_for_one(&mut self) {
        self.coming.pop();
    }

    /// What to say, if it is news. `in_use` counts the pods that are held and the starts that wait.
    pub fn want(
        &mut self,
        version: Digest,
        in_use: usize,
        remove: Vec<PodName>,
        now: Instant,
    ) -> Option<FromGateway> {
        self.coming.retain(|until| now < *until);
        let (replicas, is_minimum) = ((in_use + self.coming.len()) as u32, now < self.sure_from);
        let wish = Some((replicas, remove.clone(), is_minimum));
        let is_empty = is_minimum && replicas == 0 && remove.is_empty() && self.said.is_none();
        if is_empty || self.said == wish {
            return None;
        }
        self.said = wish;
        Some(FromGateway::Want { version, replicas, remove, is_minimum })
    }

    pub fn next_change(&self, now: Instant) -> Option<Instant> {
        self.coming.iter().copied().chain([self.sure_from]).filter(|at| *at > now).min()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn want(order: &mut Order, in_use: usize, now: Instant) -> Option<(u32, bool)> {
        match order.want(Digest::of(b""), in_use, Vec::new(), now)? {
            FromGateway::Want { replicas, is_minimum, .. } => Some((replicas, is_minimum)),
            _ => None,
        }
    }

    #[test]
    fn a_new_owner_removes_nothing_until_it_must_have_heard_of_every_pod() {
        let now = Instant::now();
        let mut order = Order::new(now);
        assert_eq!([0, 2, 2].map(|in_use| want(&mut order, in_use, now)), [None, Some((2, true)), None]);
        let later = order.next_change(now).unwrap();
        assert_eq!(want(&mut order, 2, later), Some((2, false)));
        assert_eq!(order.next_change(later), None);
    }

    #[test]
    fn the_same_number_is_said_again_when_a_pod_leaves_unasked() {
        let now = Instant::now();
        let mut order = Order::new(now);
        assert_eq!(want(&mut order, 1, now), Some((1, true)));
        order.expect(Cause::Replacement, now);
        assert_eq!(want(&mut order, 0, now), Some((1, true)));
    }

    #[test]
    fn a_pod_whose_start_is_given_up_serves_the_next_start_or_goes_in_the_end() {
        let mut order = Order::new(Instant::now());
        let now = Instant::now() + UNSURE;
        assert_eq!(want(&mut order, 1, now), Some((1, false)));
        order.expect(Cause::GivenUp, now);
        assert_eq!(want(&mut order, 0, now), None);
        order.account_for_one();
        assert_eq!(want(&mut order, 1, now), None);
        order.expect(Cause::Failed, now);
        let later = order.next_change(now).unwrap();
        assert_eq!(want(&mut order, 0, later), Some((0, false)));
    }
}
