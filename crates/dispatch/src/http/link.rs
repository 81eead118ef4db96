//! Gets a request to one server, and decides what becomes of one whose connection is lost.

use std::error::Error;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use hearth_model::{ContainerState, Failure, Protocol, Reason};
use http::{HeaderValue, Method, Response};
use hyper::body::Incoming;
use tokio::net::TcpStream;
use tokio_util::sync::CancellationToken;

use super::carrier::Carrier;
use super::clock::Clock;
use super::exchange::Exchange;
use super::head;
use super::multiplex::{Multiplexer, Stream};
use super::plain::Plain;
use super::pool::{Http1, Pool};
use super::relayed;
use super::socket::Reach;
use super::upload::{Outgoing, Upload};
use crate::backend::{HttpServer, Process};
use crate::body::RequestBody;
use crate::deadline::Deadline;
use crate::link::{Call, Outcome, SentTo};
use crate::queue::Lease;
use crate::relay::trunk::{Rest, Trunks};
use crate::relay::{Hop, Refusal, Relay, Verdict};
use crate::stats::Stats;
use crate::upgrade::UpgradeOffer;

/// How long after a server has stopped listening its end may be noticed.
const DEATH_NOTICE: Duration = Duration::from_secs(1);
/// Instances that die before they take a request would otherwise pass it round for ever.
const MAX_RETURNS: u32 = 5;
/// How many connections one request tries at one instance.
const MAX_TRIES: u32 = 3;

pub struct Link {
    pub(super) instance: Arc<str>,
    server: HttpServer,
    process: Arc<dyn Process>,
    pub(super) stats: Arc<Stats>,
    pub(super) pool: Pool,
    multiplexer: Multiplexer,
    /// Only to an agent.
    trunks: Option<Trunks>,
    winding_down: CancellationToken,
    closed: CancellationToken,
}

/// What a request is tried on.
enum Way {
    Http1(Http1),
    Http2(Stream),
}

enum Reply {
    Whole(Response<Bytes>),
    Begun {
        reply: Response<Incoming>,
        carrier: Carrier,
        upload: Upload,
    },
    BegunOnTrunk(Response<Rest>),
    /// By a relay's receiver. With the body, if the request can be sent again.
    Declined(Verdict, Option<RequestBody>),
}

/// A try that brought no reply.
struct Lost {
    failure: Failure,
    reach: Reach,
    /// `None` if the request cannot be sent again.
    body: Option<RequestBody>,
}

impl Link {
    pub fn new(
        instance: Arc<str>,
        server: HttpServer,
        process: Arc<dyn Process>,
        stats: Arc<Stats>,
    ) -> Arc<Self> {
        let (pool, multiplexer, winding_down, closed) = Default::default();
        let trunks = server.relay.as_ref().filter(|relay| relay.hop == Hop::Agent).map(|_| Trunks::default());
        Arc::new(Self { instance, server, process, stats, pool, multiplexer, trunks, winding_down, closed })
    }

    /// To be run for as long as the instance serves.
    pub async fn tend(&self) -> ! {
        self.pool.tend().await
    }

    pub fn wind_down(&self) {
        self.winding_down.cancel();
    }

    /// Hangs up, since a server may wait for its idle connections before it exits.
    pub fn close(&self) {
        self.closed.cancel();
        self.pool.clear();
        self.multiplexer.clear();
        self.trunks.iter().for_each(Trunks::clear);
    }

    pub async fn send(self: &Arc<Self>, call: &Call<'_>, body: RequestBody, lease: Lease) -> Outcome {
        if let Some(sent_to) = call.head.extensions.get::<SentTo>() {
            *sent_to.0.lock() = Some(self.instance.clone());
        }
        let _under_way = self.trunks.as_ref().map(Trunks::count);
        let slack = self.relay().map_or(Duration::ZERO, |relay| relayed::slack(relay, call));
        let clock = Clock::new(Deadline::new(call.limits, Instant::now()), slack);
        let begun = tokio::select! {
            biased;
            begun = self.begin(call, body) => begun,
            failure = self.cut_off(&clock) => Err(Outcome::Failed(failure)),
        };
        let outcome = match begun {
            Ok(Reply::Whole(reply)) => {
                lease.finish(None);
                let (mut head, body) = reply.into_parts();
                head::detach(&mut head);
                Outcome::Replied(Response::from_parts(head, body.into()))
            }
            Ok(Reply::Begun { reply, carrier, upload }) => {
                let (link, id) = (self.clone(), call.id.cloned());
                Exchange { link, id, carrier, upload, clock, lease }.answer(call.head, reply).await
            }
            Ok(Reply::BegunOnTrunk(reply)) => {
                Outcome::Replied(reply.map(|it| self.carry(it, call.id.cloned(), clock, lease)))
            }
            Ok(Reply::Declined(verdict, body)) => {
                return Box::pin(self.settle(call, verdict, body, lease)).await;
            }
            Err(outcome) => outcome,
        };
        let Outcome::Failed(failure) = outcome else { return outcome };
        self.report(call.id, &failure);
        Outcome::Failed(Box::pin(self.explain(failure)).await)
    }

