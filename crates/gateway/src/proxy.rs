//! One request, from its route to its reply.

use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use hearth_dispatch::{BoxError, Dispatcher, Endpoint, relay};
use hearth_model::{
    BasicAuth, Cors, Destination, Failure, HeaderChoice, HttpConventions, ObjectRef, Program, Reason, Route,
    TARGET_HEADER, host_of_port,
};
use hearth_otlp::Tracer;
use http::header::{ORIGIN, WWW_AUTHENTICATE};
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Method, Request, Response};
use http_body::Body;

use crate::auth::{self, Doorkeeper};
use crate::forwarded::Peer;
use crate::listen::Side;
use crate::meter::Meter;
use crate::replies::{self, Audience};
use crate::reply_body::{Ending, ReplyBody};
use crate::request_log::LogEntry;
use crate::routes::{Found, RouteTable, Snapshot};
use crate::tally::Tally;
use crate::trace::RequestTrace;
use crate::{cors, forward, grpc};

pub struct Proxy {
    pub routes: Arc<RouteTable>,
    pub dispatcher: Dispatcher,
    pub doorkeeper: Doorkeeper,
    pub tracer: OnceLock<Tracer>,
}

/// A request that has found its target.
struct Routed {
    endpoint: Arc<Endpoint>,
    id: HeaderValue,
    rewritten: Result<(), Failure>,
    /// The route's rule, and the caller's origin.
    cors: Option<(Arc<Cors>, Option<HeaderValue>)>,
    tally: Option<Arc<Tally>>,
    auth: Option<Arc<BasicAuth>>,
    /// As the route has it. `None` for the target's own route.
    path: Option<Arc<str>>,
    trace: Option<Box<RequestTrace>>,
}

