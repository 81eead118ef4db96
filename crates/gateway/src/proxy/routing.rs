//! Finds a request's route and target, and all that is asked of it there.

use std::sync::Arc;

use hearth_dispatch::{Endpoint, ResponseBody, relay};
use hearth_model::{
    Cors, Destination, Failure, HeaderChoice, Https, ObjectRef, Program, Reason, Route, TARGET_HEADER,
    Visibility, host_of_port,
};
use http::header::ORIGIN;
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Method, Response};

use super::Proxy;
use crate::auth::{Guard, LOGIN_PATH, Login, Source};
use crate::forwarded::Peer;
use crate::internal::WITHIN_HEADER;
use crate::listen::Side;
use crate::routes::{Asked, Found, Snapshot};
use crate::tally::Tally;
use crate::trace::RequestTrace;
use crate::{forward, replies, spellings};

/// A request that has found its target.
pub struct Routed {
    pub endpoint: Arc<Endpoint>,
    pub id: HeaderValue,
    pub rewritten: Result<(), Failure>,
    /// The route's rule, and the caller's origin.
    pub cors: Option<(Arc<Cors>, Option<HeaderValue>)>,
    pub tally: Option<Arc<Tally>>,
    pub checks: Option<Box<(Vec<Arc<Guard>>, Source)>>,
    pub max_body: Option<u64>,
    /// As the route has it. `None` for the target's own route.
    pub path: Option<Arc<str>>,
    pub trace: Option<Box<RequestTrace>>,
}

/// Why a request goes to no target.
pub enum Unrouted {
    /// No route leads anywhere for it.
    Missed(Reason),
    Refused(Reason),
    Answered(Box<Response<ResponseBody>>),
    Login(Arc<Login>),
}

impl Proxy {
    pub(super) fn route(&self, head: &mut Parts, side: Side, peer: &Peer) -> Result<Routed, Unrouted> {
        let routes = self.routes.snapshot();
        let uri = head.uri.clone();
        let path = forward::decoded_path(&uri);
        let wanted =
            matches!(side, Side::Internal | Side::Workload).then(|| head.headers.remove(TARGET_HEADER));
        let (wanted, within) = (wanted.flatten(), within(head, side));
        let takes_it = |route: &Route| {
            route.methods.allow(&head.method)
                && wanted.as_ref().is_none_or(|it| route.owner.is_named(it.as_bytes()))
                && within.is_none_or(|it| *it == *route.owner.namespace)
        };
        let host = host(&routes, head, side, peer);
        let found = find(&routes, &host, &path, side, takes_it);
        let is_narrowed = wanted.is_some() || within.is_some();
        if let Some(login) = &routes.rules.login
            && (&head.method, &*path, is_narrowed) == (&Method::POST, LOGIN_PATH, false)
            // Another workload's own host may have such a path too.
            && !found.as_ref().is_ok_and(|it| it.route.host.is_some() && !login.covers(it.route))
        {
            self.refuse_in_the_clear(head, side, peer)?;
            return Err(Unrouted::Login(login.clone()));
        }
        let found = found
            .map_err(|reason| Unrouted::Missed(if is_narrowed { Reason::RouteNotFound } else { reason }))?;
        if let Some(answer) = self.answer_in_place(&found, head, side, peer) {
            return Err(Unrouted::Answered(answer.into()));
        }
        let guards = match (side, found.route.visibility) {
            // The operator calls by name, as triggers do.
            (Side::Internal, Visibility::Private) => Vec::new(),
            _ => {
                let (method, written_path, sees_private) = (&head.method, uri.path(), side != Side::Public);
                let asked = Asked { host: &host, method, path: &path, written_path, sees_private };
                routes.guards(&found, &asked).map_err(Unrouted::Refused)?
            }
        };
        if found.route.host.is_none() && guards.iter().any(|guard| guard.wants_credentials()) {
            self.refuse_in_the_clear(head, side, peer)?;
        }
        let house_limit = routes.rules.max_body.filter(|_| side == Side::Public);
        let max_body = guards.iter().filter_map(|guard| guard.max_body()).chain(house_limit).min();
        let checks = (!guards.is_empty()).then(|| Box::new((guards, Source::of(peer, &head.headers))));

        let Route { owner, destinations, cors, choice, request_headers, .. } = found.route;
        let chosen = choice.as_ref().and_then(|choice| chosen(choice, &head.headers));
        let target = chosen.or_else(|| Some(&pick(destinations, |total| fastrand::u64(..total))?.target));
        let endpoint = target.and_then(|it| self.dispatcher.resolve(it));
        let endpoint = endpoint.ok_or(Unrouted::Missed(Reason::RouteNotFound))?;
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
        let rewritten =
            forward::rewrite(head, &uri, &found, &endpoint.target, (side, peer), &id).and_then(|()| {
                let is_reserved = spellings::names_any(head.uri.path(), &conventions.reserved_paths)?;
                let refusal =
                    || Failure::new(Reason::RouteNotFound, "only hearth may call this path of the server");
                if is_reserved { Err(refusal()) } else { Ok(()) }
            });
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
        Ok(Routed { endpoint, id, rewritten, cors, tally: tally.flatten(), checks, max_body, path, trace })
    }

