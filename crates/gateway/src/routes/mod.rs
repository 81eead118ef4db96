//! The routes in force.

mod layer;
mod look_alikes;

use std::collections::HashMap;
use std::sync::Arc;

use arc_swap::ArcSwap;
use hearth_model::{
    Certificate, Methods, ObjectRef, PathMatch, Reason, Replies, Route, RouteSink, Visibility, port_of_host,
};
pub use layer::Found;
use layer::{Entry, Layer, rank};
pub use look_alikes::Asked;
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::auth::{Guard, Login};
use crate::tally::Tally;

#[derive(Default)]
pub struct RouteTable {
    snapshot: ArcSwap<Snapshot>,
    domains: ArcSwap<Vec<String>>,
    by_owner: Mutex<HashMap<ObjectRef, Vec<Placed>>>,
    /// Those that routes have to themselves.
    ports: watch::Sender<imbl::OrdSet<u16>>,
    pub(crate) https: Arc<crate::tls::Https>,
}

/// What the operator asks of requests, besides what their routes do.
#[derive(Clone, Default)]
pub struct HouseRules {
    /// Of a public request's body, in bytes.
    pub max_body: Option<u64>,
    pub login: Option<Arc<Login>>,
}

/// Persistent maps: readers take no lock, and a change copies only its own path.
#[derive(Clone, Default)]
pub struct Snapshot {
    public: Layer,
    private: Layer,
    /// See [`look_alikes`].
    watched: Layer,
    /// By the owner of a route with several destinations, and then by target.
    tallies: imbl::HashMap<ObjectRef, HashMap<ObjectRef, Arc<Tally>>>,
    pub rules: HouseRules,
}

struct Placed {
    entry: Arc<Entry>,
    folded: Option<Arc<Entry>>,
}

impl RouteTable {
    /// They hold for the routes that are there already, too.
    pub fn enforce(&self, rules: HouseRules) {
        let mut by_owner = self.by_owner.lock();
        let mut next = Snapshot { rules, ..Snapshot::clone(&self.snapshot.load()) };
        for placed in by_owner.values_mut().flatten() {
            next.remove(placed);
            *placed = next.insert(placed.entry.route.clone());
        }
        self.snapshot.store(Arc::new(next));
    }

    pub fn has_private_host(&self, host: &str) -> bool {
        self.snapshot().has_private_host(host)
    }

    /// Whether a public route takes every method and path of this host.
    pub(crate) fn has_whole_host(&self, host: &str) -> bool {
        self.snapshot().public.at_root_of(host).any(takes_whole_host)
    }

    pub(crate) fn is_in_workload_domain(&self, host: &str) -> bool {
        self.domains.load().iter().any(|domain| host.strip_suffix(domain).is_some_and(|it| it.ends_with('.')))
    }

    pub(crate) fn watch_ports(&self) -> watch::Receiver<imbl::OrdSet<u16>> {
        self.ports.subscribe()
    }

    pub(crate) fn snapshot(&self) -> arc_swap::Guard<Arc<Snapshot>> {
        self.snapshot.load()
    }
}

impl RouteSink for RouteTable {
    fn set_routes(&self, owner: &ObjectRef, routes: Vec<Route>) {
        let mut by_owner = self.by_owner.lock();
        let mut next = Snapshot::clone(&self.snapshot.load());
        let former = by_owner.remove(owner).unwrap_or_default();
        former.iter().for_each(|old| next.remove(old));
        next.keep_tallies(owner, &routes);
        let routes = Vec::from_iter(routes.into_iter().map(|route| next.insert(route)));
        self.snapshot.store(Arc::new(next));
        for host in former.iter().chain(&routes).filter_map(|it| it.entry.route.host.as_deref()) {
            let Some(port) = port_of_host(host) else { continue };
            let is_routed = self.has_private_host(host);
            self.ports
                .send_modify(|ports| _ = if is_routed { ports.insert(port) } else { ports.remove(&port) });
        }
        if !routes.is_empty() {
            by_owner.insert(owner.clone(), routes);
        }
    }

    fn set_domains(&self, domains: Vec<String>) {
        self.domains.store(domains.into());
    }

    fn set_certificates(&self, owner: &ObjectRef, certificates: Vec<Certificate>) {
        self.https.set_certificates(owner, &certificates);
    }

