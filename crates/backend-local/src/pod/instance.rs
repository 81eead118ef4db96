//! A supervised pod, as the dispatcher sees it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::future::{BoxFuture, Shared, join_all};
use hearth_dispatch::probe::ports;
use hearth_dispatch::{HttpServer, Instance, Launch, Process, Transport};
use hearth_model::{Failure, Pod, Reason};
use tokio_util::sync::CancellationToken;

use super::run::Run;
use super::site::Site;
use super::specialization::Specializing;
use super::supervisor::{Supervisor, stopped};
use crate::{disk_limits, unavailable};

const FIRST_REPORT: Duration = Duration::from_secs(1);
const LONGEST_SILENCE: Duration = Duration::from_secs(10);

/// Dropping it kills every container.
pub struct Running {
    pub supervisor: Arc<Supervisor>,
    killing: CancellationToken,
    pub end: Shared<BoxFuture<'static, Failure>>,
}

/// Waits until every container is ready.
pub async fn start(
    site: Arc<Site>,
    running: Running,
    launch: Launch,
    specializing: Option<Specializing<'_>>,
) -> Result<Instance, Failure> {
    let Pod { port, protocol, .. } = &running.supervisor.pod;
    let (name, dialer, port, protocol) = (site.name.clone(), site.dialer.clone(), *port, *protocol);
    _ = site.on_setback.set(launch.on_setback.clone());
    let mut containers = running.supervisor.states.subscribe();
    let ready = async {
        if let Some(specializing) = specializing {
            specializing.run(&site, &running.supervisor).await?;
        }
        _ = containers.wait_for(|states| states.iter().all(|state| state.is_ready)).await;
        Ok::<_, Failure>(())
    };
    tokio::select! {
        biased;
        end = running.exited() => return Err(end),
        ready = ready => ready?,
        late = report_delay(&running.supervisor, &site, &launch) => return Err(late),
    }
    let transport = Transport::Http(HttpServer { dialer, port, protocol, containers, relay: None });
    Ok(Instance { name, transport, process: Arc::new(running), serial: false })
}

/// Returns at the deadline.
async fn report_delay(supervisor: &Supervisor, site: &Site, launch: &Launch) -> Failure {
    let (began, mut pause, mut reported) = (Instant::now(), FIRST_REPORT, String::new());
    loop {
        tokio::time::sleep_until(launch.deadline.min(Instant::now() + pause).into()).await;
        pause = (pause * 2).min(LONGEST_SILENCE);
        let (what, output) = describe_delay(supervisor, site).await;
        let late = |what| Failure::new(Reason::SpecializationTimeout, what).with_output(&output);
        if Instant::now() >= launch.deadline {
            return late(format!("after {:.0} s, {what}", began.elapsed().as_secs_f32()));
        }
        let delay = late(what).detail;
        if delay != reported {
            (launch.on_delay)(delay.clone());
            reported = delay;
        }
    }
}

/// What the start waits for, and the last output of that container.
async fn describe_delay(supervisor: &Supervisor, site: &Site) -> (String, String) {
    let pod = &supervisor.pod;
    let run_of = |index: usize| supervisor.slots.get(index).and_then(|slot| slot.lock().run.clone());
    let is_initializing = run_of(pod.init.len()).is_none();
    let index = match is_initializing {
        true => (0..pod.init.len()).rfind(|index| run_of(*index).is_some()).unwrap_or(0),
        false => pod.init.len() + supervisor.states.borrow().iter().position(|it| !it.is_ready).unwrap_or(0),
    };
    let name = pod.containers().nth(index).map_or("", |container| &container.name);
    let Some(run) = run_of(index) else {
        return (format!("the container {name} is still being set up"), String::new());
    };
    let complaint = supervisor.slots[index].lock().complaint.clone();
    let mut what = match complaint {
        _ if is_initializing => format!("the init container {name} has not finished"),
        Some(complaint) => format!("the container {name} is not ready: {complaint}"),
        None => format!("the container {name} is not ready: its probe has yet to answer"),
    };
    let is_in_variable = run.variable("PORT") == Some(&pod.port.to_string());
    if supervisor.is_serving(index)
        && let Some(advice) =
            ports::other_ports(pod.port, is_in_variable, &listeners(run.clone(), site).await)
    {
        what = format!("{what}. {advice}");
    }
    (what, run.process.last_output())
}

/// Those of all its containers, without the relay's.
async fn listeners(run: Arc<Run>, site: &Site) -> Vec<std::net::SocketAddr> {
    let relays = site.relay_inodes();
    // The kernel walks every connection of the machine for these.
    let read = move || {
        let tables = ["net/tcp", "net/tcp6"].map(|table| run.process.child().read_proc(table));
        ports::listeners(&tables.map(Option::unwrap_or_default).concat(), |inode| !relays.contains(&inode))
    };
    tokio::task::spawn_blocking(read).await.unwrap_or_default()
}

impl Running {
    pub fn start(site: Arc<Site>, pod: Pod) -> Self {
        let (supervisor, killing) = (Arc::new(Supervisor::new(pod)), CancellationToken::new());
        let task = tokio::spawn({
            let (supervisor, killing) = (supervisor.clone(), killing.clone());
            async move {
                let end = tokio::select! {
                    biased;
                    () = killing.cancelled() => stopped(),
                    end = supervisor.supervise(&site) => end,
                    end = disk_limits::enforce(&site.volumes.disk_limits, || supervisor.cpu_time()) => end,
                };
                supervisor.states.send_modify(|states| states.iter_mut().for_each(|it| it.is_ready = false));
                let runs = supervisor.runs();
                runs.iter().for_each(|run| run.process.kill());
                join_all(runs.iter().map(|run| run.process.exited())).await;
                end
            }
        });
        Self { supervisor, killing, end: task.map(|end| end.unwrap_or_else(unavailable)).boxed().shared() }
    }
}

impl Process for Running {
    fn terminate(&self) {
        self.supervisor.stopping.cancel();
    }

    fn kill(&self) {
        self.killing.cancel();
    }

    fn exited(&self) -> BoxFuture<'_, Failure> {
        self.end.clone().boxed()
    }

    fn ran_out_of_memory(&self) -> bool {
        let serving = self.supervisor.slots[self.supervisor.pod.init.len()].lock().run.clone();
        serving.is_some_and(|run| run.process.ran_out_of_memory())
    }

    fn is_computing(&self) -> bool {
        self.supervisor.runs().iter().any(|run| run.process.is_computing())
    }

    fn split_cpu_share(&self, ways: u32) {
        self.supervisor.runs().iter().for_each(|run| run.process.split_cpu_share(ways));
    }

    fn cpu_time(&self) -> Option<Duration> {
        self.supervisor.cpu_time()
    }

    fn memory_bytes(&self) -> Option<u64> {
        self.supervisor.runs().iter().filter_map(|run| run.process.memory_bytes()).reduce(|a, b| a + b)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.kill();
    }
}
