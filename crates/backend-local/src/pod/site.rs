//! What the containers of one instance share: a name, a network, volumes and a log.

use std::sync::{Arc, OnceLock};

use hearth_artifacts::images::Images;
use hearth_dispatch::OnSetback;
use hearth_model::{Failure, ObjectRef, PodVolume};
use hearth_telemetry::{LineWriter, Log, OutputFilter};
use parking_lot::Mutex;

use super::Pods;
use super::berths::{Spare, Vacancy};
use super::dialer::LoopbackDialer;
use super::volumes::Volumes;
use crate::host::Host;
use crate::network::{Loan, hosts_file, resolver_file};
use crate::random_name;

const MAX_HOSTNAME: usize = 63;

/// Each run keeps it until its processes have gone.
pub struct Site {
    pub host: Arc<Host>,
    pub images: Images,
    pub owner: ObjectRef,
    pub name: Arc<str>,
    pub hostname: String,
    /// It changes when a function takes the instance from a pool.
    pub log: Mutex<Log>,
    /// Makes one for each container's output.
    pub filters: OnceLock<Box<dyn Fn() -> OutputFilter + Send + Sync>>,
    /// Not set while the instance is in a pool.
    pub on_setback: OnceLock<OnSetback>,
    pub volumes: Volumes,
    pub dialer: Arc<LoopbackDialer>,
    network: Arc<Loan>,
    first_vacancy: Mutex<Option<Vacancy>>,
}

impl Site {
    /// `port` is one that a container must be able to listen on.
    pub async fn new(
        pods: &Pods,
        owner: &ObjectRef,
        volumes: &[PodVolume],
        port: Option<u16>,
        log: Log,
    ) -> Result<Arc<Self>, Failure> {
        let (host, name) = (pods.host.clone(), random_name());
        let volumes = Volumes::make(pods, &owner.namespace, &name, volumes);
        let (volumes, Spare { network, vacancy, sockets }) =
            tokio::try_join!(volumes, pods.berths.take(port))?;
        network.assign_to(owner);
        Ok(Arc::new(Self {
            images: pods.images.clone(),
            hostname: format!("{:.*}-{name}", MAX_HOSTNAME - name.len() - 1, owner.name),
            owner: owner.clone(),
            name: name.into(),
            dialer: Arc::new(LoopbackDialer::new(host.clone(), &network, sockets)),
            first_vacancy: Some(vacancy).into(),
            host,
            log: log.into(),
            filters: OnceLock::new(),
            on_setback: OnceLock::new(),
            volumes,
            network,
        }))
    }

    pub async fn vacancy(&self) -> Result<Vacancy, Failure> {
        let first = self.first_vacancy.lock().take();
        match first {
            Some(vacancy) => Ok(vacancy),
            None => Vacancy::make(self.host.clone(), self.network.clone()).await,
        }
    }

    pub fn note(&self, text: &str) {
        self.log.lock().note(text);
    }

    pub fn report(&self, setback: &Failure) {
        match self.on_setback.get() {
            Some(record) => record(setback),
            None => self.note(setback.without_output()),
        }
    }

    pub fn log_of(&self, container: &str) -> LineWriter {
        let filter = self.filters.get().map(|make| make());
        LineWriter::new(self.log.lock().clone(), &self.name).of_container(container).filtered(filter)
    }

    pub fn relay_inodes(&self) -> Vec<u64> {
        self.network.relay_inodes()
    }

    /// The files that each container gets in `/etc`.
    pub fn etc(&self) -> Vec<(String, String)> {
        let of_host = |path| std::fs::read_to_string(path).unwrap_or_default();
        // On loopback, so that a server that listens on its own name can be reached.
        let hosts = format!("{}127.0.0.1 {}\n", hosts_file(&of_host("/etc/hosts")), self.hostname);
        vec![
            ("hostname".into(), format!("{}\n", self.hostname)),
            ("hosts".into(), hosts),
            ("resolv.conf".into(), resolver_file(&of_host("/etc/resolv.conf"))),
        ]
    }
}
