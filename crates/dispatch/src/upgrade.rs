//! A request that may turn into a WebSocket, whatever the transport.
//!
//! The request carries an [`UpgradeOffer`] among its extensions. If the instance takes it up, the reply
//! has status 101 and an [`Uplink`] among its own, and its body is all that the instance then writes.
//! The request holds its slot until that body ends or is dropped.

use bytes::Bytes;
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use tokio::sync::mpsc;

use crate::body::BodyStream;

/// The caller asked for a WebSocket, and its connection can become one.
#[derive(Clone, Copy)]
pub struct UpgradeOffer;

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
