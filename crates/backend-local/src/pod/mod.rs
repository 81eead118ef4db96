//! Runs a [`Pod`] as an instance.
//!
//! A `site` is what its containers share, and a `run` is one life of one container there, which begins
//! in one of the `berths`. The `supervisor` starts, probes and restarts them.

mod berths;
mod claims;
mod dialer;
mod disk_limits;
mod explain;
mod instance;
mod invocation;
mod run;
mod site;
mod supervisor;
mod var_log;
mod volumes;

use std::path::PathBuf;
use std::sync::Arc;

use hearth_artifacts::images::Images;
use hearth_dispatch::{Instance, Launch};
use hearth_model::{Failure, ObjectRef, Pod};

use crate::host::Host;
use berths::Berths;
use claims::Claims;
use site::Site;

pub struct Pods {
    host: Arc<Host>,
    images: Images,
    berths: Berths,
    pub claims: Claims,
}

impl Pods {
    pub fn new(host: Arc<Host>, images: Images, claims_dir: PathBuf) -> Self {
        let berths = Berths::new(host.clone());
        // A server that holds no image may never run one.
        if host.networks.is_some() && !images.list().is_empty() {
            berths.refill();
        }
        Self { host, images, berths, claims: Claims::new(claims_dir) }
    }

    pub async fn start(&self, owner: &ObjectRef, pod: &Pod, launch: Launch) -> Result<Instance, Failure> {
        let site = Site::new(self, owner, &pod.volumes, Some(pod.port), launch.log.clone()).await?;
        instance::start(site, pod.clone(), launch).await
    }

    pub fn clear(&self) {
        self.berths.clear();
    }
}
