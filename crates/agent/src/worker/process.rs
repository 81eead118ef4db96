//! Watches a worker's process: its output and its end.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use hearth_dispatch::Process;
use hearth_model::{Failure, Reason};
use hearth_shim::End;
use hearth_telemetry::LineWriter;
use parking_lot::Mutex;
use rustix::process::Signal;
use tokio::sync::watch;
use tokio::time::sleep;

use super::starter::{Child, Event};

const KEPT_OUTPUT: usize = 2 << 10;
/// How long output with no final newline waits for the rest of its line.
const LINE_PATIENCE: Duration = Duration::from_millis(500);

/// Dropping it kills the process.
pub struct Watched {
    signal: watch::Sender<Signal>,
    end: watch::Receiver<Option<End>>,
    last_output: Arc<Mutex<Vec<u8>>>,
    memory_limit: Mutex<Option<u64>>,
}

impl Watched {
    pub fn new(child: Child, lines: LineWriter) -> Self {
        let ((signal, signals), (ended, end)) = (watch::channel(Signal::TERM), watch::channel(None));
        let last_output = Arc::<Mutex<Vec<u8>>>::default();
        tokio::spawn(
            attend(child, lines, signals, last_output.clone()).map(move |end| ended.send(Some(end))),
        );
        Self { signal, end, last_output, memory_limit: Mutex::default() }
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

    // The pod has one instance, so nothing is decided by these.
    fn is_computing(&self) -> bool {
        false
    }

    fn cpu_time(&self) -> Option<Duration> {
        None
    }
}

async fn attend(
    mut child: Child,
    mut lines: LineWriter,
    mut signals: watch::Receiver<Signal>,
    last_output: Arc<Mutex<Vec<u8>>>,
) -> End {
    // A starter that takes no order any more has gone, which `next` then reports.
    loop {
        tokio::select! {
            event = child.next() => match event {
                Event::End(end) => return end,
                Event::Output(output) => {
                    let output = lines.write_and_show(&output);
                    keep_end(&mut last_output.lock(), &output);
                    if !output.is_empty() {
                        _ = child.print(&output).await;
                    }
                    // A function that floods its log gets one read per turn at most.
                    match lines.pause() {
                        Duration::ZERO => tokio::task::yield_now().await,
                        pause => sleep(pause).await,
                    }
                }
            },
            changed = signals.changed() => {
                let signal = *signals.borrow_and_update();
                if changed.is_err() {
                    return End::default();
                }
                _ = child.signal(signal.as_raw()).await;
            }
            () = sleep(LINE_PATIENCE), if lines.is_mid_line() => lines.finish_line(),
        }
    }
}

fn keep_end(kept: &mut Vec<u8>, output: &[u8]) {
    kept.extend_from_slice(&output[output.len().saturating_sub(KEPT_OUTPUT)..]);
    kept.drain(..kept.len().saturating_sub(KEPT_OUTPUT));
}
