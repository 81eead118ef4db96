//! What the operator decides about the public side's connections.

use std::net::IpAddr;
use std::num::NonZeroUsize;
use std::time::Duration;

use rustix::process::{Resource, getrlimit};

use crate::connection::MAX_CONNECTIONS;
use crate::forwarded::{Peer, network_of};
use crate::proxies::TrustedProxies;

const USUAL_SHARES: usize = 4;

#[derive(Clone, Debug)]
pub struct Front {
    pub trusted_proxies: TrustedProxies,
    /// For HTTP and HTTPS together. If `None`, as many as the descriptors allow, up to 16,384.
    pub max_connections: Option<NonZeroUsize>,
    /// If `None`, a quarter of them, and no limit for loopback.
    pub max_connections_per_address: Option<NonZeroUsize>,
    /// How long a caller may hold up its request's body or its reply.
    pub client_timeout: Duration,
    /// A host whose every path is redirected to HTTPS, while it has a certificate.
    pub https_only_host: Option<String>,
    /// The port that callers reach HTTPS at, if that is not the listener's own.
    pub https_port: Option<u16>,
}

impl Default for Front {
    fn default() -> Self {
        Self {
            trusted_proxies: TrustedProxies::default(),
            max_connections: None,
            max_connections_per_address: None,
            client_timeout: Duration::from_secs(60),
            https_only_host: None,
            https_port: None,
        }
    }
}

impl Front {
    pub(super) fn room_size(&self) -> usize {
        // The other half is for instances, and for the operator to get in.
        let affordable =
            getrlimit(Resource::Nofile).current.and_then(|files| usize::try_from(files / 2).ok());
        self.max_connections.map_or(affordable.unwrap_or(usize::MAX).min(MAX_CONNECTIONS), NonZeroUsize::get)
    }

    /// The network that a connection counts towards, and the most that it may have.
    pub(super) fn share_of(&self, peer: &Peer, room_size: usize) -> Option<(IpAddr, usize)> {
        let address = peer.address.ip();
        let usual = (!address.is_loopback()).then(|| room_size.div_ceil(USUAL_SHARES));
        let most = self.max_connections_per_address.map(NonZeroUsize::get).or(usual)?;
        (!peer.is_trusted_proxy()).then(|| (network_of(address), most))
    }
}

#[cfg(test)]
mod tests {
    use std::net::SocketAddr;

    use super::*;

    #[test]
    fn every_caller_has_a_share_but_proxies_and_by_default_loopback() {
        let usual = Front { trusted_proxies: "10.0.0.0/8".parse().unwrap(), ..Front::default() };
        let set = Front { max_connections_per_address: NonZeroUsize::new(7), ..usual.clone() };
        let most = |front: &Front, address: &str| {
            let peer = Peer::from(address.parse::<SocketAddr>().unwrap()).among(&front.trusted_proxies);
            front.share_of(&peer, 100).map(|(_, most)| most)
        };
        let addresses = ["192.0.2.1:1", "[::ffff:127.0.0.1]:1", "10.0.0.1:1"];
        assert_eq!(addresses.map(|it| most(&usual, it)), [Some(25), None, None]);
        assert_eq!(addresses.map(|it| most(&set, it)), [Some(7), Some(7), None]);
    }
}
