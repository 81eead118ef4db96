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

    /// Unless it loses to another, the route is in force when this returns.
    pub fn claim(&self, name: &ObjectRef, route: Option<Route>) {
        let Shared { claims, affected } = &mut *self.shared.lock();
        for owner in claims.set(name, route) {
            self.sink.set_routes(&owner, Vec::from_iter(claims.in_force(&owner).cloned()));
            if owner != *name {
                affected.push(owner);
            }
        }
    }

    pub fn loss(&self, name: &ObjectRef) -> Option<Loss> {
        self.shared.lock().claims.loss(name).cloned()
    }

    /// The owners whose standing another's claim has changed.
    pub fn take_affected(&self) -> Vec<ObjectRef> {
        std::mem::take(&mut self.shared.lock().affected)
    }
}
