//! The body of a reply as its caller gets it.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use hearth_dispatch::ResponseBody;
use hearth_model::{Failure, HttpConventions};
use http::header::CONTENT_LENGTH;
use http::{Response, StatusCode};
use http_body::{Body, Frame, SizeHint};

use crate::grpc;
use crate::meter::Meter;
use crate::relay::Served;
use crate::request_log::LogEntry;
use crate::trace::RequestTrace;

pub struct ReplyBody {
    body: ResponseBody,
    ending: Ending,
    entry: Option<Box<LogEntry>>,
    /// Tells of the request's end when it is dropped.
    pub served: Option<Box<Served>>,
    meter: Option<Meter>,
    trace: Option<Box<RequestTrace>>,
}

/// What becomes of a reply that fails after it has begun.
pub enum Ending {
    Cut,
    /// At a timeout it ends with their notice, and otherwise it is cut.
    Notice(Arc<HttpConventions>),
    GrpcStatus(Arc<HttpConventions>),
}

impl Ending {
    pub fn of(reply: &Response<ResponseBody>, conventions: &Arc<HttpConventions>, is_grpc: bool) -> Self {
        let is_open_ended = reply.body().size_hint().exact().is_none()
            && reply.status() != StatusCode::SWITCHING_PROTOCOLS
            && !reply.headers().contains_key(CONTENT_LENGTH);
        match conventions.timeout_notice {
            _ if !is_open_ended => Self::Cut,
            _ if is_grpc => Self::GrpcStatus(conventions.clone()),
            Some(_) => Self::Notice(conventions.clone()),
            None => Self::Cut,
        }
    }

    fn last_frame(&self, failure: Failure) -> Result<Frame<Bytes>, Failure> {
        let reason = failure.reason;
        match self {
            Self::Notice(conventions) if reason.is_timeout() => {
                Ok(Frame::data(conventions.timeout_notice.clone().unwrap_or_default().into()))
            }
            Self::GrpcStatus(conventions) => {
                Ok(Frame::trailers(grpc::trailers(conventions.status(reason), reason.summary())))
            }
            Self::Notice(_) | Self::Cut => Err(failure),
        }
    }
}

impl ReplyBody {
    pub fn new(body: ResponseBody, ending: Ending, entry: Option<Box<LogEntry>>) -> Self {
        Self { body, ending, entry, served: None, meter: None, trace: None }
    }

    pub fn metered(self, meter: Option<Meter>) -> Self {
        Self { meter, ..self }
    }

    pub fn traced(self, trace: Option<Box<RequestTrace>>) -> Self {
        Self { trace, ..self }
    }

    pub fn empty() -> Self {
        ResponseBody::from(Bytes::new()).into()
    }
}

impl From<ResponseBody> for ReplyBody {
    fn from(body: ResponseBody) -> Self {
        Self::new(body, Ending::Cut, None)
    }
}

impl Body for ReplyBody {
    type Data = Bytes;
    type Error = Failure;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Failure>>> {
        let this = self.get_mut();
        let frame = match ready!(Pin::new(&mut this.body).poll_frame(cx)) {
            Some(Ok(frame)) => frame,
            Some(Err(failure)) => {
                this.meter.iter_mut().for_each(|meter| meter.cut(failure.reason));
                this.trace.iter_mut().for_each(|trace| trace.failed(&failure));
                let last = this.ending.last_frame(failure)?;
                this.body = Bytes::new().into();
                last
            }
            None => return Poll::Ready(None),
        };
        if let Some((entry, data)) = this.entry.as_mut().zip(frame.data_ref()) {
            entry.record.bytes_sent += data.len() as u64;
        }
        Poll::Ready(Some(Ok(frame)))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
