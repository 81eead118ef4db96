//! Containers' processes, cgroups and networks, made before any request waits for them.

use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;

use hearth_model::Failure;
use hearth_sandbox::Berth;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio_util::task::AbortOnDropHandle;

use super::dialer::SOCKETS_AT_ONCE;
use crate::host::Host;
use crate::network::Loan;
use crate::pool::REFILL_DELAY;
use crate::worker::{Resources, Sandboxed, output_pipe};
use crate::{random_name, unavailable};

pub struct Berths {
    host: Arc<Host>,
    shelf: Arc<Shelf>,
    refilling: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct Shelf {
    spares: Mutex<Vec<Spare>>,
    has_gap: Notify,
}

/// A container with no image yet. Dropping it ends it.
pub struct Vacancy {
    pub berth: Berth,
    pub process: Arc<Sandboxed>,
}

/// A network, a first container in it, and sockets to reach that by.
pub struct Spare {
    pub network: Arc<Loan>,
    pub vacancy: Vacancy,
    pub sockets: Vec<OwnedFd>,
}

impl Berths {
    pub fn new(host: Arc<Host>) -> Self {
        let shelf = Arc::<Shelf>::default();
        let refilling = AbortOnDropHandle::new(tokio::spawn(keep_full(host.clone(), shelf.clone())));
        Self { host, shelf, refilling }
    }

    /// One in whose network `port` is the container's to listen on.
    pub async fn take(&self, port: Option<u16>) -> Result<Spare, Failure> {
        let contested = port.filter(|port| self.host.networks.as_ref().is_some_and(|it| it.takes(*port)));
        let spare = contested.is_none().then(|| self.shelf.living().pop()).flatten();
        self.refill();
        match spare {
            Some(spare) => Ok(spare),
            None => Spare::make(&self.host, contested).await,
        }
    }

    pub fn refill(&self) {
        self.shelf.has_gap.notify_one();
    }

    pub fn clear(&self) {
        self.refilling.abort();
        self.shelf.spares.lock().clear();
    }
}

impl Shelf {
    fn living(&self) -> parking_lot::MutexGuard<'_, Vec<Spare>> {
        let mut spares = self.spares.lock();
        spares.retain(|spare| spare.vacancy.process.is_alive());
        spares
    }
}

async fn keep_full(host: Arc<Host>, shelf: Arc<Shelf>) {
    let size = host.cores.clamp(2, 8) as usize;
    loop {
        shelf.has_gap.notified().await;
        tokio::time::sleep(REFILL_DELAY).await;
        while shelf.living().len() < size {
            // The next start makes its own, and reports what goes wrong.
            let Ok(spare) = Spare::make(&host, None).await else { break };
            shelf.spares.lock().push(spare);
        }
    }
}

impl Spare {
    async fn make(host: &Arc<Host>, contested_port: Option<u16>) -> Result<Self, Failure> {
        let networks =
            host.networks.as_ref().ok_or_else(|| unavailable("a container needs its own network"))?;
        let network = match contested_port {
            Some(port) => networks.lend_leaving_port(&host.keeper, port).await,
            None => networks.lend(&host.keeper).await,
        };
        let network = Arc::new(network.map_err(unavailable)?);
        let sockets = network.make_sockets(&host.keeper, SOCKETS_AT_ONCE);
        let (vacancy, sockets) = tokio::join!(Vacancy::make(host.clone(), network.clone()), sockets);
        Ok(Self { vacancy: vacancy?, sockets: sockets.map_err(unavailable)?, network })
    }
}

impl Vacancy {
    pub async fn make(host: Arc<Host>, network: Arc<Loan>) -> Result<Self, Failure> {
        // Not cancelled half-way, which would leave a process with nobody to clear up after it.
        tokio::spawn(Self::make_now(host, network)).await.map_err(unavailable)?
    }

    async fn make_now(host: Arc<Host>, network: Arc<Loan>) -> Result<Self, Failure> {
        let cgroup = tokio::task::spawn_blocking({
            let host = host.clone();
            move || host.cgroups.create(&random_name())
        });
        let (cgroup, entrances) = cgroup.await.map_err(unavailable)?.map_err(unavailable)?;
        let (output, their_output) = output_pipe().map_err(unavailable)?;
        let namespace = network.namespace().ok_or_else(|| unavailable("the network has gone"))?;
        let made = host.keeper.make_berth(&cgroup, &entrances, namespace, their_output.as_fd()).await;
        let (berth, child) = made.map_err(unavailable)?;
        let process =
            Sandboxed::watch(host, child, output, Resources { cgroup, network: None, scratch: None });
        process.keep(network);
        process.insist_on_status();
        berth.ready().await.map_err(unavailable)?;
        Ok(Self { berth, process })
    }
}
