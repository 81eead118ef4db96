//! The settings for the public side's connections.

use std::net::IpAddr;
use std::num::NonZeroU32;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Callers {
    trusted_proxies: String,
    max_connections: u32,
    max_connections_per_address: u32,
    timeout_seconds: NonZeroU32,
    max_body_bytes: u64,
    login_secret: String,
}

impl Callers {
    /// A gateway would refuse it too, but only by failing to start.
    pub fn check(&self) -> Result<()> {
        let is_proxy = |entry: &&str| {
            matches!(*entry, "" | "none" | "private")
                || entry.parse::<IpNet>().is_ok()
                || entry.parse::<IpAddr>().is_ok()
        };
        match self.trusted_proxies.split(',').map(str::trim).find(|entry| !is_proxy(entry)) {
            Some(entry) if self.trusted_proxies != "auto" => Err(Error::new(format!(
                "--trusted-proxies: {entry:?} is no address or network; write one such as 10.0.0.0/8, or `private`"
            ))),
            _ => Ok(()),
        }
    }
}
