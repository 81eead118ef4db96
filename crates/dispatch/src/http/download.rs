//! A reply's body that a task fills.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use hearth_model::{Failure, Reason};
use http_body::Frame;
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use crate::body::{ResponseBody, take_frame};

pub type Caller = mpsc::Sender<Frame<Bytes>>;
/// How a body ends. It does not wait for room with the caller, so neither does the slot.
pub type Last = Result<Option<Frame<Bytes>>, Failure>;

/// Dropping it ends the task.
pub struct Download {
    frames: mpsc::Receiver<Frame<Bytes>>,
    task: Option<AbortOnDropHandle<Last>>,
}

impl Download {
    pub fn spawn<F: Future<Output = Last> + Send + 'static>(
        mut start: Bytes,
        fill: impl FnOnce(Caller) -> F,
    ) -> ResponseBody {
        let (caller, frames) = mpsc::channel(1);
        take_frame(&mut start).into_iter().for_each(|frame| _ = caller.try_send(frame));
        Self { frames, task: Some(AbortOnDropHandle::new(tokio::spawn(fill(caller)))) }.into()
    }

    pub fn poll_frame(&mut self, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Failure>>> {
        if let Some(frame) = ready!(self.frames.poll_recv(cx)) {
            return Poll::Ready(Some(Ok(frame)));
        }
        let Some(task) = &mut self.task else { return Poll::Ready(None) };
        let last = ready!(Pin::new(task).poll(cx));
        self.task = None;
        Poll::Ready(last.unwrap_or_else(|_| Err(Reason::InstanceReplaced.into())).transpose())
    }
}
