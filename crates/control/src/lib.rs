//! Watches objects, publishes what to serve and writes status.
//!
//! One task owns all state. A change marks the objects that depend on it, and each of those is
//! reconciled from memory without waiting. Whatever is slow is a job, whose outcome marks its owner again.

mod addresses;
mod api;
mod archives;
mod builds;
mod collector;
mod controller;
mod dependencies;
mod event_triggers;
mod exposures;
mod finalizers;
mod fission;
mod health;
mod jobs;
mod key_sets;
mod knative;
mod kubeless;
mod objects;
mod operator;
mod pools;
mod pulls;
mod recorder;
mod revisions;
mod rollouts;
mod scope;
mod seal;
mod statuses;
mod stored_logs;
mod supplies;
mod triggers;
mod troubles;
mod url_space;
mod views;
mod watch;

use std::sync::Arc;
use std::time::Duration;

pub use builds::Builds;
pub use event_triggers::TriggerApi;
use futures::{FutureExt, StreamExt};
pub use health::Health;
use hearth_artifacts::Store;
use hearth_artifacts::images::Images;
use hearth_dialects::Place;
use hearth_dialects::events::TriggerSettings;
use hearth_dialects::knative::Settings;
use hearth_dispatch::Engine;
use hearth_model::{Language, RouteSink};
use hearth_telemetry::Logs;
use hearth_triggers::Triggers;
pub use operator::OPERATOR_PATHS;
pub use scope::Scope;
pub use seal::Seal;
pub use stored_logs::STORED_LOGS;
use tokio::sync::oneshot;
pub use views::{PodLog, Views};

use crate::controller::Controller;
use crate::exposures::Exposures;
use crate::url_space::UrlSpace;
use crate::watch::Change;

/// Changes that have already arrived are taken together, so that their dependants roll once.
const MAX_CHANGES_AT_ONCE: usize = 64;

pub struct Control {
    pub client: kube::Client,
    pub engine: Arc<dyn Engine>,
    pub routes: Arc<dyn RouteSink>,
    /// `None` if the server orders no certificates.
    pub acme: Option<hearth_acme::Issuer>,
    pub triggers: Triggers,
    pub artifacts: Store,
    /// `None` on a cluster, where the kubelet pulls.
    pub images: Option<Images>,
    /// How long an artifact stays after the last thing that needed it has gone.
    pub keep_unused: Duration,
    pub builds: Builds,
    pub seal: Seal,
    pub logs: Logs,
    /// `None` on a cluster, which has the real things.
    pub views: Option<Views>,
    pub scope: Scope,
    pub languages: Vec<Language>,
    /// Whether a Function may use an Environment or a Package of another namespace.
    pub cross_namespace_references: bool,
    /// A change reaches each controller before anything more is reconciled. Their place never changes.
    pub settings: tokio::sync::watch::Receiver<Arc<Settings>>,
    pub kubeless_settings: tokio::sync::watch::Receiver<Arc<hearth_dialects::kubeless::Settings>>,
    pub trigger_settings: tokio::sync::watch::Receiver<Arc<TriggerSettings>>,
}

impl Control {
    fn place(&self) -> Place {
        self.settings.borrow().place.clone()
    }

    /// Runs until it is dropped. `restored` fires once all that served before a restart is published
    /// again, which waits for no trial load and no toolchain.
    pub async fn run(self, restored: oneshot::Sender<()>) {
        let (changes, mut unlisted) = watch::all(&self);
        let mut changes = changes.ready_chunks(MAX_CHANGES_AT_ONCE);
        let views = self.views.clone();
        let mut collector =
            collector::Collector::new(self.artifacts.clone(), self.builds.clone(), self.keep_unused);
        let (mut census, logs) = (Some(stored_logs::Census::default()), self.logs.clone());
        let mut settings = self.settings.clone();
        let mut present = settings.borrow().clone();
        let urls = UrlSpace::new(self.routes.clone());
        let exposures = Exposures::new(&self, urls.clone());
        let mut others = knative::controllers(&self, &urls, &exposures);
        others.push(Box::new(exposures.clone()));
        if self.scope.serves(hearth_dialects::kubeless::GROUP) {
            others.push(Box::new(kubeless::Controller::new(&self, urls.clone(), exposures.clone())));
        }
        others.push(Box::new(finalizers::Finalizers::new(self.client.clone(), &self.place())));
        if self.place().is_cluster() {
            others.push(Box::new(recorder::Recorder::new(&self)));
        }
        let mut fission = fission::Controller::new(self, exposures);
        let mut restored = Some(restored);
        loop {
            let mut all: Vec<&mut dyn Controller> = vec![&mut fission];
            all.extend(others.iter_mut().map(|it| &mut **it as &mut dyn Controller));
            let mut is_collection_due = false;
            tokio::select! {
                Some(batch) = changes.next() => {
                    for change in batch {
                        views.iter().for_each(|views| views.observe(&change));
                        collector.observe(&change);
                        census.iter_mut().for_each(|census| census.observe(&change));
                        match change {
                            Change::Applied(metadata, object) => {
                                all.iter_mut().for_each(|it| it.applied(&metadata, &object));
                            }
                            Change::Deleted(name) => all.iter_mut().for_each(|it| it.deleted(&name)),
                            Change::Listed => unlisted -= 1,
                        }
                    }
                }
                () = futures::future::select_all(all.iter_mut().map(|it| it.progress())).map(drop) => {}
                Ok(()) = settings.changed() => {}
                () = collector.due(), if unlisted == 0 => is_collection_due = true,
            }
            let latest = settings.borrow_and_update().clone();
            if !Arc::ptr_eq(&latest, &present) {
                present = latest;
                all.iter_mut().for_each(|it| it.settings_changed(&present));
            }
            // Until every kind is listed, an object that exists could be taken for missing.
            if unlisted > 0 {
                continue;
            }
            census.take().into_iter().for_each(|census| census.sweep(&logs));
            settle(&mut all, &urls).await;
            if let Some(restored) = restored.take_if(|_| all.iter().all(|it| it.is_restored())) {
                _ = restored.send(());
            }
            if is_collection_due {
                let namespaces = all.iter().flat_map(|it| it.building_namespaces()).collect();
                collector.start(all.iter().flat_map(|it| it.needed_artifacts()), namespaces);
            }
        }
    }
}

/// Reconciles until nothing is marked. A controller acts only once those before it have nothing to do.
async fn settle(controllers: &mut [&mut dyn Controller], urls: &UrlSpace) {
    loop {
        for name in urls.take_affected() {
            controllers.iter_mut().for_each(|it| it.mark(&name));
        }
        if !controllers.iter_mut().any(|it| it.reconcile_next()) {
            return;
        }
        tokio::task::consume_budget().await;
    }
}
