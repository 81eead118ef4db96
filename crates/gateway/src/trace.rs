//! Records a request's spans when it ends, however it ends.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use hearth_dispatch::{Itinerary, Stages};
use hearth_model::{Failure, ObjectRef, Reason, Route, Target};
use hearth_otlp::{Attributes, Context, Kind, Span, SpanId, TraceId, Tracer};
use http::header::USER_AGENT;
use http::request::Parts;
use http::{HeaderName, HeaderValue, Method, StatusCode, Version};

use crate::forward;
use crate::forwarded::Peer;
use crate::request_log::CALLER_LEFT;

/// Room for most stack traces.
const MAX_DETAIL_BYTES: usize = 4 << 10;
const METHODS: [&str; 9] = ["GET", "POST", "PUT", "DELETE", "HEAD", "OPTIONS", "PATCH", "CONNECT", "TRACE"];
/// A trigger's call is a CloudEvent, so these say which trigger it was, and for what.
static FROM_HEADERS: [(&str, HeaderName); 5] = [
    ("user_agent.original", USER_AGENT),
    ("cloudevents.event_id", HeaderName::from_static("ce-id")),
    ("cloudevents.event_source", HeaderName::from_static("ce-source")),
    ("cloudevents.event_type", HeaderName::from_static("ce-type")),
    ("cloudevents.event_subject", HeaderName::from_static("ce-subject")),
];

/// Exists only for a request that is sampled.
pub struct RequestTrace {
    tracer: Tracer,
    context: Context,
    parent: Option<SpanId>,
    /// The span that the instance is told is its parent.
    call: SpanId,
    state: Option<Arc<str>>,
    name: String,
    target: ObjectRef,
    attributes: Attributes,
    /// By both clocks, so that a change of the date bends no span.
    arrived: (Instant, SystemTime),
    itinerary: Itinerary,
    /// `None` until the reply begins.
    status: Option<StatusCode>,
    failure: Option<Failure>,
    /// The request was handed back, and has its spans where it is served.
    pub is_void: bool,
}

impl RequestTrace {
    /// `head` is as the caller sent it. It gets the context for the function, sampled or not.
    pub fn begin(
        tracer: &Tracer,
        head: &mut Parts,
        route: &Route,
        target: &Target,
        peer: &Peer,
    ) -> Option<Box<Self>> {
        if target.conventions.probes.as_ref().is_some_and(|probes| head.headers.contains_key(&probes.header))
        {
            return None;
        }
        let (context, parent) = tracer.begin(&head.headers);
        if !context.is_sampled {
            tracer.pass_on(context, &mut head.headers);
            return None;
        }
        let (host, path) = (route.host.as_deref().unwrap_or_default(), route.path.template().as_str());
        let name = format!("{} {host}{path}", known(&head.method).unwrap_or("HTTP"));
        let mut trace = Self::new(tracer, (context, parent), name, head, target);
        let attributes = &mut trace.attributes;
        attributes.add("http.route", path);
        attributes.add("url.scheme", "http");
        // With no query, where callers put keys.
        attributes.add("url.path", head.uri.path());
        attributes.add("server.address", forward::host_name(head).as_str());
        attributes.add("client.address", peer.address.ip().to_string().as_str());
        attributes.add("network.protocol.version", version(head.version));
        for (key, header) in &FROM_HEADERS {
            attributes.add_any(key, head.headers.get(header).and_then(|value| value.to_str().ok()));
        }
        Some(trace)
    }

    /// For a request that another gateway has relayed.
    pub fn resume(tracer: &Tracer, head: &mut Parts, target: &Target) -> Option<Box<Self>> {
        let mut trace = Self::new(tracer, tracer.resume(&head.headers)?, "relayed".to_owned(), head, target);
        head.headers.get(&target.conventions.request_id_header).inspect(|id| trace.identify(id));
        Some(trace)
    }

    fn new(
        tracer: &Tracer,
        (context, parent): (Context, Option<SpanId>),
        name: String,
        head: &mut Parts,
        target: &Target,
    ) -> Box<Self> {
        let (call, itinerary) = (SpanId::random(), Itinerary::default());
        let state = tracer.state(&head.headers, context.trace);
        tracer.pass_on(Context { span: call, ..context }, &mut head.headers);
        head.extensions.insert(itinerary.clone());
        let mut attributes = Attributes::of(&target.name);
        attributes.add("http.request.method", known(&head.method).unwrap_or("_OTHER"));
        Box::new(Self {
            tracer: tracer.clone(),
            context,
            parent,
            call,
            state,
            name,
            target: target.name.clone(),
            attributes,
            arrived: (Instant::now(), SystemTime::now()),
            itinerary,
            status: None,
            failure: None,
            is_void: false,
        })
    }

    pub fn id(&self) -> TraceId {
        self.context.trace
    }

    /// For a request that came with none.
    pub fn new_request_id(&self) -> Option<HeaderValue> {
        self.context.to_request_id().try_into().ok()
    }

