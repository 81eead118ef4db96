use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

/// Alibaba's, Azure's, Amazon's and Google's. Other clouds have theirs on a link-local address.
const METADATA_SERVICES: [IpAddr; 4] = [
    IpAddr::V4(Ipv4Addr::new(100, 100, 100, 200)),
    IpAddr::V4(Ipv4Addr::new(168, 63, 129, 16)),
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254)),
    IpAddr::V6(Ipv6Addr::new(0xfd20, 0xce, 0, 0, 0, 0, 0, 0x254)),
];

/// Whether a cloud may serve the machine's credentials there, so that no user may send hearth to it.
pub fn is_link_local_or_metadata(address: IpAddr) -> bool {
    let address = match address {
        // NAT64 carries this to the IPv4 address in its last four bytes.
        IpAddr::V6(v6) if matches!(v6.segments(), [0x64, 0xff9b, 0, 0, 0, 0, _, _]) => {
            Ipv4Addr::from_bits(v6.to_bits() as u32).into()
        }
        other => other.to_canonical(),
    };
    let is_link_local = match address {
        IpAddr::V4(v4) => v4.is_link_local(),
        IpAddr::V6(v6) => v6.is_unicast_link_local(),
    };
    is_link_local || METADATA_SERVICES.contains(&address)
}

/// Of a host as a URL writes it. No name is looked up.
pub fn is_loopback_host(host: &str) -> bool {
    host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|it: IpAddr| it.is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_link_local_address_is_recognised() {
        let refused = "169.254.0.1 ::ffff:169.254.0.1 64:ff9b::a9fe:1 fe80::1 100.100.100.200 fd00:ec2::254";
        let allowed = "127.0.0.1 ::1 10.0.0.1 169.255.0.1 2001:db8::1 64:ff9b::c633:6407";
        for (addresses, expected) in [(refused, true), (allowed, false)] {
            for address in addresses.split(' ') {
                assert_eq!(is_link_local_or_metadata(address.parse().unwrap()), expected, "{address}");
            }
        }
    }
}
