//! A trunk's end in the gateway.

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::request::Parts;
use http::{HeaderValue, Response};
use parking_lot::Mutex;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::sync::{mpsc, oneshot};

use super::codec::{self, Decoder, Frame, Kind, Malformed};
use super::line::{Inbox, Outbox};
use super::{SEATS, WINDOW, seat_of};

/// With fewer requests under way than this, each is quickest on a connection of its own.
const CROWD: u32 = 4;
const OPENING: Duration = Duration::from_secs(1);
/// A trunk that has gone unused for this long closes, and one that could not open is tried again.
const REST: Duration = Duration::from_secs(30);
/// With more than this unwritten, a request is better off elsewhere.
const MAX_BACKLOG: usize = 256 << 10;

/// The trunk to one agent, for as long as it pays.
#[derive(Default)]
pub struct Trunks {
    under_way: AtomicU32,
    current: Mutex<Option<Arc<Trunk>>>,
    /// When an opening last failed. It is held during one, so that a burst opens one trunk.
    failed: tokio::sync::Mutex<Option<Instant>>,
}

/// Counts a request until it is dropped.
pub struct UnderWay<'a>(&'a AtomicU32);

struct Trunk {
    outbox: Outbox,
    seats: Mutex<Seats>,
}

struct Seats {
    taken: Vec<Option<(u32, Awaiting)>>,
    /// The next id of each seat that is free.
    free: Vec<u32>,
    was_used: bool,
    is_closing: bool,
}

enum Awaiting {
    Head(oneshot::Sender<(Response<Bytes>, Option<Remainder>)>),
    Body(mpsc::Sender<Option<BodyFrame>>),
}

type BodyFrame = http_body::Frame<Bytes>;
/// Ends with `None` or with trailers, unless the reply breaks off.
type Remainder = mpsc::Receiver<Option<BodyFrame>>;

/// Room for one request.
pub struct Seat {
    hold: Hold,
    reply: oneshot::Receiver<(Response<Bytes>, Option<Remainder>)>,
}

/// The body of a reply that was not whole.
pub struct Rest {
    hold: Hold,
    remainder: Remainder,
}

/// Dropping it cancels a request that is still open.
struct Hold {
    trunk: Arc<Trunk>,
    id: u32,
}

impl Trunks {
    pub fn count(&self) -> UnderWay<'_> {
        self.under_way.fetch_add(1, Relaxed);
        UnderWay(&self.under_way)
    }

    /// `None` if the request is to have a connection of its own.
    pub async fn seat<F>(&self, pass: &HeaderValue, connect: impl FnOnce() -> F) -> Option<Seat>
    where
        F: Future<Output = io::Result<TcpStream>>,
    {
        if self.under_way.load(Relaxed) < CROWD {
            return None;
        }
        match self.usable() {
            Some(trunk) => trunk.seat(),
            None => Box::pin(self.open(pass, connect())).await?.seat(),
        }
    }

    /// The requests that it has go on.
    pub fn clear(&self) {
        if let Some(trunk) = self.current.lock().take() {
            trunk.seats.lock().is_closing = true;
        }
    }

    fn usable(&self) -> Option<Arc<Trunk>> {
        self.current.lock().clone().filter(|trunk| !trunk.seats.lock().is_closing)
    }

    async fn open(
        &self,
        pass: &HeaderValue,
        connect: impl Future<Output = io::Result<TcpStream>>,
    ) -> Option<Arc<Trunk>> {
        let mut failed = self.failed.lock().await;
        if let Some(trunk) = self.usable() {
            return Some(trunk);
        }
        if failed.is_some_and(|at| at.elapsed() < REST) {
            return None;
        }
        let opening = async { Trunk::open(connect.await.ok()?, pass).await };
        let opened = tokio::time::timeout(OPENING, opening).await.ok().flatten();
        *failed = opened.is_none().then(Instant::now);
        self.current.lock().clone_from(&opened);
        opened
    }
}

impl Drop for UnderWay<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

impl Trunk {
    async fn open(mut stream: TcpStream, pass: &HeaderValue) -> Option<Arc<Self>> {
        let mut opening = Vec::new();
        codec::put(&mut opening, Kind::Open, 0, |out| out.extend_from_slice(pass.as_bytes()));
        stream.write_all(&opening).await.ok()?;
        let (reader, writer) = stream.into_split();
        let mut inbox = Inbox::new(reader);
        inbox.next().await.ok().filter(|frame| frame.kind == Some(Kind::Open))?;

        let (taken, free) = ((0..SEATS).map(|_| None).collect(), (0..SEATS).rev().collect());
        let seats = Mutex::new(Seats { taken, free, was_used: true, is_closing: false });
        let trunk = Arc::new(Self { outbox: Outbox::default(), seats });
        let own = trunk.clone();
        tokio::spawn(async move {
            tokio::select! {
                biased;
                _ = own.hear(inbox) => {}
                _ = own.outbox.deliver(writer) => {}
                () = own.disuse() => {}
            }
            let mut seats = own.seats.lock();
            seats.is_closing = true;
            seats.taken.fill_with(|| None);
        });
        Some(trunk)
    }

