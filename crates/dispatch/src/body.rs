//! Bodies on their way to and from an instance.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use hearth_model::{Failure, Reason};
use http_body::{Body, Frame, SizeHint};
use http_body_util::BodyExt;
use http_body_util::combinators::UnsyncBoxBody;

/// A body of up to this size is read before its request queues, so that a slow caller holds no slot.
const MAX_WHOLE_BODY: u64 = 32 << 10;
/// Where requests may not queue at all, such a body still has this long to arrive.
const UNQUEUED_BODY_WAIT: Duration = Duration::from_secs(30);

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
        let timeout = if timeout.is_zero() { UNQUEUED_BODY_WAIT } else { timeout };
        match tokio::time::timeout(timeout, body.collect()).await {
            Ok(Ok(whole)) if whole.trailers().is_some() => {
                Ok(Self::Stream(whole.map_err(Into::into).boxed_unsync()))
            }
            Ok(Ok(whole)) => Ok(Self::Whole(whole.to_bytes())),
            Ok(Err(error)) => Err(unreadable(&error)),
            Err(_) => Err(Failure::new(Reason::BadRequest, "the request's body did not arrive in time")),
        }
    }
}

pub fn unreadable(error: &BoxError) -> Failure {
    let other = || Failure::new(Reason::BadRequest, format!("the request's body could not be read: {error}"));
    error.downcast_ref::<Failure>().filter(|it| it.reason.is_callers_fault()).cloned().unwrap_or_else(other)
}

/// All of a body that is whole, the first time.
pub fn take_frame(whole: &mut Bytes) -> Option<Frame<Bytes>> {
    (!whole.is_empty()).then(|| Frame::data(std::mem::take(whole)))
}

/// The body of a reply. Dropping it early cancels the request.
pub struct ResponseBody(Source);

enum Source {
    Whole(Bytes),
    Frames(crate::frames::Download),
    Http(crate::http::Download),
    Failed(Failure),
}

impl From<Bytes> for ResponseBody {
    fn from(bytes: Bytes) -> Self {
        Self(Source::Whole(bytes))
    }
}

impl From<crate::frames::Download> for ResponseBody {
    fn from(download: crate::frames::Download) -> Self {
        Self(Source::Frames(download))
    }
}

impl From<crate::http::Download> for ResponseBody {
    fn from(download: crate::http::Download) -> Self {
        Self(Source::Http(download))
    }
}

impl Body for ResponseBody {
    type Data = Bytes;
    type Error = Failure;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Failure>>> {
        let source = &mut self.get_mut().0;
        let polled = match source {
            Source::Whole(bytes) => return Poll::Ready(take_frame(bytes).map(Ok)),
            Source::Failed(failure) => return Poll::Ready(Some(Err(failure.clone()))),
            Source::Frames(download) => download.poll_chunk(cx).map_ok(Frame::data),
            Source::Http(download) => download.poll_frame(cx),
        };
        let Poll::Ready(Some(Err(failure))) = polled else { return polled };
        // An error closes the connection at once, so first let what came before it be written.
        *source = Source::Failed(failure);
        cx.waker().wake_by_ref();
        Poll::Pending
    }

    fn is_end_stream(&self) -> bool {
        matches!(&self.0, Source::Whole(bytes) if bytes.is_empty())
    }

    fn size_hint(&self) -> SizeHint {
        match &self.0 {
            Source::Whole(bytes) => SizeHint::with_exact(bytes.len() as u64),
            _ => SizeHint::default(),
        }
    }
}
