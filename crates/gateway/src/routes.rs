//! The routes in force. A lookup costs one probe per path segment, however many routes there are.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

use arc_swap::ArcSwap;
use hearth_model::{
    Methods, ObjectRef, PathMatch, Reason, Replies, Route, RouteSink, TemplateMatch, Visibility, port_of_host,
};
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::tally::Tally;

/// Routes by the fixed segments of their path.
type ByPath = imbl::HashMap<String, Vec<Arc<Route>>>;

#[derive(Default)]
pub struct RouteTable {
    snapshot: ArcSwap<Snapshot>,
    domains: ArcSwap<Vec<String>>,
    by_owner: Mutex<HashMap<ObjectRef, Vec<Arc<Route>>>>,
    /// Those that routes have to themselves.
    ports: watch::Sender<imbl::OrdSet<u16>>,
}

/// Persistent maps: readers take no lock, and a change copies only its own path.
#[derive(Clone, Default)]
pub struct Snapshot {
    public: Layer,
    private: Layer,
    /// By the owner of a route with several destinations, and then by target.
    tallies: imbl::HashMap<ObjectRef, HashMap<ObjectRef, Arc<Tally>>>,
}

#[derive(Clone, Default)]
struct Layer {
    by_host: imbl::HashMap<String, ByPath>,
    any_host: ByPath,
    /// No key has ever been longer, which bounds the work that a long path can cause.
    longest_key: usize,
}

pub struct Found<'a> {
    pub route: &'a Route,
    pub matched: TemplateMatch<'a>,
}

impl RouteTable {
    pub fn has_private_host(&self, host: &str) -> bool {
        self.snapshot().has_private_host(host)
    }

    /// Whether a public route takes every method and path of this host.
    pub(crate) fn has_whole_host(&self, host: &str) -> bool {
        let takes_all = |route: &Arc<Route>| {
            route.methods == Methods::Any
                && matches!(&route.path, PathMatch::Prefix(it) if it.as_str() == "/")
        };
        let snapshot = self.snapshot();
        let at_root = snapshot.public.by_host.get(host).and_then(|by_path| by_path.get(""));
        at_root.is_some_and(|routes| routes.iter().any(takes_all))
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
        let routes: Vec<_> = routes.into_iter().map(Arc::new).collect();
        let mut by_owner = self.by_owner.lock();
        let mut next = Snapshot::clone(&self.snapshot.load());
        let former = by_owner.remove(owner).unwrap_or_default();
        former.iter().for_each(|old| next.layer_of(old).remove(old));
        routes.iter().for_each(|route| next.layer_of(route).insert(route.clone()));
        next.keep_tallies(owner, &routes);
        self.snapshot.store(Arc::new(next));
        for host in former.iter().chain(&routes).filter_map(|route| route.host.as_deref()) {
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

    fn replies(&self, owner: &ObjectRef, target: &ObjectRef) -> Replies {
        self.snapshot().tally(owner, target).map(|tally| tally.read()).unwrap_or_default()
    }
}

impl Snapshot {
    fn has_private_host(&self, host: &str) -> bool {
        self.private.by_host.contains_key(host)
    }

    /// A bare name stands for a private host in the caller's namespace, if there is one.
    pub fn qualified(&self, host: String, namespace: Option<&str>) -> String {
        let full = namespace.filter(|_| !host.contains('.')).map(|namespace| format!("{host}.{namespace}"));
        full.filter(|full| self.has_private_host(full)).unwrap_or(host)
    }

    pub fn has_hosts(&self) -> bool {
        !(self.public.by_host.is_empty() && self.private.by_host.is_empty())
    }

    /// Private routes come first, so that no public one can take their requests from running code.
    pub fn find<'a>(
        &'a self,
        host: &str,
        path: &'a str,
        accepts: &impl Fn(&Route) -> bool,
        sees_private: bool,
    ) -> Result<Found<'a>, Reason> {
        let private = sees_private.then(|| self.private.find(host, path, accepts).ok()).flatten();
        private.map_or_else(|| self.public.find(host, path, accepts), Ok)
    }

    pub fn tally(&self, owner: &ObjectRef, target: &ObjectRef) -> Option<&Arc<Tally>> {
        self.tallies.get(owner)?.get(target)
    }

