//! The work of a function's pod: wait, load, serve, and where the pod is a Deployment's, do so again.

use std::sync::Arc;
use std::time::{Duration, Instant};

use hearth_dispatch::{Instance, Transport};
use hearth_model::{Failure, Program, Reason, WorkloadSpec};
use hearth_wire::pod::Post;

use crate::desk::Desk;
use crate::queue::Queue;
use crate::site::Site;
use crate::worker::Worker;
use crate::{containers, fetch, journal};

const FIRST_REPORT: Duration = Duration::from_secs(1);
const LONGEST_SILENCE: Duration = Duration::from_secs(10);
const START_REPORT: Duration = Duration::from_secs(3);
/// Lets the controller delete the pod of a trial, before code that has failed is run again.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(2);
const FIRST_RETRY: Duration = Duration::from_millis(250);
const LAST_RETRY: Duration = Duration::from_secs(30);
/// An instance that has lived this long is forgiven the failures before it.
const HEALTHY_RUN: Duration = Duration::from_secs(10);

pub struct Life<'a> {
    pub site: &'a Arc<Site>,
    pub desk: &'a Desk,
    pub queue: &'a Queue,
    pub post: &'a Post,
}

/// What a function is loaded into.
enum Host {
    Worker(Box<Worker>),
    Containers,
}

