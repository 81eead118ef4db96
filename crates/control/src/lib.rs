//! Watches objects, publishes what to serve and writes status.
//!
//! One task owns all state. A change marks the objects that depend on it, and each of those is
//! reconciled from memory without waiting. Whatever is slow is a job, whose outcome marks its owner again.

mod api;
mod builds;
mod collector;
mod dependencies;
mod fission;
mod jobs;
mod operator;
mod revisions;
mod statuses;
mod views;
mod watch;

use std::sync::Arc;
use std::time::Duration;

pub use builds::Builds;
use futures::StreamExt;
use hearth_artifacts::Store;
use hearth_dispatch::Dispatcher;
use hearth_model::{Language, RouteSink};
use hearth_telemetry::Logs;
pub use operator::{OPERATOR_PATHS, operator_api};
use tokio::sync::oneshot;
pub use views::{PodLog, Views};

use crate::watch::Change;

/// Changes that have already arrived are taken together, so that their dependants roll once.
const MAX_CHANGES_AT_ONCE: usize = 64;

pub struct Control {
    pub client: kube::Client,
    pub dispatcher: Dispatcher,
    pub routes: Arc<dyn RouteSink>,
    pub artifacts: Store,
    /// How long an artifact stays after the last thing that needed it has gone.
    pub keep_unused: Duration,
    pub builds: Builds,
    pub logs: Logs,
    pub views: Views,
    pub languages: Vec<Language>,
    /// Whether a Function may use an Environment or a Package of another namespace.
    pub cross_namespace_references: bool,
}

impl Control {
    /// Runs until it is dropped. `restored` fires once all that served before a restart is published
    /// again, which waits for no trial load and no toolchain.
    pub async fn run(self, restored: oneshot::Sender<()>) {
        let watches: Vec<_> =
            api::Kind::all().map(|kind| watch::changes(&self.client, kind).boxed()).collect();
        let mut unlisted = watches.len();
        let mut changes = futures::stream::select_all(watches).ready_chunks(MAX_CHANGES_AT_ONCE);
        let views = self.views.clone();
        let mut collector = collector::Collector::new(self.artifacts.clone(), self.keep_unused);
        let mut controller = fission::Controller::new(self);
        let mut restored = Some(restored);
        loop {
            tokio::select! {
                Some(batch) = changes.next() => {
                    for change in batch {
                        views.observe(&change);
                        match change {
                            Change::Applied(metadata, object) => controller.applied(metadata, object),
                            Change::Deleted(name) => controller.deleted(&name),
                            Change::Listed => unlisted -= 1,
                        }
                    }
                }
                () = controller.progress() => {}
                () = collector.due(), if unlisted == 0 => collector.start(controller.needed_artifacts()),
            }
            // Until every kind is listed, an object that exists could be taken for missing.
            if unlisted > 0 {
                continue;
            }
            while controller.reconcile_next() {
                tokio::task::consume_budget().await;
            }
            if let Some(restored) = restored.take() {
                _ = restored.send(());
            }
        }
    }
}
