//! The server as its clients see it. One binary, to link once.

// Helpers in a test crate may fail as bluntly as its tests.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod admission;
mod apply;
mod deletion;
mod discovery;
mod harness;
mod lists;
mod live;
mod protobuf;
mod store;
mod tls;
mod watches;
mod writes;
