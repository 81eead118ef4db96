//! Closing a socket that has unread data resets it, and a caller that is still uploading would lose
//! the reply. So the rest of a body that nobody wants is read and thrown away, for a while.
//!
//! HTTP/2 can stop a stream without harm to its reply, but some clients, such as curl 7.88, lose it even so.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use hearth_dispatch::BoxError;
use http::Version;
use http::header::EXPECT;
use http::request::Parts;
use http_body::{Body, Frame, SizeHint};
use hyper::body::Incoming;

use crate::grpc;
use crate::upload::{Patience, UntilReply};

const LINGER: Duration = Duration::from_secs(10);
/// More than a caller has on its way by the time that it reads the reply.
const MAX_OF_STREAM: usize = 16 << 20;

pub struct Lingering {
    /// `None` once it has ended.
    body: Option<Incoming>,
    /// A caller that sent `Expect: 100-continue` sends nothing until the body is first read.
    is_coming: bool,
    is_stream: bool,
    /// Whether its sender takes a stream's stop as it is meant.
    heeds_stop: bool,
    patience: Option<Patience>,
}

impl Lingering {
    pub fn new(head: &Parts, body: Incoming) -> Self {
        let body = Some(body).filter(|body| !body.is_end_stream());
        let is_stream = head.version >= Version::HTTP_2;
        let heeds_stop = is_stream && body.is_some() && grpc::is_call(head);
        let is_coming = body.is_some() && !head.headers.contains_key(EXPECT);
        Self { is_coming, body, is_stream, heeds_stop, patience: None }
    }

    /// Makes it fail if nothing comes for so long. A gRPC call is a stream from the start.
    pub fn bound_stalls(&mut self, head: &Parts, length: Duration) -> Option<UntilReply> {
        let body = self.body.as_ref().filter(|_| !grpc::is_call(head))?;
        let (patience, until_reply) = Patience::new(length, body.size_hint().exact().is_some());
        self.patience = Some(patience);
        until_reply
    }

    /// For another gateway, which begins its upload with the reply, whatever it expected.
    pub fn coming_anyway(mut self) -> Self {
        self.heeds_stop = self.is_stream;
        self.is_coming = true;
        self
    }
}

impl Body for Lingering {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let this = &mut *self;
        this.is_coming = true;
        let Some(body) = &mut this.body else { return Poll::Ready(None) };
        let Poll::Ready(frame) = Pin::new(&mut *body).poll_frame(cx) else {
            let Some(Err(stalled)) = this.patience.as_mut().map(|it| it.wait(cx)) else {
                return Poll::Pending;
            };
            this.body = None;
            return Poll::Ready(Some(Err(stalled.into())));
        };
        this.patience.iter_mut().for_each(Patience::renew);
        if !matches!(frame, Some(Ok(_))) || body.is_end_stream() {
            this.body = None;
        }
        Poll::Ready(frame).map_err(Into::into)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_none()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.as_ref().map_or(SizeHint::with_exact(0), Body::size_hint)
    }
}

impl Drop for Lingering {
    fn drop(&mut self) {
        if let Some(mut body) = self.body.take().filter(|_| self.is_coming && !self.heeds_stop)
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            let mut left = if self.is_stream { MAX_OF_STREAM } else { usize::MAX };
            let discard = async move {
                while left > 0
                    && let Some(Ok(frame)) = poll_fn(|cx| Pin::new(&mut body).poll_frame(cx)).await
                {
                    left = left.saturating_sub(frame.data_ref().map_or(0, Bytes::len));
                }
            };
            runtime.spawn(async { tokio::time::timeout(LINGER, discard).await });
        }
    }
}