    fn keep_tallies(&mut self, owner: &ObjectRef, routes: &[Arc<Route>]) {
        let former = self.tallies.remove(owner).unwrap_or_default();
        let split = routes.iter().filter(|route| route.destinations.len() > 1);
        let targets = split.flat_map(|route| &route.destinations).map(|destination| &destination.target);
        let kept: HashMap<_, _> =
            targets.map(|target| (target.clone(), former.get(target).cloned().unwrap_or_default())).collect();
        if !kept.is_empty() {
            self.tallies.insert(owner.clone(), kept);
        }
    }

    fn layer_of(&mut self, route: &Route) -> &mut Layer {
        match route.visibility {
            Visibility::Public => &mut self.public,
            Visibility::Private => &mut self.private,
        }
    }
}

impl Layer {
    fn find<'a>(
        &'a self,
        host: &str,
        path: &'a str,
        accepts: &impl Fn(&Route) -> bool,
    ) -> Result<Found<'a>, Reason> {
        let mut miss = Reason::RouteNotFound;
        for by_path in self.by_host.get(host).into_iter().chain([&self.any_host]) {
            let ends = path.match_indices('/').map(|(index, _)| index).chain([path.len()]);
            let keys = ends.take_while(|end| *end <= self.longest_key).map(|end| &path[..end]);
            let candidates = keys.filter_map(|key| by_path.get(key)).flatten();
            let best = candidates
                .filter_map(|route| Some(Found { route, matched: match_path(&route.path, path)? }))
                .inspect(|_| miss = Reason::MethodNotAllowed)
                .filter(|found| accepts(found.route))
                .min_by_key(|found| rank(found.route));
            if let Some(found) = best {
                return Ok(found);
            }
        }
        Err(miss)
    }

    fn paths_of(&mut self, route: &Route) -> &mut ByPath {
        match &route.host {
            Some(host) => self.by_host.entry(host.clone()).or_default(),
            None => &mut self.any_host,
        }
    }

    fn insert(&mut self, route: Arc<Route>) {
        let key = route.path.template().fixed_segments().to_owned();
        self.longest_key = self.longest_key.max(key.len());
        self.paths_of(&route).entry(key).or_default().push(route);
    }

    fn remove(&mut self, route: &Arc<Route>) {
        let (key, by_path) = (route.path.template().fixed_segments(), self.paths_of(route));
        let mut rest = by_path.remove(key).unwrap_or_default();
        rest.retain(|other| !Arc::ptr_eq(other, route));
        if !rest.is_empty() {
            by_path.insert(key.to_owned(), rest);
        }
        if let (Some(host), true) = (&route.host, by_path.is_empty()) {
            self.by_host.remove(host);
        }
    }
}

fn match_path<'a>(pattern: &'a PathMatch, path: &'a str) -> Option<TemplateMatch<'a>> {
    match pattern {
        PathMatch::Exact(template) => template.match_whole(path),
        PathMatch::Prefix(template) => template.match_prefix(path),
    }
}

/// The lowest wins.
fn rank(route: &Route) -> impl Ord {
    let prefix_length = match &route.path {
        PathMatch::Exact(_) => usize::MAX,
        PathMatch::Prefix(template) => template.as_str().len(),
    };
    (Reverse(prefix_length), route.created, &route.owner.namespace, &route.owner.name)
}

#[cfg(test)]
mod tests {
    use hearth_model::{PathRewrite, PathTemplate};
    use http::Method;

    use super::*;

    /// A path that ends in `*` is a prefix.
    fn route(name: &str, path: &str) -> Route {
        let path = match path.strip_suffix('*') {
            Some(prefix) => PathMatch::Prefix(PathTemplate::parse(prefix).unwrap()),
            None => PathMatch::Exact(PathTemplate::parse(path).unwrap()),
        };
        Route {
            owner: ObjectRef::new("routes", "default", name),
            created: 0,
            visibility: Visibility::Public,
            host: None,
            path,
            methods: Methods::Only(vec![Method::GET]),
            rewrite: PathRewrite::Keep,
            destinations: Vec::new(),
            cors: None,
            choice: None,
            request_headers: Vec::new(),
            auth: None,
        }
    }

    fn table(routes: impl IntoIterator<Item = Route>) -> RouteTable {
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
    fn no_public_route_shadows_a_private_one() {
        let greedy = Route { host: Some("h".into()), ..route("greedy", "/{all:.*}") };
        let table = table([greedy, Route { visibility: Visibility::Private, ..route("p", "/p*") }]);
        assert_eq!(&*table.snapshot().find("h", "/p", &|_| true, true).unwrap().route.owner.name, "p");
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
