//! Closing a socket that has unread data resets it, and a caller that is still uploading would lose
//! the reply. So the rest of a body that nobody wants is read and thrown away, for a while.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use http::Version;
use http::header::EXPECT;
use http::request::Parts;
use http_body::{Body, Frame, SizeHint};
use hyper::body::Incoming;

const LINGER: Duration = Duration::from_secs(10);

pub struct Lingering {
    /// `None` once it has ended.
    body: Option<Incoming>,
    /// A caller that sent `Expect: 100-continue` sends nothing until the body is first read.
    is_coming: bool,
    /// In HTTP/2 a stream can be stopped without harm to its reply.
    has_connection: bool,
}

impl Lingering {
    pub fn new(head: &Parts, body: Incoming) -> Self {
        let body = Some(body).filter(|body| !body.is_end_stream());
        let has_connection = head.version < Version::HTTP_2;
        Self { is_coming: body.is_some() && !head.headers.contains_key(EXPECT), body, has_connection }
    }

    /// For a sender that begins its upload with the reply, whatever it expected.
    pub fn coming_anyway(mut self) -> Self {
        self.is_coming = true;
        self
    }
}

impl Body for Lingering {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        self.is_coming = true;
        let Some(body) = &mut self.body else { return Poll::Ready(None) };
        let frame = std::task::ready!(Pin::new(&mut *body).poll_frame(cx));
        if !matches!(frame, Some(Ok(_))) || body.is_end_stream() {
            self.body = None;
        }
        Poll::Ready(frame)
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
        if let Some(mut body) = self.body.take().filter(|_| self.is_coming && self.has_connection)
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            let discard = async move {
                while let Some(Ok(_)) = poll_fn(|cx| Pin::new(&mut body).poll_frame(cx)).await {}
            };
            runtime.spawn(async { tokio::time::timeout(LINGER, discard).await });
        }
    }
}