    pub(super) fn relay(&self) -> Option<&Relay> {
        self.server.relay.as_ref()
    }

    /// Waits until a request must end, whatever its server does.
    pub(super) async fn cut_off(&self, clock: &Clock) -> Failure {
        let vanished = async {
            self.closed.cancelled().await;
            // What it sent before its end may still be on the way.
            Box::pin(tokio::time::sleep(DEATH_NOTICE)).await;
            self.process.exited().await
        };
        tokio::select! {
            biased;
            failure = clock.expired(&self.winding_down) => failure,
            failure = vanished, if self.relay().is_some() => failure,
        }
    }

    /// A connection that broke because memory ran out is told as that.
    pub(super) async fn explain(&self, failure: Failure) -> Failure {
        if failure.reason != Reason::ConnectionFailed || !self.process.ran_out_of_memory() {
            return failure;
        }
        let end = tokio::time::timeout(DEATH_NOTICE, self.process.exited()).await;
        end.ok().filter(|end| end.reason == Reason::OutOfMemory).unwrap_or(failure)
    }

    pub(super) fn report(&self, id: Option<&HeaderValue>, failure: &Failure) {
        if !failure.reason.is_callers_fault() && failure.reason != Reason::InstanceReplaced {
            self.stats.record_about(id.and_then(|id| id.to_str().ok()), failure);
        }
    }

    async fn begin(&self, call: &Call<'_>, mut body: RequestBody) -> Result<Reply, Outcome> {
        // Only HTTP/1.1 has upgrades, and most servers of h2c speak that too.
        let offers_upgrade = call.head.extensions.get::<UpgradeOffer>().is_some();
        let protocol = if offers_upgrade { Protocol::Http1 } else { self.server.protocol };
        let is_safe =
            matches!(call.head.method, Method::GET | Method::HEAD | Method::OPTIONS | Method::TRACE);
        let is_repeatable = is_safe && matches!(body, RequestBody::Whole(_));
        // With the failure of a try that may have been read, which says more than a refusal after it.
        let (mut tries, mut may_have_run) = (0, None);
        if let (Some(trunks), Some(relay), RequestBody::Whole(whole)) = (&self.trunks, self.relay(), &body)
            && !offers_upgrade
            && protocol == Protocol::Http1
            && let Some(seat) = trunks.seat(&relay.pass, || self.connect()).await
        {
            match seat.exchange(call.head, call.age(), whole).await {
                Ok((reply, Some(rest))) => return Ok(Reply::BegunOnTrunk(reply.map(|_| rest))),
                Ok((reply, None)) => return Ok(self.judge(reply, || Some(body))),
                Err(error) => {
                    let failure = broken("the pod's agent gave no reply", &error);
                    if !is_repeatable {
                        return Err(Outcome::Failed(failure));
                    }
                    (tries, may_have_run) = (1, Some(failure));
                }
            }
        }
        loop {
            let kept = match protocol {
                _ if tries > 0 => None,
                Protocol::Http1 => self.pool.take(is_repeatable).map(Way::Http1),
                Protocol::H2c => self.multiplexer.take().map(Way::Http2),
            };
            let was_kept = kept.is_some();
            let way = match kept {
                Some(way) => Ok(way),
                // Boxed, so that a request which finds a connection has no room kept for this.
                None => Box::pin(self.open(protocol)).await,
            };
            let is_listening = way.is_ok();
            let lost = match way {
                Ok(way) => match self.try_on(way, call, protocol, body).await {
                    Ok(begun) => return Ok(begun),
                    Err(lost) => lost,
                },
                Err(error) => {
                    let what = format!("cannot connect to port {} of the container", self.server.port);
                    Lost { failure: broken(&what, &error), reach: Reach::Unread, body: Some(body) }
                }
            };
            let Some(returned) = lost.body else { return Err(Outcome::Failed(lost.failure)) };
            (body, tries) = (returned, tries + 1);
            if lost.reach != Reach::Unread {
                may_have_run = Some(lost.failure.clone());
            }
            let tries_again = match lost.reach {
                Reach::Unread => was_kept || (protocol == Protocol::H2c && is_listening && tries < MAX_TRIES),
                Reach::Unknown => was_kept && is_repeatable,
                Reach::Answered => false,
            };
            if !tries_again && self.relay().is_some() {
                // No request kills an agent or a gateway, so one that may be repeated gets another chance.
                let may_repeat = is_repeatable && lost.reach != Reach::Answered && call.returns < MAX_RETURNS;
                return match may_have_run.filter(|_| !may_repeat) {
                    Some(failure) => Err(Outcome::Failed(failure)),
                    None => Ok(Reply::Declined(Verdict::Refused(Refusal::Unreachable), Some(body))),
                };
            }
            if !tries_again {
                // One that may be what killed this instance is not let loose on the next.
                let goes_back =
                    may_have_run.is_none() && call.returns < MAX_RETURNS && Box::pin(self.is_going()).await;
                return Err(if goes_back {
                    Outcome::NotStarted(body)
                } else {
                    Outcome::Failed(may_have_run.unwrap_or(lost.failure))
                });
            }
        }
    }

