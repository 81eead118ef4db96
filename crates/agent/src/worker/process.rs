//! Watches a worker's process: its output and its end.

use std::future::poll_fn;
use std::io;
use std::os::fd::OwnedFd;
use std::pin::pin;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use hearth_dispatch::Process;
use hearth_model::{Failure, Reason};
use hearth_shim::End;
use hearth_telemetry::LineWriter;
use parking_lot::Mutex;
use rustix::process::Signal;
use tokio::sync::{Notify, watch};
use tokio::time::sleep;

use super::starter::{Child, Event};

const KEPT_OUTPUT: usize = 2 << 10;
const MAX_UNPRINTED: usize = 1 << 20;
const PRINT_BYTES: usize = 16 << 10;
/// How long output with no final newline waits for the rest of its line.
const LINE_PATIENCE: Duration = Duration::from_millis(500);

/// Dropping it kills the process.
pub struct Watched {
    signal: watch::Sender<Signal>,
    end: watch::Receiver<Option<End>>,
    output: Weak<Output>,
    last_output: Arc<Mutex<Vec<u8>>>,
    memory_limit: Mutex<Option<u64>>,
}

/// It lasts as long as the process.
struct Output {
    /// Read only while `lines` is locked, which keeps them in order.
    pipe: OwnedFd,
    lines: Mutex<LineWriter>,
    last: Arc<Mutex<Vec<u8>>>,
    /// What is in the log, and not yet in the container's own output.
    unprinted: Mutex<Vec<u8>>,
    caught_up: Notify,
}

impl Watched {
    pub fn new(child: Child, lines: LineWriter) -> io::Result<Self> {
        let ((signal, signals), (ended, end)) = (watch::channel(Signal::TERM), watch::channel(None));
        let (last, unprinted, caught_up) = Default::default();
        let shared =
            Arc::new(Output { pipe: child.output_pipe()?, lines: lines.into(), last, unprinted, caught_up });
        let (output, last_output) = (Arc::downgrade(&shared), shared.last.clone());
        tokio::spawn(attend(child, shared, signals).map(move |end| ended.send(Some(end))));
        Ok(Self { signal, end, output, last_output, memory_limit: Mutex::default() })
    }

    pub fn last_output(&self) -> String {
        String::from_utf8_lossy(&self.last_output.lock()).into_owned()
    }

    /// Only to name it. The kubelet has set it.
    pub fn note_memory_limit(&self, bytes: Option<u64>) {
        *self.memory_limit.lock() = bytes;
    }

    fn describe(&self, end: End) -> Failure {
        if !end.out_of_memory || end.is_success() {
            return Failure::new(Reason::InstanceExited, format!("the instance {end}"));
        }
        let limit =
            self.memory_limit.lock().map(|bytes| format!(" of {} MiB", bytes >> 20)).unwrap_or_default();
        let detail = format!("the instance passed its memory limit{limit}; raise resources.limits.memory");
        Failure::new(Reason::OutOfMemory, detail)
    }
}

impl Process for Watched {
    fn terminate(&self) {
        self.signal.send_if_modified(|signal| *signal == Signal::TERM);
    }

    fn kill(&self) {
        self.signal.send_replace(Signal::KILL);
    }

    fn exited(&self) -> BoxFuture<'_, Failure> {
        let mut end = self.end.clone();
        let end = async move { end.wait_for(Option::is_some).await.ok().and_then(|end| *end) };
        end.map(|end| self.describe(end.unwrap_or_default())).boxed()
    }

    fn catch_up_on_output(&self, request: Option<&str>) {
        let Some(output) = self.output.upgrade().filter(|it| it.unprinted.lock().len() < MAX_UNPRINTED)
        else {
            return;
        };
        let mut lines = output.lines.lock();
        output.keep(&lines.catch_up(&output.pipe, request));
        output.caught_up.notify_one();
    }

    // The pod has one instance, so nothing is decided by these.
    fn is_computing(&self) -> bool {
        false
    }

    fn cpu_time(&self) -> Option<Duration> {
        None
    }
}

async fn attend(mut child: Child, output: Arc<Output>, mut signals: watch::Receiver<Signal>) -> End {
    // A starter that takes no order any more has gone, which `next` then reports.
    loop {
        let is_mid_line = output.lines.lock().is_mid_line();
        tokio::select! {
            end = output.read(&mut child) => {
                output.print(&mut child).await;
                if let Some(end) = end {
                    return end;
                }
                // A function that floods its log gets one read per turn at most.
                let pause = output.lines.lock().pause();
                match pause {
                    Duration::ZERO => tokio::task::yield_now().await,
                    pause => sleep(pause).await,
                }
            }
            () = output.caught_up.notified() => output.print(&mut child).await,
            changed = signals.changed() => {
                let signal = *signals.borrow_and_update();
                if changed.is_err() {
                    return End::default();
                }
                _ = child.signal(signal.as_raw()).await;
            }
            () = sleep(LINE_PATIENCE), if is_mid_line => output.lines.lock().finish_line(),
        }
    }
}

impl Output {
    /// Logs the next piece, or else returns the process's end. Dropping the future loses nothing.
    async fn read(&self, child: &mut Child) -> Option<End> {
        let mut next = pin!(child.next());
        poll_fn(|context| {
            let mut lines = self.lines.lock();
            next.as_mut().poll(context).map(|event| match event {
                Event::End(end) => Some(end),
                Event::Output(output) => {
                    self.keep(&lines.write_and_show(&output));
                    None
                }
            })
        })
        .await
    }

    fn keep(&self, shown: &[u8]) {
        self.unprinted.lock().extend_from_slice(shown);
        let mut last = self.last.lock();
        last.extend_from_slice(&shown[shown.len().saturating_sub(KEPT_OUTPUT)..]);
        let excess = last.len().saturating_sub(KEPT_OUTPUT);
        last.drain(..excess);
    }

    async fn print(&self, child: &mut Child) {
        let unprinted = std::mem::take(&mut *self.unprinted.lock());
        for part in unprinted.chunks(PRINT_BYTES) {
            if child.print(part).await.is_err() {
                return;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use hearth_shim::{Order, Start};
    use hearth_telemetry::Log;
    use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
    use tokio::net::UnixStream;

    use super::super::starter::Door;
    use super::*;

    #[tokio::test]
    async fn output_that_is_caught_up_on_is_logged_at_once_and_printed_in_its_turn() {
        let (folder, log) = (tempfile::tempdir().unwrap(), Log::default());
        let door = Door::open(folder.path().into()).unwrap();
        let mut starter = UnixStream::connect(folder.path().join("orders")).await.unwrap();
        starter.write_all(b"{\"env\":{}}\n").await.unwrap();
        let (command, env) = Default::default();
        let start = Start { command, env, directory: "/".into(), is_worker: false };
        let child = door.next().await.unwrap().start(start).await.unwrap();
        let process = Watched::new(child, LineWriter::new(log.clone(), "a")).unwrap();
        let mut orders = BufReader::new(starter).lines();
        orders.next_line().await.unwrap();

        for (text, catches_up, logged) in [("one\ntwo", true, "one\ntwo\n"), ("3\n", false, "one\ntwo\n3\n")]
        {
            std::fs::write(folder.path().join("output"), text).unwrap();
            if catches_up {
                process.catch_up_on_output(None);
                assert_eq!(log.text(100), logged);
            }
            let order = serde_json::from_str(&orders.next_line().await.unwrap().unwrap()).unwrap();
            assert!(matches!(order, Order::Print(printed) if printed == text));
            assert_eq!(log.text(100), logged);
        }
    }
}
