//! What the loop asks of each controller.

use std::sync::Arc;

use futures::future::LocalBoxFuture;
use hearth_dialects::knative::Settings;
use hearth_dialects::kubernetes::Metadata;
use hearth_model::{Digest, ObjectRef};
use serde_json::Value;

/// Every controller hears of every watched object, and ignores those that are nothing to it.
/// Nothing is reconciled until all kinds are listed.
pub trait Controller {
    fn applied(&mut self, metadata: &Metadata, object: &Value);

    /// Acts at once, since another object of the same name may follow before anything is reconciled.
    fn deleted(&mut self, name: &ObjectRef);

    /// Asks for the object to be reconciled, if it is one of this controller's.
    fn mark(&mut self, name: &ObjectRef);

    fn settings_changed(&mut self, _settings: &Arc<Settings>) {}

    /// Runs the jobs until one has an outcome. Nothing is lost if this is dropped.
    fn progress(&mut self) -> LocalBoxFuture<'_, ()>;

    /// Returns whether there was anything to do.
    fn reconcile_next(&mut self) -> bool;

    /// All that its objects name. What is running, under way or in a ControllerRevision is kept anyway.
    fn needed_artifacts(&self) -> Vec<Digest> {
        Vec::new()
    }

    /// Those whose dependency caches may be needed again.
    fn building_namespaces(&self) -> Vec<Arc<str>> {
        Vec::new()
    }

    /// False while a job has yet to publish something that served before a restart. The doors stay shut.
    fn is_restored(&self) -> bool {
        true
    }
}