    async fn open(&self, protocol: Protocol) -> io::Result<Way> {
        Ok(match protocol {
            Protocol::Http1 => Way::Http1(Http1::Plain(Plain::new(self.connect().await?))),
            Protocol::H2c => Way::Http2(self.multiplexer.open(self.connect()).await?),
        })
    }

    async fn connect(&self) -> io::Result<TcpStream> {
        let stream = self.server.dialer.connect(self.server.port).await?;
        _ = stream.set_nodelay(true);
        Ok(stream)
    }

    async fn try_on(
        &self,
        way: Way,
        call: &Call<'_>,
        protocol: Protocol,
        body: RequestBody,
    ) -> Result<Reply, Lost> {
        let refused = |failure| Lost { failure, reach: Reach::Unread, body: None };
        let upload = Upload::new(body, self.relay().is_some());
        let build = || head::request(call, protocol, self.relay(), upload.outgoing()).map_err(refused);
        let mut is_sent = false;
        let mut carrier = match way {
            Way::Http1(Http1::Plain(mut plain)) => {
                is_sent = match upload.whole() {
                    Some(body) if self.relay().is_none() && head::is_ready_made(call) => {
                        plain.load(call.head, call.added, body)
                    }
                    Some(body) => plain.load(&build()?.into_parts().0, &[], body),
                    None => false,
                };
                if is_sent && let Some(reply) = plain.exchange().await {
                    self.pool.keep(Http1::Plain(plain));
                    return Ok(self.judge(reply, || upload.undo()));
                }
                let connection = Box::pin(plain.hand_over()).await;
                Carrier::Http1(connection.map_err(|error| refused(broken("cannot speak HTTP/1.1", &error)))?)
            }
            Way::Http1(Http1::Driven(connection)) => Carrier::Http1(connection),
            Way::Http2(stream) => Carrier::Http2(stream),
        };
        let mut request = build()?;
        if is_sent {
            request.headers_mut().clear();
            *request.body_mut() = Outgoing::Whole(Bytes::new());
        }
        let sent = match &mut carrier {
            Carrier::Http1(connection) => connection.send(request).await,
            Carrier::Http2(stream) => Box::pin(self.multiplexer.send(stream, request)).await,
        };
        match sent {
            Ok(reply) => Ok(match self.verdict(&reply) {
                Some(verdict) => Reply::Declined(verdict, upload.undo()),
                None => Reply::Begun { reply, carrier, upload },
            }),
            Err((error, reach)) => Err(upload.failure().map(refused).unwrap_or_else(|| {
                let what = match protocol {
                    Protocol::Http1 => "the container gave no reply in HTTP/1.1",
                    Protocol::H2c => "the container gave no reply in HTTP/2",
                };
                Lost { failure: broken(what, &error), reach, body: upload.undo() }
            })),
        }
    }

    fn judge(&self, reply: Response<Bytes>, body: impl FnOnce() -> Option<RequestBody>) -> Reply {
        match self.verdict(&reply) {
            Some(verdict) => Reply::Declined(verdict, body()),
            None => Reply::Whole(reply),
        }
    }

    fn verdict<B>(&self, reply: &Response<B>) -> Option<Verdict> {
        self.relay().and_then(|_| Verdict::of(reply.status(), reply.headers()))
    }

    /// Whether the instance is out of service, or is found to be within a moment.
    async fn is_going(&self) -> bool {
        let mut containers = self.server.containers.clone();
        let restarts = |all: &[ContainerState]| all.iter().map(|it| u64::from(it.restarts)).sum::<u64>();
        let before = restarts(&containers.borrow());
        let unready = async {
            let is_down = |all: &Vec<_>| restarts(all) != before || all.iter().any(|it| !it.is_ready);
            containers.wait_for(is_down).await.is_ok()
        };
        tokio::select! {
            () = self.closed.cancelled() => true,
            true = unready => true,
            () = tokio::time::sleep(DEATH_NOTICE) => false,
        }
    }
}

pub(super) fn broken(what: &str, error: &(dyn Error + 'static)) -> Failure {
    let causes = std::iter::successors(Some(error), |error| (*error).source());
    Failure::new(
        Reason::ConnectionFailed,
        causes.fold(what.to_owned(), |text, cause| format!("{text}: {cause}")),
    )
}
