//! What this gateway does with a target's requests, and what its queue is told to that end. Pure.

use std::sync::Arc;
use std::time::Duration;

use hearth_dispatch::{Duty, Terms};
use hearth_model::{Autoscaling, Demand, Policy};
use hearth_wire::gateway::{Peer, Supply};

/// The dialects say "no limit" with a number at least this large.
const UNLIMITED: u32 = 65_535;
/// Waits that are not worth a pod from a pool, and a pod that has yet to be made.
const POOL_PATIENCE: Duration = Duration::from_millis(50);
const DEPLOYMENT_PATIENCE: Duration = Duration::from_millis(500);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stance {
    Owner,
    /// It sends straight to the pods, and tells this owner how much.
    Direct(Arc<str>),
    Relay(Peer),
}

impl Stance {
    /// `can_go_direct`: a pod is ready for many requests at once, and the owner would hear of them.
    pub fn choose(owner: Option<&Peer>, policy: &Policy, can_go_direct: impl FnOnce() -> bool) -> Self {
        let is_unlimited = policy.requests_per_instance >= UNLIMITED && !policy.single_use;
        match owner {
            None => Self::Owner,
            Some(owner) if is_unlimited && can_go_direct() => Self::Direct(owner.name.clone()),
            Some(owner) => Self::Relay(owner.clone()),
        }
    }

    pub fn terms(&self, supply: &Supply) -> Terms {
        let duty = match self {
            Self::Owner if *supply == Supply::Autoscaler => Duty::Wake,
            Self::Owner => Duty::Scale,
            Self::Direct(_) => Duty::Use,
            Self::Relay(_) => Duty::Relay,
        };
        let patience =
            if matches!(supply, Supply::Pool { .. }) { POOL_PATIENCE } else { DEPLOYMENT_PATIENCE };
        Terms { duty, patience }
    }
}

/// The part of a target's policy that a queue with this duty follows. A gateway sees no pod's use of the
/// CPU or of memory: only Kubernetes scales by those.
pub fn policy_for(duty: Duty, policy: Policy) -> Policy {
    let by_requests = |rules: Autoscaling| match rules.demand {
        Demand::Concurrency | Demand::RequestsPerSecond => rules,
        Demand::CpuMillis | Demand::MemoryBytes => {
            Autoscaling { demand: Demand::Concurrency, capacity: UNLIMITED.into(), ..rules }
        }
    };
    let policy =
        Policy { cpu_target_millis: None, autoscaling: policy.autoscaling.map(by_requests), ..policy };
    match duty {
        Duty::Scale => policy,
        Duty::Wake => Policy { max_instances: 1, min_instances: policy.min_instances.min(1), ..policy },
        Duty::Use | Duty::Relay => Policy {
            min_instances: 0,
            max_instances: 1,
            requests_per_instance: u32::MAX,
            single_use: false,
            idle_timeout: Duration::MAX,
            autoscaling: None,
            ..policy
        },
    }
}
