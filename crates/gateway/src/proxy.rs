//! One request, from its route to its reply.

use std::sync::Arc;

use hearth_dispatch::{Dispatcher, Endpoint, ResponseBody};
use hearth_model::{Destination, Failure, Reason};
use http::request::Parts;
use http::{HeaderValue, Request, Response};
use hyper::body::Incoming;

use crate::forward::{self, Peer};
use crate::linger::Lingering;
use crate::listen::Side;
use crate::replies;
use crate::routes::RouteTable;

pub struct Proxy {
    pub routes: Arc<RouteTable>,
    pub dispatcher: Dispatcher,
}

/// A request that has found its target.
struct Routed {
    endpoint: Arc<Endpoint>,
    id: HeaderValue,
    rewritten: Result<(), Failure>,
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
        let Routed { endpoint, id, rewritten } = match self.route(&mut head, side, peer) {
            Ok(routed) => routed,
            Err(reason) => {
                let refuse =
                    || replies::failure(&reason.into(), None, &forward::new_request_id(), with_detail);
                return replies::own_path(&head.method, head.uri.path()).unwrap_or_else(refuse);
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
        response
    }

    fn route(&self, head: &mut Parts, side: Side, peer: &Peer) -> Result<Routed, Reason> {
        let routes = self.routes.snapshot();
        let host = if routes.has_hosts() { forward::host_name(head) } else { String::new() };
        let uri = head.uri.clone();
        let path = forward::decoded_path(&uri);
        let found = routes.find(&host, &path, &head.method, side != Side::Public)?;
        let destination = pick(&found.route.destinations, |total| fastrand::u64(..total));
        let endpoint =
            destination.and_then(|it| self.dispatcher.resolve(&it.target)).ok_or(Reason::RouteNotFound)?;
        let conventions = &endpoint.target.conventions;
        let id = forward::request_id(&head.headers, conventions);
        let rewritten = forward::rewrite(head, &uri, &found, conventions, peer, &id);
        Ok(Routed { endpoint, id, rewritten })
    }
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
