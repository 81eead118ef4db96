//! A pod or another gateway, as the dispatcher sees an instance.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use futures::future::BoxFuture;
use hearth_dispatch::relay::{Hop, Refusal, Relay};
use hearth_dispatch::{HttpServer, Instance, Process, Transport};
use hearth_model::{Failure, ObjectRef, Reason};
use hearth_wire::PodName;
use hearth_wire::gateway::{Peer, Version};
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::event::{End, Event, Events};

pub const FIRST_KNOCK: Duration = Duration::from_secs(1);
const KNOCK_INTERVAL: Duration = Duration::from_secs(2);

/// One queue's use of something that runs elsewhere, and may well outlive it.
pub struct Grip {
    /// Nothing is told when the use of another gateway ends.
    hold: Option<(PodName, u64, Events)>,
    has_told: AtomicBool,
    leaving: CancellationToken,
    gone: watch::Receiver<Option<Failure>>,
    stopped: CancellationToken,
}

impl Grip {
    pub fn new(
        hold: Option<(PodName, u64, Events)>,
        leaving: CancellationToken,
        gone: watch::Receiver<Option<Failure>>,
    ) -> Arc<Self> {
        Arc::new(Self { hold, has_told: false.into(), leaving, gone, stopped: CancellationToken::new() })
    }

    /// Only the first counts.
    pub fn end(&self, end: End) {
        if let Some((pod, hold, events)) = &self.hold
            && !self.has_told.swap(true, Relaxed)
        {
            events.send(Event::Ended { pod: pod.clone(), hold: *hold, end });
        }
    }
}

impl Drop for Grip {
    fn drop(&mut self) {
        self.end(End::Dropped);
    }
}

impl Process for Grip {
    /// The pod's agent sees to the rest.
    fn terminate(&self) {
        self.end(End::Stopped);
        self.stopped.cancel();
    }

    fn kill(&self) {
        self.terminate();
    }

    fn leaving(&self) -> BoxFuture<'_, ()> {
        Box::pin(self.leaving.cancelled())
    }

    fn exited(&self) -> BoxFuture<'_, Failure> {
        let mut gone = self.gone.clone();
        let failure = async move { gone.wait_for(Option::is_some).await.ok()?.clone() };
        Box::pin(async {
            tokio::select! {
                Some(failure) = failure => failure,
                () = self.stopped.cancelled() => Failure::new(Reason::InstanceExited, "the pod was stopped"),
            }
        })
    }

    fn is_computing(&self) -> bool {
        false
    }

    fn cpu_time(&self) -> Option<Duration> {
        None
    }
}

/// The one instance of a queue that relays to the target's owner.
pub fn peer_instance(peer: &Peer, target: &ObjectRef, version: &Version, events: &Events) -> Instance {
    let (key, events) = (peer.key.clone(), events.clone());
    let relay = Relay::new(Hop::Gateway, peer.key.reveal(), target, version.id).on_refusal(move |refusal| {
        if matches!(refusal, Refusal::Draining | Refusal::Unreachable) {
            events.send(Event::PeerRefused(key.clone(), refusal));
        }
    });
    let server = HttpServer::relayed(peer.address, version.protocol, watch::channel(Vec::new()).1, relay);
    let process = Grip::new(None, CancellationToken::new(), watch::channel(None).1);
    Instance { name: peer.name.clone(), transport: Transport::Http(server), process, serial: false }
}

/// Sends `event` once the address takes a connection, so that no request has to find that out.
pub fn knock(address: SocketAddr, after: Duration, events: &Events, event: Event) -> AbortOnDropHandle<()> {
    let events = events.clone();
    AbortOnDropHandle::new(tokio::spawn(async move {
        sleep(after).await;
        while !matches!(timeout(KNOCK_INTERVAL, TcpStream::connect(address)).await, Ok(Ok(_))) {
            sleep(KNOCK_INTERVAL).await;
        }
        events.send(event);
    }))
}
