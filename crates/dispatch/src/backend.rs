use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::BoxFuture;
use hearth_model::{
    ContainerState, Failure, ObjectRef, PodPool, Pool, PoolObservation, Protocol, Restrictions, Runtime,
    RuntimeReport, Workload,
};
use hearth_telemetry::Log;
use tokio::net::TcpStream;
use tokio::sync::watch;

use crate::capacity::Memory;
use crate::frames::Channel;
use crate::relay::Relay;
use crate::tcp::TcpDialer;

/// A place where instances run. Its futures are polled on the runtime that serves requests.
pub trait Backend: Send + Sync + 'static {
    /// Does what a runtime needs once before it can start anything, which may take minutes.
    fn prepare<'a>(&'a self, runtime: &'a Runtime) -> BoxFuture<'a, Result<RuntimeReport, Failure>>;

    /// Starts an instance and waits until it can serve. Dropping the future ends the instance.
    fn start<'a>(
        &'a self,
        workload: &'a Arc<Workload>,
        launch: Launch,
    ) -> BoxFuture<'a, Result<Instance, Failure>>;

    /// Not every backend keeps pools.
    fn set_pool(&self, _pool: Pool) {}

    /// The two sorts of pool share their names, and the calls below.
    fn set_pod_pool(&self, _pool: PodPool) {}

    fn remove_pool(&self, _name: &ObjectRef) {}

    fn pools(&self) -> Vec<ObjectRef> {
        Vec::new()
    }

    fn observe_pool(&self, _name: &ObjectRef) -> Option<PoolObservation> {
        None
    }

    /// Removes the folder of a claim, unless an instance still has it. Not every backend keeps such folders.
    fn remove_claim<'a>(&'a self, _claim: &'a ObjectRef) -> BoxFuture<'a, Result<(), Failure>> {
        Box::pin(async { Ok(()) })
    }

    fn restrictions(&self) -> Restrictions {
        Restrictions::default()
    }

    /// Not every backend's instances share one machine.
    fn memory(&self) -> BoxFuture<'_, Memory> {
        Box::pin(async { Memory::AMPLE })
    }

    /// Empties the pools. They fill again once there is memory to spare.
    fn drop_spares(&self) {}

    /// How many cores the instances of one workload can use between them.
    fn cores(&self) -> u32;
}

/// The circumstances of one start.
pub struct Launch {
    pub log: Log,
    /// The start is dropped a moment after this, so a backend that can say why it is late fails by then.
    pub deadline: Instant,
    /// Is told what a start that takes long is waiting for.
    pub on_delay: Box<dyn Fn(String) + Send + Sync>,
    pub on_setback: OnSetback,
}

/// Logs and records a failure that the instance survives, at any time in its life.
pub type OnSetback = Arc<dyn Fn(&Failure) + Send + Sync>;

/// A running copy of a workload.
pub struct Instance {
    /// What its lines in the log are marked with.
    pub name: Arc<str>,
    pub transport: Transport,
    pub process: Arc<dyn Process>,
    /// Whether it runs one request at a time, whatever it is sent.
    pub serial: bool,
}

/// How requests reach an instance.
pub enum Transport {
    Frames(Channel),
    Http(HttpServer),
}

/// An instance that serves HTTP itself.
pub struct HttpServer {
    pub dialer: Arc<dyn Dialer>,
    pub port: u16,
    pub protocol: Protocol,
    /// It gets requests only while all of them are ready.
    pub containers: watch::Receiver<Vec<ContainerState>>,
    /// For an agent or another gateway. The end of its [`Process`] then ends its requests too, since a
    /// machine that has gone closes no connection.
    pub relay: Option<Relay>,
}

impl HttpServer {
    /// `protocol` is the workload's own.
    pub fn relayed(
        address: SocketAddr,
        protocol: Protocol,
        containers: watch::Receiver<Vec<ContainerState>>,
        relay: Relay,
    ) -> Self {
        let dialer = Arc::new(TcpDialer(address.ip()));
        Self { dialer, port: address.port(), protocol, containers, relay: Some(relay) }
    }
}

/// Reaches the ports of one instance, those on its loopback too.
pub trait Dialer: Send + Sync {
    fn connect(&self, port: u16) -> BoxFuture<'_, io::Result<TcpStream>>;
}

/// The process behind an instance. Dropping it kills it.
pub trait Process: Send + Sync {
    fn terminate(&self);

    fn kill(&self);

    /// Waits for its end, and says what to tell the requests that it was serving.
    fn exited(&self) -> BoxFuture<'_, Failure>;

    /// Puts what it has printed so far into the log, ahead of a note on the failure of `request`. Never waits.
    fn catch_up_on_output(&self, _request: Option<&str>) {}

    /// Waits until it must get no more requests. Those that it has may finish.
    fn leaving(&self) -> BoxFuture<'_, ()> {
        Box::pin(std::future::pending())
    }

    /// Whether its memory has run out, which is known before its end is. It may outlive that.
    fn ran_out_of_memory(&self) -> bool {
        false
    }

    /// Whether it is using or waiting for a core right now, rather than for something else.
    fn is_computing(&self) -> bool;

    /// Gives it this small a part of one instance's share of a busy machine.
    fn split_cpu_share(&self, _ways: u32) {}

    /// How long it has run on any core so far. `None` once it has gone.
    fn cpu_time(&self) -> Option<Duration>;

    /// The memory that it could not do without. `None` where that is not measured.
    fn memory_bytes(&self) -> Option<u64> {
        None
    }
}
