//! A Revision.

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use hearth_dialects::kubernetes::Metadata;
use hearth_model::ObjectRef;
use serde_json::Value;

use crate::Control;
use crate::controller::Controller;

pub struct Revisions;

impl Revisions {
    pub fn new(_control: &Control) -> Self {
        Self
    }
}

impl Controller for Revisions {
    fn applied(&mut self, _metadata: &Metadata, _object: &Value) {}

    fn deleted(&mut self, _name: &ObjectRef) {}

    fn mark(&mut self, _name: &ObjectRef) {}

    fn progress(&mut self) -> LocalBoxFuture<'_, ()> {
        std::future::pending().boxed_local()
    }

    fn reconcile_next(&mut self) -> bool {
        false
    }
}
