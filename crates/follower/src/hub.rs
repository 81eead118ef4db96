//! The line to the controller.

use std::path::Path;
use std::time::{Duration, Instant};

use hearth_wire::gateway::{FromGateway, Peer, ToGateway};
use hearth_wire::tls::{Connector, Identity};
use hearth_wire::{Hello, LineError};
use tokio::sync::mpsc;

const FIRST_RETRY: Duration = Duration::from_millis(25);
const LAST_RETRY: Duration = Duration::from_millis(500);
const COMPLAINT_INTERVAL: Duration = Duration::from_secs(30);
/// A new line brings a few messages for each target at once.
const MAX_UNSENT: usize = 1 << 18;

pub enum News {
    /// With all that the controller has, up to and including its first `Mark`.
    Connected(Vec<ToGateway>, Outbox),
    Message(Box<ToGateway>),
    Disconnected,
}

/// Drops what it is given while there is no line. A new line is told all that still matters.
#[derive(Default)]
pub struct Outbox(Option<mpsc::Sender<FromGateway>>);

impl Outbox {
    pub fn is_open(&self) -> bool {
        self.0.is_some()
    }

    pub fn send(&mut self, message: FromGateway) {
        // A line that has lost a message is hung up.
        self.0.take_if(|sender| sender.try_send(message).is_err());
    }
}

/// Ends only when nobody takes the news.
pub async fn follow(controller: &str, tls_dir: &Path, me: &Peer, news: mpsc::Sender<News>) {
    let (mut retry, mut complained) = (FIRST_RETRY, None::<Instant>);
    while !news.is_closed() {
        let mut was_connected = false;
        let Err(error) = converse(controller, tls_dir, me, &news, &mut was_connected).await;
        if was_connected {
            (retry, complained) = (FIRST_RETRY, None);
            _ = news.send(News::Disconnected).await;
        }
        if complained.is_none_or(|last| last.elapsed() >= COMPLAINT_INTERVAL) {
            tracing::warn!("no line to the controller at {controller}, so cold requests wait: {error}");
            complained = Some(Instant::now());
        }
        tokio::time::sleep(retry.mul_f64(0.5 + fastrand::f64())).await;
        retry = (retry * 2).min(LAST_RETRY);
    }
}

async fn converse(
    controller: &str,
    tls_dir: &Path,
    me: &Peer,
    news: &mpsc::Sender<News>,
    was_connected: &mut bool,
) -> Result<std::convert::Infallible, LineError> {
    let identity = Identity::read(tls_dir)?;
    let mut line =
        Connector::to_controller(&identity.authority, Some(&identity))?.connect(controller).await?;
    line.send(&Hello::Gateway(me.clone())).await?;
    let (mut reader, mut writer) = line.split();
    let (outbox, mut unsent) = mpsc::channel(MAX_UNSENT);
    let listen = async {
        let mut snapshot = Vec::new();
        while !matches!(snapshot.last(), Some(ToGateway::Mark(_))) {
            snapshot.push(reader.receive().await?);
        }
        tracing::info!("following the controller at {controller}");
        *was_connected = true;
        let mut next = News::Connected(snapshot, Outbox(Some(outbox)));
        while news.send(next).await.is_ok() {
            next = News::Message(reader.receive().await?);
        }
        Ok::<_, LineError>(())
    };
    tokio::select! {
        end = listen => end?,
        end = writer.pump(&mut unsent) => end?,
    }
    Err(std::io::Error::other("it does not keep up with this gateway's messages").into())
}
