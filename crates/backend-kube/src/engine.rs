//! The cluster, as the control plane sees it.

use std::collections::HashMap;
use std::time::Duration;

use futures::future::{BoxFuture, join_all};
use hearth_dispatch::{Engine, OnDelay};
use hearth_model::{
    Certificate, Digest, Failure, FleetState, Incident, Measures, ObjectRef, Observation, PodPool, Pool,
    PoolObservation, Reason, Replies, Resident, Restrictions, Route, RouteSink, Runtime, RuntimeReport,
    Target, Template,
};
use hearth_telemetry::Log;
use hearth_wire::pod::Post;
use tokio::sync::watch;
use tokio::time::{Instant, timeout, timeout_at};

use crate::explain::Hindrance;
use crate::pods::{Blueprint, hash};
use crate::state::{Progress, State, TrialId};
use crate::{Cluster, api};

/// A gateway that has not acknowledged a change by then is hung up on, and starts afresh.
const ACKNOWLEDGEMENT: Duration = Duration::from_secs(10);
/// The longest that a controller which has just started waits for all gateways to find it.
const GATHERING: Duration = Duration::from_secs(20);

/// Ends a trial that was given up.
struct Trying<'a>(&'a Cluster, TrialId);

impl Drop for Trying<'_> {
    fn drop(&mut self) {
        self.0.update(|state| state.end_trial(self.1, None));
    }
}

impl Cluster {
    async fn try_and_publish(&self, target: Target, on_delay: OnDelay) -> Result<(), Failure> {
        let (trial, mut progress) = self.update(|state| state.begin_trial(&target))?;
        let _trying = Trying(self, trial);
        let limit = target.policy.start_timeout;
        let (began, mut cause) = (Instant::now(), None);
        let failure = loop {
            let now = progress.borrow_and_update().clone();
            match now {
                Progress::Passed => {
                    self.update(|state| state.end_trial(trial, Some(target)));
                    return Ok(());
                }
                Progress::Failed(failure) => break failure,
                Progress::Waiting(hindrance) => {
                    if let Some(delay) = hindrance.as_ref().map(Hindrance::words) {
                        on_delay(delay);
                        cause = Some(format!(": {delay}"));
                    }
                }
            }
            if !matches!(timeout(limit.saturating_sub(began.elapsed()), progress.changed()).await, Ok(Ok(())))
            {
                let has_pod = self.read(|state| state.sources_of_trial(trial)).is_some();
                let otherwise = if has_pod { "" } else { ": no pod was ready for it" };
                let (seconds, cause) = (limit.as_secs(), cause.as_deref().unwrap_or(otherwise));
                let detail = format!("the instance did not start within {seconds} s{cause}");
                break Failure::new(Reason::SpecializationTimeout, detail);
            }
        };
        self.0.logs.find(&target.name).inspect(|log| log.note(failure.without_output()));
        let sources = self.read(|state| state.sources_of_trial(trial));
        // Of a container that has ended, the kubelet has given the last lines already.
        match sources.filter(|_| failure.exit_code.is_none() && failure.output_from.is_none()) {
            Some(sources) => Err(failure.with_output(&api::tails(self, sources).await)),
            None => Err(failure),
        }
    }

    async fn settle(self) {
        let mut opened = self.0.opened.subscribe();
        let opened = timeout(ACKNOWLEDGEMENT, opened.wait_for(Option::is_some)).await;
        let Some(opened) = opened.ok().and_then(|opened| *opened.ok()?) else { return };
        let (mut connected, expected) =
            (self.update(|state| state.count_gateways()), self.0.settings.gateways);
        _ = timeout_at((opened + GATHERING).into(), connected.wait_for(|count| *count >= expected)).await;
        let deadline = Instant::now() + ACKNOWLEDGEMENT;
        let waits = self.update(State::ask_for_receipts).into_iter().map(|mut receipt| async move {
            let acknowledged = receipt.acknowledged.wait_for(|mark| *mark >= receipt.mark);
            if timeout_at(deadline, acknowledged).await.is_err() {
                tracing::warn!("the gateway {} does not acknowledge changes", receipt.gateway);
                receipt.hang_up.cancel();
            }
        });
        join_all(waits).await;
    }

    fn keep_pool(
        &self,
        name: &ObjectRef,
        size: u32,
        template: Option<Box<Template>>,
        post: Post,
        values: Digest,
    ) {
        let Some(template) = template else {
            return tracing::error!("the pool of {name} describes no pod");
        };
        let identity = hash(&(&template, &post, values));
        let blueprint = Blueprint::of_pool(name, *template, post);
        self.update(|state| state.set_pool(name, size, blueprint, identity));
    }
}

