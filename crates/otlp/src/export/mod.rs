//! The thread that encodes and sends. A collector that is slow or away holds up only this.

mod answer;
mod batch;
mod client;
mod courier;
mod gather;
mod losses;
mod messages;
mod tls;

use std::io;
use std::time::Duration;

use hearth_telemetry::Logs;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use crate::settings::{Destination, Settings};
use crate::tracer::Tracer;
use client::Client;
use courier::Courier;

/// How long what is left may delay the end of the process.
const LAST_CHANCE: Duration = Duration::from_secs(3);

/// With both signals off, it has no thread and holds nothing.
#[derive(Default)]
pub struct Exporter {
    tracer: Option<Tracer>,
    running: Option<(CancellationToken, oneshot::Receiver<()>)>,
}

impl Exporter {
    /// Forwards the lines of `logs`, if any are given. A signal that cannot be sent is off, with a warning.
    pub fn start(
        Settings { traces, logs: logging, resource }: Settings,
        logs: Option<&Logs>,
    ) -> io::Result<Self> {
        let stopping = CancellationToken::new();
        let courier = |destination: Destination| {
            let (items, origin) = (destination.signal.items(), destination.origin());
            let client = Client::new(destination).map_err(|why| tracing::warn!("no {items} are sent: {why}"));
            let courier = Courier::new(client.ok()?, resource.clone(), stopping.clone());
            tracing::info!("{items} go to {origin}");
            Some(courier)
        };
        let spans = traces.and_then(|it| Some((Tracer::new(&it), it.batching, courier(it.destination)?)));
        let lines = logging.zip(logs).and_then(|(logging, logs)| {
            let courier = courier(logging.destination)?;
            Some((logs.tap()?, logging.batching, courier))
        });
        if spans.is_none() && lines.is_none() {
            return Ok(Self::default());
        }
        let tracer = spans.as_ref().map(|((tracer, _), ..)| tracer.clone());
        let (ended, has_ended) = oneshot::channel();
        let running = Some((stopping.clone(), has_ended));
        let work = async move {
            let spans = async {
                if let Some((queue, batching, courier)) = spans {
                    gather::spans(queue, batching, courier, &stopping).await;
                }
            };
            let lines = async {
                if let Some((tap, batching, courier)) = lines {
                    gather::lines(tap, batching, courier, &stopping).await;
                }
            };
            tokio::join!(spans, lines);
            _ = ended.send(());
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        std::thread::Builder::new().name("otlp".into()).spawn(move || runtime.block_on(work))?;
        Ok(Self { tracer, running })
    }

    /// `None` if spans go nowhere.
    pub fn tracer(&self) -> Option<Tracer> {
        self.tracer.clone()
    }

    /// Sends what is left, if the collector takes it soon.
    pub async fn finish(self) {
        let Some((stopping, has_ended)) = self.running else { return };
        stopping.cancel();
        if tokio::time::timeout(LAST_CHANCE, has_ended).await.is_err() {
            tracing::warn!("stopping before the collector has taken everything");
        }
    }
}
