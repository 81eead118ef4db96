//! When a request has had all its time. No I/O, and time is passed in.

use std::time::{Duration, Instant};

use hearth_model::{Failure, Policy, Reason, Streaming};

/// Keeps deadlines representable, whatever timeout is asked for.
const FOREVER: Duration = Duration::from_secs(10 * 365 * 24 * 3600);
/// How long a socket stays open on an instance that is being replaced. Short, since its caller is
/// cut off from those that connect meanwhile.
const SOCKET_GRACE: Duration = Duration::from_secs(5);

/// The part of a [`Policy`] that bounds one request.
#[derive(Clone, Copy, Debug)]
pub struct TimeLimits {
    request_timeout: Duration,
    streaming: Option<Streaming>,
}

impl From<&Policy> for TimeLimits {
    fn from(policy: &Policy) -> Self {
        Self { request_timeout: policy.request_timeout, streaming: policy.streaming }
    }
}

impl TimeLimits {
    fn total(&self) -> Option<Duration> {
        self.streaming.map_or(Some(self.request_timeout), |streaming| streaming.max_duration)
    }

    fn quiet_until(&self, now: Instant) -> Option<Instant> {
        self.streaming.map(|streaming| after(now, streaming.idle_timeout))
    }
}

#[derive(Debug)]
pub struct Deadline {
    limits: TimeLimits,
    end: Instant,
    /// Whether `end` was brought forward for the instance's sake.
    is_cut_short: bool,
    /// When the function must next have sent something.
    quiet_until: Option<Instant>,
    is_socket: bool,
    /// Why it passed, once it has. Boxed, since few ever do.
    expiry: Option<Box<Failure>>,
}

impl Deadline {
    pub fn new(limits: TimeLimits, now: Instant) -> Self {
        let end = after(now, limits.total().unwrap_or(FOREVER));
        let quiet_until = limits.quiet_until(now);
        Self { limits, end, is_cut_short: false, quiet_until, is_socket: false, expiry: None }
    }

    pub fn at(&self) -> Instant {
        self.quiet_until.map_or(self.end, |quiet_until| quiet_until.min(self.end))
    }

    /// The function has sent something that its caller will get.
    pub fn progress(&mut self, now: impl FnOnce() -> Instant) {
        if self.quiet_until.is_some() {
            self.quiet_until = self.limits.quiet_until(now());
        }
    }

    /// A socket may be silent for as long as it likes.
    pub fn upgrade(&mut self) {
        (self.is_socket, self.quiet_until) = (true, None);
    }

    /// The caller has gone, so even a socket must now come to an end.
    pub fn abandon(&mut self, now: Instant) {
        self.quiet_until = self.quiet_until.or(self.limits.quiet_until(now));
    }

    /// The instance is being replaced, which nothing may put off for ever.
    pub fn wind_down(&mut self, now: Instant) {
        let end = match self.limits.total() {
            _ if self.is_socket => now + SOCKET_GRACE,
            Some(_) => return,
            None => after(now, self.limits.request_timeout),
        };
        if end < self.end {
            (self.end, self.is_cut_short) = (end, true);
        }
    }

    /// Says why the time is up, and leaves until `last_chance` for the handler to notice.
    pub fn expire(&mut self, last_chance: Instant) -> Failure {
        let timed_out = |detail| Failure::new(Reason::FunctionTimeout, detail);
        let total = self.limits.total().unwrap_or(FOREVER).as_secs();
        let failure = match self.limits.streaming {
            Some(streaming) if self.at() < self.end => {
                timed_out(format!("the function sent nothing for {} s", streaming.idle_timeout.as_secs()))
            }
            _ if self.is_cut_short => Reason::InstanceReplaced.into(),
            None if self.is_socket => timed_out(format!(
                "a WebSocket was closed after {total} s; make the function a streaming one to keep it open"
            )),
            _ => timed_out(format!("the function did not finish within {total} s")),
        };
        (self.end, self.quiet_until) = (last_chance, None);
        *self.expiry.get_or_insert(Box::new(failure)).clone()
    }
}

fn after(now: Instant, time: Duration) -> Instant {
    now + time.min(FOREVER)
}

#[cfg(test)]
mod tests {
    use super::*;

    const fn s(count: u64) -> Duration {
        Duration::from_secs(count)
    }

    const PLAIN: TimeLimits = TimeLimits { request_timeout: s(60), streaming: None };

    fn streaming(max_duration: Option<Duration>) -> TimeLimits {
        TimeLimits { streaming: Some(Streaming { idle_timeout: s(10), max_duration }), ..PLAIN }
    }

    /// When it passes, and why.
    fn outcome(mut deadline: Deadline, start: Instant) -> (u64, String) {
        let at = deadline.at();
        let failure = deadline.expire(at + s(1));
        assert_eq!(deadline.at(), at + s(1));
        assert_eq!(deadline.expire(at + s(2)), failure);
        ((at - start).as_secs(), failure.detail)
    }

    fn busy_until(seconds: u64, mut deadline: Deadline, start: Instant) -> Deadline {
        deadline.progress(|| start + s(seconds));
        deadline
    }

    #[test]
    fn progress_puts_off_only_the_idle_timeout() {
        let start = Instant::now();
        for (limits, busy, expected) in [
            (PLAIN, 59, (60, "the function did not finish within 60 s")),
            (streaming(None), 0, (10, "the function sent nothing for 10 s")),
            (streaming(None), 900, (910, "the function sent nothing for 10 s")),
            (streaming(Some(s(100))), 95, (100, "the function did not finish within 100 s")),
        ] {
            let (at, detail) = outcome(busy_until(busy, Deadline::new(limits, start), start), start);
            assert_eq!((at, &*detail), expected);
        }
    }

    #[test]
    fn a_socket_is_idle_only_once_its_caller_has_gone() {
        let start = Instant::now();
        let socket = |limits| {
            let mut deadline = Deadline::new(limits, start);
            deadline.upgrade();
            busy_until(1, deadline, start)
        };
        assert_eq!(socket(PLAIN).at(), start + s(60));
        assert_eq!(socket(streaming(Some(s(100)))).at(), start + s(100));
        let mut endless = socket(streaming(None));
        assert_eq!(endless.at(), start + FOREVER);
        endless.abandon(start + s(500));
        assert_eq!(endless.at(), start + s(510));
    }

    #[test]
    fn replacing_an_instance_ends_sockets_soon_and_bounds_what_had_no_end() {
        let start = Instant::now();
        let replaced = Reason::InstanceReplaced.summary();
        for (limits, is_socket, expected) in [
            (PLAIN, false, (60, false)),
            (PLAIN, true, (6, true)),
            (streaming(None), true, (6, true)),
            (streaming(None), false, (61, true)),
            (streaming(Some(s(100))), false, (100, false)),
        ] {
            let mut deadline = Deadline::new(limits, start);
            if is_socket {
                deadline.upgrade();
            }
            deadline.wind_down(start + s(1));
            deadline.wind_down(start + s(2));
            let (at, detail) = outcome(busy_until(99, deadline, start), start);
            assert_eq!((at, detail == replaced), expected, "{limits:?}");
        }
    }
}
