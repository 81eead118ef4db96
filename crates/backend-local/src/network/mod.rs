//! Gives each sandbox a network namespace of its own, whose only way out is a relay in this process.

mod names;
mod policy;
mod relay;
mod resolver;

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::os::fd::OwnedFd;
use std::sync::{Arc, OnceLock};

use hearth_model::ObjectRef;
use hearth_sandbox::{Keeper, Network, NetworkSpec};
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use crate::host::Settings;
pub use names::IsPrivateHost;
pub use policy::{hosts_file, resolver_file};
use relay::{Relay, Sockets};
use resolver::Resolver;

/// A namespace is empty once its processes have gone, and reusing it saves making and destroying one.
const MAX_SPARE: usize = 32;

pub struct Networks {
    spec: NetworkSpec,
    relay: Arc<Relay>,
    spare: Arc<Mutex<Vec<Namespace>>>,
}

struct Namespace {
    network: Network,
    sockets: Arc<Sockets>,
}

/// A namespace in use. Drop it only after its processes have gone.
pub struct Loan {
    namespace: Option<Namespace>,
    spare: Arc<Mutex<Vec<Namespace>>>,
    resolver: Arc<Resolver>,
    _relaying: AbortOnDropHandle<()>,
}

impl Networks {
    /// Fails if this kernel cannot make such a namespace.
    pub async fn probe(keeper: &Keeper, settings: &Settings) -> Result<Self, String> {
        let forwarded =
            settings.host_ports.iter().map(|port| SocketAddr::from((Ipv4Addr::LOCALHOST, *port))).collect();
        let spec = NetworkSpec {
            own_address: policy::OWN_ADDRESS,
            name_server: policy::NAME_SERVER.into(),
            forwarded,
            reserved_port: None,
        };
        let relay = Relay {
            operator_ports: settings.operator_ports.clone(),
            workload_side: settings.workload_side.clone(),
            is_private_host: settings.is_private_host.clone(),
        };
        let networks = Self { spec, relay: Arc::new(relay), spare: Arc::default() };
        networks.lend(keeper).await?;
        Ok(networks)
    }

    /// One in which further ports of the host are `localhost`, and that is therefore never reused.
    pub async fn lend_with_ports(&self, keeper: &Keeper, ports: &[u16]) -> Result<Loan, String> {
        let mut spec = self.spec.clone();
        spec.forwarded.extend(ports.iter().map(|port| SocketAddr::from((Ipv4Addr::LOCALHOST, *port))));
        spec.forwarded.sort();
        spec.forwarded.dedup();
        Self { spec, relay: self.relay.clone(), spare: Arc::default() }.lend(keeper).await
    }

    /// Whether a sandbox may find this port taken, unless it is left to it.
    pub fn takes(&self, port: u16) -> bool {
        self.spec.takes(port)
    }

    /// One in which a port is the sandbox's own even if it is the host's in others. It is never reused.
    pub async fn lend_leaving_port(&self, keeper: &Keeper, port: u16) -> Result<Loan, String> {
        let mut spec = NetworkSpec { reserved_port: Some(port), ..self.spec.clone() };
        spec.forwarded.retain(|address| address.port() != port);
        Self { spec, relay: self.relay.clone(), spare: Arc::default() }.lend(keeper).await
    }

    pub async fn lend(&self, keeper: &Keeper) -> Result<Loan, String> {
        let spare = self.spare.lock().pop();
        let namespace = match spare {
            Some(namespace) => namespace,
            None => {
                let (network, sockets) =
                    keeper.make_network(self.spec.clone()).await.map_err(|it| it.to_string())?;
                let sockets =
                    Sockets::new(sockets).map_err(|error| format!("cannot watch a socket: {error}"))?;
                Namespace { network, sockets: Arc::new(sockets) }
            }
        };
        let is_private_host = self.relay.is_private_host.clone();
        let resolver = Arc::new(Resolver { is_private_host, namespace: OnceLock::new() });
        let relaying = AbortOnDropHandle::new(tokio::spawn(
            self.relay.clone().run(namespace.sockets.clone(), resolver.clone()),
        ));
        Ok(Loan { namespace: Some(namespace), spare: self.spare.clone(), resolver, _relaying: relaying })
    }
}

impl Loan {
    /// Lets the sandbox call what is in its owner's namespace by a bare name.
    pub fn assign_to(&self, owner: &ObjectRef) {
        _ = self.resolver.namespace.set(owner.namespace.clone());
    }

    pub fn namespace(&self) -> Option<&Network> {
        self.namespace.as_ref().map(|namespace| &namespace.network)
    }

    /// Sockets that connect from inside.
    pub async fn make_sockets(&self, keeper: &Keeper, count: usize) -> io::Result<Vec<OwnedFd>> {
        let network = self.namespace().ok_or(io::ErrorKind::NetworkDown)?;
        keeper.make_sockets(network, count).await.map_err(io::Error::other)
    }

    /// Tells the relay's listeners from the sandbox's own.
    pub fn relay_inodes(&self) -> Vec<u64> {
        self.namespace.iter().flat_map(|namespace| namespace.sockets.inodes()).collect()
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        self.namespace.iter().for_each(|namespace| namespace.sockets.clear());
        let mut spare = self.spare.lock();
        if spare.len() < MAX_SPARE {
            spare.extend(self.namespace.take());
        }
    }
}
