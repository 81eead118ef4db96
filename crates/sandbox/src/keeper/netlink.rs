//! Just enough netlink to send a few fixed requests and hear whether they worked.

use std::io;
use std::os::fd::OwnedFd;

use rustix::net::{AddressFamily, Protocol, RecvFlags, SendFlags, SocketFlags, SocketType};

const HEADER_LENGTH: usize = 16;

pub fn attribute(kind: u16, value: &[u8]) -> Vec<u8> {
    let mut bytes = [&(4 + value.len() as u16).to_ne_bytes()[..], &kind.to_ne_bytes(), value].concat();
    bytes.resize(bytes.len().next_multiple_of(4), 0);
    bytes
}

pub fn text(kind: u16, value: &str) -> Vec<u8> {
    attribute(kind, &[value.as_bytes(), b"\0"].concat())
}

pub fn big_endian(kind: u16, value: i32) -> Vec<u8> {
    attribute(kind, &value.to_be_bytes())
}

pub fn nested(kind: u16, attributes: &[Vec<u8>]) -> Vec<u8> {
    attribute(kind | libc::NLA_F_NESTED as u16, &attributes.concat())
}

pub fn message(kind: u16, flags: i32, fixed_part: &[u8], attributes: &[Vec<u8>]) -> Vec<u8> {
    let body = [fixed_part, &attributes.concat()].concat();
    let (length, flags) = ((HEADER_LENGTH + body.len()) as u32, (flags | libc::NLM_F_REQUEST) as u16);
    [&length.to_ne_bytes()[..], &kind.to_ne_bytes(), &flags.to_ne_bytes(), &[0; 8], &body].concat()
}

/// The kernel handles the messages before `send` returns, and answers only to report an error.
pub fn request(protocol: Option<Protocol>, messages: &[Vec<u8>]) -> io::Result<OwnedFd> {
    let socket =
        rustix::net::socket_with(AddressFamily::NETLINK, SocketType::RAW, SocketFlags::CLOEXEC, protocol)?;
    rustix::net::send(&socket, &messages.concat(), SendFlags::empty())?;
    let mut answer = [0; HEADER_LENGTH + 4];
    match rustix::net::recv(&socket, &mut answer, RecvFlags::DONTWAIT) {
        Err(rustix::io::Errno::AGAIN) => Ok(socket),
        Err(error) => Err(error.into()),
        Ok(_) => {
            let [.., a, b, c, d] = answer;
            Err(io::Error::from_raw_os_error(-i32::from_ne_bytes([a, b, c, d])))
        }
    }
}
