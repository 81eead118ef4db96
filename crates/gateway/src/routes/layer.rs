//! Routes by host and path. A lookup costs one probe per path segment, however many routes there are.

use std::cmp::Reverse;
use std::sync::Arc;

use hearth_model::{PathMatch, Reason, Route, TemplateMatch};

use crate::auth::Guard;

/// Routes by the fixed segments of their path.
type ByPath = imbl::HashMap<String, Vec<Arc<Entry>>>;

pub struct Entry {
    pub route: Route,
    pub guard: Option<Arc<Guard>>,
}

pub struct Found<'a> {
    pub route: &'a Route,
    pub guard: Option<&'a Arc<Guard>>,
    pub matched: TemplateMatch<'a>,
}

#[derive(Clone, Default)]
pub struct Layer {
    by_host: imbl::HashMap<String, ByPath>,
    any_host: ByPath,
    /// No key has ever been longer, which bounds the work that a long path can cause.
    longest_key: usize,
}

impl Layer {
    pub fn has_hosts(&self) -> bool {
        !self.by_host.is_empty()
    }

    pub fn has_host(&self, host: &str) -> bool {
        self.has_hosts() && self.by_host.contains_key(host)
    }

    pub fn has_routes_for_any_host(&self) -> bool {
        !self.any_host.is_empty()
    }

    pub fn at_root_of(&self, host: &str) -> impl Iterator<Item = &Route> {
        let entries = self.by_host.get(host).and_then(|by_path| by_path.get(""));
        entries.into_iter().flatten().map(|entry| &entry.route)
    }

    pub fn find<'a>(
        &'a self,
        host: &str,
        path: &'a str,
        accepts: &impl Fn(&Route) -> bool,
    ) -> Result<Found<'a>, Reason> {
        let mut miss = Reason::RouteNotFound;
        let of_host = if self.has_hosts() { self.by_host.get(host) } else { None };
        for by_path in of_host.into_iter().chain([&self.any_host]) {
            let ends = path.match_indices('/').map(|(index, _)| index).chain([path.len()]);
            let keys = ends.take_while(|end| *end <= self.longest_key).map(|end| &path[..end]);
            let candidates = keys.filter_map(|key| by_path.get(key)).flatten();
            let best = candidates
                .filter_map(|entry| entry.matching(path))
                .inspect(|_| miss = Reason::MethodNotAllowed)
                .filter(|found| accepts(found.route))
                .min_by_key(|found| rank(found.route));
            if let Some(found) = best {
                return Ok(found);
            }
        }
        Err(miss)
    }

    pub fn insert(&mut self, entry: Arc<Entry>) {
        let key = entry.route.path.template().fixed_segments().to_owned();
        self.longest_key = self.longest_key.max(key.len());
        self.paths_of(&entry.route).entry(key).or_default().push(entry);
    }

    pub fn remove(&mut self, entry: &Arc<Entry>) {
        let route = &entry.route;
        let (key, by_path) = (route.path.template().fixed_segments(), self.paths_of(route));
        let mut rest = by_path.remove(key).unwrap_or_default();
        rest.retain(|other| !Arc::ptr_eq(other, entry));
        if !rest.is_empty() {
            by_path.insert(key.to_owned(), rest);
        }
        if let (Some(host), true) = (&route.host, by_path.is_empty()) {
            self.by_host.remove(host);
        }
    }

    fn paths_of(&mut self, route: &Route) -> &mut ByPath {
        match &route.host {
            Some(host) => self.by_host.entry(host.clone()).or_default(),
            None => &mut self.any_host,
        }
    }
}

impl Entry {
    fn matching<'a>(&'a self, path: &'a str) -> Option<Found<'a>> {
        let matched = match &self.route.path {
            PathMatch::Exact(template) => template.match_whole(path),
            PathMatch::Prefix(template) => template.match_prefix(path),
        };
        Some(Found { route: &self.route, guard: self.guard.as_ref(), matched: matched? })
    }
}

/// The lowest wins.
pub fn rank(route: &Route) -> (bool, Reverse<usize>, i64, &str, &str) {
    (
        route.host.is_none(),
        Reverse(precision(route)),
        route.created,
        &route.owner.namespace,
        &route.owner.name,
    )
}

pub fn precision(route: &Route) -> usize {
    match &route.path {
        PathMatch::Exact(_) => usize::MAX,
        PathMatch::Prefix(template) => template.as_str().len(),
    }
}
