//! Which logs outlive the server, and the removal of those whose objects did not.

use std::collections::HashSet;

use hearth_dialects::{fission, knative, kubeless};
use hearth_model::ObjectRef;
use hearth_telemetry::Logs;

use crate::watch::Change;

/// A build's log is not among them, as a status keeps its end.
pub const STORED_LOGS: &[&str] = &[fission::FUNCTIONS, kubeless::FUNCTIONS, knative::REVISIONS];

/// Gathers the objects that exist at the start.
#[derive(Default)]
pub struct Census(HashSet<ObjectRef>);

impl Census {
    pub fn observe(&mut self, change: &Change) {
        match change {
            Change::Applied(metadata, _) if STORED_LOGS.contains(&&*metadata.name.resource) => {
                self.0.insert(metadata.name.clone());
            }
            Change::Deleted(name) => _ = self.0.remove(name),
            Change::Applied(..) | Change::Listed => {}
        }
    }

    /// Once every kind is listed.
    pub fn sweep(self, logs: &Logs) {
        logs.keep_only(move |owner| self.0.contains(owner));
    }
}