impl Proxy {
    pub async fn handle<B>(&self, mut head: Parts, body: B, side: Side, peer: &Peer) -> Response<ReplyBody>
    where
        B: Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
    {
        let audience = Audience { is_operator: side == Side::Internal, is_grpc: grpc::is_call(&head) };
        let refuse = |reason: Reason| {
            replies::failure(&reason.into(), None, &forward::new_request_id(), None, audience)
        };
        if let Some(rule) =
            cors::preflight_method(&head).and_then(|asked| self.rule_for(&head, &asked, side, peer))
        {
            let answer = cors::preflight(&rule, head.headers.get(ORIGIN));
            return answer.unwrap_or_else(|| refuse(Reason::OriginNotAllowed)).map(Into::into);
        }
        let routed = self.route(&mut head, side, peer);
        let Routed { endpoint, id, rewritten, cors, tally, auth, path, mut trace } = match routed {
            Ok(routed) => routed,
            Err(reason) => {
                let (host, path) = (forward::host_name(&head), head.uri.path());
                // The other paths stay, since the gateway's own name may be in such a domain too.
                let wants_workload = path == "/" && self.routes.is_in_workload_domain(&host);
                return replies::own_path(&head.method, &host, path)
                    .filter(|_| !wants_workload && !self.is_host_held(&head, side, peer))
                    .unwrap_or_else(|| refuse(reason))
                    .map(Into::into);
            }
        };
        let probe = replies::probe(&endpoint.target, &head.headers);
        let meter = probe.is_none().then(|| Meter::begin(endpoint.clone(), &head.method, path));
        if let Some(auth) = auth
            && let Err(reason) = self.doorkeeper.admit(&auth, &mut head.headers).await
        {
            meter.and_then(|meter| meter.replied(HttpConventions::default_status(reason), Some(reason)));
            let (failure, trace_id) = (Failure::from(reason), trace.as_ref().map(|trace| trace.id()));
            let mut response = replies::failure(&failure, None, &id, trace_id, audience);
            trace.iter_mut().for_each(|trace| trace.replied(response.status(), Some(&failure)));
            let headers = response.headers_mut();
            headers
                .extend((reason == Reason::Unauthorized).then(|| (WWW_AUTHENTICATE, auth::challenge(&auth))));
            cors.inspect(|(rule, origin)| cors::apply(rule, origin.as_ref(), headers));
            return response.map(Into::into);
        }
        let mut entry =
            LogEntry::begin(&endpoint, &mut head, body.size_hint().exact(), peer.address, probe.is_some());
        let result = match (rewritten, probe) {
            (Err(failure), _) => Err(failure),
            (Ok(()), Some(answer)) => answer,
            (Ok(()), None) => self.dispatcher.invoke(&endpoint, Request::from_parts(head, body)).await,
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

    /// Whether a route for this very host takes the request, though it has nowhere to send it.
    fn is_host_held(&self, head: &Parts, side: Side, peer: &Peer) -> bool {
        let takes_it = |route: &Route| route.host.is_some() && route.methods.allow(&head.method);
        find(&self.routes.snapshot(), head, head.uri.path(), side, peer, takes_it).is_ok()
    }

    /// The rule that answers a preflight: that of the route which the request itself would take.
    fn rule_for(&self, head: &Parts, asked: &Method, side: Side, peer: &Peer) -> Option<Arc<Cors>> {
        let (routes, path) = (self.routes.snapshot(), forward::decoded_path(&head.uri));
        let taken = find(&routes, head, &path, side, peer, |route| route.methods.allow(asked));
        let found = taken.or_else(|_| find(&routes, head, &path, side, peer, |route| route.cors.is_some()));
        found.ok()?.route.cors.clone()
    }

    fn route(&self, head: &mut Parts, side: Side, peer: &Peer) -> Result<Routed, Reason> {
        let routes = self.routes.snapshot();
        let uri = head.uri.clone();
        let path = forward::decoded_path(&uri);
        let wanted =
            matches!(side, Side::Internal | Side::Workload).then(|| head.headers.remove(TARGET_HEADER));
        let wanted = wanted.flatten();
        let is_wanted = |route: &Route| wanted.as_ref().is_none_or(|it| route.owner.is_named(it.as_bytes()));
        let takes_it = |route: &Route| route.methods.allow(&head.method) && is_wanted(route);
        let found = find(&routes, head, &path, side, peer, takes_it)
            .map_err(|reason| if wanted.is_some() { Reason::RouteNotFound } else { reason })?;
        // `/open/../guarded` must not reach a workload by an open route.
        let auth = found.route.auth.clone().or_else(|| {
            find(&routes, head, &forward::resolved_path(&path)?, side, peer, takes_it)
                .ok()?
                .route
                .auth
                .clone()
        });
        let Route { owner, destinations, cors, choice, request_headers, .. } = found.route;
        let chosen = choice.as_ref().and_then(|choice| chosen(choice, &head.headers));
        let target = chosen.or_else(|| Some(&pick(destinations, |total| fastrand::u64(..total))?.target));
        let endpoint = target.and_then(|it| self.dispatcher.resolve(it)).ok_or(Reason::RouteNotFound)?;
        let conventions = &endpoint.target.conventions;
        let begin = |tracer| RequestTrace::begin(tracer, head, found.route, &endpoint.target, peer);
        let mut trace = self.tracer.get().and_then(begin);
        let id = forward::request_id(&head.headers, conventions)
            .or_else(|| trace.as_ref()?.new_request_id())
            .unwrap_or_else(forward::new_request_id);
        trace.iter_mut().for_each(|trace| trace.identify(&id));
        let cors = cors.clone().map(|rule| (rule, head.headers.get(ORIGIN).cloned()));
        let tally = (destinations.len() > 1 && chosen.is_none())
            .then(|| routes.tally(owner, &endpoint.target.name).cloned());
        let rewritten = forward::rewrite(head, &uri, &found, conventions, peer, &id);
        for (name, value) in request_headers {
            match chosen {
                None => _ = head.headers.try_insert(name, value.clone()),
                Some(_) => _ = head.headers.remove(name),
            }
        }
        if endpoint.target.workload.as_ref().is_ok_and(|it| matches!(it.program, Program::Remote(_))) {
            _ = head.headers.try_insert(relay::CALLER, peer.with_port());
        }
        let path = (*owner != endpoint.target.name).then(|| found.route.path.template().shared_text());
        Ok(Routed { endpoint, id, rewritten, cors, tally: tally.flatten(), auth, path, trace })
    }
}

fn find<'a>(
    routes: &'a Snapshot,
    head: &Parts,
    path: &'a str,
    side: Side,
    peer: &Peer,
    accepts: impl Fn(&Route) -> bool,
) -> Result<Found<'a>, Reason> {
    if let Side::Port(port) = side {
        let is_its_own = |route: &Route| route.host.is_some() && accepts(route);
        return routes.find(&host_of_port(port), path, &is_its_own, true).map_err(|_| Reason::RouteNotFound);
    }
    let host = if routes.has_hosts() { forward::host_name(head) } else { String::new() };
    let host = routes.qualified(host, peer.namespace.as_deref());
    routes.find(&host, path, &accepts, side != Side::Public)
}

fn chosen<'a>(choice: &'a HeaderChoice, headers: &HeaderMap) -> Option<&'a ObjectRef> {
    let wanted = headers.get(&choice.header)?;
    choice.targets.iter().find(|(value, _)| value == wanted).map(|(_, target)| target)
}

/// `roll` returns a number below the one that it is given.
fn pick(destinations: &[Destination], roll: impl FnOnce(u64) -> u64) -> Option<&Destination> {
    let total: u64 = destinations.iter().map(|destination| u64::from(destination.weight)).sum();
    let rolled = (total > 0).then(|| roll(total))?;
    let mut reached = 0;
    destinations.iter().find(|destination| {
        reached += u64::from(destination.weight);
        rolled < reached
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn destinations_are_picked_in_proportion_to_their_weights() {
        let to = |name, weight| Destination { target: ObjectRef::new("functions", "default", name), weight };
        let destinations = [to("a", 1), to("never", 0), to("b", 2)];
        let picked = [0, 1, 2].map(|rolled| pick(&destinations, |_| rolled).unwrap().target.name.to_string());
        assert_eq!(picked, ["a", "b", "b"]);
        assert_eq!(pick(&destinations[1..2], |_| 0), None);
    }
}
