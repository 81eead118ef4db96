use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use hearth_model::{
    Failure, ObjectRef, Pool, PoolObservation, Restrictions, Runtime, RuntimeReport, Workload,
};
use hearth_telemetry::Log;

use crate::frames::Channel;

/// A place where instances run. Its futures are polled on the runtime that serves requests.
pub trait Backend: Send + Sync + 'static {
    /// Does what a runtime needs once before it can start anything, which may take minutes.
    fn prepare<'a>(&'a self, runtime: &'a Runtime) -> BoxFuture<'a, Result<RuntimeReport, Failure>>;

    /// Starts an instance and waits until it can serve. Dropping the future ends the instance.
    fn start<'a>(&'a self, workload: &'a Arc<Workload>, log: Log)
    -> BoxFuture<'a, Result<Instance, Failure>>;

    fn set_pool(&self, pool: Pool);

    fn remove_pool(&self, name: &ObjectRef);

    fn observe_pool(&self, name: &ObjectRef) -> Option<PoolObservation>;

    fn restrictions(&self) -> Restrictions;

    /// How many cores the instances of one workload can use between them.
    fn cores(&self) -> u32;
}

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
}

/// The process behind an instance. Dropping it kills it.
pub trait Process: Send + Sync {
    fn terminate(&self);

    fn kill(&self);

    /// Waits for its end, and says what to tell the requests that it was serving.
    fn exited(&self) -> BoxFuture<'_, Failure>;

    /// Whether it is using or waiting for a core right now, rather than for something else.
    fn is_computing(&self) -> bool;

    /// How long it has run on any core so far. `None` once it has gone.
    fn cpu_time(&self) -> Option<Duration>;
}
