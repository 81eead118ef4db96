//! How the operator's API and the workloads share the internal side.

use std::net::IpAddr;

use http::header::{ACCEPT, CONTENT_SECURITY_POLICY, USER_AGENT};
use http::request::Parts;
use http::{HeaderMap, HeaderName, HeaderValue};

use crate::forward;
use crate::routes::RouteTable;

/// Limits a request to the routes of one namespace, for a caller whose token is confined to that.
pub const WITHIN_HEADER: HeaderName = HeaderName::from_static("x-hearth-within");

pub fn is_operators(head: &Parts, operator_paths: &[&str], routes: &RouteTable) -> bool {
    operator_paths.iter().any(|root| is_within(head.uri.path(), root))
        && !head.headers.contains_key(WITHIN_HEADER)
        && {
            // A workload's host owns all its paths, but none can take the names that the operator's token is sent to.
            let host = forward::host_name(head);
            is_machines_own(&host) || !(routes.has_private_host(&host) || routes.has_whole_host(&host))
        }
}

fn is_within(path: &str, root: &str) -> bool {
    path.strip_prefix(root).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

fn is_machines_own(host: &str) -> bool {
    host == "localhost" || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
}

/// Browsers send `Sec-Fetch-` headers only to loopback and over TLS.
pub fn is_from_browser(headers: &HeaderMap) -> bool {
    let text =
        |name| headers.get(name).and_then(|value: &HeaderValue| value.to_str().ok()).unwrap_or_default();
    text(USER_AGENT).starts_with("Mozilla/")
        || text(ACCEPT).contains("text/html")
        || headers.contains_key("sec-fetch-dest")
}

/// Gives a workload's page an origin of its own in place of the console's. Any policy that it has applies as well.
/// Returns whether there was room for the header.
pub fn confine(reply: &mut HeaderMap) -> bool {
    reply.try_append(CONTENT_SECURITY_POLICY, HeaderValue::from_static("sandbox")).is_ok()
}

#[cfg(test)]
mod tests {
    use hearth_model::{Methods, ObjectRef, Route, RouteSink};
    use http::{Method, Request};

    use super::*;

    #[test]
    fn only_a_route_for_a_whole_host_that_is_not_the_machines_takes_the_operators_paths() {
        let routes = RouteTable::default();
        for (host, methods, expected) in [
            ("mapped.example", Methods::Any, false),
            ("shared.example", Methods::Only(vec![Method::GET]), true),
            ("localhost", Methods::Any, true),
            ("127.0.0.1", Methods::Any, true),
            ("[::1]", Methods::Any, true),
        ] {
            let owner = ObjectRef::new("routes", "default", host);
            let route = Route { host: Some(host.to_owned()), methods, ..Route::new(owner.clone()) };
            routes.set_routes(&owner, vec![route]);
            let request = Request::get("/console/").header("host", format!("{host}:8081")).body(()).unwrap();
            assert_eq!(is_operators(&request.into_parts().0, &["/console"], &routes), expected, "{host}");
        }
    }
}
