//! Bodies on their way to and from an instance.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use hearth_model::{Failure, Reason};
use http_body::{Body, Frame, SizeHint};
use http_body_util::BodyExt;
use http_body_util::combinators::UnsyncBoxBody;

use crate::frames::Download;

/// A body of up to this size is read before its request queues, so that a slow caller holds no slot.
const MAX_WHOLE_BODY: u64 = 32 << 10;

pub type BoxError = Box<dyn std::error::Error + Send + Sync>;
pub type BodyStream = UnsyncBoxBody<Bytes, BoxError>;

pub enum RequestBody {
    Whole(Bytes),
    Stream(BodyStream),
}

impl RequestBody {
    pub async fn receive<B>(body: B, timeout: Duration) -> Result<Self, Failure>
    where
        B: Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
    {
        if body.is_end_stream() {
            return Ok(Self::Whole(Bytes::new()));
        }
        let body = body.map_err(Into::into).boxed_unsync();
        if body.size_hint().exact().is_none_or(|size| size > MAX_WHOLE_BODY) {
            return Ok(Self::Stream(body));
        }
        match tokio::time::timeout(timeout, body.collect()).await {
            Ok(Ok(whole)) => Ok(Self::Whole(whole.to_bytes())),
            Ok(Err(error)) => Err(unreadable(&error)),
            Err(_) => Err(Failure::new(Reason::BadRequest, "the request's body did not arrive in time")),
        }
    }
}

pub fn unreadable(error: &BoxError) -> Failure {
    Failure::new(Reason::BadRequest, format!("the request's body could not be read: {error}"))
}

/// The body of a reply. Dropping it early cancels the request.
pub struct ResponseBody(Source);

enum Source {
    Whole(Bytes),
    Stream(Download),
}

impl From<Bytes> for ResponseBody {
    fn from(bytes: Bytes) -> Self {
        Self(Source::Whole(bytes))
    }
}

impl From<Download> for ResponseBody {
    fn from(download: Download) -> Self {
        Self(Source::Stream(download))
    }
}

impl Body for ResponseBody {
    type Data = Bytes;
    type Error = Failure;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Failure>>> {
        match &mut self.get_mut().0 {
            Source::Whole(bytes) if bytes.is_empty() => Poll::Ready(None),
            Source::Whole(bytes) => Poll::Ready(Some(Ok(Frame::data(std::mem::take(bytes))))),
            Source::Stream(download) => download.poll_chunk(cx).map_ok(Frame::data),
        }
    }

    fn is_end_stream(&self) -> bool {
        matches!(&self.0, Source::Whole(bytes) if bytes.is_empty())
    }

    fn size_hint(&self) -> SizeHint {
        match &self.0 {
            Source::Whole(bytes) => SizeHint::with_exact(bytes.len() as u64),
            Source::Stream(_) => SizeHint::default(),
        }
    }
}
