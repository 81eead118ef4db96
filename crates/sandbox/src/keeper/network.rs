//! Builds a network namespace that has only a loopback device. Every address is routed there, and one
//! rule redirects TCP to a listener that the server holds. That needs no tap device, bridge or helper
//! program, and so works for an ordinary user.

use std::fs::File;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, UdpSocket};
use std::os::fd::{AsFd, OwnedFd};

use libc::*;
use rustix::net::{AddressFamily, SocketFlags, SocketType};
use rustix::thread::{LinkNameSpaceType, UnshareFlags};

use super::netlink::{self, attribute, big_endian, message, nested, text};
use crate::error::{Result, Step};
use crate::protocol::{FIRST_RELAY_PORT, NetworkSpec};
use crate::sys::SingleThreaded;

const LOOPBACK_INDEX: u32 = 1;
const BACKLOG: i32 = 1024;

/// Leaves the caller inside the new namespace.
pub fn make(alone: SingleThreaded, spec: &NetworkSpec) -> Result<Vec<OwnedFd>> {
    alone.unshare(UnshareFlags::NEWNET).step("make a network namespace")?;
    let namespace = File::open("/proc/self/ns/net").step("open the network namespace")?;
    // Closed connections would show the next sandbox that uses this namespace whom the last one called.
    _ = std::fs::write("/proc/sys/net/ipv4/tcp_max_tw_buckets", "0");
    // A container may listen on port 80.
    _ = std::fs::write("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0");
    netlink::request(None, &route_all_to_loopback(spec.own_address)).step("set up the loopback device")?;
    let is_free = |port: &u16| {
        spec.reserved_port != Some(*port) && spec.forwarded.iter().all(|address| address.port() != *port)
    };
    let relay_port = (FIRST_RELAY_PORT..=u16::MAX).find(is_free).unwrap_or(FIRST_RELAY_PORT);
    let rule = netlink::request(Some(rustix::net::netlink::NETFILTER), &redirect_tcp(relay_port))
        .step("add a redirect rule (it needs the kernel's nf_tables, nft_chain_nat, nft_ct and nft_redir)")?;
    let name_server = UdpSocket::bind(spec.name_server).step("listen for name queries")?;
    let relay = listen((Ipv4Addr::LOCALHOST, relay_port).into())?;
    let fixed = [namespace.into(), rule, relay, name_server.into()].map(Ok);
    fixed.into_iter().chain(spec.forwarded.iter().copied().map(listen)).collect()
}

/// Leaves the caller inside the namespace, and so keeps that from going until the next call.
pub fn make_sockets(namespace: OwnedFd, count: usize) -> Result<Vec<OwnedFd>> {
    super::enter::namespace(namespace.as_fd(), Some(LinkNameSpaceType::Network))?;
    let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
    let make = |_| rustix::net::socket_with(AddressFamily::INET, SocketType::STREAM, flags, None);
    (0..count).map(|index| make(index).step("make a socket in the sandbox")).collect()
}

fn listen(address: SocketAddr) -> Result<OwnedFd> {
    let listener = TcpListener::bind(address).step(format_args!("listen on {address} in the sandbox"))?;
    rustix::net::listen(&listener, BACKLOG).step("lengthen the backlog")?;
    Ok(listener.into())
}

fn route_all_to_loopback(own_address: Ipv4Addr) -> [Vec<u8>; 3] {
    let (family, index, up) = (AF_INET as u8, LOOPBACK_INDEX.to_ne_bytes(), IFF_UP.to_ne_bytes());
    let address = own_address.octets();
    // struct ifinfomsg, struct ifaddrmsg and struct rtmsg.
    let link = [[0; 4], index, up, up].concat();
    let host_address = [[family, 32, 0, RT_SCOPE_UNIVERSE], index].concat();
    let everything = [family, 0, 0, 0, RT_TABLE_MAIN, RTPROT_STATIC, RT_SCOPE_HOST, RTN_LOCAL, 0, 0, 0, 0];
    [
        message(RTM_NEWLINK, 0, &link, &[]),
        // With an IPv4 address and no IPv6 one, resolvers offer only what the relay can carry.
        message(RTM_NEWADDR, NLM_F_CREATE, &host_address, &[attribute(IFA_LOCAL, &address)]),
        message(
            RTM_NEWROUTE,
            NLM_F_CREATE,
            &everything,
            &[attribute(RTA_OIF, &index), attribute(RTA_PREFSRC, &address)],
        ),
    ]
}

/// In nft's words: `ip protocol tcp ip daddr != 127.0.0.0/8 redirect to :PORT`, on output. Before it,
/// `ip daddr 127.0.0.0/8 notrack` spares the requests to a container the cost of connection tracking.
/// Attributes are numbered as in `linux/netfilter/nf_tables.h`.
fn redirect_tcp(port: u16) -> [Vec<u8>; 7] {
    const TABLE: &str = "hearth";
    let register = |kind| big_endian(kind, NFT_REG_1);
    let data = |kind, bytes: &[u8]| nested(kind, &[attribute(1, bytes)]);
    let expression = |name, settings: &[Vec<u8>]| nested(1, &[text(1, name), nested(2, settings)]);
    let load_ip_header_byte = |offset| {
        let from =
            [register(1), big_endian(2, NFT_PAYLOAD_NETWORK_HEADER), big_endian(3, offset), big_endian(4, 1)];
        expression("payload", &from)
    };
    let compare =
        |operator, byte| expression("cmp", &[register(1), big_endian(2, operator), data(3, &[byte])]);
    let (protocol_offset, destination_offset) = (9, 16);
    let untracked =
        [load_ip_header_byte(destination_offset), compare(NFT_CMP_EQ, 127), expression("notrack", &[])];
    let redirected = [
        load_ip_header_byte(protocol_offset),
        compare(NFT_CMP_EQ, IPPROTO_TCP as u8),
        load_ip_header_byte(destination_offset),
        compare(NFT_CMP_NEQ, 127),
        expression("immediate", &[register(1), data(2, &port.to_be_bytes())]),
        expression("redir", &[register(1)]),
    ];

    let batch = |edge: i32| message(edge as u16, 0, &[0, 0, 0, NFNL_SUBSYS_NFTABLES as u8], &[]);
    let create = |what: i32, attributes: &[Vec<u8>]| {
        message(
            (NFNL_SUBSYS_NFTABLES << 8 | what) as u16,
            NLM_F_CREATE,
            &[NFPROTO_IPV4 as u8, 0, 0, 0],
            attributes,
        )
    };
    let chain = |kind, priority| {
        let hook = nested(4, &[big_endian(1, NF_INET_LOCAL_OUT), big_endian(2, priority)]);
        create(NFT_MSG_NEWCHAIN, &[text(1, TABLE), text(3, kind), hook, text(7, kind)])
    };
    let rule = |chain, steps| create(NFT_MSG_NEWRULE, &[text(1, TABLE), text(2, chain), nested(4, steps)]);
    [
        batch(NFNL_MSG_BATCH_BEGIN),
        create(NFT_MSG_NEWTABLE, &[text(1, TABLE)]),
        chain("filter", NF_IP_PRI_RAW),
        rule("filter", &untracked[..]),
        chain("nat", NF_IP_PRI_NAT_DST),
        rule("nat", &redirected[..]),
        batch(NFNL_MSG_BATCH_END),
    ]
}
