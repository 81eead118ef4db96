//! An open route must be no way to what a guarded or a private one leads to. The workload behind both may
//! take `/Admin`, `/admin/` or `/open/../admin` for `/admin`, so such a request is held to that route's rules.

use std::sync::Arc;

use hearth_model::{Methods, PathMatch, PathTemplate, Reason, Route, Visibility};
use http::Method;

use super::layer::{Entry, Found, precision, rank};
use super::{Snapshot, comes_first, is_own, takes_whole_host};
use crate::auth::Guard;
use crate::spellings;

pub struct Asked<'a> {
    pub host: &'a str,
    pub method: &'a Method,
    /// With its escapes undone.
    pub path: &'a str,
    pub written_path: &'a str,
    pub sees_private: bool,
}

/// The route with its path in lower case, if it is one to watch over.
pub fn folded(Entry { route, guard }: &Entry) -> Option<Entry> {
    let template = route.path.template();
    // One at the root would hide all of a workload that has a public route too.
    let hides_a_part = route.visibility == Visibility::Private && template.as_str() != "/" && !is_own(route);
    if guard.is_none() && !hides_a_part {
        return None;
    }
    let lower = PathTemplate::parse(&in_lower_case(template.as_str())).unwrap_or_else(|_| template.clone());
    let path = match route.path {
        PathMatch::Exact(_) => PathMatch::Exact(lower),
        PathMatch::Prefix(_) => PathMatch::Prefix(lower),
    };
    Some(Entry { route: Route { path, ..route.clone() }, guard: guard.clone() })
}

impl Snapshot {
    /// That of the route which the request has found, and those of the routes which it may be taken for.
    pub fn guards(&self, found: &Found, asked: &Asked) -> Result<Vec<Arc<Guard>>, Reason> {
        // A guarded route is watched, so a server that has none is done here.
        if !self.watched.has_routes_for_any_host() && !self.watched.has_hosts() {
            return Ok(Vec::new());
        }
        let mut guards = Vec::from_iter(found.guard.cloned());
        let has_rivals = (self.watched.has_routes_for_any_host() && !takes_whole_host(found.route))
            || self.watched.has_host(asked.host);
        if !has_rivals || is_own(found.route) {
            return Ok(guards);
        }
        let mut add = |guard: Option<Arc<Guard>>| {
            let new = guard.filter(|new| guards.iter().all(|known| known.owner != new.owner));
            guards.extend(new);
        };
        self.add_rivals(asked.path, Some(found.route), found.route, asked, &mut add)?;
        for path in spellings::readings(asked.written_path)?.iter().filter(|it| *it != asked.path) {
            let allows = |route: &Route| route.methods.allow(asked.method);
            let taker = self.find(asked.host, path, &allows, asked.sees_private).ok();
            add(taker.as_ref().and_then(|it| it.guard.cloned()));
            self.add_rivals(path, taker.map(|it| it.route), found.route, asked, &mut add)?;
        }
        Ok(guards)
    }

    /// A rival would win over `taker` if case and a final slash did not matter.
    fn add_rivals(
        &self,
        path: &str,
        taker: Option<&Route>,
        found: &Route,
        asked: &Asked,
        add: &mut impl FnMut(Option<Arc<Guard>>),
    ) -> Result<(), Reason> {
        if taker.is_some_and(|it| matches!(&it.path, PathMatch::Exact(exact) if exact.as_str() == path)) {
            return Ok(());
        }
        let is_seen = |route: &Route| asked.sees_private || route.visibility == Visibility::Public;
        let is_rival = |route: &Route| {
            allows_loosely(&route.methods, asked.method)
                && taker.is_none_or(|taker| wins(route, taker, found))
                && (is_seen(route) || (route.path != found.path && shares_a_target(route, found)))
        };
        let mut slashed = path.to_lowercase();
        slashed.extend((!path.ends_with('/')).then_some('/'));
        for path in [&slashed, &slashed[..slashed.len() - 1]] {
            match self.watched.find(asked.host, path, &is_rival) {
                Ok(rival) if is_seen(rival.route) => add(rival.guard.cloned()),
                Ok(_) => return Err(Reason::RouteNotFound),
                Err(_) => {}
            }
        }
        Ok(())
    }
}

/// A private route hides its part of the workload that was `found` whatever the host, unless a public one
/// names a part of that.
fn wins(route: &Route, other: &Route, found: &Route) -> bool {
    let outranks = rank(route) < rank(other);
    match (route.visibility, other.visibility) {
        (Visibility::Public, Visibility::Private) => outranks && !comes_first(other),
        (Visibility::Private, Visibility::Public) => {
            precision(route) >= precision(other) && (outranks || shares_a_target(route, found))
        }
        _ => outranks,
    }
}

/// Servers answer HEAD with the code for GET, and some put a method in capitals.
fn allows_loosely(methods: &Methods, asked: &Method) -> bool {
    let is_asked = |name: &str| name.eq_ignore_ascii_case(asked.as_str());
    let Methods::Only(methods) = methods else { return true };
    methods.iter().any(|it| is_asked(it.as_str()) || (it == Method::GET && is_asked("HEAD")))
}

