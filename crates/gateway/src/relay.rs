//! The receiving end of a [relay](hearth_dispatch::relay): an agent's data port, or a gateway's peer port.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use bytes::Bytes;
use hearth_dispatch::relay::{self, Hop, Pass, Refusal, Verdict, trunk};
use hearth_dispatch::{BoxError, Dispatcher, Endpoint, ResponseBody};
use hearth_model::{Digest, Failure, ObjectRef, Reason};
use hearth_otlp::Tracer;
use http::request::Parts;
use http::{HeaderValue, Request, Response, StatusCode};
use http_body::Body;
use http_body_util::Full;
use hyper::body::Incoming;
use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::CancellationToken;

use crate::connection::{Answerer, AnyBody, Connections, Manner};
use crate::forwarded::Peer;
use crate::linger::Lingering;
use crate::reply_body::{Ending, ReplyBody};
use crate::request_log::{CALLER_LEFT, LogEntry};
use crate::trace::RequestTrace;
use crate::{forward, grpc};

/// Senders that have called for nothing in this long have heard of the drain.
const QUIET: Duration = Duration::from_millis(250);
const MAX_QUIET_WAITS: u32 = 8;

type Door = Box<dyn Fn(&ObjectRef, Digest) -> Result<Arc<Endpoint>, Refusal> + Send + Sync>;
type OnServed = Arc<dyn Fn(StatusCode, Duration) + Send + Sync>;

#[derive(Clone)]
pub struct RelayListener {
    inner: Arc<Inner>,
    on_served: Option<OnServed>,
    tracer: Option<Tracer>,
}

struct Inner {
    hop: Hop,
    key: String,
    dispatcher: Dispatcher,
    door: Door,
    connections: Connections,
    is_draining: AtomicBool,
    has_refused: AtomicBool,
}

/// Tells of a request when it ends, however it ends.
pub struct Served {
    /// `None` if it was handed back.
    status: Option<StatusCode>,
    arrived: Instant,
    tell: OnServed,
}

impl RelayListener {
    /// `door` is asked, for each request that has the key, where its target and version are served.
    pub fn new(
        hop: Hop,
        key: &str,
        dispatcher: Dispatcher,
        door: impl Fn(&ObjectRef, Digest) -> Result<Arc<Endpoint>, Refusal> + Send + Sync + 'static,
    ) -> Self {
        let (key, door) = (key.to_owned(), Box::new(door));
        let (connections, is_draining, has_refused) = Default::default();
        let inner = Inner { hop, key, dispatcher, door, connections, is_draining, has_refused };
        Self { inner: Arc::new(inner), on_served: None, tracer: None }
    }

    /// Is told the status and the duration of each request that was not refused.
    pub fn on_served(self, tell: impl Fn(StatusCode, Duration) + Send + Sync + 'static) -> Self {
        Self { on_served: Some(Arc::new(tell)), ..self }
    }

    /// Goes on with the traces that the sender records.
    pub fn traced(self, tracer: Option<Tracer>) -> Self {
        Self { tracer, ..self }
    }

    /// Returns, closing the listener, late in a drain.
    pub async fn serve(self, listener: TcpListener) {
        self.inner
            .connections
            .accept(listener, self.clone(), Manner::Relayed(self.inner.hop), |_| None)
            .await;
    }

    /// Refuses further requests, and waits for those in flight.
    pub async fn drain(&self) {
        self.inner.is_draining.store(true, Relaxed);
        // A close could cross a request on its way, and the sender could not tell whether that had run.
        for _ in 0..MAX_QUIET_WAITS {
            tokio::time::sleep(QUIET).await;
            if !self.inner.has_refused.swap(false, Relaxed) {
                break;
            }
        }
        self.inner.connections.drain().await;
    }

    fn admit(&self, pass: Option<&Pass>) -> Result<Arc<Endpoint>, Refusal> {
        let Inner { door, is_draining, has_refused, .. } = &*self.inner;
        // With another key, the process that was meant has gone for good.
        let Pass { target, version } = pass.ok_or(Refusal::Draining)?;
        if is_draining.load(Relaxed) {
            has_refused.store(true, Relaxed);
            return Err(Refusal::Draining);
        }
        door(target, *version)
    }

    /// An agent has one instance. What that never saw may do better in another pod.
    fn verdict(&self, failure: Failure) -> Verdict {
        match (self.inner.hop, failure.reason) {
            (Hop::Agent, Reason::QueueTimeout | Reason::CapacityExceeded) => Verdict::Refused(Refusal::Full),
            (Hop::Agent, Reason::RuntimeUnavailable | Reason::RouteNotFound) => {
                Verdict::Refused(Refusal::Draining)
            }
            _ => Verdict::Failed(failure),
        }
    }

