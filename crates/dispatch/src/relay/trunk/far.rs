//! A trunk's end in the agent.

use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::CONTENT_LENGTH;
use http::{HeaderValue, Request, Response};
use http_body::Body;
use http_body_util::BodyExt;
use parking_lot::Mutex;
use tokio::net::TcpStream;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::codec::{self, Decoder, Frame, Kind};
use super::line::{Inbox, Outbox};
use super::{MAX_PART, SEATS, WINDOW, seat_of};
use crate::relay::Arrived;
use crate::tcp::probe_when_silent;

const OPENING: Duration = Duration::from_secs(10);
/// How long a gateway has to hang up once it has been asked to, and has no request open.
const FAREWELL: Duration = Duration::from_secs(2);
/// Twice what the windows allow. Only a gateway that sends and does not read gets there.
const MAX_BACKLOG: usize = 2 * SEATS as usize * WINDOW * MAX_PART;

/// A gateway whose pass was good.
pub trait Caller: Send + Sync + 'static {
    /// One whose size is exact must be a single frame.
    type Body: Body<Data = Bytes, Error: Send> + Send;

    fn answer(&self, request: Request<Bytes>) -> impl Future<Output = Response<Self::Body>> + Send;
}

struct Shared<C> {
    caller: C,
    outbox: Outbox,
}

/// A request that has had a seat. It may have ended.
struct Seated {
    id: u32,
    credit: Arc<Semaphore>,
    task: AbortOnDropHandle<()>,
}

/// Whether a connection that begins with this is a trunk.
pub fn opens_trunk(first: u8) -> bool {
    first == Kind::Open as u8
}

/// Serves a trunk, if `admit` takes its pass. Its requests are cancelled when it ends.
pub async fn serve<C: Caller>(
    stream: TcpStream,
    draining: &CancellationToken,
    admit: impl FnOnce(&HeaderValue) -> Option<C>,
) {
    _ = probe_when_silent(&stream);
    let (reader, writer) = stream.into_split();
    let mut inbox = Inbox::new(reader);
    let opening = draining.run_until_cancelled(tokio::time::timeout(OPENING, inbox.next())).await;
    let Some(Ok(Ok(Frame { payload, .. }))) = opening else { return };
    let Some(caller) = HeaderValue::from_maybe_shared(payload).ok().and_then(|pass| admit(&pass)) else {
        return;
    };
    let shared = Arc::new(Shared { caller, outbox: Outbox::default() });
    shared.outbox.signal(Kind::Open, 0);

    let seats = Mutex::new((0..SEATS).map(|_| None).collect::<Vec<Option<Seated>>>());
    let farewell = async {
        draining.cancelled().await;
        shared.outbox.signal(Kind::Closing, 0);
        let is_busy = || seats.lock().iter().flatten().any(|seated| !seated.task.is_finished());
        loop {
            let was_busy = is_busy();
            tokio::time::sleep(FAREWELL).await;
            if !was_busy && !is_busy() {
                return;
            }
        }
    };
    tokio::select! {
        biased;
        _ = hear(&shared, inbox, &seats) => {}
        _ = shared.outbox.deliver(writer) => {}
        () = farewell => {}
    }
}

async fn hear<C: Caller>(
    shared: &Arc<Shared<C>>,
    mut inbox: Inbox,
    seats: &Mutex<Vec<Option<Seated>>>,
) -> io::Result<()> {
    let mut decoder = Decoder::default();
    while shared.outbox.backlog() <= MAX_BACKLOG {
        let Frame { kind, id, payload } = inbox.next().await?;
        let seat = &mut seats.lock()[seat_of(id)];
        match kind {
            Some(Kind::Request) => {
                let (mut request, age) = decoder.request(&payload)?;
                Arrived::note(request.extensions_mut(), age);
                let credit = Arc::new(Semaphore::new(WINDOW));
                // Boxed, since a spawn would copy all of it several times.
                let task = tokio::spawn(Box::pin(reply(shared.clone(), id, request, credit.clone())));
                *seat = Some(Seated { id, credit, task: AbortOnDropHandle::new(task) });
            }
            Some(Kind::Credit) => {
                let is_short = |it: &&Seated| it.id == id && it.credit.available_permits() < WINDOW;
                seat.iter().filter(is_short).for_each(|seated| seated.credit.add_permits(1));
            }
            Some(Kind::Break) => drop(seat.take_if(|seated| seated.id == id)),
            _ => {}
        }
    }
    Ok(())
}

async fn reply<C: Caller>(shared: Arc<Shared<C>>, id: u32, request: Request<Bytes>, credit: Arc<Semaphore>) {
    let (mut head, body) = shared.caller.answer(request).await.into_parts();
    let (outbox, mut body) = (&shared.outbox, pin!(body));
    if let Some(length) = body.size_hint().exact() {
        if length <= MAX_PART as u64 {
            let first = body.frame().await.and_then(|frame| frame.ok()?.into_data().ok()).unwrap_or_default();
            return outbox.post(Kind::Whole, id, |out| codec::put_reply(out, &head, &first));
        }
        _ = head.headers.try_insert(CONTENT_LENGTH, length.into());
    }
    outbox.post(Kind::Begun, id, |out| codec::put_reply(out, &head, &[]));
    loop {
        let frame = match body.frame().await {
            Some(Ok(frame)) => frame,
            Some(Err(_)) => return outbox.signal(Kind::Break, id),
            None => return outbox.signal(Kind::End, id),
        };
        if let Some(trailers) = frame.trailers_ref() {
            return outbox.post(Kind::End, id, |out| codec::put_headers(out, trailers));
        }
        for part in frame.into_data().unwrap_or_default().chunks(MAX_PART) {
            credit.acquire().await.into_iter().for_each(|permit| permit.forget());
            outbox.post(Kind::Part, id, |out| out.extend_from_slice(part));
        }
    }
}
