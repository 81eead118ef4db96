//! A request's body, kept in such a way that a try which comes to nothing can be undone.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use bytes::Bytes;
use futures::{StreamExt, stream};
use hearth_model::Failure;
use http::Request;
use http_body::{Body, Frame, SizeHint};
use http_body_util::{BodyExt, StreamBody};
use parking_lot::Mutex;
use tokio::time::Sleep;

use crate::body::{BodyStream, RequestBody, unreadable};

/// Once more of a stream than this has been sent, it cannot be sent again.
const MAX_KEPT: usize = 64 << 10;
/// More than HTTP/2's flow control lets go to a relay's receiver that reads none of it.
const MAX_KEPT_FOR_RELAY: usize = 512 << 10;
/// How long a server has to answer `Expect: 100-continue`. Some never do.
const CONTINUE_WAIT: Duration = Duration::from_secs(1);

/// Dropping it breaks off the body.
pub struct Upload(Outgoing);

/// The connection's end of an [`Upload`].
#[derive(Clone)]
pub enum Outgoing {
    Whole(Bytes),
    Stream(Arc<Mutex<Progress>>),
}

pub struct Progress {
    /// `None` once no more of it will be sent.
    rest: Option<BodyStream>,
    /// Why the caller's body could not be read.
    failure: Option<Failure>,
    has_ended: bool,
    /// What has been taken from `rest`, for as long as that is all of it.
    kept: Option<Vec<Frame<Bytes>>>,
    /// How much more of it may be kept.
    room: usize,
    /// Nothing is read until the server asks for it, or this ends.
    held_back: Option<Hold>,
    connection: Option<Waker>,
}

enum Hold {
    Until(Pin<Box<Sleep>>),
    /// A relay's receiver either asks, or begins a reply.
    UntilCommitted,
}

impl Upload {
    pub fn new(body: RequestBody, is_relayed: bool) -> Self {
        Self(match body {
            RequestBody::Whole(bytes) => Outgoing::Whole(bytes),
            RequestBody::Stream(body) => Outgoing::Stream(Arc::new(Mutex::new(Progress {
                rest: Some(body),
                failure: None,
                has_ended: false,
                kept: Some(Vec::new()),
                room: if is_relayed { MAX_KEPT_FOR_RELAY } else { MAX_KEPT },
                held_back: None,
                connection: None,
            }))),
        })
    }

    pub fn outgoing(&self) -> Outgoing {
        self.0.clone()
    }

    pub fn whole(&self) -> Option<&Bytes> {
        match &self.0 {
            Outgoing::Whole(bytes) => Some(bytes),
            Outgoing::Stream(_) => None,
        }
    }

    /// The caller's own fault, if that is why the request failed.
    pub fn failure(&self) -> Option<Failure> {
        self.progress()?.lock().failure.clone()
    }

    /// No other try will follow.
    pub fn commit(&self) {
        if let Some(progress) = self.progress() {
            let mut progress = progress.lock();
            progress.kept = None;
            if progress.held_back.take_if(|hold| matches!(hold, Hold::UntilCommitted)).is_some() {
                progress.wake();
            }
        }
    }

    /// The body as it was before this try, unless too much of it has gone.
    pub fn undo(self) -> Option<RequestBody> {
        let mut progress = match &self.0 {
            Outgoing::Whole(bytes) => return Some(RequestBody::Whole(bytes.clone())),
            Outgoing::Stream(progress) => progress.lock(),
        };
        let (kept, rest) = (progress.kept.take()?, progress.break_off()?);
        let rest =
            http_body_util::BodyStream::new(rest).take(if progress.has_ended { 0 } else { usize::MAX });
        let frames = stream::iter(kept.into_iter().map(Ok)).chain(rest);
        Some(RequestBody::Stream(StreamBody::new(frames).boxed_unsync()))
    }

    fn progress(&self) -> Option<&Mutex<Progress>> {
        match &self.0 {
            Outgoing::Whole(_) => None,
            Outgoing::Stream(progress) => Some(progress),
        }
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        self.progress().and_then(|progress| progress.lock().break_off());
    }
}

/// The caller is asked for its body only when the server asks for it, so a refusal costs no upload.
pub fn await_continue(request: &mut Request<Outgoing>, is_relayed: bool) {
    let Outgoing::Stream(progress) = request.body().clone() else { return };
    progress.lock().held_back = Some(match is_relayed {
        true => Hold::UntilCommitted,
        false => Hold::Until(Box::pin(tokio::time::sleep(CONTINUE_WAIT))),
    });
    hyper::ext::on_informational(request, move |reply| {
        if reply.status() == http::StatusCode::CONTINUE {
            let mut progress = progress.lock();
            progress.held_back = None;
            progress.wake();
        }
    });
}

impl Progress {
    fn break_off(&mut self) -> Option<BodyStream> {
        self.wake();
        self.rest.take()
    }

    fn wake(&mut self) {
        self.connection.take().into_iter().for_each(Waker::wake);
    }

    fn poll_frame(&mut self, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, h2::Error>>> {
        if self.has_ended {
            return Poll::Ready(None);
        }
        let rest = self.rest.as_mut().ok_or(h2::Reason::CANCEL)?;
        self.connection = Some(cx.waker().clone());
        if let Some(hold) = &mut self.held_back {
            let Hold::Until(wait) = hold else { return Poll::Pending };
            ready!(wait.as_mut().poll(cx));
            self.held_back = None;
        }
        let frame = ready!(Pin::new(rest).poll_frame(cx));
        match &frame {
            Some(Ok(frame)) => self.keep(frame),
            Some(Err(error)) => (self.rest, self.failure) = (None, Some(unreadable(error))),
            None => self.has_ended = true,
        }
        Poll::Ready(frame).map_err(|_| h2::Reason::CANCEL.into())
    }

    fn keep(&mut self, frame: &Frame<Bytes>) {
        let Some(kept) = &mut self.kept else { return };
        let size = size_of::<Frame<Bytes>>() + frame.data_ref().map_or(0, Bytes::len);
        kept.extend(frame.data_ref().cloned().map(Frame::data));
        kept.extend(frame.trailers_ref().cloned().map(Frame::trailers));
        match self.room.checked_sub(size) {
            Some(room) => self.room = room,
            None => self.kept = None,
        }
    }
}

impl Body for Outgoing {
    type Data = Bytes;
    /// What an HTTP/2 server is told. Any other only sees its connection close.
    type Error = h2::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, h2::Error>>> {
        match self.get_mut() {
            Self::Whole(bytes) => Poll::Ready(crate::body::take_frame(bytes).map(Ok)),
            Self::Stream(progress) => progress.lock().poll_frame(cx),
        }
    }

    fn is_end_stream(&self) -> bool {
        match self {
            Self::Whole(bytes) => bytes.is_empty(),
            Self::Stream(progress) => progress.lock().rest.as_ref().is_some_and(Body::is_end_stream),
        }
    }

    fn size_hint(&self) -> SizeHint {
        match self {
            Self::Whole(bytes) => SizeHint::with_exact(bytes.len() as u64),
            Self::Stream(_) => SizeHint::default(),
        }
    }
}
