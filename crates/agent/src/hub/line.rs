//! Keeps a line to the controller, and makes a new one whenever that is lost.

use std::io;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use hearth_wire::agent::{Contact, FromAgent, ToAgent};
use hearth_wire::tls::Stream;
use hearth_wire::{Hello, Line, LineError};
use tokio::sync::mpsc;

use super::Hub;

const FIRST_PAUSE: Duration = Duration::from_millis(50);
/// Cold starts wait for the line, so it is soon tried again.
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// The hub hangs up at once on an agent that it does not accept.
const ACCEPTED_AFTER: Duration = Duration::from_secs(2);
const MAX_UNWRITTEN: usize = 4;

pub enum Heard {
    Said(ToAgent),
    LineLost,
}

pub struct HubLine {
    pub(super) news: mpsc::Receiver<FromAgent>,
    pub(super) output: mpsc::Receiver<FromAgent>,
}

impl HubLine {
    pub async fn keep(mut self, hub: &Hub, contact: Contact, hear: impl Fn(Heard)) -> ! {
        let mut pause = FIRST_PAUSE;
        loop {
            let error = match dial(hub).await {
                Ok((line, address)) => {
                    let began = Instant::now();
                    let Err(error) = self.converse(hub, line, address, contact.clone(), &hear).await;
                    hub.reached.send_replace(None);
                    hear(Heard::LineLost);
                    pause = if began.elapsed() < ACCEPTED_AFTER { pause } else { FIRST_PAUSE };
                    error
                }
                Err(error) => error.into(),
            };
            if pause == FIRST_PAUSE {
                tracing::warn!("no line to the controller at {}, so it is tried again: {error}", hub.name);
            }
            // All agents lose their lines at the same moment.
            tokio::time::sleep(pause.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }

    async fn converse(
        &mut self,
        hub: &Hub,
        mut line: Line<Stream>,
        address: SocketAddr,
        contact: Contact,
        hear: impl Fn(Heard),
    ) -> Result<std::convert::Infallible, LineError> {
        line.send(&Hello::Agent(hub.badge.clone(), contact)).await?;
        let (mut reader, mut writer) = line.quietened()?.split();
        // The builds of an earlier line are over, and their numbers may be used again.
        let lines = self.output.try_recv().ok().filter(|output| matches!(output, FromAgent::Log(_)));
        writer.send_all(self.catch_up(hub).into_iter().chain(lines)).await?;
        hub.reached.send_replace(Some(address));

        let (outbox, mut unwritten) = mpsc::channel(MAX_UNWRITTEN);
        let feed = async {
            loop {
                let messages = tokio::select! {
                    biased;
                    () = hub.missed_news.notified() => self.catch_up(hub),
                    Some(news) = self.news.recv() => vec![news],
                    Some(output) = self.output.recv() => vec![output],
                };
                for message in messages {
                    _ = outbox.send(message).await;
                }
            }
        };
        let listen = async {
            loop {
                hear(Heard::Said(reader.receive().await?));
            }
        };
        tokio::select! {
            biased;
            end = listen => end,
            never = feed => never,
            end = writer.pump(&mut unwritten) => end.and(Err(LineError::Closed)),
        }
    }

    /// How things stand, in place of the news that led there.
    fn catch_up(&mut self, hub: &Hub) -> Vec<FromAgent> {
        let unsent = std::iter::from_fn(|| self.news.try_recv().ok());
        let setbacks = unsent.filter(|news| matches!(news, FromAgent::Setback(_)));
        hub.standing().into_iter().chain(setbacks).collect()
    }
}

impl Hub {
    /// Lets transfers begin, for one that keeps no line.
    pub async fn locate(&self) -> ! {
        let mut pause = FIRST_PAUSE;
        loop {
            match dial(self).await.map(|(_, address)| address) {
                Ok(address) => {
                    self.reached.send_replace(Some(address));
                    std::future::pending().await
                }
                Err(error) => tracing::warn!("cannot reach the controller at {}: {error}", self.name),
            }
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }
}

async fn dial(hub: &Hub) -> io::Result<(Line<Stream>, SocketAddr)> {
    let mut last_error = io::Error::other("its name has no address");
    for address in tokio::net::lookup_host(&hub.name).await? {
        match hub.connector.connect(address).await {
            Ok(line) => return Ok((line, address)),
            Err(error) => last_error = error,
        }
    }
    Err(last_error)
}
