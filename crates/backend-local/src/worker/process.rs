//! Watches the process of a worker or a container: its output, its memory and its end.

use std::io;
use std::os::fd::OwnedFd;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use hearth_dispatch::Process;
use hearth_model::{Failure, Limits, ObjectRef, Reason};
use hearth_sandbox::{Cgroup, Child, Exit, SANDBOX_ID};
use hearth_telemetry::LineWriter;
use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::unix::pipe;
use tokio::sync::{Notify, watch};

use super::files::Scratch;
use crate::disk_limits::{self, DiskLimit};
use crate::host::Host;
use crate::network::Loan;
use crate::unavailable;

const KEPT_OUTPUT: usize = 2 << 10;
const READ_SIZE: usize = 16 << 10;
/// Enough reads to empty a pipe of the largest size that a process may give it.
const LAST_READS: usize = (1 << 20) / READ_SIZE;
/// How long output with no final newline waits for the rest of its line.
const LINE_PATIENCE: Duration = Duration::from_millis(500);
const MEMORY_CHECK_INTERVAL: Duration = Duration::from_millis(25);
/// What a cgroup weighs unless it is told otherwise, in thousandths of a core.
const WHOLE_SHARE: u64 = 1000;
pub const STATUS_PATIENCE: Duration = Duration::from_secs(10);

/// What must last as long as the process, and no longer.
pub struct Resources {
    pub cgroup: Cgroup,
    pub network: Option<Loan>,
    pub scratch: Option<Scratch>,
}

/// Dropping it kills the process.
pub struct Sandboxed {
    shared: Arc<Shared>,
    exit: watch::Receiver<Option<Failure>>,
}

struct Shared {
    child: Child,
    /// Read only while `state` is locked, which keeps the lines in order.
    output: Weak<pipe::Receiver>,
    state: Mutex<State>,
    must_poll_memory: Notify,
    must_poll_disk: Notify,
}

#[derive(Default)]
struct State {
    /// `None` once the process has gone.
    resources: Option<Resources>,
    log: Option<LineWriter>,
    last_output: Vec<u8>,
    memory_limit: Option<u64>,
    ran_out_of_memory: bool,
    disk_limit: Option<DiskLimit>,
    /// Why it was killed, if for passing that.
    overfilled_disk: Option<Failure>,
    on_exit: Option<Arc<Notify>>,
    kept: Vec<Box<dyn Send>>,
    insists_on_status: bool,
    exit: Option<Exit>,
}

pub fn output_pipe() -> io::Result<(pipe::Receiver, OwnedFd)> {
    let (reader, writer) = io::pipe()?;
    // Opening /dev/stdout is checked against these. The sandbox's user may ask for any mode, others to write.
    if rustix::process::geteuid().is_root() {
        _ = std::os::unix::fs::fchown(&writer, Some(SANDBOX_ID), Some(SANDBOX_ID));
    }
    rustix::fs::fchmod(&writer, rustix::fs::Mode::from_raw_mode(0o622))?;
    Ok((pipe::Receiver::from_owned_fd(reader.into())?, writer.into()))
}

/// A pipe whose lines go to the server's own log, for a process that runs no user's code.
pub fn server_log_pipe(source: &'static str) -> io::Result<OwnedFd> {
    let (reader, writer) = output_pipe()?;
    tokio::spawn(async move {
        let mut lines = BufReader::new(reader).lines();
        while let Ok(Some(line)) = lines.next_line().await {
            tracing::warn!("{source}: {line}");
        }
    });
    Ok(writer)
}

impl Sandboxed {
    pub fn watch(host: Arc<Host>, child: Child, output: pipe::Receiver, resources: Resources) -> Arc<Self> {
        let state = Mutex::new(State { resources: Some(resources), ..State::default() });
        let (output, (must_poll_memory, must_poll_disk)) = (Arc::new(output), Default::default());
        let shared = Arc::new(Shared {
            child,
            output: Arc::downgrade(&output),
            state,
            must_poll_memory,
            must_poll_disk,
        });
        let (exited, exit) = watch::channel(None);
        tokio::spawn(shared.clone().run(host, output).map(move |failure| exited.send_replace(Some(failure))));
        Arc::new(Self { shared, exit })
    }

    pub fn is_alive(&self) -> bool {
        self.shared.state.lock().resources.is_some()
    }

    pub fn notify_on_exit(&self, notify: Arc<Notify>) {
        self.shared.state.lock().on_exit = Some(notify);
    }

    /// Keeps something until the process has gone.
    pub fn keep(&self, held: impl Send + 'static) {
        self.shared.state.lock().kept.push(Box::new(held));
    }

