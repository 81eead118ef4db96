//! Carries a WebSocket's bytes between a caller and an instance, each way at its reader's pace.

use std::io;
use std::pin::pin;
use std::time::Duration;

use bytes::Bytes;
use hearth_dispatch::{ResponseBody, UpgradeOffer, Uplink, read_chunk};
use hearth_model::Reason;
use http::{Request, Response};
use http_body::Body;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use rustix::net::sockopt;
use tokio::io::{AsyncWriteExt, Interest};
use tokio::net::TcpStream;
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::websocket::{self, Framing};

/// Once either side has finished, how long the bytes on their way to the caller may take.
const LAST_WRITES: Duration = Duration::from_secs(10);
/// How long the caller then has to hang up. Closing first could reset it, and lose those bytes.
const LAST_READS: Duration = Duration::from_secs(2);
/// A caller that has vanished would hold its slot for ever, so a silent one is probed this often.
const PROBE_INTERVAL: Duration = Duration::from_secs(30);
const PROBES: u32 = 3;

pub struct Tunnel {
    connection: OnUpgrade,
    uplink: Uplink,
    downlink: ResponseBody,
}

impl Tunnel {
    /// Marks a request that asks for a WebSocket, and returns the promise of its connection.
    pub fn offer(request: &mut Request<Incoming>) -> Option<OnUpgrade> {
        let connection = request.extensions_mut().remove::<OnUpgrade>()?;
        let is_wanted =
            request.body().is_end_stream() && websocket::is_requested(request.method(), request.headers());
        is_wanted.then(|| {
            request.extensions_mut().insert(UpgradeOffer { protocols: UpgradeOffer::WEBSOCKET });
            connection
        })
    }

    /// Takes the body out of a reply that accepts the offer.
    pub fn open(connection: OnUpgrade, reply: &mut Response<ResponseBody>) -> Option<Self> {
        let uplink = reply.extensions_mut().remove()?;
        let downlink = std::mem::replace(reply.body_mut(), Bytes::new().into());
        Some(Self { connection, uplink, downlink })
    }

    /// Runs once HTTP has finished with the connection. The caller is sent away when `draining` is cancelled.
    pub async fn run(self, draining: CancellationToken) {
        let Self { connection, uplink, downlink } = self;
        let Ok(Ok(parts)) = connection.await.map(|upgraded| upgraded.downcast::<TokioIo<TcpStream>>()) else {
            return;
        };
        // Copied, to let go of the buffer that HTTP was read into.
        let early = Bytes::copy_from_slice(&parts.read_buf);
        drop(parts.read_buf);
        let mut stream = parts.io.into_inner();
        _ = probe_when_silent(&stream);
        let (reader, writer) = stream.split();
        let up_and_grace = async {
            let shutting_down = async {
                draining.cancelled().await;
                sleep(LAST_WRITES).await;
            };
            tokio::select! {
                () = carry_up(early, &reader, uplink) => sleep(LAST_WRITES).await,
                () = shutting_down => {}
            }
        };
        tokio::select! {
            _ = carry_down(downlink, writer, &draining) => {}
            () = up_and_grace => return,
        }
        _ = timeout(LAST_READS, async { while read_chunk(&reader).await.is_some() {} }).await;
    }
}

/// Ends when the caller has no more to say, or the instance has finished.
async fn carry_up(early: Bytes, reader: &ReadHalf<'_>, uplink: Uplink) {
    let copy = async {
        uplink.send(early).await;
        while let Some(chunk) = read_chunk(reader).await {
            uplink.send(chunk).await;
        }
    };
    tokio::select! {
        () = copy => {}
        () = uplink.closed() => {}
        // Reading would not find this out while the instance takes nothing.
        _ = reader.ready(Interest::ERROR) => {}
    }
}

async fn carry_down(
    mut downlink: ResponseBody,
    mut writer: WriteHalf<'_>,
    draining: &CancellationToken,
) -> io::Result<()> {
    let mut framing = Framing::default();
    let mut drained = pin!(draining.cancelled());
    let cause = loop {
        let frame = tokio::select! {
            biased;
            () = &mut drained, if framing.is_between_frames() => break Some(Reason::InstanceReplaced),
            frame = downlink.frame() => frame,
        };
        match frame {
            Some(Ok(frame)) => {
                let chunk = frame.into_data().unwrap_or_default();
                framing.follow(&chunk);
                writer.write_all(&chunk).await?;
            }
            Some(Err(failure)) => break Some(failure.reason),
            None => break None,
        }
    };
    drop(downlink);
    if let Some(frame) = cause.and_then(|reason| framing.close_frame(reason)) {
        writer.write_all(&frame).await?;
    }
    writer.shutdown().await
}

fn probe_when_silent(stream: &TcpStream) -> rustix::io::Result<()> {
    sockopt::set_tcp_keepidle(stream, PROBE_INTERVAL)?;
    sockopt::set_tcp_keepintvl(stream, PROBE_INTERVAL)?;
    sockopt::set_tcp_keepcnt(stream, PROBES)?;
    sockopt::set_socket_keepalive(stream, true)
}
