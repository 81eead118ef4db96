//! The sockets that listen in the pod. A server that has restarted has a new one.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::net::SocketAddr;

use hearth_dispatch::probe::ports;

/// The listeners come first, and the kernel walks the connections of the whole node for what follows.
const LINE_BYTES: usize = 128;

/// With their inodes. Empty where the kernel does not tell.
pub fn all() -> impl Iterator<Item = (SocketAddr, u64)> {
    ["/proc/net/tcp", "/proc/net/tcp6"].into_iter().flat_map(File::open).flat_map(|table| {
        let lines = BufReader::with_capacity(LINE_BYTES, table).lines().skip(1);
        lines.map_while(|line| ports::listener(&line.ok()?))
    })
}

pub fn on(port: u16) -> Vec<u64> {
    all().filter(|(address, _)| address.port() == port).map(|(_, inode)| inode).collect()
}
