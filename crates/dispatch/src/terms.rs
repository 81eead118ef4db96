//! What one queue decides, where the queues of several gateways share a workload's instances.

use std::time::Duration;

use crate::scheduler::PATIENCE;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Terms {
    pub duty: Duty,
    /// A wait that is not worth a new instance.
    pub patience: Duration,
}

/// For all but `Scale`, the policy's maximum bounds only what the queue itself starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Duty {
    /// It decides how many instances there are, and which of them go.
    Scale,
    /// It decides whether there are any, and uses all that it is given.
    Wake,
    /// It uses another queue's instances, and measures its load for that one.
    Use,
    /// Its one instance is the gateway that has the real queue.
    Relay,
}

impl Duty {
    pub fn is_owners(self) -> bool {
        matches!(self, Self::Scale | Self::Wake)
    }
}

/// Those of a queue that is alone, and whose instances are processes.
impl Default for Terms {
    fn default() -> Self {
        Self { duty: Duty::Scale, patience: PATIENCE }
    }
}
