//! Where the lines of a log go. A slow reader skips lines, and never holds a request up.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::future::OptionFuture;
use hearth_model::Pod;
use hearth_telemetry::var_log::Collector;
use hearth_telemetry::{LineWriter, Log, LogLine, LogReader};
use hearth_wire::agent::FromAgent;
use hearth_wire::pod::VAR_LOG_VOLUME;
use tokio::io::AsyncWriteExt;

use crate::site::Site;

/// Lets a busy log's lines gather.
const PAUSE: Duration = Duration::from_millis(20);
/// A flood in one pod must not keep the controller from the others.
const FORWARDED_BYTES_PER_SECOND: f64 = (8 << 20) as f64;
pub const LINES_PER_MESSAGE: usize = 256;

/// To the controller: the site's log, and the queue's once it has one. They go together, so that an exception follows what
/// its handler printed. Lines wait in their logs while the controller is away.
pub fn forward(site: &Arc<Site>, of_queue: impl Future<Output = Log> + Send + 'static) {
    let (site, mut output) = (site.clone(), site.log.reader(None));
    tokio::spawn(async move {
        let (mut of_queue, mut notes) = (pin!(of_queue), None);
        loop {
            tokio::select! {
                log = &mut of_queue, if notes.is_none() => notes = Some(log.reader(None)),
                Some(()) = output.wait() => {}
                Some(Some(())) = OptionFuture::from(notes.as_mut().map(LogReader::wait)) => {}
                else => return,
            }
            let noted = notes.as_mut().map(LogReader::take).unwrap_or_default();
            let lines = interleaved(output.take(), noted);
            for some in lines.chunks(LINES_PER_MESSAGE) {
                site.hub.send(FromAgent::Log(some.to_vec())).await;
            }
            let bytes: usize = lines.iter().map(LogLine::size).sum();
            let share = Duration::from_secs_f64(bytes as f64 / FORWARDED_BYTES_PER_SECOND);
            tokio::time::sleep(PAUSE.max(share)).await;
        }
    });
}

/// By time, with each side in its own order.
fn interleaved(output: Vec<LogLine>, notes: Vec<LogLine>) -> Vec<LogLine> {
    let (mut all, mut notes) = (Vec::new(), notes.into_iter().peekable());
    for line in output {
        all.extend(std::iter::from_fn(|| notes.next_if(|note| note.time < line.time)));
        all.push(line);
    }
    all.extend(notes);
    all
}

/// To the agent's standard output, where the cluster's own collectors look.
pub fn print(log: &Log) {
    let mut reader = log.reader(None);
    tokio::spawn(async move {
        let mut stdout = tokio::io::stdout();
        while let Some(lines) = reader.follow().await {
            let text = lines.into_iter().fold(String::new(), |text, line| text + &line.text + "\n");
            if let Err(error) = stdout.write_all(text.as_bytes()).await.and(stdout.flush().await) {
                return tracing::warn!("the log is no longer printed: {error}");
            }
            tokio::time::sleep(PAUSE).await;
        }
    });
}

/// From the `/var/log` of each container, if the pod asks for that.
pub fn collect(site: &Arc<Site>, pod: &Pod, log: &Log) {
    for container in pod.containers().filter(|_| pod.collects_var_log) {
        let folder = site.path(VAR_LOG_VOLUME.1).join(&container.name);
        let writer = {
            let (log, instance, container) = (log.clone(), site.name.clone(), container.name.clone());
            move || LineWriter::new(log.clone(), &instance).of_container(&container)
        };
        let (log, gap) = (log.clone(), format!("not all of /var/log in {} is collected", container.name));
        let on_gap = move |error| log.note(&format!("{gap}: {error}"));
        let ended = site.ended.clone();
        tokio::spawn(async move {
            // The kubelet makes it only as it starts the container, and not for one with a volume there.
            _ = std::fs::create_dir(&folder);
            match Collector::new(folder, writer, on_gap.clone()).await {
                Ok(collector) => collector.run(ended).await,
                Err(error) => on_gap(error),
            }
        });
    }
}
