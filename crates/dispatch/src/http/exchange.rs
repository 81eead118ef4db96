//! A reply, from its head to its end.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;

use hearth_model::{Failure, Reason};
use http::{HeaderValue, Response, StatusCode, request};
use http_body::{Body, Frame};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use super::carrier::{Carrier, Next};
use super::clock::Clock;
use super::download::{Caller, Download, Last};
use super::head;
use super::link::Link;
use super::pool::Http1;
use super::upload::Upload;
use crate::body::{BodyStream, ResponseBody};
use crate::link::Outcome;
use crate::queue::Lease;
use crate::upgrade::{UpgradeOffer, Uplink, read_chunk};

/// A request whose reply has begun.
pub struct Exchange {
    pub link: Arc<Link>,
    pub id: Option<HeaderValue>,
    pub carrier: Carrier,
    pub upload: Upload,
    pub clock: Clock,
    pub lease: Lease,
}

impl Exchange {
    pub async fn answer(mut self, request: &request::Parts, reply: Response<Incoming>) -> Outcome {
        let (mut head, mut body) = reply.into_parts();
        head::detach(&mut head);
        self.upload.commit();
        if head.status == StatusCode::SWITCHING_PROTOCOLS {
            let (uplink, from_caller) = Uplink::new();
            head.extensions.insert(uplink);
            let was_offered = request.extensions.get::<UpgradeOffer>().is_some();
            return match Box::pin(self.upgrade(was_offered, from_caller)).await {
                Some(body) => Outcome::Replied(Response::from_parts(head, body)),
                None => {
                    let detail = "the container switched protocols, which the caller had not asked for";
                    Outcome::Failed(Failure::new(Reason::ConnectionFailed, detail))
                }
            };
        }
        let body = match self.carrier.take_arrived(&mut body) {
            Err(failure) => return Outcome::Failed(failure),
            Ok((all, Poll::Ready(None))) => {
                self.finish();
                all.into()
            }
            Ok((start, next)) => {
                self.clock.progress();
                Download::spawn(start, |caller| self.stream(next, body, caller))
            }
        };
        Outcome::Replied(Response::from_parts(head, body))
    }

    /// Frees the slot before the caller hears, so that its next request finds the instance idle.
    fn finish(self) {
        if let Carrier::Http1(connection) = self.carrier {
            self.link.pool.keep(Http1::Driven(connection));
        }
        self.lease.finish(None);
    }

    async fn stream(mut self, mut next: Next, mut body: Incoming, caller: Caller) -> Last {
        let copy = async {
            loop {
                let frame = match std::mem::replace(&mut next, Poll::Pending) {
                    Poll::Ready(frame) => frame,
                    Poll::Pending => {
                        poll_fn(|cx| self.carrier.poll_frame(&mut body, cx)).await.transpose()?
                    }
                };
                match frame {
                    Some(frame) if frame.is_data() && !body.is_end_stream() => {
                        self.carrier.while_driving(caller.send(frame)).await;
                        self.clock.progress();
                    }
                    last => return Ok(last),
                }
            }
        };
        let last = tokio::select! {
            biased;
            failure = self.link.cut_off(&self.clock) => Err(failure),
            last = copy => last.map_err(|failure| self.upload.failure().unwrap_or(failure)),
        };
        match &last {
            Ok(_) => self.finish(),
            // That is how a relay passes on a failure which it has logged.
            Err(failure) if failure.reason == Reason::ConnectionFailed && self.link.relay().is_some() => {}
            Err(failure) => self.link.report(self.id.as_ref(), failure),
        }
        last
    }

    async fn upgrade(self, was_offered: bool, from_caller: BodyStream) -> Option<ResponseBody> {
        let Self { link, id, carrier: Carrier::Http1(connection), clock, lease, .. } = self else {
            return None;
        };
        let (stream, early) = connection.into_stream().await.filter(|_| was_offered)?;
        clock.upgrade();
        Some(Download::spawn(early, |caller| async move {
            // Never finished: how long a caller stayed connected says nothing about the server's pace.
            let _lease = lease;
            tokio::select! {
                biased;
                failure = link.cut_off(&clock) => {
                    link.report(id.as_ref(), &failure);
                    Err(failure)
                }
                () = tunnel(stream, from_caller, caller, &clock) => {
                    // The caller hears of this only if its WebSocket was left open.
                    Err(Reason::ConnectionFailed.into())
                }
            }
        }))
    }
}

/// Carries bytes both ways, until the server has no more to say.
async fn tunnel(mut stream: TcpStream, mut from_caller: BodyStream, caller: Caller, clock: &Clock) {
    let (reader, mut writer) = stream.split();
    let up = async {
        while let Some(Ok(frame)) = from_caller.frame().await {
            writer.write_all(&frame.into_data().unwrap_or_default()).await?;
            clock.progress();
        }
        writer.shutdown().await
    };
    let mut down = std::pin::pin!(async {
        while let Some(chunk) = read_chunk(&reader).await {
            _ = caller.send(Frame::data(chunk)).await;
            clock.progress();
        }
    });
    tokio::select! {
        () = &mut down => {}
        _ = up => down.await,
    }
}