impl Engine for Cluster {
    /// What an image holds is known only once a pod runs it.
    fn prepare<'a>(&'a self, runtime: &'a Runtime) -> BoxFuture<'a, Result<RuntimeReport, Failure>> {
        let language =
            hearth_runtimes::worker(&runtime.language).map_or(&*runtime.language, |it| it.language.title);
        let toolchain = format!("the {language} of its image");
        Box::pin(async { Ok(RuntimeReport { toolchain, notes: Vec::new() }) })
    }

    fn roll_out(&self, target: Target, on_delay: OnDelay) -> BoxFuture<'_, Result<(), Failure>> {
        Box::pin(self.try_and_publish(target, on_delay))
    }

    fn publish(&self, target: Target) {
        self.update(|state| state.publish(target));
    }

    fn remove(&self, name: &ObjectRef) {
        self.update(|state| state.remove(name));
    }

    fn settled(&self) -> BoxFuture<'static, ()> {
        Box::pin(self.clone().settle())
    }

    fn target(&self, name: &ObjectRef) -> Option<Target> {
        self.read(|state| state.target(name))
    }

    fn set_pool(&self, Pool { name, runtime, size, env, template, .. }: Pool) {
        self.keep_pool(&name, size, template, Post::Worker(runtime), hash(&env));
    }

    fn set_pod_pool(&self, PodPool { name, pod, size, template }: PodPool) {
        self.keep_pool(&name, size, template, Post::Server { port: pod.port }, hash(&pod));
    }

    fn remove_pool(&self, name: &ObjectRef) {
        self.update(|state| state.remove_pool(name));
    }

    /// Kubernetes keeps the volumes.
    fn remove_claim<'a>(&'a self, _claim: &'a ObjectRef) -> BoxFuture<'a, Result<(), Failure>> {
        Box::pin(async { Ok(()) })
    }

    fn restrictions(&self) -> Restrictions {
        Restrictions::default()
    }

    fn observe(&self, name: &ObjectRef) -> Option<Observation> {
        self.read(|state| state.observe(name))
    }

    fn observe_all(&self) -> Vec<(ObjectRef, Observation)> {
        self.read(State::observe_all)
    }

    fn measures(&self, name: &ObjectRef) -> Option<Box<Measures>> {
        self.read(|state| state.measures(name))
    }

    fn take_stirred(&self) -> Vec<ObjectRef> {
        self.update(State::take_stirred)
    }

    fn pools(&self) -> Vec<ObjectRef> {
        self.read(State::pools)
    }

    fn observe_pool(&self, name: &ObjectRef) -> Option<PoolObservation> {
        self.read(|state| state.observe_pool(name))
    }

    fn watch_fleet(&self, name: &ObjectRef) -> Option<watch::Receiver<FleetState>> {
        self.read(|state| state.watch_fleet(name))
    }

    fn troubles(&self) -> Option<watch::Receiver<HashMap<ObjectRef, Failure>>> {
        Some(self.read(State::troubles))
    }

    fn instances(&self, name: &ObjectRef) -> Vec<Resident> {
        self.read(|state| state.instances(name))
    }

    fn incidents(&self, name: &ObjectRef) -> Vec<Incident> {
        self.read(|state| state.incidents(name))
    }

    fn take_incident_news(&self) -> Vec<(ObjectRef, Incident)> {
        self.update(State::take_incident_news)
    }

    fn log(&self, name: &ObjectRef) -> Option<Log> {
        self.0.logs.find(name)
    }

    fn fetch_log<'a>(&'a self, name: &'a ObjectRef) -> BoxFuture<'a, ()> {
        Box::pin(api::fetch_log(self, name))
    }
}

impl RouteSink for Cluster {
    /// They are in force once [`Engine::settled`] has ended.
    fn set_routes(&self, owner: &ObjectRef, routes: Vec<Route>) {
        self.update(|state| state.set_routes(owner, routes));
    }

    fn set_certificates(&self, owner: &ObjectRef, certificates: Vec<Certificate>) {
        self.update(|state| state.set_certificates(owner, certificates));
    }

    /// A cluster orders no certificates. cert-manager does that, and answers its own challenges.
    fn set_challenge(&self, _: &str, _: &str, _: Option<String>) {}

    fn set_domains(&self, domains: Vec<String>) {
        self.update(|state| state.set_domains(domains));
    }

    fn replies(&self, owner: &ObjectRef, target: &ObjectRef) -> Replies {
        self.read(|state| state.replies(owner, target))
    }
}