    /// For a process whose exit status decides what happens next.
    pub fn insist_on_status(&self) {
        self.shared.state.lock().insists_on_status = true;
    }

    pub fn limit_disk(&self, limit: DiskLimit) {
        self.shared.state.lock().disk_limit = Some(limit);
        self.shared.must_poll_disk.notify_one();
    }

    pub fn has_overfilled_disk(&self) -> bool {
        self.shared.state.lock().overfilled_disk.is_some()
    }

    pub fn exit(&self) -> Option<Exit> {
        self.shared.state.lock().exit
    }

    pub fn child(&self) -> &Child {
        &self.shared.child
    }

    /// `None` once the process has gone.
    pub fn with_cgroup<T>(&self, read: impl FnOnce(&Cgroup) -> Option<T>) -> Option<T> {
        read(&self.shared.state.lock().resources.as_ref()?.cgroup)
    }

    pub fn last_output(&self) -> String {
        String::from_utf8_lossy(&self.shared.state.lock().last_output).into_owned()
    }

    /// Sends its further output elsewhere.
    pub fn redirect(&self, log: LineWriter) {
        self.shared.state.lock().log = Some(log);
    }

    /// Gives it to a function.
    pub fn assign(&self, log: LineWriter, owner: &ObjectRef, limits: Limits) -> Result<(), Failure> {
        let mut state = self.shared.state.lock();
        (state.log, state.on_exit, state.memory_limit) = (Some(log), None, limits.memory_bytes);
        let Some(Resources { cgroup, network, .. }) = &state.resources else { return Ok(()) };
        network.iter().for_each(|loan| loan.assign_to(owner));
        match limits.memory_bytes.map(|bytes| (bytes, cgroup.limit_memory(bytes))) {
            Some((_, Ok(false))) => self.shared.must_poll_memory.notify_one(),
            Some((bytes, Err(error))) if error.kind() == io::ErrorKind::ResourceBusy => {
                return Err(out_of_memory(bytes));
            }
            Some((_, Err(error))) => return Err(unavailable(format!("cannot limit memory: {error}"))),
            Some((_, Ok(true))) | None => {}
        }
        let limited = limits.cpu_millis.map_or(Ok(()), |millis| cgroup.limit_cpu(millis));
        let weighed = limits.cpu_request_millis.map_or(Ok(()), |millis| cgroup.weigh_cpu(millis));
        limited.and(weighed).map_err(|error| unavailable(format!("cannot limit CPU: {error}")))
    }
}

impl Process for Sandboxed {
    fn terminate(&self) {
        self.shared.child.terminate();
    }

    fn kill(&self) {
        self.shared.child.kill();
    }

    fn exited(&self) -> BoxFuture<'_, Failure> {
        let mut exit = self.exit.clone();
        let failure =
            async move { exit.wait_for(Option::is_some).await.ok().and_then(|failure| failure.clone()) };
        failure.map(|failure| failure.unwrap_or_else(|| Reason::InstanceExited.into())).boxed()
    }

    fn catch_up_on_output(&self, request: Option<&str>) {
        let mut state = self.shared.state.lock();
        if let (Some(output), Some(log)) = (self.shared.output.upgrade(), &mut state.log) {
            let shown = log.catch_up(&*output, request);
            state.keep_end(&shown);
        }
    }

    fn ran_out_of_memory(&self) -> bool {
        self.shared.state.lock().note_memory()
    }

    fn is_computing(&self) -> bool {
        self.shared.child.is_runnable()
    }

    fn split_cpu_share(&self, ways: u32) {
        self.with_cgroup(|cgroup| cgroup.weigh_cpu(WHOLE_SHARE / u64::from(ways.max(1))).ok());
    }

    fn cpu_time(&self) -> Option<Duration> {
        self.shared.cpu_time()
    }

    fn memory_bytes(&self) -> Option<u64> {
        self.with_cgroup(|cgroup| cgroup.working_set_bytes().or_else(|| self.shared.child.anonymous_bytes()))
    }
}

impl Drop for Sandboxed {
    fn drop(&mut self) {
        self.kill();
    }
}

impl State {
    /// Whether memory has run out. The answer outlasts the cgroup.
    fn note_memory(&mut self) -> bool {
        self.ran_out_of_memory |= self.resources.as_ref().is_some_and(|it| it.cgroup.ran_out_of_memory());
        self.ran_out_of_memory
    }

    fn record(&mut self, output: &[u8]) {
        let shown = self.log.as_mut().map_or(output.into(), |log| log.write_and_show(output));
        self.keep_end(&shown);
    }

