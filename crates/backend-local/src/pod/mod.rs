//! Runs a [`Pod`] as an instance.
//!
//! A `site` is what its containers share, and a `run` is one life of one container there, which begins
//! in one of the `berths`. The `supervisor` starts, probes and restarts them. One that is to get
//! its function by `specialization` may come from one of the `pools`.

mod berths;
mod claims;
mod dialer;
mod explain;
mod instance;
mod invocation;
mod pools;
mod run;
mod site;
mod specialization;
mod supervisor;
mod var_log;
mod volumes;

use std::path::PathBuf;
use std::sync::Arc;

use hearth_artifacts::Store;
use hearth_artifacts::images::Images;
use hearth_dispatch::{Instance, Launch};
use hearth_model::{Failure, ObjectRef, Pod};

use crate::host::Host;
use berths::Berths;
use claims::Claims;
use instance::Running;
use pools::{Generic, Pools};
pub use run::Run;
pub use site::Site;
use specialization::Specializing;

pub struct Pods {
    host: Arc<Host>,
    images: Images,
    artifacts: Store,
    berths: Berths,
    pub pools: Pools,
    pub claims: Claims,
}

impl Pods {
    pub fn new(host: Arc<Host>, images: Images, artifacts: Store, claims_dir: PathBuf) -> Self {
        let berths = Berths::new(host.clone());
        // A server that holds no image may never run one.
        if host.networks.is_some() && !images.list().is_empty() {
            berths.refill();
        }
        Self { host, images, artifacts, berths, pools: Pools::new(), claims: Claims::new(claims_dir) }
    }

    pub async fn start(&self, owner: &ObjectRef, pod: &Pod, launch: Launch) -> Result<Instance, Failure> {
        let (site, running) = match self.pools.take(owner, pod, &launch.log) {
            Some(Generic { site, running, .. }) => (site, running),
            None => {
                let site = Site::new(self, owner, &pod.volumes, Some(pod.port), launch.log.clone()).await?;
                (site.clone(), Running::start(site, pod.clone()))
            }
        };
        let specializing = pod.specialization.as_ref().map(|specialization| Specializing {
            owner,
            specialization,
            artifacts: &self.artifacts,
        });
        instance::start(site, running, launch, specializing).await
    }

    pub fn clear(&self) {
        self.pools.clear();
        self.berths.clear();
    }
}
