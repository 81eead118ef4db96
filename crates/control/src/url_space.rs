//! The one URL space in which the routes of all dialects compete.

use std::sync::Arc;

use hearth_dialects::conflicts::{Claims, Loss};
use hearth_model::{ObjectRef, Route, RouteSink};
use parking_lot::Mutex;

#[derive(Clone)]
pub struct UrlSpace {
    sink: Arc<dyn RouteSink>,
    shared: Arc<Mutex<Shared>>,
}

#[derive(Default)]
struct Shared {
    claims: Claims,
    affected: Vec<ObjectRef>,
}

impl UrlSpace {
    pub fn new(sink: Arc<dyn RouteSink>) -> Self {
        Self { sink, shared: Arc::default() }
    }

    /// Unless it loses to another, each route is in force when this returns.
    pub fn claim(&self, name: &ObjectRef, routes: impl IntoIterator<Item = Route>) {
        let Shared { claims, affected } = &mut *self.shared.lock();
        for owner in claims.set(name, routes) {
            self.sink.set_routes(&owner, claims.in_force(&owner).cloned().collect());
            if owner != *name {
                affected.push(owner);
            }
        }
    }

    /// See [`Claims::queue_up`].
    pub fn queue_up(&self, route: &mut Route, was_refused: bool) {
        self.shared.lock().claims.queue_up(route, was_refused);
    }

    pub fn set_domains(&self, domains: Vec<String>) {
        self.sink.set_domains(domains);
    }

    pub fn losses(&self, name: &ObjectRef) -> Vec<Loss> {
        self.shared.lock().claims.losses(name).cloned().collect()
    }

    /// Has them reconciled, whichever controller's they are.
    pub fn affect(&self, owners: impl IntoIterator<Item = ObjectRef>) {
        self.shared.lock().affected.extend(owners);
    }

    /// The owners whose standing another's claim, or something that they read, has changed.
    pub fn take_affected(&self) -> Vec<ObjectRef> {
        std::mem::take(&mut self.shared.lock().affected)
    }
}
