//! What has been counted and timed of a target.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::SystemTime;

use http::Method;
use serde::{Deserialize, Serialize};

use crate::{Histogram, Reason};

/// Beyond this many kinds of call, further ones lose their path and method.
const MAX_KINDS: usize = 200;
const METHODS: [&str; 9] = ["GET", "POST", "PUT", "DELETE", "PATCH", "HEAD", "OPTIONS", "CONNECT", "TRACE"];
const OTHER_METHOD: &str = "OTHER";

/// Totals, which only grow.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Measures {
    /// When counting began, which tells a count from one that has begun again.
    pub began: SystemTime,
    pub calls: Vec<(CallKind, u64)>,
    /// From a request's arrival to the end of its reply.
    pub latency: Histogram,
    pub queue_wait: Histogram,
    pub cold_start: Histogram,
}

/// What requests that have ended are told apart by. A caller can choose none of it freely.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CallKind {
    pub code: u16,
    /// Why the platform answered in the function's place, or cut its reply.
    pub reason: Option<Reason>,
    pub method: Cow<'static, str>,
    /// As its route has it, parameters and all. `None` for a call by the target's name.
    pub path: Option<Arc<str>>,
}

impl CallKind {
    pub fn name_of(method: &Method) -> &'static str {
        METHODS.into_iter().find(|name| *name == method.as_str()).unwrap_or(OTHER_METHOD)
    }

    /// Whether it went wrong through no fault of the caller's.
    pub fn is_error(&self) -> bool {
        self.code >= 500 || self.reason.is_some_and(|reason| !reason.is_callers_fault())
    }
}

impl Measures {
    pub fn new(began: SystemTime) -> Self {
        let (calls, latency, queue_wait, cold_start) = Default::default();
        Self { began, calls, latency, queue_wait, cold_start }
    }

    pub fn count(&mut self, kind: &CallKind, more: u64) {
        if let Some((_, count)) = self.calls.iter_mut().find(|(known, _)| known == kind) {
            *count += more;
        } else if self.calls.len() < MAX_KINDS || (kind.path.is_none() && kind.method == OTHER_METHOD) {
            self.calls.push((kind.clone(), more));
        } else {
            self.count(&CallKind { path: None, method: OTHER_METHOD.into(), ..*kind }, more);
        }
    }

    pub fn errors(&self) -> u64 {
        self.calls.iter().filter(|(kind, _)| kind.is_error()).map(|(_, count)| count).sum()
    }

    /// Adds what another count has gained since it was `earlier`: all of it, if it has begun again meanwhile.
    pub fn add_gain(&mut self, other: &Self, earlier: Option<&Self>) {
        let nothing = Self::new(other.began);
        let earlier = earlier.filter(|earlier| earlier.began == other.began).unwrap_or(&nothing);
        // Kinds are only ever added at the end.
        let before = earlier.calls.iter().map(|(_, count)| *count).chain(std::iter::repeat(0));
        for ((kind, count), before) in other.calls.iter().zip(before).filter(|(now, before)| now.1 > *before)
        {
            self.count(kind, count - before);
        }
        self.latency.add(&other.latency.since(&earlier.latency));
        self.queue_wait.add(&other.queue_wait.since(&earlier.queue_wait));
        self.cold_start.add(&other.cold_start.since(&earlier.cold_start));
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, UNIX_EPOCH};

    use super::*;

    fn kind(code: u16, path: &str) -> CallKind {
        CallKind { code, reason: None, method: "GET".into(), path: Some(path.into()) }
    }

    #[test]
    fn too_many_kinds_lose_their_paths_and_keep_their_codes() {
        let mut measures = Measures::new(UNIX_EPOCH);
        (0..1000).for_each(|index| measures.count(&kind(500, &format!("/{index}")), 1));
        assert_eq!((measures.calls.len(), measures.errors()), (MAX_KINDS + 1, 1000));
    }

    #[test]
    fn a_count_that_began_again_is_gained_whole() {
        let counted =
            |began, calls| Measures { calls, ..Measures::new(UNIX_EPOCH + Duration::from_secs(began)) };
        let first = counted(1, vec![(kind(200, "/"), 5)]);
        let second = counted(1, vec![(kind(200, "/"), 7), (kind(500, "/"), 1)]);
        let restarted = counted(2, vec![(kind(500, "/"), 9)]);
        let mut total = Measures::new(UNIX_EPOCH);
        total.add_gain(&first, None);
        total.add_gain(&second, Some(&first));
        total.add_gain(&restarted, Some(&second));
        assert_eq!(total.calls, [(kind(200, "/"), 7), (kind(500, "/"), 10)]);
    }
}
