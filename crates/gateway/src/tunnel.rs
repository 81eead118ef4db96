//! Carries the bytes of a WebSocket, or of another protocol,
//! between a caller and an instance, each way at its reader's pace.

use std::future::poll_fn;
use std::io;
use std::mem::MaybeUninit;
use std::pin::{Pin, pin};
use std::time::Duration;

use bytes::Bytes;
use hearth_dispatch::headers::{lists, members};
use hearth_dispatch::{UpgradeOffer, Uplink};
use hearth_model::Reason;
use http::header::{CONNECTION, UPGRADE};
use http::{HeaderMap, HeaderValue, Method, Request, Response};
use http_body::Body;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use rustix::net::sockopt;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::connection::AnyBody;
use crate::reply_body::ReplyBody;
use crate::stream::Stream;
use crate::websocket::Framing;

/// Once either side has finished, how long the bytes on their way to the caller may take.
const LAST_WRITES: Duration = Duration::from_secs(10);
/// How long the caller then has to hang up. Closing first could reset it, and lose those bytes.
const LAST_READS: Duration = Duration::from_secs(2);
/// A caller that has vanished would hold its slot for ever, so a silent one is probed this often.
const PROBE_INTERVAL: Duration = Duration::from_secs(30);
const PROBES: u32 = 3;
/// How often a caller is looked at while the instance takes nothing from it.
const BLOCKED_CHECK: Duration = Duration::from_millis(250);
const READ_SIZE: usize = 16 << 10;

/// After one of these a caller could send requests that no route had checked.
const HTTP_ITSELF: [&str; 4] = ["h2c", "h2", "http", "tls"];

pub struct Tunnel {
    connection: OnUpgrade,
    uplink: Uplink,
    downlink: ReplyBody,
    is_websocket: bool,
}

impl Tunnel {
    /// Marks a request that asks for another protocol, and returns the promise of its connection.
    pub fn offer(request: &mut Request<Incoming>) -> Option<OnUpgrade> {
        let connection = request.extensions_mut().remove::<OnUpgrade>()?;
        let protocols = wanted_protocols(request.method(), request.headers())?;
        request.body().is_end_stream().then(|| {
            request.extensions_mut().insert(UpgradeOffer { protocols });
            connection
        })
    }

    /// Takes the body out of a reply that accepts the offer.
    pub fn open(connection: OnUpgrade, reply: &mut Response<AnyBody>) -> Option<Self> {
        let uplink = reply.extensions_mut().remove()?;
        let AnyBody::Left(body) = reply.body_mut() else { return None };
        let downlink = std::mem::replace(body, ReplyBody::empty());
        Some(Self {
            connection,
            uplink,
            downlink,
            is_websocket: lists(reply.headers(), &UPGRADE, "websocket"),
        })
    }

    /// Runs once HTTP has finished with the connection. The caller is sent away when `draining` is cancelled.
    pub async fn run(self, draining: CancellationToken) {
        let Self { connection, uplink, downlink, is_websocket } = self;
        let Ok(Ok(parts)) = connection.await.map(|upgraded| upgraded.downcast::<TokioIo<Stream>>()) else {
            return;
        };
        // Copied, to let go of the buffer that HTTP was read into.
        let early = Bytes::copy_from_slice(&parts.read_buf);
        drop(parts.read_buf);
        let stream = parts.io.into_inner();
        _ = probe_when_silent(stream.socket());
        let caller = Caller(Mutex::new(stream));
        let up_and_grace = async {
            let shutting_down = async {
                draining.cancelled().await;
                sleep(LAST_WRITES).await;
            };
            tokio::select! {
                () = carry_up(early, &caller, uplink) => sleep(LAST_WRITES).await,
                () = shutting_down => {}
            }
        };
        tokio::select! {
            _ = carry_down(downlink, is_websocket.then(Framing::default), &caller, &draining) => {}
            () = up_and_grace => return,
        }
        _ = timeout(LAST_READS, async { while caller.read().await.is_some() {} }).await;
    }
}

/// One task reads and writes it, and TLS cannot be split in two.
struct Caller(Mutex<Stream>);

impl Caller {
    /// `None` at the end. A silent socket holds no buffer.
    async fn read(&self) -> Option<Bytes> {
        let read = poll_fn(|cx| {
            let mut space = [MaybeUninit::uninit(); READ_SIZE];
            let mut buffer = ReadBuf::uninit(&mut space);
            let polled = Pin::new(&mut *self.0.lock()).poll_read(cx, &mut buffer);
            polled.map_ok(|()| Bytes::copy_from_slice(buffer.filled()))
        });
        read.await.ok().filter(|chunk| !chunk.is_empty())
    }