    fn keep_end(&mut self, output: &[u8]) {
        self.last_output.extend_from_slice(&output[output.len().saturating_sub(KEPT_OUTPUT)..]);
        self.last_output.drain(..self.last_output.len().saturating_sub(KEPT_OUTPUT));
    }
}

impl Shared {
    async fn run(self: Arc<Self>, host: Arc<Host>, output: Arc<pipe::Receiver>) -> Failure {
        let chores = async {
            tokio::join!(self.copy_output(&output), self.poll_memory(), self.poll_disk());
            std::future::pending().await
        };
        tokio::select! {
            () = self.child.ended() => {}
            never = chores => never,
        }
        let insists = self.state.lock().insists_on_status;
        let exit =
            if insists { self.child.wait_for_status(STATUS_PATIENCE).await } else { self.child.wait().await };
        host.keeper.kill_strays().await;
        self.read_rest(&output);

        let (ran_out, resources, kept, limit) = {
            let mut state = self.state.lock();
            (state.log, state.exit) = (None, Some(exit));
            state.on_exit.take().inspect(|pool| pool.notify_one());
            (state.note_memory(), state.resources.take(), std::mem::take(&mut state.kept), state.memory_limit)
        };
        // Removing a cgroup or a network can block.
        if let Some(Resources { cgroup, network, scratch }) = resources {
            _ = tokio::task::spawn_blocking(move || drop((cgroup, network, scratch, kept))).await;
        }
        self.state.lock().overfilled_disk.clone().unwrap_or_else(|| describe(exit, ran_out, limit))
    }

    fn cpu_time(&self) -> Option<Duration> {
        self.state.lock().resources.as_ref()?.cgroup.cpu_time().or_else(|| self.child.cpu_time())
    }

    async fn poll_disk(&self) {
        self.must_poll_disk.notified().await;
        let limit = self.state.lock().disk_limit.take();
        let failure = disk_limits::enforce(limit.as_slice(), || self.cpu_time()).await;
        self.state.lock().overfilled_disk = Some(failure);
        self.child.kill();
    }

    async fn copy_output(&self, output: &pipe::Receiver) {
        while output.readable().await.is_ok()
            && let Some(pause) = self.read_once(output)
        {
            // A function that floods its log gets one read per turn at most.
            match pause {
                Duration::ZERO => tokio::task::yield_now().await,
                pause => tokio::time::sleep(pause).await,
            }
            let is_mid_line = self.state.lock().log.as_ref().is_some_and(LineWriter::is_mid_line);
            if is_mid_line && tokio::time::timeout(LINE_PATIENCE, output.readable()).await.is_err() {
                self.state.lock().log.iter_mut().for_each(LineWriter::finish_line);
            }
        }
    }

    /// Returns how long to wait before the next read, or `None` at the end of the output.
    fn read_once(&self, output: &pipe::Receiver) -> Option<Duration> {
        let (mut buffer, mut state) = ([0; READ_SIZE], self.state.lock());
        match output.try_read(&mut buffer) {
            Ok(0) => None,
            Ok(length) => {
                state.record(&buffer[..length]);
                Some(state.log.as_ref().map(LineWriter::pause).unwrap_or_default())
            }
            Err(error) => (error.kind() == io::ErrorKind::WouldBlock).then_some(Duration::ZERO),
        }
    }

    fn read_rest(&self, output: &pipe::Receiver) {
        let mut buffer = [0; READ_SIZE];
        for _ in 0..LAST_READS {
            let mut state = self.state.lock();
            let Ok(length @ 1..) = rustix::io::read(output, &mut buffer) else { break };
            state.record(&buffer[..length]);
        }
    }

    /// Stands in for a memory cgroup where there is none. It sees only the worker's own process.
    async fn poll_memory(&self) {
        self.must_poll_memory.notified().await;
        let limit = self.state.lock().memory_limit;
        while self.child.anonymous_bytes() <= limit {
            tokio::time::sleep(MEMORY_CHECK_INTERVAL).await;
        }
        self.state.lock().ran_out_of_memory = true;
        self.child.kill();
    }
}

fn describe(exit: Exit, ran_out_of_memory: bool, limit: Option<u64>) -> Failure {
    match limit {
        _ if !ran_out_of_memory || exit.is_success() => {
            Failure::new(Reason::InstanceExited, format!("the instance {exit}"))
        }
        Some(bytes) => out_of_memory(bytes),
        None => Failure::new(
            Reason::OutOfMemory,
            "the instance was killed because the machine ran out of memory, or all instances passed --max-memory",
        ),
    }
}

fn out_of_memory(limit: u64) -> Failure {
    let detail =
        format!("the instance passed its memory limit of {} MiB; raise resources.limits.memory", limit >> 20);
    Failure::new(Reason::OutOfMemory, detail)
}
