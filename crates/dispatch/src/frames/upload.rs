//! Passes a request body on as fast as the handler reads it.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::{Buf, Bytes};
use http_body_util::BodyExt;

use super::codec::{Header, Kind};
use super::link::Link;
use crate::body::{BodyStream, unreadable};

/// Bounds memory even if a worker grants credit and then does not read.
const MAX_OUTBOX: usize = 256 << 10;

/// Runs until the body ends, or until its exchange does and aborts it.
pub async fn upload(link: Arc<Link>, id: u32, mut body: BodyStream) {
    while let Some(frame) = body.frame().await {
        let mut chunk = match frame {
            Ok(frame) => frame.into_data().unwrap_or_default(),
            Err(error) => return link.cancel(id).fail(unreadable(&error)),
        };
        while !chunk.is_empty() {
            poll_fn(|cx| poll_send(&link, id, &mut chunk, cx)).await;
        }
    }
    link.0.lock().put(Header::new(Kind::Data, id), &[]);
}

fn poll_send(link: &Link, id: u32, chunk: &mut Bytes, cx: &mut Context<'_>) -> Poll<()> {
    let mut shared = link.0.lock();
    if shared.outbox.len() >= MAX_OUTBOX {
        shared.blocked_uploads.push(cx.waker().clone());
        return Poll::Pending;
    }
    let Some(exchange) = shared.exchanges.get_mut(&id) else { return Poll::Pending };
    let length = chunk.len().min(exchange.upload_credit).min(MAX_OUTBOX);
    if length == 0 {
        exchange.upload_waker = Some(cx.waker().clone());
        return Poll::Pending;
    }
    exchange.upload_credit -= length;
    shared.put(Header { more: true, ..Header::new(Kind::Data, id) }, &chunk[..length]);
    chunk.advance(length);
    Poll::Ready(())
}
