//! The words for a container that has ended or is late. Pure.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use hearth_model::{Failure, Reason};

/// What programs name when a change of user or owner fails, and what the kernel then says.
const CHANGES_OF_USER: [&str; 11] = [
    "setuid",
    "setgid",
    "setgroups",
    "initgroups",
    "setresuid",
    "setresgid",
    "chown",
    "changing ownership",
    "failed switching to",
    "set groups",
    "change group",
];
const REFUSALS: [&str; 2] = ["invalid argument", "not permitted"];
const MAX_LISTED: usize = 8;

/// Why a container's root cannot change its user or a file's owner.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    OneUser,
    DroppedCapabilities,
}

impl Obstacle {
    pub fn of(user: u32, has_other_users: bool, capabilities: &[String]) -> Option<Self> {
        let is_able =
            ["CHOWN", "SETUID", "SETGID"].iter().all(|it| capabilities.iter().any(|held| held == it));
        match (user, has_other_users, is_able) {
            (0, false, _) => Some(Self::OneUser),
            (0, true, false) => Some(Self::DroppedCapabilities),
            _ => None,
        }
    }
}

/// `what` happened. The container's own message stands in for its output.
pub fn ending(
    reason: Reason,
    what: &str,
    message: &str,
    output: &str,
    obstacle: Option<Obstacle>,
) -> Failure {
    let is_refused_change = |line: &str| {
        CHANGES_OF_USER.iter().any(|it| line.contains(it)) && REFUSALS.iter().any(|it| line.contains(it))
    };
    let hint = match obstacle.filter(|_| output.to_lowercase().lines().any(is_refused_change)) {
        Some(Obstacle::OneUser) => {
            ". It seems to change its user or a file's owner, and a container here has only one user; set \
             securityContext.runAsUser to the one that it wants"
        }
        Some(Obstacle::DroppedCapabilities) => {
            ". It seems to change its user or a file's owner, which securityContext.capabilities.drop forbids; \
             leave it CHOWN, SETUID and SETGID, or set securityContext.runAsUser to the user that it wants"
        }
        None => "",
    };
    match message.trim_end() {
        "" => Failure::new(reason, format!("{what}{hint}")).with_output(output),
        message => Failure::new(reason, format!("{what}{hint}\n{message}")),
    }
}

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

/// The listeners, chosen by inode, in the text of `/proc/net/tcp` or `tcp6`.
pub fn listeners(table: &str, is_the_containers: impl Fn(u64) -> bool) -> Vec<SocketAddr> {
    const LISTENING: &str = "0A";
    let listener = |line: &str| {
        let fields: Vec<_> = line.split_whitespace().collect();
        let [_, local, _, LISTENING, _, _, _, _, _, inode, ..] = fields[..] else { return None };
        let (ip, port) = local.split_once(':').filter(|_| inode.parse().is_ok_and(&is_the_containers))?;
        let word = |start| Some(u32::from_str_radix(ip.get(start..start + 8)?, 16).ok()?.to_ne_bytes());
        let bytes = (0..ip.len()).step_by(8).map(word).collect::<Option<Vec<_>>>()?.concat();
        let ip: IpAddr = match <[u8; 4]>::try_from(&bytes[..]) {
            Ok(octets) => octets.into(),
            Err(_) => Ipv6Addr::from(<[u8; 16]>::try_from(bytes).ok()?).into(),
        };
        Some(SocketAddr::new(ip, u16::from_str_radix(port, 16).ok()?))
    };
    table.lines().filter_map(listener).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refused_change_of_user_gets_a_remedy_only_under_root() {
        let output = "nginx: [emerg] chown(\"/var/cache/nginx\", 101) failed (22: Invalid argument)\n";
        let ending = |what, message, output, obstacle| {
            ending(Reason::InstanceExited, what, message, output, obstacle).detail
        };
        let (all, one_user) =
            (hearth_model::Container::CAPABILITIES.map(str::to_owned), Some(Obstacle::OneUser));
        assert_eq!([Obstacle::of(0, false, &all), Obstacle::of(0, true, &all)], [one_user, None]);
        assert!(ending("it exited", "", output, one_user).contains("only one user"));
        assert!(ending("it exited", "", output, Obstacle::of(0, true, &[])).contains("capabilities.drop"));
        assert_eq!(
            ending("it exited", "", output, Obstacle::of(7, false, &all)),
            format!("it exited\n{}", output.trim_end())
        );
        assert_eq!(ending("it exited", "no database", "ran chown", one_user), "it exited\nno database");
    }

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
