//! Ends an HTTP/2 stream whose caller has stopped taking its reply.
//!
//! Such a caller still reads its socket, and only withholds the stream's window. hyper then stops asking the
//! body for more, so the body tells the stream's task, which can end that one stream.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use tokio::time::sleep;

/// hyper would take a reply that is whole at once, and nothing could tell whether it was ever sent.
const MAX_PIECE: usize = 32 << 10;

#[derive(Clone, Copy)]
enum Progress {
    AwaitsInstance,
    /// hyper has taken a piece since the task last looked.
    Advanced,
    AwaitsCaller,
}

tokio::task_local! {
    static PROGRESS: Cell<Progress>;
}

/// Drives a stream whose reply is in [`Pieces`]. Dropping it resets the stream.
pub async fn unless_stalled(stream: impl Future, patience: Duration) {
    let (mut stream, mut alarm) = (pin!(stream), pin!(None));
    let watched = poll_fn(|cx| {
        if stream.as_mut().poll(cx).is_ready() {
            return Poll::Ready(());
        }
        match PROGRESS.with(Cell::get) {
            Progress::AwaitsInstance => alarm.set(None),
            Progress::Advanced => {
                note(Progress::AwaitsCaller);
                alarm.set(Some(sleep(patience)));
            }
            Progress::AwaitsCaller => {}
        }
        alarm.as_mut().as_pin_mut().map_or(Poll::Pending, |alarm| alarm.poll(cx))
    });
    PROGRESS.scope(Cell::new(Progress::AwaitsInstance), watched).await;
}

fn note(progress: Progress) {
    _ = PROGRESS.try_with(|cell| cell.set(progress));
}

pub struct Pieces<B> {
    body: B,
    rest: Bytes,
}

impl<B> Pieces<B> {
    pub fn new(body: B) -> Self {
        Self { body, rest: Bytes::new() }
    }
}

impl<B: Body<Data = Bytes> + Unpin> Body for Pieces<B> {
    type Data = Bytes;
    type Error = B::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, B::Error>>> {
        if self.rest.is_empty() {
            note(Progress::AwaitsInstance);
            match std::task::ready!(Pin::new(&mut self.body).poll_frame(cx)) {
                Some(Ok(frame)) if frame.is_data() => self.rest = frame.into_data().unwrap_or_default(),
                other => return Poll::Ready(other),
            }
        }
        note(Progress::Advanced);
        let length = self.rest.len().min(MAX_PIECE);
        Poll::Ready(Some(Ok(Frame::data(self.rest.split_to(length)))))
    }

    fn is_end_stream(&self) -> bool {
        self.rest.is_empty() && self.body.is_end_stream()
    }

    /// hyper asks only before the first piece.
    fn size_hint(&self) -> SizeHint {
        if self.rest.is_empty() { self.body.size_hint() } else { SizeHint::default() }
    }
}
