//! Decides which public routes are in force when they claim the same host or the same requests.

#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use hearth_model::{Methods, ObjectRef, PathMatch, Route};

use crate::status::{Reason, Verdict};

/// Why a route is not in force.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Loss {
    pub winner: ObjectRef,
    pub verdict: Verdict,
}

/// Every route that asks to be served, indexed so that a change is compared only with its rivals.
#[derive(Default)]
pub struct Claims {
    routes: HashMap<ObjectRef, Route>,
    losses: HashMap<ObjectRef, Loss>,
    rivals: HashMap<Place, BTreeSet<Seniority>>,
    /// By host, then by namespace.
    hosts: HashMap<String, HashMap<Arc<str>, BTreeSet<Seniority>>>,
}

/// Routes in one place match the same URLs.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Place {
    host: Option<String>,
    is_prefix: bool,
    shape: String,
}

impl Place {
    fn of(route: &Route) -> Self {
        let is_prefix = matches!(route.path, PathMatch::Prefix(_));
        Self { host: route.host.clone(), is_prefix, shape: route.path.template().shape().to_owned() }
    }
}

/// The least is the strongest claim.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Seniority {
    created: i64,
    namespace: Arc<str>,
    name: Arc<str>,
    owner: ObjectRef,
}

impl Seniority {
    fn of(route: &Route) -> Self {
        let owner = route.owner.clone();
        Self { created: route.created, namespace: owner.namespace.clone(), name: owner.name.clone(), owner }
    }
}

impl Claims {
    pub fn in_force(&self, owner: &ObjectRef) -> Option<&Route> {
        self.routes.get(owner).filter(|_| !self.losses.contains_key(owner))
    }

    pub fn loss(&self, owner: &ObjectRef) -> Option<&Loss> {
        self.losses.get(owner)
    }

    /// Returns the owners whose route or standing changed. Those in force come first, so that
    /// publishing them in this order leaves no gap when one route takes over from another.
    pub fn set(&mut self, owner: &ObjectRef, route: Option<Route>) -> Vec<ObjectRef> {
        if self.routes.get(owner) == route.as_ref() {
            return Vec::new();
        }
        let mut places: HashSet<_> =
            self.routes.get(owner).into_iter().chain(&route).map(Place::of).collect();
        let hosts = places.iter().filter_map(|place| place.host.clone());
        let holders: Vec<_> = hosts.map(|host| (self.holder(&host).cloned(), host)).collect();
        self.withdraw(owner);
        route.into_iter().for_each(|route| self.enter(route));
        for (former, host) in holders {
            places.extend(self.places_affected(&host, former.as_ref()));
        }

        let mut changed = BTreeSet::from([owner.clone()]);
        for place in places {
            changed.extend(self.settle(&place));
        }
        let mut changed = Vec::from_iter(changed);
        changed.sort_by_key(|owner| self.in_force(owner).is_none());
        changed
    }

    fn enter(&mut self, route: Route) {
        if let Some(host) = &route.host {
            let namespaces = self.hosts.entry(host.clone()).or_default();
            namespaces.entry(route.owner.namespace.clone()).or_default().insert(Seniority::of(&route));
        }
        self.rivals.entry(Place::of(&route)).or_default().insert(Seniority::of(&route));
        self.routes.insert(route.owner.clone(), route);
    }

    fn withdraw(&mut self, owner: &ObjectRef) {
        let Some(route) = self.routes.remove(owner) else { return };
        self.losses.remove(owner);
        remove_claim(&mut self.rivals, &Place::of(&route), &route);
        if let Some(host) = &route.host
            && let Some(namespaces) = self.hosts.get_mut(host)
        {
            remove_claim(namespaces, &owner.namespace, &route);
            if namespaces.is_empty() {
                self.hosts.remove(host);
            }
        }
    }

    /// The route by which a namespace holds the host.
    fn holder(&self, host: &str) -> Option<&ObjectRef> {
        self.hosts.get(host)?.values().filter_map(BTreeSet::first).min().map(|claim| &claim.owner)
    }

    /// Where a host's passing from the `former` holder to the present one makes a difference.
    fn places_affected(&self, host: &str, former: Option<&ObjectRef>) -> Vec<Place> {
        let Some(holder) = self.holder(host).filter(|holder| Some(*holder) != former) else {
            return Vec::new();
        };
        let keeper =
            former.map(|former| &former.namespace).filter(|namespace| **namespace == holder.namespace);
        let namespaces = self.hosts.get(host).into_iter().flatten();
        let claims =
            namespaces.filter(|(namespace, _)| Some(*namespace) != keeper).flat_map(|(_, claims)| claims);
        claims.filter_map(|claim| self.routes.get(&claim.owner)).map(Place::of).collect()
    }

    /// Returns the owners whose standing changed.
    fn settle(&mut self, place: &Place) -> Vec<ObjectRef> {
        let rivals =
            self.rivals.get(place).into_iter().flatten().filter_map(|claim| self.routes.get(&claim.owner));
        let holder = place.host.as_ref().and_then(|host| self.holder(host));
        let mut changed = Vec::new();
        for (owner, loss) in judge(rivals, holder) {
            let former = match &loss {
                Some(loss) => self.losses.insert(owner.clone(), loss.clone()),
                None => self.losses.remove(&owner),
            };
            changed.extend((former != loss).then_some(owner));
        }
        changed
    }
}

fn remove_claim<K: Eq + std::hash::Hash>(
    index: &mut HashMap<K, BTreeSet<Seniority>>,
    key: &K,
    route: &Route,
) {
    if let Some(claims) = index.get_mut(key) {
        claims.remove(&Seniority::of(route));
        if claims.is_empty() {
            index.remove(key);
        }
    }
}

/// The routes of one place, strongest first. One that has lost beats no other.
fn judge<'a>(
    rivals: impl Iterator<Item = &'a Route>,
    holder: Option<&ObjectRef>,
) -> Vec<(ObjectRef, Option<Loss>)> {
    let mut winners: Vec<&Route> = Vec::new();
    let verdicts = rivals.map(|route| {
        let foreign_holder = holder.filter(|holder| holder.namespace != route.owner.namespace);
        let loss = if let Some((holder, host)) = foreign_holder.zip(route.host.as_ref()) {
            let message = format!(
                "the host {host} belongs to namespace {}, where {holder} claimed it first; choose another host",
                holder.namespace
            );
            Some(Loss { winner: holder.clone(), verdict: Verdict::new(Reason::HostClaimed, message) })
        } else if let Some(winner) = winners.iter().find(|winner| overlap(&winner.methods, &route.methods)) {
            let message = format!(
                "{} already serves {} with one of these methods; change the path or the methods, or delete it",
                winner.owner,
                winner.path.template().as_str()
            );
            Some(Loss { winner: winner.owner.clone(), verdict: Verdict::new(Reason::RouteConflict, message) })
        } else {
            winners.push(route);
            None
        };
        (route.owner.clone(), loss)
    });
    verdicts.collect()
}

fn overlap(a: &Methods, b: &Methods) -> bool {
    match (a, b) {
        (Methods::Only(listed), other) | (other, Methods::Only(listed)) => {
            listed.iter().any(|method| other.allow(method))
        }
        (Methods::Any, Methods::Any) => true,
    }
}