    async fn write(&self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            match poll_fn(|cx| Pin::new(&mut *self.0.lock()).poll_write(cx, bytes)).await? {
                0 => return Err(io::ErrorKind::WriteZero.into()),
                count => bytes = &bytes[count..],
            }
        }
        poll_fn(|cx| Pin::new(&mut *self.0.lock()).poll_flush(cx)).await
    }

    async fn finish(&self) -> io::Result<()> {
        poll_fn(|cx| Pin::new(&mut *self.0.lock()).poll_shutdown(cx)).await
    }

    async fn broken(&self) {
        loop {
            sleep(BLOCKED_CHECK).await;
            // A connection that was reset, or has timed out, has no peer.
            if self.0.lock().socket().peer_addr().is_err() {
                return;
            }
        }
    }
}

fn wanted_protocols(method: &Method, headers: &HeaderMap) -> Option<HeaderValue> {
    if !lists(headers, &CONNECTION, "upgrade") {
        return None;
    }
    if lists(headers, &UPGRADE, "websocket") {
        return (method == Method::GET).then_some(UpgradeOffer::WEBSOCKET);
    }
    let is_carried = |protocol: &&[u8]| {
        let name = protocol.split(|it| *it == b'/').next().unwrap_or_default();
        !HTTP_ITSELF.iter().any(|it| name.eq_ignore_ascii_case(it.as_bytes()))
    };
    let carried: Vec<_> = members(headers, &UPGRADE).filter(is_carried).collect();
    HeaderValue::from_bytes(&carried.join(&b", "[..])).ok().filter(|protocols| !protocols.is_empty())
}

/// Ends when the caller has no more to say, or the instance has finished.
async fn carry_up(early: Bytes, caller: &Caller, uplink: Uplink) {
    let copy = async {
        let mut next = Some(early);
        while let Some(chunk) = next {
            tokio::select! {
                biased;
                () = uplink.send(chunk) => next = caller.read().await,
                // Reading would not find this out while the instance takes nothing.
                () = caller.broken() => return,
            }
        }
    };
    tokio::select! {
        () = copy => {}
        () = uplink.closed() => {}
    }
}

async fn carry_down(
    mut downlink: ReplyBody,
    mut framing: Option<Framing>,
    caller: &Caller,
    draining: &CancellationToken,
) -> io::Result<()> {
    let mut drained = pin!(draining.cancelled());
    let cause = loop {
        let frame = tokio::select! {
            biased;
            () = &mut drained, if framing.as_ref().is_none_or(Framing::is_between_frames) => break Some(Reason::InstanceReplaced),
            frame = downlink.frame() => frame,
        };
        match frame {
            Some(Ok(frame)) => {
                let chunk = frame.into_data().unwrap_or_default();
                framing.iter_mut().for_each(|framing| framing.follow(&chunk));
                caller.write(&chunk).await?;
            }
            Some(Err(failure)) => break Some(failure.reason),
            None => break None,
        }
    };
    drop(downlink);
    if let Some(frame) = cause.and_then(|reason| framing?.close_frame(reason)) {
        caller.write(&frame).await?;
    }
    caller.finish().await
}

fn probe_when_silent(stream: &TcpStream) -> rustix::io::Result<()> {
    sockopt::set_tcp_keepidle(stream, PROBE_INTERVAL)?;
    sockopt::set_tcp_keepintvl(stream, PROBE_INTERVAL)?;
    sockopt::set_tcp_keepcnt(stream, PROBES)?;
    sockopt::set_socket_keepalive(stream, true)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::forwarded::tests::headers;

    #[test]
    fn any_upgrade_is_offered_but_one_to_more_http() {
        for (method, connection, upgrade, expected) in [
            (Method::GET, "keep-alive, Upgrade", "WebSocket", Some("websocket")),
            (Method::POST, "Upgrade", "SPDY/3.1, h2c", Some("SPDY/3.1")),
            (Method::GET, "Upgrade, HTTP2-Settings", "h2c", None),
            (Method::GET, "Upgrade", "TLS/1.2, HTTP/1.1", None),
            (Method::GET, "keep-alive", "websocket", None),
            (Method::POST, "upgrade", "websocket", None),
        ] {
            let wanted =
                wanted_protocols(&method, &headers(&[("connection", connection), ("upgrade", upgrade)]));
            assert_eq!(wanted, expected.map(HeaderValue::from_static), "{method} {connection} {upgrade}");
        }
    }
}
