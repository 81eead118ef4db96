//! Where a server listens, and what to say if that is the wrong place. Pure.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

const MAX_LISTED: usize = 8;

/// Advice for a server that does not listen on `port`, if it listens elsewhere.
pub fn other_ports(port: u16, is_in_variable: bool, listening: &[SocketAddr]) -> Option<String> {
    let is_reached =
        |it: &SocketAddr| it.ip().is_unspecified() || it.ip().to_canonical() == Ipv4Addr::LOCALHOST;
    if listening.is_empty() || listening.iter().any(|it| it.port() == port && is_reached(it)) {
        return None;
    }
    let name = |it: &SocketAddr| if is_reached(it) { format!("port {}", it.port()) } else { it.to_string() };
    let mut names: Vec<_> = listening.iter().map(name).collect();
    names.sort();
    names.dedup();
    names.truncate(MAX_LISTED);
    let remedy = match listening.iter().any(|it| it.port() == port) {
        true => "have it listen on 0.0.0.0 or 127.0.0.1",
        false if is_in_variable => "set the container's port to that, or have it listen on $PORT",
        false => "set the container's port to that",
    };
    Some(format!("It listens on {}; {remedy}", names.join(", ")))
}

/// The address and inode in a line of `/proc/net/tcp` or `tcp6`, if that is a listener's.
pub fn listener(line: &str) -> Option<(SocketAddr, u64)> {
    const LISTENING: &str = "0A";
    let fields: Vec<_> = line.split_whitespace().collect();
    let [_, local, _, LISTENING, _, _, _, _, _, inode, ..] = fields[..] else { return None };
    let (ip, port) = local.split_once(':')?;
    let word = |start| Some(u32::from_str_radix(ip.get(start..start + 8)?, 16).ok()?.to_ne_bytes());
    let bytes = (0..ip.len()).step_by(8).map(word).collect::<Option<Vec<_>>>()?.concat();
    let ip: IpAddr = match <[u8; 4]>::try_from(&bytes[..]) {
        Ok(octets) => octets.into(),
        Err(_) => Ipv6Addr::from(<[u8; 16]>::try_from(bytes).ok()?).into(),
    };
    Some((SocketAddr::new(ip, u16::from_str_radix(port, 16).ok()?), inode.parse().ok()?))
}

/// The listeners, chosen by inode, in the text of such a table.
pub fn listeners(table: &str, is_the_containers: impl Fn(u64) -> bool) -> Vec<SocketAddr> {
    let all = table.lines().filter_map(listener);
    all.filter_map(|(address, inode)| is_the_containers(inode).then_some(address)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_containers_own_listeners_are_named() {
        let table = "  sl  local_address rem_address   st tx_queue rx_queue tr tm->when retrnsmt uid timeout inode\n\
            0: 00000000:0BB8 00000000:0000 0A 00000000:00000000 00:00000000 00000000 0 0 11 1\n\
            1: 0100007F:EE49 00000000:0000 0A 00000000:00000000 00:00000000 00000000 0 0 12 1\n\
            2: 0100007F:0050 0100007F:9000 01 00000000:00000000 00:00000000 00000000 0 0 13 1\n\
            3: 00000000000000000000000001000000:1F90 00000000000000000000000000000000:0000 0A 0:0 0:0 0 0 0 14 1\n";
        let found = listeners(table, |inode| inode != 12);
        assert_eq!(found, ["0.0.0.0:3000".parse().unwrap(), "[::1]:8080".parse().unwrap()]);
        let advice = "It listens on port 3000; set the container's port to that";
        assert_eq!(other_ports(80, false, &found[..1]).unwrap(), advice);
        assert_eq!(
            other_ports(80, true, &found[..1]).unwrap(),
            format!("{advice}, or have it listen on $PORT")
        );
        assert!(other_ports(8080, true, &found[1..]).unwrap().starts_with("It listens on [::1]:8080; have"));
        assert_eq!(other_ports(3000, true, &found), None);
    }
}