    fn set_challenge(&self, host: &str, token: &str, key_authorization: Option<String>) {
        self.https.set_challenge(host, token, key_authorization);
    }

    fn replies(&self, owner: &ObjectRef, target: &ObjectRef) -> Replies {
        self.snapshot().tally(owner, target).map(|tally| tally.read()).unwrap_or_default()
    }
}

impl Snapshot {
    fn has_private_host(&self, host: &str) -> bool {
        self.private.has_host(host)
    }

    /// A bare name stands for a private host in the caller's namespace, if there is one.
    pub fn qualified(&self, host: String, namespace: Option<&str>) -> String {
        let full = namespace.filter(|_| !host.contains('.')).map(|namespace| format!("{host}.{namespace}"));
        full.filter(|full| self.has_private_host(full)).unwrap_or(host)
    }

    pub fn has_hosts(&self) -> bool {
        self.public.has_hosts() || self.private.has_hosts()
    }

    /// For running code, those that [`come first`](comes_first) do. A private trigger ranks as a public one.
    pub fn find<'a>(
        &'a self,
        host: &str,
        path: &'a str,
        accepts: &impl Fn(&Route) -> bool,
        sees_private: bool,
    ) -> Result<Found<'a>, Reason> {
        if !sees_private {
            return self.public.find(host, path, accepts);
        }
        self.private.find(host, path, &|route| comes_first(route) && accepts(route)).or_else(|_| {
            match (self.private.find(host, path, accepts), self.public.find(host, path, accepts)) {
                (Ok(private), Ok(public)) if rank(public.route) < rank(private.route) => Ok(public),
                (Ok(private), _) => Ok(private),
                (Err(_), public) => public,
            }
        })
    }

    pub fn tally(&self, owner: &ObjectRef, target: &ObjectRef) -> Option<&Arc<Tally>> {
        self.tallies.get(owner)?.get(target)
    }

    fn keep_tallies(&mut self, owner: &ObjectRef, routes: &[Route]) {
        let former = self.tallies.remove(owner).unwrap_or_default();
        let split = routes.iter().filter(|route| route.destinations.len() > 1);
        let targets = split.flat_map(|route| &route.destinations).map(|destination| &destination.target);
        let kept: HashMap<_, _> =
            targets.map(|target| (target.clone(), former.get(target).cloned().unwrap_or_default())).collect();
        if !kept.is_empty() {
            self.tallies.insert(owner.clone(), kept);
        }
    }

    fn insert(&mut self, route: Route) -> Placed {
        let entry =
            Arc::new(Entry { guard: Guard::of(&route, self.rules.login.as_deref()).map(Arc::new), route });
        let folded = look_alikes::folded(&entry).map(Arc::new);
        self.layer_of(&entry.route).insert(entry.clone());
        folded.iter().for_each(|folded| self.watched.insert(folded.clone()));
        Placed { entry, folded }
    }

    fn remove(&mut self, Placed { entry, folded }: &Placed) {
        self.layer_of(&entry.route).remove(entry);
        folded.iter().for_each(|folded| self.watched.remove(folded));
    }

    fn layer_of(&mut self, route: &Route) -> &mut Layer {
        match route.visibility {
            Visibility::Public => &mut self.public,
            Visibility::Private => &mut self.private,
        }
    }
}

/// A workload's names, as a path or as a private host. No trigger of any namespace can take their requests.
fn comes_first(route: &Route) -> bool {
    is_own(route) || (route.visibility == Visibility::Private && route.host.is_some())
}

/// Whether it is how a workload is called by its name, which opens all of it.
fn is_own(route: &Route) -> bool {
    route.visibility == Visibility::Private
        && matches!(&route.destinations[..], [it] if it.target == route.owner)
}

fn takes_whole_host(route: &Route) -> bool {
    route.host.is_some()
        && route.methods == Methods::Any
        && matches!(&route.path, PathMatch::Prefix(it) if it.as_str() == "/")
}

#[cfg(test)]
mod tests {
    use hearth_model::PathTemplate;
    use http::Method;

    use super::*;

