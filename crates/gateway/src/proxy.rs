//! One request, from its route to its reply.

use std::sync::Arc;

use hearth_dispatch::{Dispatcher, Endpoint, ResponseBody};
use hearth_model::{Cors, Destination, Failure, Reason, Route};
use http::header::ORIGIN;
use http::request::Parts;
use http::{HeaderValue, Method, Request, Response};
use hyper::body::Incoming;

use crate::forward::{self, Peer};
use crate::linger::Lingering;
use crate::listen::Side;
use crate::routes::{Found, RouteTable, Snapshot};
use crate::tally::Tally;
use crate::{cors, replies};

pub struct Proxy {
    pub routes: Arc<RouteTable>,
    pub dispatcher: Dispatcher,
}

/// A request that has found its target.
struct Routed {
    endpoint: Arc<Endpoint>,
    id: HeaderValue,
    rewritten: Result<(), Failure>,
    /// The route's rule, and the caller's origin.
    cors: Option<(Arc<Cors>, Option<HeaderValue>)>,
    tally: Option<Arc<Tally>>,
}

impl Proxy {
    pub async fn handle(
        &self,
        request: Request<Incoming>,
        side: Side,
        peer: &Peer,
    ) -> Response<ResponseBody> {
        let (mut head, body) = request.into_parts();
        let body = Lingering::new(&head, body);
        let with_detail = side == Side::Internal;
        let refuse =
            |reason: Reason| replies::failure(&reason.into(), None, &forward::new_request_id(), with_detail);
        if let Some(rule) = cors::preflight_method(&head).and_then(|asked| self.rule_for(&head, &asked, side))
        {
            let answer = cors::preflight(&rule, head.headers.get(ORIGIN));
            return answer.unwrap_or_else(|| refuse(Reason::OriginNotAllowed));
        }
        let Routed { endpoint, id, rewritten, cors, tally } = match self.route(&mut head, side, peer) {
            Ok(routed) => routed,
            Err(reason) => {
                return replies::own_path(&head.method, head.uri.path()).unwrap_or_else(|| refuse(reason));
            }
        };
        let result = match rewritten {
            Ok(()) => self.dispatcher.invoke(&endpoint, Request::from_parts(head, body)).await,
            Err(failure) => Err(failure),
        };
        let conventions = &endpoint.target.conventions;
        let mut response =
            result.unwrap_or_else(|failure| replies::failure(&failure, Some(conventions), &id, with_detail));
        _ = response.headers_mut().try_insert(&conventions.request_id_header, id);
        if let Some((rule, origin)) = cors {
            cors::apply(&rule, origin.as_ref(), response.headers_mut());
        }
        tally.inspect(|tally| tally.count(response.status()));
        response
    }

    /// The rule that answers a preflight: that of the route which the request itself would take.
    fn rule_for(&self, head: &Parts, asked: &Method, side: Side) -> Option<Arc<Cors>> {
        let (routes, path) = (self.routes.snapshot(), forward::decoded_path(&head.uri));
        let taken = find(&routes, head, &path, side, |route| route.methods.allow(asked));
        let found = taken.or_else(|_| find(&routes, head, &path, side, |route| route.cors.is_some()));
        found.ok()?.route.cors.clone()
    }

    fn route(&self, head: &mut Parts, side: Side, peer: &Peer) -> Result<Routed, Reason> {
        let routes = self.routes.snapshot();
        let uri = head.uri.clone();
        let path = forward::decoded_path(&uri);
        let found = find(&routes, head, &path, side, |route| route.methods.allow(&head.method))?;
        let Route { owner, destinations, cors, .. } = found.route;
        let destination = pick(destinations, |total| fastrand::u64(..total));
        let endpoint =
            destination.and_then(|it| self.dispatcher.resolve(&it.target)).ok_or(Reason::RouteNotFound)?;
        let conventions = &endpoint.target.conventions;
        let id = forward::request_id(&head.headers, conventions);
        let cors = cors.clone().map(|rule| (rule, head.headers.get(ORIGIN).cloned()));
        let tally = (destinations.len() > 1).then(|| routes.tally(owner, &endpoint.target.name).cloned());
        let rewritten = forward::rewrite(head, &uri, &found, conventions, peer, &id);
        Ok(Routed { endpoint, id, rewritten, cors, tally: tally.flatten() })
    }
}

fn find<'a>(
    routes: &'a Snapshot,
    head: &Parts,
    path: &'a str,
    side: Side,
    accepts: impl Fn(&Route) -> bool,
) -> Result<Found<'a>, Reason> {
    let host = if routes.has_hosts() { forward::host_name(head) } else { String::new() };
    routes.find(&host, path, &accepts, side != Side::Public)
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
    use hearth_model::ObjectRef;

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
