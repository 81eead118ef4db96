//! Between the controller and a gateway.

use std::net::SocketAddr;
use std::sync::Arc;

pub use hearth_model::Load;
use hearth_model::{
    Certificate, ContainerState, Digest, Failure, FleetState, Incident, Limits, Measures, ObjectRef,
    Observation, Protocol, Replies, Route,
};
use hearth_telemetry::LogLine;
use serde::{Deserialize, Serialize};

use crate::agent::Contact;
use crate::{PodName, Published, Token};

/// A new line first gets all that there is, and then a `Mark`. What the gateway knew from an earlier
/// line, and was not told again by then, has gone. Pods and peers have a few seconds more, since they
/// must find a new controller too.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum ToGateway {
    Target(Box<Published>, Result<Version, Failure>),
    TargetGone(ObjectRef),
    /// All routes of an owner.
    Routes(ObjectRef, #[serde(with = "crate::guarded")] Vec<Route>),
    Domains(Vec<String>),
    /// All certificates of an owner.
    Certificates(ObjectRef, Vec<Certificate>),
    /// Sent once its agent can take a claim or requests, and at each change.
    Pod(PodOffer),
    /// It gets no new request. Those that it has may finish. `PodGone` follows in the end.
    PodLeaving(PodName),
    /// With what to tell the requests that it was serving.
    PodGone(PodName, Failure),
    /// Why the pods that were asked for do not come. `None` once nothing is in their way.
    Obstacle {
        version: Digest,
        obstacle: Option<Obstacle>,
    },
    /// The gateways that share the workloads. One that is leaving is not among them.
    Peers(Vec<Peer>),
    /// What another gateway sends straight to the pods of a target that this one owns.
    Load {
        from: Arc<str>,
        target: ObjectRef,
        load: Load,
    },
    /// To be acknowledged once all before it is in force.
    Mark(u64),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum FromGateway {
    Ack(u64),
    /// From the owner of a version that has a Deployment: how many pods it should have, once those in
    /// `remove` have gone. Said again on a new line.
    Want {
        version: Digest,
        replicas: u32,
        /// Repeated until they are seen to leave.
        remove: Vec<PodName>,
        /// A new owner may not know of all pods yet, so none goes but those in `remove`.
        is_minimum: bool,
    },
    /// A pod that came from a pool is no longer needed.
    Release(PodName),
    /// Sent at a change, and at most a few times a second for counts alone.
    Report(Box<Report>),
    /// Totals since the gateway started.
    Replies {
        owner: ObjectRef,
        target: ObjectRef,
        replies: Replies,
    },
    /// For the target's owner.
    Load {
        to: Arc<str>,
        target: ObjectRef,
        load: Load,
    },
    /// hearth's own notes about a target.
    Log(ObjectRef, Vec<LogLine>),
    /// It is shutting down, and others must take over what it owns.
    Leaving,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Peer {
    /// Its pod's.
    pub name: Arc<str>,
    /// Where it takes requests that other gateways relay, and the key that those must carry.
    pub address: SocketAddr,
    pub key: Token,
}

/// What a gateway knows of a workload.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Version {
    /// See [`Signer::version`](crate::Signer::version).
    pub id: Digest,
    pub supply: Supply,
    pub limits: Limits,
    pub protocol: Protocol,
}

/// Where a version's pods come from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Supply {
    /// By a claim on a pod whose use is `Spare` for this pool.
    Pool { pool: ObjectRef, grant: Token },
    /// By `Want`.
    Deployment,
    /// Kubernetes decides how many there are, and the gateways use all of them. A `Want` says only
    /// whether there are to be any.
    Autoscaler,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PodOffer {
    pub name: PodName,
    pub contact: Contact,
    pub usage: Usage,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Usage {
    /// The pool is named by its Deployment, so a changed Environment has another.
    Spare { pool: ObjectRef },
    /// It is claimed, and not loaded yet.
    Loading { target: ObjectRef, version: Digest },
    /// It has loaded, and takes requests while all of its containers are ready.
    Serving { target: ObjectRef, version: Digest, serial: bool, containers: Vec<ContainerState> },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Obstacle {
    /// A start goes on waiting. If it runs out of time, this is why.
    Delay(String),
    /// The starts that wait fail.
    Failed(Failure),
}

/// One gateway's view of a target. The controller adds up the counts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Report {
    pub target: ObjectRef,
    pub observation: Observation,
    /// Only the owner has one.
    pub fleet: Option<FleetState>,
    pub incidents: Vec<Incident>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub measures: Option<Box<Measures>>,
}
