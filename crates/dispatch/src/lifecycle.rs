//! The life of one instance, from start to exit.

use std::sync::Arc;
use std::time::{Duration, Instant};

use hearth_model::{Failure, Reason, Workload};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::backend::{Backend, Instance, Launch, Process, Transport};
use crate::frames::{Channel, Driver, End, Event};
use crate::link::Link;
use crate::queue::Queue;
use crate::scheduler::InstanceId;
use crate::stats::Stats;
use crate::{health, usage};

/// Lets a backend that has reached its deadline say why.
const LAST_WORD: Duration = Duration::from_millis(250);
/// A process's exit and the end of its socket are noticed separately; this is how far apart.
const EXIT_SKEW: Duration = Duration::from_millis(500);
const KILL_WAIT: Duration = Duration::from_secs(10);

pub async fn start(
    backend: &dyn Backend,
    workload: &Arc<Workload>,
    stats: &Arc<Stats>,
    limit: Duration,
    on_delay: impl Fn(&str) + Send + Sync + 'static,
) -> Result<Instance, Failure> {
    let reporter = stats.clone();
    let on_delay = Box::new(move |delay: String| {
        on_delay(&delay);
        reporter.fleet.send_modify(|fleet| fleet.delay = Some(delay));
        reporter.stir();
    });
    let recorder = stats.clone();
    let on_setback = Arc::new(move |failure: &Failure| recorder.record(failure));
    let launch = Launch { log: stats.log.clone(), deadline: Instant::now() + limit, on_delay, on_setback };
    let started = timeout(limit + LAST_WORD, backend.start(workload, launch)).await.unwrap_or_else(|_| {
        let detail = format!("the instance did not start within {} s", limit.as_secs());
        Err(Failure::new(Reason::SpecializationTimeout, detail))
    });
    started.inspect_err(|failure| stats.record(failure))
}

pub async fn kill(process: &dyn Process) {
    process.kill();
    _ = timeout(KILL_WAIT, process.exited()).await;
}

pub async fn live(queue: Arc<Queue>, id: InstanceId, running: Option<Instance>, stop: CancellationToken) {
    let counted = queue.duty.is_owners().then(|| queue.stats.count_instance());
    let started = match running {
        Some(instance) => Some(Ok(instance)),
        None => {
            counted.iter().for_each(|_| queue.stats.count_cold_start());
            let limit = queue.read(|scheduler| scheduler.policy().start_timeout);
            let began = Instant::now();
            let starting = start(&*queue.backend, &queue.workload, &queue.stats, limit, |_| {});
            let ended = stop.run_until_cancelled(starting).await;
            if counted.is_some() && ended.is_some() {
                queue.stats.measure(|measures| measures.cold_start.record(began.elapsed()));
            }
            ended
        }
    };
    match started {
        Some(Ok(instance)) => {
            let health = health::follow(&queue, id, &instance);
            tokio::select! {
                biased;
                () = serve(&queue, id, instance, &stop) => {}
                () = health => {}
            }
        }
        Some(Err(failure)) => queue.update(|scheduler, now| scheduler.start_failed(id, failure, now)),
        None => {}
    }
    drop(counted);
    queue.exited(id);
}

async fn serve(queue: &Arc<Queue>, id: InstanceId, instance: Instance, stop: &CancellationToken) {
    let Instance { name, transport, process, serial } = instance;
    let _listed = queue.stats.list_instance(name.clone());
    queue.set_name(id, name.clone());
    let started = |link| queue.started(id, link, process.clone(), serial);
    let may_finish = match transport {
        Transport::Frames(channel) => serve_frames(queue, id, channel, &*process, started, stop).await,
        Transport::Http(server) => {
            let link = crate::http::Link::new(name.clone(), server, process.clone(), queue.stats.clone());
            started(Link::Http(link.clone()));
            serve_http(queue, id, &link, &*process, stop).await
        }
    };
    queue.note_if_evicted(id, &name);
    if may_finish {
        process.terminate();
        _ = timeout(queue.read(|scheduler| scheduler.stop_grace(id)), process.exited()).await;
    }
    kill(&*process).await;
}

fn take_out_of_service(queue: &Arc<Queue>, id: InstanceId, has_crashed: bool) {
    queue
        .update(|scheduler, now| if has_crashed { scheduler.crashed(id, now) } else { scheduler.retire(id) });
}

/// Returns whether the instance is still running, and has finished its requests.
async fn serve_http(
    queue: &Arc<Queue>,
    id: InstanceId,
    link: &crate::http::Link,
    process: &dyn Process,
    stop: &CancellationToken,
) -> bool {
    let exit = tokio::select! {
        biased;
        () = stop.cancelled() => None,
        failure = process.exited() => Some(failure),
        never = link.tend() => never,
        never = usage::measure(queue, id, process) => never,
    };
    take_out_of_service(queue, id, exit.is_some());
    link.close();
    exit.inspect(|failure| queue.stats.record(failure)).is_none()
}

/// Returns as [`serve_http`] does.
async fn serve_frames(
    queue: &Arc<Queue>,
    id: InstanceId,
    channel: Channel,
    process: &dyn Process,
    started: impl FnOnce(Link),
    stop: &CancellationToken,
) -> bool {
    // A frame can overtake what the handler printed before it, which comes through a pipe.
    let record = |request: Option<&str>, failure: &Failure| {
        process.catch_up_on_output(request);
        queue.stats.record_about(request, failure);
    };
    let mut driver = Driver::new(channel, |event| match event {
        Event::Stalled => queue.update(|scheduler, _| scheduler.stalled(id)),
        Event::Resumed => queue.update(|scheduler, now| scheduler.resumed(id, now)),
        Event::Hung => take_out_of_service(queue, id, true),
        Event::Failed(failure, request) => record(request, failure),
    });
    started(Link::Frames(driver.link()));

    // A child process could keep the socket open after the worker has gone.
    let orphaned = async {
        process.exited().await;
        tokio::time::sleep(EXIT_SKEW).await;
    };
    let end = tokio::select! {
        biased;
        end = driver.run() => Some(end),
        () = stop.cancelled() => None,
        () = orphaned => Some(End::Closed),
        never = usage::measure(queue, id, process) => never,
    };
    take_out_of_service(queue, id, matches!(end, Some(End::Closed | End::Violation(_))));

    let exited = |detail: &str| Failure::new(Reason::InstanceExited, detail);
    let failure = match &end {
        None | Some(End::Hung) => exited("the instance was stopped"),
        Some(End::Violation(what)) => exited(&format!("the worker broke the protocol: {what}")),
        Some(End::Closed) => timeout(EXIT_SKEW, process.exited())
            .await
            .unwrap_or_else(|_| exited("the instance closed its connection to hearth")),
    };
    if matches!(end, Some(End::Closed | End::Violation(_))) {
        record(driver.sole_request().as_deref(), &failure);
    }
    let was_idle = driver.close(&failure);
    end.is_none() && was_idle
}