fn shares_a_target(one: &Route, other: &Route) -> bool {
    one.destinations.iter().any(|it| other.destinations.iter().any(|same| same.target == it.target))
}

/// In a pattern, `\D` is not `\d`.
fn in_lower_case(template: &str) -> String {
    let mut pieces = template.split('\\');
    let first = pieces.next().unwrap_or_default().to_lowercase();
    pieces.fold(first, |done, piece| {
        let (escaped, rest) = piece.split_at(piece.chars().next().map_or(0, char::len_utf8));
        format!("{done}\\{escaped}{}", rest.to_lowercase())
    })
}

#[cfg(test)]
mod tests {
    use hearth_model::{Access, Destination, ObjectRef};

    use super::*;
    use crate::routes::RouteTable;
    use crate::routes::tests::{route, table};

    fn open(name: &str, path: &str) -> Route {
        let destinations =
            vec![Destination { target: ObjectRef::new("functions", "default", "f"), weight: 1 }];
        Route { methods: Methods::Any, destinations, ..route(name, path) }
    }

    fn guarded(name: &str, path: &str) -> Route {
        Route { access: Some(Access::closed().into()), ..open(name, path) }
    }

    /// The owners of the guards that a public request meets.
    fn met(table: &RouteTable, request: &str) -> Result<String, Reason> {
        let (method, written_path) = request.split_once(' ').unwrap_or(("GET", request));
        let (method, uri) = (&method.parse().unwrap(), written_path.parse().unwrap());
        let (routes, path) = (table.snapshot(), &*crate::forward::decoded_path(&uri));
        let found = routes.find("h", path, &|route| route.methods.allow(method), false)?;
        let guards =
            routes.guards(&found, &Asked { host: "h", method, path, written_path, sees_private: false })?;
        Ok(Vec::from_iter(guards.iter().map(|it| &*it.owner.name)).join(" "))
    }

    #[test]
    fn a_look_alike_of_a_guarded_route_meets_its_guard() {
        let table = table([
            open("site", "/*"),
            open("login", "/admin/login"),
            guarded("admin", "/admin*"),
            guarded("staff", "/staff*"),
            guarded("keys", r"/Users/{id:\D+}/keys"),
            Route { methods: Methods::Only(vec![Method::GET]), ..guarded("report", "/report") },
        ]);
        for (request, expected) in [
            ("/ADMIN/x", "admin"),
            ("/x/..;/Admin", "admin"),
            ("/%61dmin/%ff", "admin"),
            ("/staff/../admin", "staff admin"),
            ("/users/Ada/KEYS/", "keys"),
            ("/report/", "report"),
            ("HEAD /report", "report"),
            ("get /report", "report"),
            ("POST /report", ""),
            ("/admin/login", ""),
            ("/administer", ""),
            ("/a%20b//c", ""),
        ] {
            assert_eq!(met(&table, request).as_deref(), Ok(expected), "{request}");
        }
    }

    #[test]
    fn open_routes_within_a_guarded_one_stay_open() {
        let table = table([guarded("all", "/*"), open("health", "/healthz"), open("files", "/Caf\u{e9}*")]);
        for (request, expected) in [
            ("/healthz", ""),
            ("/Caf%C3%A9/A%20b", ""),
            ("/Caf%C3%A9/../x", "all"),
            ("/Caf%C3%A9%2Fx", "all"),
        ] {
            assert_eq!(met(&table, request).as_deref(), Ok(expected), "{request}");
        }
    }

    #[test]
    fn running_code_meets_the_guards_of_what_outranks_its_route_and_of_nothing_else() {
        let private = |route| Route { visibility: Visibility::Private, ..route };
        let met = |table: RouteTable, path| {
            let routes = table.snapshot();
            let asked =
                Asked { host: "h", method: &Method::GET, path, written_path: path, sees_private: true };
            routes.guards(&routes.find("h", path, &|_| true, true).unwrap(), &asked).unwrap().len()
        };
        assert_eq!(met(table([private(open("all", "/*")), guarded("admin", "/admin*")]), "/Admin"), 1);
        let shop = Route { host: Some("h".into()), ..route("shop", "/*") };
        assert_eq!(met(table([private(guarded("all", "/*")), shop]), "/x"), 0);
    }

    #[test]
    fn a_private_part_of_a_workload_is_not_reached_by_its_public_route() {
        let private = |name, path| Route { visibility: Visibility::Private, ..open(name, path) };
        let elsewhere = vec![Destination { target: ObjectRef::new("functions", "default", "g"), weight: 1 }];
        let other = Route { destinations: elsewhere, ..private("other", "/other*") };
        let table = table([open("site", "/*"), private("jobs", "/jobs*"), private("all", "/*"), other]);
        for request in ["/jobs", "/Jobs/1", "/x/../jobs"] {
            assert_eq!(met(&table, request), Err(Reason::RouteNotFound), "{request}");
        }
        assert_eq!([met(&table, "/"), met(&table, "/other")], [Ok(String::new()), Ok(String::new())]);
    }
}
