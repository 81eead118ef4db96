//! Decides which routes are in force when they claim the same host or the same requests.

#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use hearth_model::{Methods, ObjectRef, PathMatch, Route, Visibility};

use crate::status::{Reason, Verdict};

/// Added to the age of a claim that is not won yet, so that it takes no host from one who is serving it.
pub(crate) const NEWCOMER: i64 = 1 << 40;

/// Why a route is not in force.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Loss {
    pub host: Option<String>,
    pub winner: ObjectRef,
    pub verdict: Verdict,
}

/// Every route that asks to be served, indexed so that a change is compared only with its rivals.
#[derive(Default)]
pub struct Claims {
    routes: HashMap<ObjectRef, Vec<(Route, Option<Loss>)>>,
    rivals: HashMap<Place, Contest>,
    /// By host, then by namespace.
    hosts: HashMap<Host, HashMap<Arc<str>, Contest>>,
}

/// Most have one claim, and a set's node has room for eleven.
type Contest = BTreeSet<Arc<Claim>>;

/// A private host and a public one are never rivals, whatever their names.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Host {
    name: String,
    is_private: bool,
}

/// Routes in one place match the same URLs.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Place {
    host: Option<Host>,
    /// Whether they match by prefix, and the path's shape. `None` for routes that take a whole host.
    path: Option<(bool, String)>,
    /// The path that names a function comes before all triggers, and so has no rival among them.
    is_by_name: bool,
}

impl Place {
    fn of(route: &Route) -> Self {
        let is_private = route.visibility == Visibility::Private;
        let host = route.host.clone().map(|name| Host { name, is_private });
        let (is_prefix, shape) = (matches!(route.path, PathMatch::Prefix(_)), route.path.template().shape());
        let takes_all = host.is_some() && is_prefix && shape == "/" && route.methods == Methods::Any;
        let is_by_name = is_private
            && host.is_none()
            && matches!(&route.destinations[..], [it] if it.target == route.owner);
        Self { host, path: (!takes_all).then(|| (is_prefix, shape.to_owned())), is_by_name }
    }
}

/// One of an owner's routes. The least is the strongest.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Claim {
    created: i64,
    namespace: Arc<str>,
    name: Arc<str>,
    owner: ObjectRef,
    index: usize,
}

impl Claim {
    fn of(route: &Route, index: usize) -> Self {
        let (owner, created) = (route.owner.clone(), route.created);
        Self { created, namespace: owner.namespace.clone(), name: owner.name.clone(), owner, index }
    }
}

/// Who has a host.
#[derive(PartialEq)]
struct Tenure {
    /// The route by which a namespace holds it.
    first: ObjectRef,
    /// The route of that namespace which takes all of it, however young.
    sole: Option<Arc<Claim>>,
}