    fn seat(self: Arc<Self>) -> Option<Seat> {
        let mut seats = self.seats.lock();
        let has_room = !seats.is_closing && self.outbox.backlog() <= MAX_BACKLOG;
        let id = seats.free.pop_if(|_| has_room)?;
        let (sender, reply) = oneshot::channel();
        (seats.taken[seat_of(id)], seats.was_used) = (Some((id, Awaiting::Head(sender))), true);
        drop(seats);
        Some(Seat { hold: Hold { trunk: self, id }, reply })
    }

    async fn hear(&self, mut inbox: Inbox) -> io::Result<()> {
        let mut decoder = Decoder::default();
        loop {
            let frame = inbox.next().await?;
            let mut seats = self.seats.lock();
            seats.hear(frame, &mut decoder)?;
            if seats.is_closing && seats.are_all_free() {
                return Ok(());
            }
        }
    }

    async fn disuse(&self) {
        loop {
            tokio::time::sleep(REST).await;
            let mut seats = self.seats.lock();
            if !std::mem::take(&mut seats.was_used) && seats.are_all_free() {
                seats.is_closing = true;
                return;
            }
        }
    }
}

impl Seats {
    fn hear(&mut self, Frame { kind, id, payload }: Frame, decoder: &mut Decoder) -> Result<(), Malformed> {
        self.is_closing |= kind == Some(Kind::Closing);
        let Some(kind @ (Kind::Whole | Kind::Begun | Kind::Part | Kind::End | Kind::Break)) = kind else {
            return Ok(());
        };
        // What was on its way when a request was cancelled finds nobody.
        let Some(awaiting) = self.take(id) else { return Ok(()) };
        let next = match (kind, awaiting) {
            (Kind::Whole, Awaiting::Head(caller)) => {
                _ = caller.send((decoder.reply(&payload)?, None));
                None
            }
            (Kind::Begun, Awaiting::Head(caller)) => {
                let (parts, remainder) = mpsc::channel(WINDOW + 1);
                _ = caller.send((decoder.reply(&payload)?, Some(remainder)));
                Some(parts)
            }
            (Kind::Part, Awaiting::Body(parts)) if parts.capacity() > 1 => {
                _ = parts.try_send(Some(BodyFrame::data(payload)));
                Some(parts)
            }
            (Kind::End, Awaiting::Body(parts)) => {
                _ = parts.try_send(decoder.trailers(&payload)?.map(BodyFrame::trailers));
                None
            }
            (Kind::Break, Awaiting::Body(_)) => None,
            _ => return Err(Malformed),
        };
        match next {
            Some(parts) => self.taken[seat_of(id)] = Some((id, Awaiting::Body(parts))),
            None => self.release(id),
        }
        Ok(())
    }

    fn take(&mut self, id: u32) -> Option<Awaiting> {
        self.taken[seat_of(id)].take_if(|(own, _)| *own == id).map(|(_, awaiting)| awaiting)
    }

    fn release(&mut self, id: u32) {
        self.free.push(id.wrapping_add(SEATS));
    }

    fn are_all_free(&self) -> bool {
        self.free.len() == self.taken.len()
    }
}

impl Seat {
    /// After an error, the agent may or may not have got the request.
    pub async fn exchange(
        self,
        head: &Parts,
        age: Duration,
        body: &[u8],
    ) -> io::Result<(Response<Bytes>, Option<Rest>)> {
        let Self { hold, reply } = self;
        hold.trunk.outbox.post(Kind::Request, hold.id, |out| codec::put_request(out, head, age, body));
        let (reply, remainder) = reply.await.map_err(|_| ErrorKind::ConnectionAborted)?;
        Ok((reply, remainder.map(|remainder| Rest { hold, remainder })))
    }
}

impl Rest {
    pub async fn next(&mut self) -> io::Result<Option<BodyFrame>> {
        let frame = self.remainder.recv().await.ok_or(ErrorKind::ConnectionAborted)?;
        if frame.as_ref().is_some_and(BodyFrame::is_data) {
            self.hold.trunk.outbox.signal(Kind::Credit, self.hold.id);
        }
        Ok(frame)
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        let mut seats = self.trunk.seats.lock();
        if seats.take(self.id).is_some() {
            self.trunk.outbox.signal(Kind::Break, self.id);
            seats.release(self.id);
        }
    }
}
