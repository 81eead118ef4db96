//! The addresses that a sandbox knows, and where its connections may go.

use std::net::{IpAddr, Ipv4Addr, SocketAddr, SocketAddrV4};

use hearth_model::is_link_local_or_metadata;

// All three lie in 192.0.0.0/24, which no network routes.
pub const OWN_ADDRESS: Ipv4Addr = Ipv4Addr::new(192, 0, 0, 8);
pub const NAME_SERVER: SocketAddrV4 = SocketAddrV4::new(Ipv4Addr::new(192, 0, 0, 53), 53);
pub const WORKLOAD_SIDE: SocketAddrV4 = SocketAddrV4::new(Ipv4Addr::new(192, 0, 0, 80), 80);

pub const WORKLOAD_SIDE_NAMES: &str = "router.fission router.fission.svc router.fission.svc.cluster.local";
/// The search domain that stands for the asker's namespace, which a pooled worker does not have yet when
/// its files are made.
pub const OWN_NAMESPACE: &str = "own.cluster.local";

#[derive(Debug, PartialEq, Eq)]
pub enum Destination {
    WorkloadSide,
    NameServer,
    Outside,
    Refused,
}

/// `is_the_host` is asked only about the operator's ports.
pub fn destination(
    address: SocketAddrV4,
    operator_ports: &[u16],
    is_the_host: impl FnOnce() -> bool,
) -> Destination {
    let ip = address.ip();
    let is_reserved = matches!(ip.octets(), [0, ..] | [192, 0, 0, _] | [224..=255, ..]);
    match address {
        // A Service may have any port.
        _ if ip == WORKLOAD_SIDE.ip() => Destination::WorkloadSide,
        NAME_SERVER => Destination::NameServer,
        _ if is_reserved || ip.is_loopback() || is_link_local_or_metadata((*ip).into()) => {
            Destination::Refused
        }
        _ if operator_ports.contains(&address.port()) && is_the_host() => Destination::Refused,
        _ => Destination::Outside,
    }
}

/// A sandbox's `/etc/hosts`, given the host's.
pub fn hosts_file(of_host: &str) -> String {
    let is_elsewhere = |line: &&str| {
        let address = line.split_whitespace().next().and_then(|word| word.parse::<Ipv4Addr>().ok());
        address.is_some_and(|address| !address.is_loopback())
    };
    let own = format!("127.0.0.1 localhost\n{} {WORKLOAD_SIDE_NAMES}\n", WORKLOAD_SIDE.ip());
    of_host.lines().filter(is_elsewhere).fold(own, |file, line| file + line + "\n")
}

/// A sandbox's `/etc/resolv.conf`, given the host's.
pub fn resolver_file(of_host: &str) -> String {
    let settings = |names: &'static [&str]| {
        let split = of_host.lines().filter_map(|line| line.trim().split_once(char::is_whitespace));
        split.filter(|(name, _)| names.contains(name)).map(|(_, value)| value)
    };
    // Of several such lines the last counts.
    let domains = settings(&["search", "domain"]).next_back().unwrap_or_default();
    let search = format!("search {OWN_NAMESPACE} {domains}");
    let own = format!("nameserver {}\n{}\n", NAME_SERVER.ip(), search.trim_end());
    settings(&["options"]).fold(own, |file, options| file + "options " + options + "\n")
}

/// The name servers in the host's `/etc/resolv.conf`. With none, resolvers ask the local machine.
pub fn name_servers(of_host: &str) -> Vec<SocketAddr> {
    let address =
        |line: &str| line.strip_prefix("nameserver")?.split_whitespace().next()?.parse::<IpAddr>().ok();
    let listed: Vec<_> =
        of_host.lines().filter_map(address).map(|ip| SocketAddr::new(ip, 53)).take(3).collect();
    if listed.is_empty() { vec![(Ipv4Addr::LOCALHOST, 53).into()] } else { listed }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn to(address: &str, is_the_host: bool) -> Destination {
        destination(address.parse().unwrap(), &[9000], || is_the_host)
    }

    #[test]
    fn link_local_loopback_and_reserved_addresses_are_refused() {
        for address in [
            "169.254.1.1:80",
            "100.100.100.200:80",
            "127.0.0.1:80",
            "0.0.0.0:80",
            "224.0.0.1:80",
            "192.0.0.8:80",
            "192.0.0.81:80",
        ] {
            assert_eq!(to(address, false), Destination::Refused, "{address}");
        }
        assert_eq!(to("192.0.0.80:8080", false), Destination::WorkloadSide);
        assert_eq!(to("198.51.100.7:443", false), Destination::Outside);
    }

    #[test]
    fn the_operators_ports_are_refused_only_on_the_host() {
        assert_eq!(to("198.51.100.7:9000", true), Destination::Refused);
        assert_eq!(to("198.51.100.7:9000", false), Destination::Outside);
        assert_eq!(to("198.51.100.7:443", true), Destination::Outside);
    }

    #[test]
    fn the_hosts_settings_carry_over_except_what_points_at_itself() {
        let hosts = hosts_file("127.0.1.1 box\n::1 ip6-localhost\n# note\n198.51.100.7 db\n");
        assert!(hosts.ends_with("cluster.local\n198.51.100.7 db\n"), "{hosts}");
        let of_host =
            "nameserver 127.0.0.53\n#nameserver 198.51.100.1\ndomain old\nsearch lan\noptions edns0\n";
        assert_eq!(
            resolver_file(of_host),
            "nameserver 192.0.0.53\nsearch own.cluster.local lan\noptions edns0\n"
        );
        assert_eq!(name_servers(of_host), ["127.0.0.53:53".parse().unwrap()]);
    }
}
