//! Who wants which certificate, and how each stands.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use hearth_model::ObjectRef;
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::names::{Wanted, refusal};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum State {
    Pending,
    /// The Secret holds a certificate that serves.
    Issued,
    /// It still does, but no new one could be had.
    RenewalFailed(String),
    /// It will be tried again.
    Failed(String),
    /// Nothing will be ordered as things are.
    Refused(String),
}

#[derive(Clone)]
pub struct Issuer(Arc<Shared>);

struct Shared {
    own: Option<Wanted>,
    books: Mutex<Books>,
    has_changed: Notify,
    is_touched: Notify,
}

#[derive(Default)]
struct Books {
    by_owner: HashMap<ObjectRef, Vec<Wanted>>,
    entries: BTreeMap<Wanted, Entry>,
    /// Owners who have yet to hear of a new state.
    changed: HashSet<ObjectRef>,
    /// Asked for or given up since the keepers last looked.
    touched: HashSet<Wanted>,
}

struct Entry {
    owners: HashSet<ObjectRef>,
    state: State,
}

impl Default for Entry {
    fn default() -> Self {
        Self { owners: HashSet::new(), state: State::Pending }
    }
}

impl Issuer {
    pub(crate) fn new(own: Option<Wanted>) -> Self {
        let entries = own.iter().map(|it| (it.clone(), Entry::default())).collect();
        let books = Mutex::new(Books { entries, ..Books::default() });
        Self(Arc::new(Shared { own, books, has_changed: Notify::new(), is_touched: Notify::new() }))
    }

    /// That of the server's own domain, which is wanted with or without an owner.
    pub fn own(&self) -> Option<&Wanted> {
        self.0.own.as_ref()
    }

    /// Replaces all that `owner` wants. Wanting the same again has its Secret looked at, but hastens no order.
    pub fn want(&self, owner: &ObjectRef, mut wanted: Vec<Wanted>) {
        wanted.retain(|it| refusal(&it.host).is_none());
        let Books { by_owner, entries, changed, touched } = &mut *self.0.books.lock();
        for old in by_owner.remove(owner).into_iter().flatten().filter(|it| !wanted.contains(it)) {
            let Some(entry) = entries.get_mut(&old) else { continue };
            entry.owners.remove(owner);
            if entry.owners.is_empty() && self.own() != Some(&old) {
                entries.remove(&old);
                touched.insert(old);
            }
        }
        for it in &wanted {
            entries.entry(it.clone()).or_default().owners.insert(owner.clone());
            touched.insert(it.clone());
        }
        if wanted.is_empty() {
            changed.remove(owner);
        } else {
            by_owner.insert(owner.clone(), wanted);
        }
        if !touched.is_empty() {
            self.0.is_touched.notify_one();
        }
    }

    pub fn state(&self, wanted: &Wanted) -> State {
        let known = || self.0.books.lock().entries.get(wanted).map_or(State::Pending, |it| it.state.clone());
        refusal(&wanted.host).map_or_else(known, State::Refused)
    }

    /// The owners of certificates whose state has changed. Nothing is lost if this is dropped.
    pub async fn changed(&self) -> Vec<ObjectRef> {
        loop {
            let owners = Vec::from_iter(self.0.books.lock().changed.drain());
            if !owners.is_empty() {
                return owners;
            }
            self.0.has_changed.notified().await;
        }
    }

    /// Each with whether it is still wanted. Nothing is lost if this is dropped.
    pub(crate) async fn touched(&self) -> Vec<(Wanted, bool)> {
        self.0.is_touched.notified().await;
        let Books { entries, touched, .. } = &mut *self.0.books.lock();
        touched
            .drain()
            .map(|it| (entries.contains_key(&it), it))
            .map(|(is_wanted, it)| (it, is_wanted))
            .collect()
    }

    pub(crate) fn report(&self, wanted: &Wanted, state: State) {
        let Books { entries, changed, .. } = &mut *self.0.books.lock();
        if let Some(entry) = entries.get_mut(wanted).filter(|it| it.state != state) {
            entry.state = state;
            changed.extend(entry.owners.iter().cloned());
            self.0.has_changed.notify_one();
        }
    }

    /// Those that are wanted in one Secret, in the order of the alphabet.
    pub(crate) fn hosts_of(&self, namespace: &str, secret: &str) -> Vec<String> {
        let first =
            Wanted { namespace: namespace.to_owned(), secret: secret.to_owned(), host: String::new() };
        let books = self.0.books.lock();
        let from_first = books.entries.range(first..).map(|(wanted, _)| wanted);
        from_first
            .take_while(|it| it.namespace == namespace && it.secret == secret)
            .map(|it| it.host.clone())
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn owner(name: &str) -> ObjectRef {
        ObjectRef::new("httptriggers.fission.io", "a", name)
    }

    #[tokio::test]
    async fn a_certificate_is_wanted_until_its_last_owner_goes_and_each_hears_of_a_change_once() {
        let (issuer, wanted) = (Issuer::new(None), Wanted::new("a", "a.example"));
        issuer.want(&owner("one"), vec![wanted.clone()]);
        issuer.want(&owner("two"), vec![wanted.clone()]);
        issuer.want(&owner("one"), Vec::new());
        assert_eq!(issuer.touched().await, [(wanted.clone(), true)]);
        issuer.report(&wanted, State::Issued);
        assert_eq!((issuer.changed().await, issuer.state(&wanted)), (vec![owner("two")], State::Issued));
        issuer.report(&wanted, State::Issued);
        assert!(issuer.0.books.lock().changed.is_empty());
        issuer.want(&owner("two"), Vec::new());
        assert_eq!(issuer.touched().await, [(wanted, false)]);
    }

    #[test]
    fn a_local_name_never_reaches_a_keeper_and_the_own_domain_needs_no_owner() {
        let (own, local) = (Wanted::new("a", "a.example"), Wanted::new("a", "a.localhost"));
        let issuer = Issuer::new(Some(own.clone()));
        issuer.want(&owner("one"), vec![own.clone(), local.clone()]);
        assert!(matches!(issuer.state(&local), State::Refused(_)));
        assert!(issuer.hosts_of("a", &local.secret).is_empty());
        issuer.want(&owner("one"), Vec::new());
        assert_eq!(issuer.hosts_of("a", &own.secret), ["a.example"]);
    }
}