impl Claims {
    pub fn in_force(&self, owner: &ObjectRef) -> impl Iterator<Item = &Route> + use<'_> {
        self.standing(owner).iter().filter(|(_, loss)| loss.is_none()).map(|(route, _)| route)
    }

    pub fn losses(&self, owner: &ObjectRef) -> impl Iterator<Item = &Loss> + use<'_> {
        self.standing(owner).iter().filter_map(|(_, loss)| loss.as_ref())
    }

    /// Keeps a trigger from taking another namespace's host by being older, as it could once it is edited.
    /// `was_refused` is what its status says, which is all that is known of that after a restart.
    pub fn queue_up(&self, route: &mut Route, was_refused: bool) {
        let Some(host) = Place::of(route).host else { return };
        let first = self.hosts.get(&host).and_then(|it| it.values().filter_map(BTreeSet::first).min());
        let is_anothers =
            first.is_some_and(|it| it.namespace != route.owner.namespace && it.created < NEWCOMER);
        if is_anothers || was_refused {
            route.created += NEWCOMER;
        }
    }

    /// Returns the owners whose routes or standing changed. Those that have lost nothing come first, so
    /// that publishing them in this order leaves no gap when one route takes over from another.
    pub fn set(&mut self, owner: &ObjectRef, routes: impl IntoIterator<Item = Route>) -> Vec<ObjectRef> {
        let (new, old) = (Vec::from_iter(routes), self.standing(owner).iter().map(|(route, _)| route));
        if old.clone().eq(&new) {
            return Vec::new();
        }
        let mut places: HashSet<_> = old.chain(&new).map(Place::of).collect();
        let hosts = places.iter().filter_map(|place| place.host.clone());
        let tenures: Vec<_> = hosts.map(|host| (self.tenure(&host), host)).collect();
        self.withdraw(owner);
        new.into_iter().for_each(|route| self.enter(route));
        for (former, host) in tenures {
            places.extend(self.places_affected(&host, former.as_ref()));
        }

        let mut changed = BTreeSet::from([owner.clone()]);
        for place in places {
            changed.extend(self.settle(&place));
        }
        let mut changed = Vec::from_iter(changed);
        changed.sort_by_key(|owner| self.standing(owner).is_empty() || self.losses(owner).next().is_some());
        changed
    }

    fn standing(&self, owner: &ObjectRef) -> &[(Route, Option<Loss>)] {
        self.routes.get(owner).map_or(&[], Vec::as_slice)
    }

    fn route(&self, claim: &Claim) -> Option<&Route> {
        Some(&self.standing(&claim.owner).get(claim.index)?.0)
    }

    fn enter(&mut self, route: Route) {
        let (place, claim) =
            (Place::of(&route), Arc::new(Claim::of(&route, self.standing(&route.owner).len())));
        if let Some(host) = &place.host {
            let namespaces = self.hosts.entry(host.clone()).or_default();
            namespaces.entry(claim.namespace.clone()).or_default().insert(claim.clone());
        }
        self.rivals.entry(place).or_default().insert(claim);
        self.routes.entry(route.owner.clone()).or_insert_with(|| Vec::with_capacity(1)).push((route, None));
    }

    fn withdraw(&mut self, owner: &ObjectRef) {
        for (index, (route, _)) in self.routes.remove(owner).into_iter().flatten().enumerate() {
            let (place, claim) = (Place::of(&route), Claim::of(&route, index));
            remove_claim(&mut self.rivals, &place, &claim);
            if let Some(host) = &place.host
                && let Some(namespaces) = self.hosts.get_mut(host)
            {
                remove_claim(namespaces, &owner.namespace, &claim);
                if namespaces.is_empty() {
                    self.hosts.remove(host);
                }
            }
        }
    }

    fn tenure(&self, host: &Host) -> Option<Tenure> {
        let first = self.hosts.get(host)?.values().filter_map(BTreeSet::first).min()?;
        let mut greedy = self
            .rivals
            .get(&Place { host: Some(host.clone()), path: None, is_by_name: false })
            .into_iter()
            .flatten();
        Some(Tenure {
            first: first.owner.clone(),
            sole: greedy.find(|it| it.namespace == first.namespace).cloned(),
        })
    }

    /// Where a host's passing from the `former` tenure to the present one makes a difference.
    fn places_affected(&self, host: &Host, former: Option<&Tenure>) -> Vec<Place> {
        let Some(tenure) = self.tenure(host).filter(|tenure| Some(tenure) != former) else {
            return Vec::new();
        };
        let is_kept =
            former.is_some_and(|it| it.first.namespace == tenure.first.namespace && it.sole == tenure.sole);
        let namespaces = self.hosts.get(host).into_iter().flatten();
        let affected = namespaces.filter(|(namespace, _)| !is_kept || **namespace != tenure.first.namespace);
        affected.flat_map(|(_, claims)| claims).filter_map(|claim| self.route(claim)).map(Place::of).collect()
    }

    /// Returns the owners whose standing changed.
    fn settle(&mut self, place: &Place) -> Vec<ObjectRef> {
        let rivals =
            self.rivals.get(place).into_iter().flatten().filter_map(|it| Some((&**it, self.route(it)?)));
        let tenure = place.host.as_ref().and_then(|host| self.tenure(host));
        let mut changed = Vec::new();
        for (Claim { owner, index, .. }, loss) in judge(rivals, tenure.as_ref()) {
            let standing = self.routes.get_mut(&owner).and_then(|routes| routes.get_mut(index));
            if let Some((_, former)) = standing.filter(|(_, former)| *former != loss) {
                *former = loss;
                changed.push(owner);
            }
        }
        changed
    }
}

fn remove_claim<K: Eq + std::hash::Hash>(index: &mut HashMap<K, Contest>, key: &K, claim: &Claim) {
    if let Some(claims) = index.get_mut(key) {
        claims.remove(claim);
        if claims.is_empty() {
            index.remove(key);
        }
    }
}

/// The routes of one place, strongest first. One that has lost beats no other.
fn judge<'a>(
    rivals: impl Iterator<Item = (&'a Claim, &'a Route)>,
    tenure: Option<&Tenure>,
) -> Vec<(Claim, Option<Loss>)> {
    let mut winners: Vec<&Route> = Vec::new();
    let verdicts = rivals.map(|(claim, route)| {
        let host = route.host.as_deref().unwrap_or_default();
        let loss = |winner: &ObjectRef, reason, message| {
            Some(Loss { host: route.host.clone(), winner: winner.clone(), verdict: Verdict::new(reason, message) })
        };
        let loss = if let Some(holder) = tenure.map(|it| &it.first).filter(|it| it.namespace != claim.namespace) {
            let message = format!(
                "the host {host} belongs to namespace {}, where {holder} claimed it first; choose another host",
                holder.namespace
            );
            loss(holder, Reason::HostClaimed, message)
        } else if let Some(sole) = tenure.and_then(|it| it.sole.as_deref()).filter(|it| *it != claim) {
            let message = format!("{} serves all paths of the host {host}; choose another host", sole.owner);
            loss(&sole.owner, Reason::HostClaimed, message)
        } else if let Some(winner) = winners.iter().find(|winner| overlap(&winner.methods, &route.methods)) {
            let message = format!(
                "{} already serves {} with one of these methods; change the path or the methods, or delete it",
                winner.owner,
                winner.path.template().as_str()
            );
            loss(&winner.owner, Reason::RouteConflict, message)
        } else {
            winners.push(route);
            None
        };
        (claim.clone(), loss)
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
