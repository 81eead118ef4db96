//! A version of a function, as it is served and as it is stored.

use hearth_dialects::status::Verdict;
use hearth_dialects::verdicts;
use hearth_model::{Digest, Restrictions, Target};
use serde::{Deserialize, Serialize};

use crate::Seal;

/// The `data` of a ControllerRevision: a version, and the workload that it was when it loaded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Revision<V> {
    #[serde(flatten)]
    pub version: V,
    #[serde(flatten)]
    workload: Proof,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Proof {
    /// The workload's id covers the values of Secrets, and so is not stored as it is.
    #[serde(rename = "sealedWorkload")]
    Sealed(Digest),
    /// As earlier releases stored it.
    #[serde(rename = "workload")]
    Bare(Digest),
}

impl Proof {
    fn sealed(self, seal: &Seal) -> Digest {
        match self {
            Self::Sealed(digest) => digest,
            Self::Bare(id) => seal.on(id),
        }
    }
}

impl<V> Revision<V> {
    pub(super) fn has_workload_of(&self, other: &Self, seal: &Seal) -> bool {
        self.workload.sealed(seal) == other.workload.sealed(seal)
    }
}

/// A version that has been lowered.
#[derive(Clone, Debug, PartialEq)]
pub struct Release<V> {
    pub revision: Revision<V>,
    pub target: Target,
}

impl<V> Release<V> {
    /// Takes the version's target and the id of its workload, unless the backend could not run that.
    pub fn admit(
        version: V,
        (target, workload): (Target, Digest),
        restrictions: &Restrictions,
        seal: &Seal,
    ) -> Result<Self, Verdict> {
        let admitted = target.workload.iter().try_for_each(|workload| restrictions.admit(workload));
        admitted.map_err(|failure| verdicts::trial(Some(&failure)))?;
        Ok(Self { revision: Revision { version, workload: Proof::Sealed(seal.on(workload)) }, target })
    }
}