    /// A path that ends in `*` is a prefix.
    pub fn route(name: &str, path: &str) -> Route {
        let path = match path.strip_suffix('*') {
            Some(prefix) => PathMatch::Prefix(PathTemplate::parse(prefix).unwrap()),
            None => PathMatch::Exact(PathTemplate::parse(path).unwrap()),
        };
        let methods = Methods::Only(vec![Method::GET]);
        Route { path, methods, ..Route::new(ObjectRef::new("routes", "default", name)) }
    }

    pub fn table(routes: impl IntoIterator<Item = Route>) -> RouteTable {
        let table = RouteTable::default();
        routes.into_iter().for_each(|route| table.set_routes(&route.owner.clone(), vec![route]));
        table
    }

    fn winner(table: &RouteTable, host: &str, path: &str, method: Method) -> Result<String, Reason> {
        let accepts = |route: &Route| route.methods.allow(&method);
        table.snapshot().find(host, path, &accepts, false).map(|found| found.route.owner.name.to_string())
    }

    #[test]
    fn host_then_exact_then_longer_prefix_then_oldest() {
        let table = table([
            route("all", "/*"),
            route("short", "/a*"),
            route("long", "/a/b*"),
            Route { created: 2, ..route("newer", "/a/b/{x}") },
            Route { created: 1, ..route("older", "/a/{x}/c") },
            Route { host: Some("h".into()), ..route("host", "/a*") },
        ]);
        for (host, path, expected) in [
            ("", "/", "all"),
            ("", "/ab", "all"),
            ("", "/a/", "short"),
            ("", "/a/b/c/d", "long"),
            ("", "/a/b/d", "newer"),
            ("", "/a/b/c", "older"),
            ("h", "/a/b/c", "host"),
            ("h", "/z", "all"),
        ] {
            assert_eq!(winner(&table, host, path, Method::GET).as_deref(), Ok(expected), "{host}{path}");
        }
    }

    #[test]
    fn a_wrong_method_is_told_from_a_wrong_path_but_a_private_route_is_not() {
        let table = table([route("a", "/a"), Route { visibility: Visibility::Private, ..route("p", "/p") }]);
        assert_eq!(winner(&table, "", "/a", Method::HEAD), Err(Reason::MethodNotAllowed));
        assert_eq!(winner(&table, "", "/a/", Method::GET), Err(Reason::RouteNotFound));
        assert_eq!(winner(&table, "", "/p", Method::POST), Err(Reason::RouteNotFound));
        assert!(table.snapshot().find("", "/p", &|_| true, true).is_ok());
    }

    #[test]
    fn running_code_gets_a_workload_by_its_names_and_else_what_ranks_highest() {
        let private = |route| Route { visibility: Visibility::Private, ..route };
        let at = |host: &str, route| Route { host: Some(host.into()), ..route };
        let mut own = private(route("own", "/by/name*"));
        own.destinations.push(hearth_model::Destination { target: own.owner.clone(), weight: 1 });
        let table = table([
            own,
            private(at("inner", route("service", "/*"))),
            private(route("three", "/{a}/{b}/{c}")),
            private(route("rest", "/*")),
            at("inner", route("greedy", "/{all:.*}")),
            at("shop", route("shop", "/*")),
            route("hello", "/hello*"),
        ]);
        for (host, path, expected) in [
            ("", "/by/name/x", "own"),
            ("shop", "/by/name/x", "own"),
            ("inner", "/a/b/c", "service"),
            ("shop", "/a/b/c", "shop"),
            ("", "/hello", "hello"),
            ("", "/a/b/c", "three"),
            ("", "/other", "rest"),
        ] {
            let routes = table.snapshot();
            assert_eq!(
                &*routes.find(host, path, &|_| true, true).unwrap().route.owner.name,
                expected,
                "{host}{path}"
            );
        }
    }

    #[test]
    fn replacing_an_owners_routes_leaves_nothing_of_the_old_ones() {
        let old = Route { host: Some("h".into()), ..route("a", "/old") };
        let table = table([old, route("b", "/new/{x}"), route("a", "/new/")]);
        assert!(!table.snapshot().has_hosts());
        table.set_routes(&ObjectRef::new("routes", "default", "a"), Vec::new());
        assert_eq!(winner(&table, "", "/new/", Method::GET), Err(Reason::RouteNotFound));
        assert_eq!(winner(&table, "", "/new/1", Method::GET).as_deref(), Ok("b"));
    }
}
