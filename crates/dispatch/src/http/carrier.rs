//! What a request travels on, in either version of HTTP.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use bytes::Bytes;
use hearth_model::Failure;
use http_body::{Body, Frame};
use hyper::body::Incoming;

use super::connection::Connection;
use super::link::broken;
use super::multiplex::Stream;

/// What follows in a body, if that is known yet.
pub type Next = Poll<Option<Frame<Bytes>>>;

/// Dropping it cancels the request.
pub enum Carrier {
    Http1(Box<Connection>),
    Http2(Stream),
}

impl Carrier {
    /// The start of a body, as far as it is here already.
    pub fn take_arrived(&mut self, body: &mut Incoming) -> Result<(Bytes, Next), Failure> {
        let mut next = || match body.is_end_stream() {
            true => Ok(Poll::Ready(None)),
            false => Ok::<_, Failure>(self.poll_frame(body, &mut Context::from_waker(Waker::noop()))?),
        };
        match next()? {
            Poll::Ready(Some(frame)) if frame.is_data() => {
                Ok((frame.into_data().unwrap_or_default(), next()?))
            }
            other => Ok((Bytes::new(), other)),
        }
    }

    pub fn poll_frame(
        &mut self,
        body: &mut Incoming,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Failure>>> {
        let mut step = |cx: &mut Context<'_>| Pin::new(&mut *body).poll_frame(cx);
        let frame = match self {
            Self::Http1(connection) => connection.poll_with(cx, step),
            Self::Http2(_) => step(cx),
        };
        frame.map_err(|error| broken("the container's reply broke off", &error))
    }

    /// Keeps the request's body moving while the reply waits for its caller.
    pub async fn while_driving(&mut self, wait: impl Future) {
        let drive = poll_fn(|cx| match self {
            Self::Http1(connection) => connection.poll_with(cx, |_| Poll::Pending),
            Self::Http2(_) => Poll::Pending,
        });
        tokio::select! {
            biased;
            _ = wait => {}
            () = drive => {}
        }
    }
}
