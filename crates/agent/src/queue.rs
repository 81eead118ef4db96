//! The queue proxy: a dispatcher with one target and one instance, behind the data port.

use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use hearth_dispatch::relay::{Hop, Refusal};
use hearth_dispatch::{Backend, Dispatcher, Endpoint, Engine, Instance, Launch, Process};
use hearth_gateway::RelayListener;
use hearth_model::{
    Digest, Failure, ObjectRef, Policy, Program, Reason, RequestLog, Runtime, RuntimeReport, Target,
    Workload, WorkloadSpec,
};
use hearth_telemetry::{Log, Logs};
use hearth_wire::agent::{Assignment, RequestLogRecipe};
use hearth_wire::{Published, Token};
use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use crate::RequestFormats;
use crate::metrics::Metrics;

/// For an instance that was told to end to do so, and say how.
const EXIT_WAIT: Duration = Duration::from_secs(2);

pub struct Queue {
    dispatcher: Dispatcher,
    listener: RelayListener,
    handover: Arc<Handover>,
    logs: Logs,
    /// Of the one target, once it has been loaded.
    version: Arc<Mutex<Option<Digest>>>,
    /// The latest. Its requests go on after the dispatcher has let go of it.
    endpoint: Mutex<Option<Arc<Endpoint>>>,
    request_formats: RequestFormats,
    metrics: Arc<Mutex<Metrics>>,
}

impl Queue {
    pub fn new(key: &Token, request_formats: RequestFormats) -> Self {
        let (handover, logs) = (Arc::new(Handover::default()), Logs::default());
        let (version, metrics): (Arc<Mutex<_>>, Arc<Mutex<Metrics>>) = Default::default();
        let dispatcher = Dispatcher::new(handover.clone(), logs.clone(), Handle::current());
        let door = {
            let (dispatcher, version) = (dispatcher.clone(), version.clone());
            move |target: &ObjectRef, wanted| {
                let is_here = *version.lock() == Some(wanted);
                dispatcher.resolve(target).filter(|_| is_here).ok_or(Refusal::Elsewhere)
            }
        };
        let recorded = metrics.clone();
        let listener = RelayListener::new(Hop::Agent, key.reveal(), dispatcher.clone(), door)
            .on_served(move |status, duration| recorded.lock().record(status, duration));
        Self {
            dispatcher,
            listener,
            handover,
            logs,
            version,
            endpoint: Mutex::default(),
            request_formats,
            metrics,
        }
    }

    pub async fn serve(self: Arc<Self>, listener: TcpListener) {
        self.listener.clone().serve(listener).await;
    }

    /// Gets the request log, and hearth's notes about requests that failed.
    pub fn log(&self, target: &ObjectRef) -> Log {
        self.logs.open(target)
    }

    /// Returns once the instance takes requests, with what ends once it no longer does.
    pub async fn open<'a>(
        &'a self,
        instance: Instance,
        assignment: &Assignment,
    ) -> impl Future<Output = Failure> + use<'a> {
        let (process, stopped) = (instance.process.clone(), CancellationToken::new());
        let watched = Arc::new(Watched { process: process.clone(), stopped: stopped.clone() });
        let (taken, is_taken) = oneshot::channel();
        *self.handover.0.lock() = Some((Instance { process: watched, ..instance }, taken));
        *self.version.lock() = Some(assignment.version);
        self.dispatcher.publish(self.target(assignment));
        *self.endpoint.lock() = self.dispatcher.resolve(&assignment.target.name);
        _ = is_taken.await;
        let name = assignment.target.name.clone();
        async move {
            stopped.run_until_cancelled(process.exited()).await;
            self.dispatcher.remove(&name);
            let end = tokio::time::timeout(EXIT_WAIT, process.exited()).await;
            end.unwrap_or_else(|_| Failure::new(Reason::InstanceExited, "the instance was stopped"))
        }
    }

    /// Takes on a changed policy.
    pub fn update(&self, assignment: &Assignment) {
        if self.dispatcher.resolve(&assignment.target.name).is_some() {
            self.dispatcher.publish(self.target(assignment));
        }
    }

    /// Refuses new requests, and waits until the others have ended and the instance has too.
    pub async fn drain(&self) {
        tokio::join!(self.listener.drain(), self.dispatcher.stop_all());
    }

    pub fn metrics(&self) -> String {
        let in_flight = self.endpoint.lock().as_ref().map_or(0, |endpoint| endpoint.observe().in_flight);
        self.metrics.lock().text(in_flight)
    }

    fn target(&self, assignment: &Assignment) -> Target {
        let Published { name, policy, request_headers, mut conventions, .. } = assignment.target.clone();
        Arc::make_mut(&mut conventions).request_log = assignment.request_log.clone().and_then(|recipe| {
            let RequestLogRecipe { identity, includes_probes } = recipe;
            let format = (self.request_formats)(&identity);
            if format.is_none() {
                self.log(&name)
                    .note("this pod's agent cannot read the request log's template; delete the pod");
            }
            Some(RequestLog { format: format?, identity, includes_probes })
        });
        let workload = Workload::new(WorkloadSpec::bare(name.clone(), Program::Remote(assignment.version)));
        Target {
            name,
            workload: Ok(workload.into()),
            policy: of_one_pod(policy),
            request_headers,
            conventions,
        }
    }
}

/// Keeps the limits on requests, and leaves scaling to the gateways.
fn of_one_pod(policy: Policy) -> Policy {
    Policy {
        min_instances: 1,
        max_instances: 1,
        cpu_target_millis: None,
        autoscaling: None,
        // Requests wait at the gateway.
        queue_timeout: Duration::ZERO,
        ..policy
    }
}

/// A backend that starts nothing, and hands over what has been loaded.
#[derive(Default)]
struct Handover(Mutex<Option<(Instance, oneshot::Sender<()>)>>);

impl Backend for Handover {
    fn prepare<'a>(&'a self, _: &'a Runtime) -> BoxFuture<'a, Result<RuntimeReport, Failure>> {
        Box::pin(async { Err(Reason::RuntimeUnavailable.into()) })
    }

    fn start<'a>(&'a self, _: &'a Arc<Workload>, _: Launch) -> BoxFuture<'a, Result<Instance, Failure>> {
        // One that takes the place of an instance which has ended is dropped with the target.
        let Some((instance, taken)) = self.0.lock().take() else { return Box::pin(std::future::pending()) };
        _ = taken.send(());
        Box::pin(async { Ok(instance) })
    }

    fn cores(&self) -> u32 {
        1
    }
}

/// Tells when the dispatcher has done with a process.
struct Watched {
    process: Arc<dyn Process>,
    stopped: CancellationToken,
}

impl Process for Watched {
    fn terminate(&self) {
        self.stopped.cancel();
        self.process.terminate();
    }

    fn kill(&self) {
        self.stopped.cancel();
        self.process.kill();
    }

    fn exited(&self) -> BoxFuture<'_, Failure> {
        self.process.exited()
    }

    fn catch_up_on_output(&self, request: Option<&str>) {
        self.process.catch_up_on_output(request);
    }

    fn ran_out_of_memory(&self) -> bool {
        self.process.ran_out_of_memory()
    }

    fn is_computing(&self) -> bool {
        false
    }

    fn cpu_time(&self) -> Option<Duration> {
        None
    }
}