    pub fn identify(&mut self, request_id: &HeaderValue) {
        self.attributes.add_any("faas.invocation_id", request_id.to_str().ok());
    }

    pub fn replied(&mut self, status: StatusCode, failure: Option<&Failure>) {
        self.status = Some(status);
        failure.inspect(|failure| self.failed(failure));
    }

    /// Also after the reply has begun.
    pub fn failed(&mut self, failure: &Failure) {
        let detail = failure.without_output();
        let detail = &detail[..detail.floor_char_boundary(MAX_DETAIL_BYTES)];
        self.failure = Some(Failure::new(failure.reason, detail));
    }

    fn spans(&mut self, stages: Stages, now: Instant) -> Vec<Span> {
        let name = std::mem::take(&mut self.name);
        let mut request = self.span(name, self.context.span, self.parent, self.arrived.0..now);
        (request.kind, request.attributes) = (Kind::Server, std::mem::take(&mut self.attributes));
        request.attributes.add("http.response.status_code", self.status.map_or(CALLER_LEFT, u16::from));
        let mut spans = Vec::with_capacity(4);
        if let Some(queued) = stages.queued {
            self.add_stages(&mut spans, queued, stages, now);
        }
        self.judge(&mut request, spans.is_empty());
        spans.push(request);
        spans
    }

    /// The one in which the request ended has the failure's detail.
    fn add_stages(&self, spans: &mut Vec<Span>, queued: Instant, stages: Stages, now: Instant) {
        let (request, queue) = (Some(self.context.span), SpanId::random());
        let wait = |until| self.stage("queue", queue, request, queued..until);
        let cold_start = |time| self.stage("cold start", SpanId::random(), Some(queue), time);
        let Some(departure) = stages.departure else {
            let mut wait = wait(now);
            self.judge(&mut wait, !stages.start_failed);
            spans.push(wait);
            if stages.start_failed {
                let mut start = cold_start(queued..now);
                self.judge(&mut start, true);
                spans.push(start);
            }
            return;
        };
        let mut call;
        if departure.is_relay {
            call = self.stage("relay", self.call, request, queued..now);
        } else {
            spans.push(wait(departure.at));
            // Of a start that began for another request, only what this one waited for.
            let waited = departure.start.map(|it| it.start.max(queued)..it.end).filter(|it| !it.is_empty());
            call = self.stage("handler", self.call, request, departure.at..now);
            call.attributes.add("faas.coldstart", waited.is_some());
            call.attributes.add_any("faas.instance", departure.instance.clone());
            spans.extend(waited.map(cold_start).map(|mut start| {
                start.attributes.add_any("faas.instance", departure.instance);
                start
            }));
        }
        call.kind = Kind::Client;
        self.judge(&mut call, true);
        spans.push(call);
    }

    /// What the caller did wrong is no error of the server's.
    fn judge(&self, span: &mut Span, shows_detail: bool) {
        let (kind, message) = match (&self.failure, self.status) {
            (Some(Failure { reason: Reason::Unauthorized | Reason::BadRequest, .. }), _) => return,
            (Some(Failure { reason, detail, .. }), _) => {
                let name = serde_json::json!(reason).as_str().unwrap_or_default().to_owned();
                (name, if shows_detail { detail } else { reason.summary() })
            }
            (None, Some(status)) if status.is_server_error() => (status.as_str().to_owned(), ""),
            (None, _) => return,
        };
        span.attributes.add("error.type", kind.as_str());
        span.error = Some(message.to_owned());
    }

    fn stage(&self, name: &'static str, id: SpanId, parent: Option<SpanId>, time: Range<Instant>) -> Span {
        Span { attributes: Attributes::of(&self.target), ..self.span(name, id, parent, time) }
    }

    fn span(
        &self,
        name: impl Into<Cow<'static, str>>,
        id: SpanId,
        parent: Option<SpanId>,
        time: Range<Instant>,
    ) -> Span {
        let date = |instant: Instant| self.arrived.1 + (instant - self.arrived.0);
        Span {
            trace: self.context.trace,
            id,
            parent,
            state: self.state.clone(),
            name: name.into(),
            kind: Kind::Internal,
            time: date(time.start)..date(time.end),
            attributes: Attributes::default(),
            error: None,
        }
    }
}

impl Drop for RequestTrace {
    fn drop(&mut self) {
        if !self.is_void {
            let spans = self.spans(self.itinerary.take(), Instant::now());
            self.tracer.record(spans);
        }
    }
}

/// Others would let a caller choose the names of spans.
fn known(method: &Method) -> Option<&'static str> {
    METHODS.into_iter().find(|name| *name == method.as_str())
}

fn version(version: Version) -> &'static str {
    match version {
        Version::HTTP_10 => "1.0",
        Version::HTTP_2 => "2",
        _ => "1.1",
    }
}
