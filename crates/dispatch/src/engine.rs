//! What the control plane needs of whatever serves its targets.

use std::collections::HashMap;

use futures::future::BoxFuture;
use hearth_model::{
    Failure, FleetState, Incident, Measures, ObjectRef, Observation, PodPool, Pool, PoolObservation,
    Resident, Restrictions, Runtime, RuntimeReport, Target,
};
use hearth_telemetry::Log;
use tokio::sync::watch;

/// Is told what a start that takes long is waiting for.
pub type OnDelay = Box<dyn Fn(&str) + Send + Sync>;

/// On one machine this is the [`Dispatcher`](crate::Dispatcher). On a cluster it stands for those of all
/// the gateways. Only the methods that return a future may wait.
pub trait Engine: Send + Sync + 'static {
    /// Does what a runtime needs once before it can start anything. Cheap afterwards.
    fn prepare<'a>(&'a self, runtime: &'a Runtime) -> BoxFuture<'a, Result<RuntimeReport, Failure>>;

    /// Loads the target's workload once and, only if that works, publishes the target.
    fn roll_out(&self, target: Target, on_delay: OnDelay) -> BoxFuture<'_, Result<(), Failure>>;

    /// Publishes a target with no trial. A previous workload's instances finish their requests and go.
    fn publish(&self, target: Target);

    fn remove(&self, name: &ObjectRef);

    /// Ends once all targets and routes that were published before the call are in force everywhere.
    fn settled(&self) -> BoxFuture<'static, ()>;

    fn target(&self, name: &ObjectRef) -> Option<Target>;

    fn set_pool(&self, pool: Pool);

    /// The two sorts of pool share their names.
    fn set_pod_pool(&self, pool: PodPool);

    fn remove_pool(&self, name: &ObjectRef);

    /// Removes the folder of a claim, unless an instance still has it.
    fn remove_claim<'a>(&'a self, claim: &'a ObjectRef) -> BoxFuture<'a, Result<(), Failure>>;

    fn restrictions(&self) -> Restrictions;

    fn observe(&self, name: &ObjectRef) -> Option<Observation>;

    fn observe_all(&self) -> Vec<(ObjectRef, Observation)>;

    /// `None` until the target has had a request or a cold start.
    fn measures(&self, name: &ObjectRef) -> Option<Box<Measures>>;

    /// The targets whose measures or instances may have changed since the last call, or that have gone.
    /// Idle ones cost nothing.
    fn take_stirred(&self) -> Vec<ObjectRef>;

    fn pools(&self) -> Vec<ObjectRef>;

    fn observe_pool(&self, name: &ObjectRef) -> Option<PoolObservation>;

    /// Lasts across the target's versions, and changes only while its policy has `autoscaling`.
    fn watch_fleet(&self, name: &ObjectRef) -> Option<watch::Receiver<FleetState>>;

    /// Those that have loaded and not yet exited, of any version, oldest first.
    fn instances(&self, name: &ObjectRef) -> Vec<Resident>;

    fn incidents(&self, name: &ObjectRef) -> Vec<Incident>;

    /// The incidents that have changed since the last call, where Events are stored and so must be written.
    fn take_incident_news(&self) -> Vec<(ObjectRef, Incident)> {
        Vec::new()
    }

    /// What stands in the way of pods now, by the name of their target or pool. A builder's has the resource
    /// `builders`, and its pool's namespace and name. `None` where a failed start is all that there is to say.
    fn troubles(&self) -> Option<watch::Receiver<HashMap<ObjectRef, Failure>>> {
        None
    }

    fn log(&self, name: &ObjectRef) -> Option<Log>;

    /// Brings a log up to date with output that is kept elsewhere, and keeps it so while it has readers.
    fn fetch_log<'a>(&'a self, _name: &'a ObjectRef) -> BoxFuture<'a, ()> {
        Box::pin(async {})
    }
}
