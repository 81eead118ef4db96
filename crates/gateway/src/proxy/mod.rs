//! One request, from its route to its reply.

mod body_limit;
mod routing;

use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use hearth_dispatch::{BoxError, Dispatcher, ResponseBody};
use hearth_model::{Failure, HttpConventions, Reason};
use hearth_otlp::Tracer;
use http::header::ORIGIN;
use http::request::Parts;
use http::{Request, Response};
use http_body::Body;
use routing::{Routed, Unrouted};

use crate::auth::{Doorkeeper, Refusal, Source};
use crate::forwarded::Peer;
use crate::listen::Side;
use crate::meter::Meter;
use crate::replies::{self, Audience};
use crate::reply_body::{Ending, ReplyBody};
use crate::request_log::LogEntry;
use crate::routes::RouteTable;
use crate::{cors, forward, grpc};

pub struct Proxy {
    pub routes: Arc<RouteTable>,
    pub tracer: OnceLock<Tracer>,
    dispatcher: Dispatcher,
    doorkeeper: Doorkeeper,
}

impl Proxy {
    pub fn new(routes: Arc<RouteTable>, dispatcher: Dispatcher) -> Self {
        Self { routes, dispatcher, tracer: OnceLock::new(), doorkeeper: Doorkeeper::default() }
    }

    pub async fn handle<B>(&self, mut head: Parts, body: B, side: Side, peer: &Peer) -> Response<ReplyBody>
    where
        B: Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
    {
        let audience = Audience { is_operator: side == Side::Internal, is_grpc: grpc::is_call(&head) };
        if !forward::has_sound_host(&head) {
            return refuse(Reason::BadRequest.into(), audience).map(Into::into);
        }
        if let Some(rule) =
            cors::preflight_method(&head).and_then(|asked| self.rule_for(&head, &asked, side, peer))
        {
            let answer = cors::preflight(&rule, head.headers.get(ORIGIN));
            return answer
                .unwrap_or_else(|| refuse(Reason::OriginNotAllowed.into(), audience))
                .map(Into::into);
        }
        let Routed { endpoint, id, rewritten, cors, tally, checks, max_body, path, mut trace } =
            match self.route(&mut head, side, peer) {
                Ok(routed) => routed,
                Err(why) => {
                    let answer = Box::pin(self.answer_unrouted(why, head, body, (side, peer), audience));
                    return answer.await.map(Into::into);
                }
            };
        let probe = replies::probe(&endpoint.target, &head.headers);
        let meter = probe.is_none().then(|| Meter::begin(endpoint.clone(), &head.method, path));
        let mut refusal = match &checks {
            Some(checks) => {
                Box::pin(self.doorkeeper.admit(&checks.0, &checks.1, &mut head.headers)).await.err()
            }
            None => None,
        };
        let length = body.size_hint().exact();
        let passed_limit = max_body.filter(|limit| refusal.is_none() && length.is_some_and(|it| it > *limit));
        refusal = refusal.or(passed_limit.map(|_| Reason::BodyTooLarge.into()));
        // It is no part of the workload's log, nor of a canary's judgement.
        if let Some(Refusal { reason, headers: added }) = refusal {
            meter.and_then(|meter| meter.replied(HttpConventions::default_status(reason), Some(reason)));
            let failure = passed_limit.map_or_else(|| Failure::from(reason), body_limit::too_large);
            let trace_id = trace.as_ref().map(|trace| trace.id());
            let mut response = replies::failure(&failure, None, &id, trace_id, audience);
            trace.iter_mut().for_each(|trace| trace.replied(response.status(), Some(&failure)));
            let headers = response.headers_mut();
            headers.extend(added);
            cors.inspect(|(rule, origin)| cors::apply(rule, origin.as_ref(), headers));
            return response.map(Into::into);
        }
        let mut entry = LogEntry::begin(&endpoint, &mut head, length, peer.address, probe.is_some());
        let request = Request::from_parts(head, body);
        let result = match (rewritten, probe, max_body.filter(|_| length.is_none())) {
            (Err(failure), ..) => Err(failure),
            (Ok(()), Some(answer), _) => answer,
            (Ok(()), None, None) => self.dispatcher.invoke(&endpoint, request).await,
            (Ok(()), None, Some(limit)) => {
                Box::pin(body_limit::invoke(&self.dispatcher, &endpoint, request, limit)).await
            }
        };
        let conventions = &endpoint.target.conventions;
        // A failure counts as one even where gRPC has it sent with status 200.
        let status =
            result.as_ref().map_or_else(|failure| conventions.status(failure.reason), Response::status);
        tally.inspect(|tally| tally.count(status));
        let meter = meter.and_then(|meter| meter.replied(status, result.as_ref().err().map(|it| it.reason)));
        entry.iter_mut().for_each(|entry| entry.record.status = status);
        trace.iter_mut().for_each(|trace| trace.replied(status, result.as_ref().err()));
        let trace_id = trace.as_ref().map(|trace| trace.id());
        let mut response = result
            .unwrap_or_else(|failure| replies::failure(&failure, Some(conventions), &id, trace_id, audience));
        _ = response.headers_mut().try_entry(&conventions.request_id_header).map(|it| it.or_try_insert(id));
        if let Some((rule, origin)) = cors {
            cors::apply(&rule, origin.as_ref(), response.headers_mut());
        }
        let ending = Ending::of(&response, conventions, audience.is_grpc);
        response.map(|body| ReplyBody::new(body, ending, entry).metered(meter).traced(trace))
    }

    async fn answer_unrouted(
        &self,
        why: Unrouted,
        head: Parts,
        body: impl Body<Data = Bytes, Error: Into<BoxError>>,
        (side, peer): (Side, &Peer),
        audience: Audience,
    ) -> Response<ResponseBody> {
        match why {
            Unrouted::Answered(answer) => *answer,
            Unrouted::Refused(reason) => refuse(reason.into(), audience),
            Unrouted::Login(login) => {
                let token = self.doorkeeper.log_in(&login, body, &Source::of(peer, &head.headers)).await;
                token.map_or_else(|refusal| refuse(refusal, audience), |token| replies::new_token(&token))
            }
            Unrouted::Missed(reason) => {
                let (host, path) = (forward::host_name(&head), head.uri.path());
                // The other paths stay, since the gateway's own name may be in such a domain too.
                let wants_workload = path == "/" && self.routes.is_in_workload_domain(&host);
                replies::own_path(&head.method, &host, path)
                    .filter(|_| !wants_workload && !self.is_host_held(&head, side, peer))
                    .unwrap_or_else(|| refuse(reason.into(), audience))
            }
        }
    }
}

fn refuse(Refusal { reason, headers }: Refusal, audience: Audience) -> Response<ResponseBody> {
    let mut response = replies::failure(&reason.into(), None, &forward::new_request_id(), None, audience);
    response.headers_mut().extend(headers);
    response
}
