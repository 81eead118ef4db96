//! The transport to instances that serve HTTP themselves.
//!
//! A request's own task drives its connection until the reply begins, and most replies are whole by
//! then. One that is not gets a task, so that its limits hold even while its caller reads nothing.

mod carrier;
mod clock;
mod connection;
mod download;
mod exchange;
mod head;
mod link;
mod multiplex;
mod plain;
mod pool;
mod relayed;
mod socket;
#[cfg(test)]
mod tests;
mod upload;
mod wire;

pub(crate) use download::Download;
pub(crate) use link::Link;