impl Life<'_> {
    /// Returns once the pod is of no more use.
    pub async fn live(&self) {
        // Its containers may still hold a function, of which this agent knows nothing.
        if fetch::was_used(self.site) {
            tracing::warn!("the agent has restarted in a pod that held a function, so the pod is replaced");
            return self.desk.leave();
        }
        tokio::join!(self.keep_loaded(), self.keep_journal());
    }

    async fn keep_journal(&self) {
        let assignment = self.desk.assigned().await;
        let log = self.queue.log(&assignment.target.name);
        journal::print(&log);
        if let Program::Pod(pod) = &assignment.workload.program {
            journal::collect(self.site, pod, &log);
        }
    }

    async fn keep_loaded(&self) {
        let (mut backoff, mut has_code, mut has_ever_served) = (Backoff::default(), false, false);
        while !self.desk.is_leaving() {
            let loaded = tokio::select! {
                biased;
                loaded = self.load(&mut has_code) => loaded,
                late = self.report_delay() => Err(late),
            };
            let (began, has_served) = (Instant::now(), loaded.is_ok());
            let failure = match loaded {
                Ok(instance) => self.serve(instance).await,
                Err(failure) => failure,
            };
            let assignment = self.desk.assignments().borrow().clone();
            match assignment {
                Some(it) if has_served && it.target.policy.single_use => return self.desk.leave(),
                None if !self.desk.was_claimed() => self.site.hub.cannot_start(failure),
                _ => self.desk.failed(failure),
            }
            if self.desk.was_claimed() {
                return;
            }
            if has_served {
                has_ever_served = true;
                self.desk.loading(None);
            } else if has_ever_served {
                // What the function left in its volumes may be in the way, and a new pod's are empty.
                return self.desk.leave();
            } else {
                tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
            }
            backoff = if began.elapsed() < HEALTHY_RUN { backoff } else { Backoff::default() };
            backoff.wait().await;
        }
    }

    async fn load(&self, has_code: &mut bool) -> Result<Instance, Failure> {
        let host = self.wait_as_spare().await?;
        let workload: &WorkloadSpec = &self.desk.assigned().await.workload;
        self.site.wait_for("the code is still being fetched");
        let unfit = |why| Failure::new(Reason::SpecializationFailed, why);
        fetch::furnish(self.site, workload, *has_code).await.map_err(unfit)?;
        *has_code = true;
        match (host, &workload.program) {
            (Host::Worker(worker), _) => {
                self.site.wait_for("the function is still loading");
                worker.load(self.site, workload).await
            }
            (Host::Containers, Program::Pod(pod)) => containers::start(self.site, pod).await,
            (Host::Containers, _) => Err(unfit("this pod has no worker to load the function".to_owned())),
        }
    }

    /// Until there is both an assignment and something to load it into.
    async fn wait_as_spare(&self) -> Result<Host, Failure> {
        loop {
            match self.post {
                Post::Worker(runtime) => {
                    self.site.wait_for(format!("the {} worker has not started", runtime.language));
                    let mut worker = self.report_start(Worker::connect(self.site, runtime)).await?;
                    self.report_start(self.site.sidecars_ready()).await;
                    self.desk.spare(worker.report());
                    if self.is_assigned_before(worker.lost()).await {
                        return Ok(Host::Worker(worker.into()));
                    }
                }
                Post::Server { port } => {
                    self.report_start(containers::port_opened(self.site, *port)).await;
                    self.desk.spare(None);
                    if self.is_assigned_before(containers::port_closed(self.site, *port)).await {
                        return Ok(Host::Containers);
                    }
                }
                Post::Proxy | Post::Builder(_) | Post::Fetcher(_) | Post::Packer => {
                    return Ok(Host::Containers);
                }
            }
            self.desk.starting();
        }
    }

    async fn is_assigned_before(&self, loss: impl Future) -> bool {
        tokio::select! {
            biased;
            _ = self.desk.assigned() => true,
            _ = loss => false,
        }
    }

    /// Returns once a load has had its time.
    async fn report_delay(&self) -> Failure {
        let limit = self.desk.assigned().await.target.policy.start_timeout;
        let (began, mut pause) = (Instant::now(), FIRST_REPORT);
        loop {
            tokio::time::sleep(pause.min(limit.saturating_sub(began.elapsed()))).await;
            pause = (pause * 2).min(LONGEST_SILENCE);
            let what = self.awaited();
            if began.elapsed() >= limit {
                return Failure::new(
                    Reason::SpecializationTimeout,
                    format!("after {} s, {what}", limit.as_secs()),
                );
            }
            self.desk.delay(what);
        }
    }

    /// The load's own reports begin only once there is something to load.
    async fn report_start<T>(&self, start: impl Future<Output = T>) -> T {
        let report = async {
            loop {
                tokio::time::sleep(START_REPORT).await;
                self.site.hub.waiting(self.awaited());
            }
        };
        tokio::select! {
            started = start => started,
            never = report => never,
        }
    }

    fn awaited(&self) -> String {
        let assignment = self.desk.assignments().borrow().clone();
        let advice = match (self.post, assignment.as_ref().map(|it| &it.workload.program)) {
            (Post::Server { port }, _) => containers::advice(*port, false),
            (_, Some(Program::Pod(pod))) => {
                containers::advice(pod.port, pod.serving.env.contains_key("PORT"))
            }
            _ => None,
        };
        advice.into_iter().fold(self.site.awaited(), |what, advice| format!("{what}. {advice}"))
    }

    /// Until the instance ends.
    async fn serve(&self, instance: Instance) -> Failure {
        let (serial, mut assignments) = (instance.serial, self.desk.assignments());
        let (mut containers, is_worker) = match &instance.transport {
            Transport::Http(server) => (server.containers.clone(), false),
            Transport::Frames(_) => (self.site.kubelet_view.subscribe(), true),
        };
        let ended = self.queue.open(instance, &*self.desk.assigned().await).await;
        let follow = async {
            loop {
                let states = containers.borrow_and_update().clone();
                self.desk.serving(serial, if is_worker { self.site.sidecars() } else { states });
                tokio::select! {
                    Ok(()) = containers.changed() => {}
                    _ = assignments.changed() => self.queue.update(&*self.desk.assigned().await),
                }
            }
        };
        tokio::select! {
            biased;
            failure = ended => failure,
            never = follow => never,
        }
    }
}

/// The first try again comes at once.
#[derive(Default)]
pub struct Backoff(Duration);

impl Backoff {
    pub async fn wait(&mut self) {
        tokio::time::sleep(self.0).await;
        self.0 = (self.0 * 2).clamp(FIRST_RETRY, LAST_RETRY);
    }
}
