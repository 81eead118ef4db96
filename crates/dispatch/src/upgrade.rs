//! A request that may turn into a WebSocket or some other protocol, whatever the transport.
//!
//! The request carries an [`UpgradeOffer`] among its extensions. If the instance takes it up, the reply
//! has status 101 and an [`Uplink`] among its own, and its body is all that the instance then writes.
//! The request holds its slot until that body ends or is dropped.

use std::io;

use bytes::{Bytes, BytesMut};
use http::HeaderValue;
use http::request::Parts;
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use tokio::net::tcp::ReadHalf;
use tokio::sync::mpsc;

use crate::body::BodyStream;

const READ_SIZE: usize = 16 << 10;

/// The caller asked for another protocol, and its connection can switch to it.
#[derive(Clone)]
pub struct UpgradeOffer {
    /// As in the `Upgrade` header.
    pub protocols: HeaderValue,
}

impl UpgradeOffer {
    pub const WEBSOCKET: HeaderValue = HeaderValue::from_static("websocket");
}

/// Workers take no other upgrade.
pub fn offers_websocket(head: &Parts) -> bool {
    head.extensions.get::<UpgradeOffer>().is_some_and(|offer| offer.protocols == UpgradeOffer::WEBSOCKET)
}

/// Takes the caller's bytes to the instance, as fast as it reads them. Dropping it is their end.
#[derive(Clone)]
pub struct Uplink(mpsc::Sender<Bytes>);

impl Uplink {
    /// Also returns the transport's end.
    pub(crate) fn new() -> (Self, BodyStream) {
        let (sender, mut receiver) = mpsc::channel(1);
        let chunks = futures::stream::poll_fn(move |cx| {
            receiver.poll_recv(cx).map(|chunk| chunk.map(|chunk| Ok(Frame::data(chunk))))
        });
        (Self(sender), StreamBody::new(chunks).boxed_unsync())
    }

    /// Once the instance has finished with the connection, this discards the bytes.
    pub async fn send(&self, chunk: Bytes) {
        _ = self.0.send(chunk).await;
    }

    /// Waits until the instance has finished with the connection.
    pub async fn closed(&self) {
        self.0.closed().await;
    }
}

/// `None` at the end. A silent socket holds no buffer.
pub async fn read_chunk(reader: &ReadHalf<'_>) -> Option<Bytes> {
    loop {
        // Readiness alone never yields, and a peer that floods would keep the thread.
        tokio::task::coop::consume_budget().await;
        reader.readable().await.ok()?;
        let mut buffer = BytesMut::with_capacity(READ_SIZE);
        match reader.try_read_buf(&mut buffer) {
            Ok(1..) => return Some(buffer.freeze()),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
            Ok(0) | Err(_) => return None,
        }
    }
}
