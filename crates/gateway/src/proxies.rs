//! The proxies whose word on a request's origin is believed.

use std::net::{IpAddr, SocketAddr};
use std::str::FromStr;
use std::sync::Arc;

use ipnet::IpNet;

const PRIVATE: &str = "10.0.0.0/8,172.16.0.0/12,192.168.0.0/16,100.64.0.0/10,fc00::/7,127.0.0.0/8,::1";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TrustedProxies(Arc<[IpNet]>);

impl TrustedProxies {
    pub(crate) fn include(&self, address: IpAddr) -> bool {
        self.0.iter().any(|network| network.contains(&address))
    }

    /// Who called the first of the trusted proxies. `hops` are as written, and the last of them called `peer`.
    pub(crate) fn client(&self, hops: &[&[u8]], peer: IpAddr) -> IpAddr {
        let mut client = peer;
        // What stands before an untrusted or unreadable hop may be anybody's invention.
        for hop in hops.iter().rev().map_while(|hop| address_of(hop)) {
            client = hop;
            if !self.include(hop) {
                break;
            }
        }
        client
    }
}

impl FromIterator<Self> for TrustedProxies {
    fn from_iter<I: IntoIterator<Item = Self>>(lists: I) -> Self {
        Self(lists.into_iter().flat_map(|list| list.0.to_vec()).collect())
    }
}

impl FromStr for TrustedProxies {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let entry = |entry: &str| match entry.trim() {
            "" | "none" => Ok(Self::default()),
            "private" => PRIVATE.parse(),
            entry => {
                let single = || entry.parse().map(|it: IpAddr| IpNet::from(it.to_canonical()));
                entry.parse().or_else(|_| single()).map(|network| Self([network].into())).map_err(|_| {
                    format!("{entry:?} is no address or network; write one such as 10.0.0.0/8, or `private`")
                })
            }
        };
        text.split(',').map(entry).collect()
    }
}

/// A hop may have quotes, brackets and a port.
fn address_of(hop: &[u8]) -> Option<IpAddr> {
    let text = str::from_utf8(hop).ok()?.trim_matches('"');
    let bare = text.trim_matches(['[', ']']).parse().ok();
    bare.or_else(|| text.parse().ok().map(|it: SocketAddr| it.ip())).map(|it: IpAddr| it.to_canonical())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_client_is_the_last_hop_that_is_not_trusted() {
        let proxies: TrustedProxies = "private, 192.0.2.9".parse().unwrap();
        for (hops, expected) in [
            (&[][..], "10.0.0.1"),
            (&["198.51.100.1", "192.0.2.1", "192.0.2.9", "172.16.0.1"], "192.0.2.1"),
            (&["192.0.2.1:80"], "192.0.2.1"),
            (&["\"[2001:db8::1]:80\""], "2001:db8::1"),
            (&["[2001:db8::1]", "::ffff:10.0.0.2"], "2001:db8::1"),
            (&["192.0.2.1", "unknown", "10.0.0.2"], "10.0.0.2"),
            (&["10.0.0.3", "10.0.0.2"], "10.0.0.3"),
        ] {
            let written = Vec::from_iter(hops.iter().map(|it: &&str| it.as_bytes()));
            assert_eq!(proxies.client(&written, [10, 0, 0, 1].into()).to_string(), expected, "{hops:?}");
        }
    }

    #[test]
    fn a_bad_entry_is_named() {
        assert_eq!("none".parse(), Ok(TrustedProxies::default()));
        for entry in ["10.0.0.0/33", "proxy.test", "10.0.0.1:80"] {
            assert!(format!("::1,{entry}").parse::<TrustedProxies>().unwrap_err().contains(entry));
        }
    }
}
