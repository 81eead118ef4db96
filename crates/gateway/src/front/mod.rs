//! The public side's door: who gets a connection, and for how long one may be held up.

mod room;
mod seat;
mod settings;

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::net::sockopt;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::timeout;

use crate::connection::{self, Answerer, Connections, Manner, Terms};
use crate::forwarded::Peer;
use crate::stream::Transport;
use crate::tls::Handshaker;
use room::{Full, Room};
pub use seat::{Busy, Occupying, Seat, occupy};
pub use settings::Front;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// So many connections at once are told that there is no room. Any more are only closed.
const MAX_REFUSALS: usize = 256;
const REFUSAL_TIMEOUT: Duration = Duration::from_secs(2);
const WARNING_INTERVAL: Duration = Duration::from_secs(60);

/// One for HTTP and HTTPS together.
pub struct Door {
    pub settings: Front,
    room_size: usize,
    room: Room,
    refusals: Arc<Semaphore>,
    warned: Mutex<Option<Instant>>,
}

impl Door {
    pub fn new(settings: Front) -> Self {
        let (room_size, refusals) = (settings.room_size(), Arc::new(Semaphore::new(MAX_REFUSALS)));
        Self { settings, room_size, room: Room::default(), refusals, warned: Mutex::new(None) }
    }

    /// Returns, closing the listener, once the connections drain.
    pub async fn accept(
        &self,
        listener: TcpListener,
        tls: Option<Handshaker>,
        connections: &Connections,
        answerer: impl Answerer,
    ) {
        let patience = self.settings.client_timeout;
        while let Some((socket, address)) = connections.next(&listener).await {
            let mut peer = Peer::from(address).among(&self.settings.trusted_proxies);
            peer.is_secure = tls.is_some();
            let (answerer, tls) = (answerer.clone(), tls.clone());
            let mut terms = Terms::new(Manner::Direct, connections.draining.child_token());
            terms.patience = Some(patience);
            match self.room.admit(
                self.room_size,
                self.settings.share_of(&peer, self.room_size),
                Instant::now(),
            ) {
                Ok(place) => {
                    let seat = place.seat.clone();
                    terms.seat = Some(seat.clone());
                    seat.held_by(connections.spawn(async move {
                        let _place = place;
                        serve(answerer, socket, tls, peer, terms, patience).await;
                    }));
                }
                Err(full) => {
                    self.warn(full, &peer);
                    let Ok(permit) = self.refusals.clone().try_acquire_owned() else { continue };
                    peer.is_one_too_many = true;
                    connections.spawn(async move {
                        let _permit = permit;
                        _ = timeout(REFUSAL_TIMEOUT, serve(answerer, socket, tls, peer, terms, patience))
                            .await;
                    });
                }
            }
        }
    }

    fn warn(&self, full: Full, peer: &Peer) {
        let mut warned = self.warned.lock();
        if warned.is_some_and(|time| time.elapsed() < WARNING_INTERVAL) {
            return;
        }
        *warned = Some(Instant::now());
        match full {
            Full::Room => {
                tracing::warn!("refusing connections: all {} are in use (--max-connections)", self.room_size);
            }
            Full::Share => tracing::warn!(
                "refusing connections from {}: it has its share (--max-connections-per-address; \
                 if it is a proxy of yours, name it in --trusted-proxies)",
                peer.address.ip()
            ),
        }
    }
}

async fn serve(
    answerer: impl Answerer,
    socket: TcpStream,
    tls: Option<Handshaker>,
    peer: Peer,
    terms: Terms,
    patience: Duration,
) {
    // The kernel then ends a connection whose caller takes nothing. Only it sees a slow one take a little.
    _ = sockopt::set_tcp_user_timeout(&socket, patience.as_millis().min(i32::MAX as u128) as u32);
    let transport = match tls {
        None => Transport::plain(socket),
        Some(tls) => {
            let handshake = Box::pin(timeout(HANDSHAKE_TIMEOUT.min(patience), tls.secure(socket)));
            let Some(Ok(Ok(secured))) = terms.unless_drained(handshake).await else { return };
            secured
        }
    };
    connection::converse(answerer, transport, peer, terms).await;
}