    fn begin_log(
        &self,
        endpoint: &Arc<Endpoint>,
        head: &mut Parts,
        length: Option<u64>,
        peer: &Peer,
    ) -> Option<Box<LogEntry>> {
        let caller = match self.inner.hop {
            Hop::Agent => head.headers.remove(relay::CALLER),
            Hop::Gateway => head.headers.get(relay::CALLER).cloned(),
        };
        endpoint.target.conventions.request_log.as_ref()?;
        let caller = caller.and_then(|caller| caller.to_str().ok()?.parse().ok());
        LogEntry::begin(endpoint, head, length, caller.unwrap_or(peer.address), false)
    }

    /// `head` is as the first gateway left it.
    async fn pass_on<B>(
        &self,
        pass: Option<&Pass>,
        mut head: Parts,
        body: B,
        peer: &Peer,
    ) -> Response<ReplyBody>
    where
        B: Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
    {
        let endpoint = match self.admit(pass) {
            Ok(endpoint) => endpoint,
            Err(refusal) => return own_reply(Verdict::Refused(refusal)),
        };
        let (conventions, is_grpc) = (&endpoint.target.conventions, grpc::is_call(&head));
        let mut entry = self.begin_log(&endpoint, &mut head, body.size_hint().exact(), peer);
        let mut served = self.on_served.clone().map(Served::begin);
        let mut trace =
            self.tracer.as_ref().and_then(|it| RequestTrace::resume(it, &mut head, &endpoint.target));

        let result = self.inner.dispatcher.invoke(&endpoint, Request::from_parts(head, body)).await;
        let result = result.map_err(|failure| self.verdict(failure));
        let status = match &result {
            Ok(response) => Some(response.status()),
            Err(Verdict::Failed(failure)) => Some(conventions.status(failure.reason)),
            Err(Verdict::Refused(_)) => None,
        };
        served.iter_mut().for_each(|served| served.status = status);
        entry.iter_mut().for_each(|entry| match status {
            Some(status) => entry.record.status = status,
            None => entry.is_void = true,
        });
        trace.iter_mut().for_each(|trace| match (status, &result) {
            (Some(status), Err(Verdict::Failed(failure))) => trace.replied(status, Some(failure)),
            (Some(status), _) => trace.replied(status, None),
            (None, _) => trace.is_void = true,
        });
        let mut response = match result {
            Ok(response) => response,
            Err(verdict) => return own_reply(verdict),
        };
        response.headers_mut().remove(relay::HEADER);
        // A failure after the head cannot be carried, so it is worded here.
        let ending = Ending::of(&response, conventions, is_grpc);
        response.map(|body| {
            let mut body = ReplyBody::new(body, ending, entry).traced(trace);
            body.served = served;
            body
        })
    }
}

impl Answerer for RelayListener {
    async fn answer(&self, request: Request<Incoming>, peer: &Peer) -> Response<AnyBody> {
        let (mut head, body) = request.into_parts();
        let body = Lingering::new(&head, body).coming_anyway();
        let pass = head.headers.remove(relay::HEADER).and_then(|value| Pass::read(&value, &self.inner.key));
        forward::unify(&mut head);
        relay::restore(&mut head);
        self.pass_on(pass.as_ref(), head, body, peer).await.map(AnyBody::Left)
    }

    async fn serve_trunk(&self, stream: TcpStream, peer: &Peer, draining: &CancellationToken) {
        let admit = |shown: &HeaderValue| {
            let pass = Pass::read(shown, &self.inner.key)?;
            Some(OnTrunk { listener: self.clone(), pass, peer: peer.clone() })
        };
        trunk::serve(stream, draining, admit).await;
    }
}

struct OnTrunk {
    listener: RelayListener,
    pass: Pass,
    peer: Peer,
}

impl trunk::Caller for OnTrunk {
    type Body = ReplyBody;

    fn answer(&self, request: Request<Bytes>) -> impl Future<Output = Response<ReplyBody>> + Send {
        let (mut head, body) = request.into_parts();
        // Only the first caller can have sent these.
        [relay::HEADER, relay::NOTES].iter().for_each(|name| _ = head.headers.remove(name));
        self.listener.pass_on(Some(&self.pass), head, Full::new(body), &self.peer)
    }
}

fn own_reply(verdict: Verdict) -> Response<ReplyBody> {
    verdict.into_reply().map(|body| ResponseBody::from(body).into())
}

impl Served {
    fn begin(tell: OnServed) -> Box<Self> {
        Box::new(Self { status: StatusCode::from_u16(CALLER_LEFT).ok(), arrived: Instant::now(), tell })
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        if let Some(status) = self.status {
            (self.tell)(status, self.arrived.elapsed());
        }
    }
}
