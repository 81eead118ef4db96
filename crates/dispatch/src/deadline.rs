//! When a request has had all its time. No I/O, and time is passed in.

use std::time::{Duration, Instant};

use hearth_model::{Failure, Policy, Reason, RequestLimits, Streaming};

/// Keeps deadlines representable, whatever timeout is asked for.
const FOREVER: Duration = Duration::from_secs(10 * 365 * 24 * 3600);
/// How long a socket stays open on an instance that is being replaced. Short, since its caller is
/// cut off from those that connect meanwhile.
const SOCKET_GRACE: Duration = Duration::from_secs(5);

/// The part of a [`Policy`] that bounds one request.
#[derive(Clone, Copy, Debug)]
pub struct TimeLimits {
    pub request_timeout: Duration,
    pub streaming: Option<Streaming>,
    /// With the time of arrival. They take the place of the others.
    pub from_arrival: Option<(RequestLimits, Instant)>,
}

impl From<&Policy> for TimeLimits {
    fn from(policy: &Policy) -> Self {
        Self { request_timeout: policy.request_timeout, streaming: policy.streaming, from_arrival: None }
    }
}

impl TimeLimits {
    fn total(&self) -> Option<Duration> {
        match (self.from_arrival, self.streaming) {
            (Some((limits, _)), _) => Some(limits.total),
            (None, Some(streaming)) => streaming.max_duration,
            (None, None) => Some(self.request_timeout),
        }
    }

    fn idle(&self) -> Option<Duration> {
        self.from_arrival
            .map_or(self.streaming.map(|streaming| streaming.idle_timeout), |(limits, _)| limits.idle)
    }

    fn quiet_until(&self, now: Instant) -> Option<Instant> {
        self.idle().map(|idle| after(now, idle))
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
    /// When the reply must have begun, until it has.
    reply_by: Option<Instant>,
    is_socket: bool,
    /// Why it passed, once it has. Boxed, since few ever do.
    expiry: Option<Box<Failure>>,
}

impl Deadline {
    pub fn new(limits: TimeLimits, now: Instant) -> Self {
        let start = limits.from_arrival.map_or(now, |(_, arrived)| arrived);
        let end = after(start, limits.total().unwrap_or(FOREVER));
        let quiet_until = limits.quiet_until(start);
        let reply_by = limits.from_arrival.and_then(|(limits, _)| Some(after(start, limits.reply_start?)));
        Self { limits, end, is_cut_short: false, quiet_until, reply_by, is_socket: false, expiry: None }
    }

    pub fn from_arrival(limits: RequestLimits, arrived: Instant) -> Self {
        let from_arrival = Some((limits, arrived));
        Self::new(TimeLimits { request_timeout: limits.total, streaming: None, from_arrival }, arrived)
    }

    pub fn at(&self) -> Instant {
        self.quiet_until.into_iter().chain(self.reply_by).fold(self.end, Instant::min)
    }

    /// The function has sent something that its caller will get.
    pub fn progress(&mut self, now: impl FnOnce() -> Instant) {
        self.reply_by = None;
        if self.quiet_until.is_some() {
            self.quiet_until = self.limits.quiet_until(now());
        }
    }

    /// A socket may be silent for as long as it likes, unless its limits count from its arrival.
    pub fn upgrade(&mut self) {
        self.is_socket = true;
        self.quiet_until = self.quiet_until.filter(|_| self.limits.from_arrival.is_some());
    }

    /// The caller has gone, so even a socket must now come to an end.
    pub fn abandon(&mut self, now: Instant) {
        self.quiet_until = self.quiet_until.or(self.limits.quiet_until(now));
    }

    pub fn is_cut_short(&self) -> bool {
        self.is_cut_short
    }

    /// If not, the request runs to its own limits on an instance that is being replaced.
    pub fn heeds_wind_down(&self) -> bool {
        self.limits.from_arrival.is_none() && (self.is_socket || self.limits.total().is_none())
    }

    /// The instance is being replaced, which nothing may put off for ever.
    pub fn wind_down(&mut self, now: Instant) {
        let end = after(now, if self.is_socket { SOCKET_GRACE } else { self.limits.request_timeout });
        if self.heeds_wind_down() && end < self.end {
            (self.end, self.is_cut_short) = (end, true);
        }
    }

    /// Says why the time is up, and leaves until `last_chance` for the handler to notice.
    pub fn expire(&mut self, last_chance: Instant) -> Failure {
        let failure = self.cause();
        (self.end, self.quiet_until, self.reply_by) = (last_chance, None, None);
        *self.expiry.get_or_insert(Box::new(failure)).clone()
    }

    /// The limit that passes at [`Deadline::at`].
    pub fn cause(&self) -> Failure {
        let timed_out = |detail| Failure::new(Reason::FunctionTimeout, detail);
        let seconds = |limit: Option<Duration>| limit.unwrap_or(FOREVER).as_secs();
        let (total, idle) = (seconds(self.limits.total()), seconds(self.limits.idle()));
        let is_early = self.at() < self.end;
        match self.limits.from_arrival {
            Some((limits, _)) if is_early && self.reply_by == Some(self.at()) => {
                let detail = format!("a reply did not begin within {} s", seconds(limits.reply_start));
                Failure::new(Reason::ResponseStartTimeout, detail)
            }
            Some(_) if is_early => {
                Failure::new(Reason::IdleTimeout, format!("a request was idle for {idle} s"))
            }
            Some(_) => {
                Failure::new(Reason::RequestTimeout, format!("a request did not finish within {total} s"))
            }
            None if is_early => timed_out(format!("the function sent nothing for {idle} s")),
            None if self.is_cut_short => Reason::InstanceReplaced.into(),
            None if self.is_socket && self.limits.streaming.is_none() => timed_out(format!(
                "a WebSocket was closed after {total} s; make the function a streaming one to keep it open"
            )),
            None => timed_out(format!("the function did not finish within {total} s")),
        }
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

    const PLAIN: TimeLimits = TimeLimits { request_timeout: s(60), streaming: None, from_arrival: None };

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
    fn limits_from_arrival_hold_for_sockets_and_on_a_replaced_instance_too() {
        let (arrived, some) = (Instant::now(), |count| Some(s(count)));
        for (reply_start, idle, busy, expected) in [
            (None, None, None, (600, "a request did not finish within 600 s")),
            (some(600), None, None, (600, "a request did not finish within 600 s")),
            (some(20), some(30), None, (20, "a reply did not begin within 20 s")),
            (some(20), some(10), None, (10, "a request was idle for 10 s")),
            (some(20), None, Some(5), (600, "a request did not finish within 600 s")),
            (some(20), some(30), Some(100), (130, "a request was idle for 30 s")),
        ] {
            let from_arrival = Some((RequestLimits { total: s(600), reply_start, idle }, arrived));
            let mut deadline = Deadline::new(TimeLimits { from_arrival, ..PLAIN }, arrived + s(3));
            if let Some(busy) = busy {
                deadline.upgrade();
                deadline = busy_until(busy, deadline, arrived);
            }
            deadline.wind_down(arrived + s(4));
            let (at, detail) = outcome(deadline, arrived);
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