    fn refuse_in_the_clear(&self, head: &Parts, side: Side, peer: &Peer) -> Result<(), Unrouted> {
        let redirect = (side == Side::Public).then(|| self.routes.https.redirect_to_domain(head, peer));
        redirect.flatten().map_or(Ok(()), |answer| Err(Unrouted::Answered(answer.into())))
    }

    /// What comes before any credentials.
    fn answer_in_place(
        &self,
        found: &Found,
        head: &Parts,
        side: Side,
        peer: &Peer,
    ) -> Option<Response<ResponseBody>> {
        // A load balancer has none.
        let is_closed = found.route.host.is_none() && found.guard.is_some_and(|it| it.wants_credentials());
        if is_closed && replies::HEALTH_PATHS.contains(&head.uri.path()) {
            return replies::own_path(&head.method, "", head.uri.path());
        }
        let wants_https = side == Side::Public && found.route.https == Https::Redirect;
        wants_https.then(|| self.routes.https.redirect(head, peer))?
    }

    /// Whether a route for this very host takes the request, though it has nowhere to send it.
    pub(super) fn is_host_held(&self, head: &Parts, side: Side, peer: &Peer) -> bool {
        let routes = self.routes.snapshot();
        let takes_it = |route: &Route| route.host.is_some() && route.methods.allow(&head.method);
        find(&routes, &host(&routes, head, side, peer), head.uri.path(), side, takes_it).is_ok()
    }

    /// The rule that answers a preflight: that of the route which the request itself would take.
    pub(super) fn rule_for(
        &self,
        head: &Parts,
        asked: &Method,
        side: Side,
        peer: &Peer,
    ) -> Option<Arc<Cors>> {
        let (routes, path) = (self.routes.snapshot(), forward::decoded_path(&head.uri));
        let host = host(&routes, head, side, peer);
        let taken = find(&routes, &host, &path, side, |route| route.methods.allow(asked));
        let found = taken.or_else(|_| find(&routes, &host, &path, side, |route| route.cors.is_some()));
        let route = found.ok()?.route;
        route.cors.clone().filter(|_| within(head, side).is_none_or(|it| *it == *route.owner.namespace))
    }
}

/// The last is the one that a proxy of ours has added.
fn within(head: &Parts, side: Side) -> Option<&HeaderValue> {
    (side == Side::Internal).then(|| head.headers.get_all(WITHIN_HEADER).into_iter().next_back())?
}

fn host(routes: &Snapshot, head: &Parts, side: Side, peer: &Peer) -> String {
    match side {
        Side::Port(port) => host_of_port(port),
        _ if routes.has_hosts() => routes.qualified(forward::host_name(head), peer.namespace.as_deref()),
        _ => String::new(),
    }
}

fn find<'a>(
    routes: &'a Snapshot,
    host: &str,
    path: &'a str,
    side: Side,
    accepts: impl Fn(&Route) -> bool,
) -> Result<Found<'a>, Reason> {
    if let Side::Port(_) = side {
        let is_its_own = |route: &Route| route.host.is_some() && accepts(route);
        return routes.find(host, path, &is_its_own, true).map_err(|_| Reason::RouteNotFound);
    }
    routes.find(host, path, &accepts, side != Side::Public)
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
