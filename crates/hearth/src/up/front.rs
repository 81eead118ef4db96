//! The flags for the public side's connections.

use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::time::Duration;

use hearth_gateway::{Front, TrustedProxies};

const HEADING: &str = "HTTPS and connections";

#[derive(clap::Args)]
#[group(id = "front")]
pub struct Args {
    /// Where routes are served over TLS [default: nowhere, or [::]:443 with --domain]
    #[arg(long, value_name = "ADDR", value_parser = super::address, help_heading = HEADING)]
    pub https_listen: Option<SocketAddr>,
    #[command(flatten)]
    pub callers: Callers,
}

/// A cluster's gateways have these too.
#[derive(clap::Args)]
pub struct Callers {
    /// The proxies whose Forwarded and X-Forwarded-* headers are believed. `private` is all private networks
    #[arg(long, value_name = "CIDR,...", help_heading = HEADING)]
    trusted_proxies: Vec<TrustedProxies>,
    /// How many connections the public may have open [default: 16384]
    #[arg(long, value_name = "COUNT", help_heading = HEADING)]
    max_connections: Option<NonZeroUsize>,
    /// How many of them one address may have, unless it is a trusted proxy [default: a quarter, and all for loopback]
    #[arg(long, value_name = "COUNT", help_heading = HEADING)]
    max_connections_per_address: Option<NonZeroUsize>,
    /// How long a caller may send nothing of a request's body, or take nothing of a reply
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = super::args::seconds)]
    #[arg(help_heading = HEADING)]
    client_timeout: Duration,
}

impl Callers {
    pub fn settings(&self) -> Front {
        Front {
            trusted_proxies: self.trusted_proxies.iter().cloned().collect(),
            max_connections: self.max_connections,
            max_connections_per_address: self.max_connections_per_address,
            client_timeout: self.client_timeout,
            ..Front::default()
        }
    }
}
