//! hearth's HTTP listeners: finds each request's route, and hands it to the dispatcher.

mod auth;
mod connection;
mod cors;
mod doorway;
mod forward;
mod forwarded;
mod grpc;
mod h2c;
mod internal;
mod linger;
mod listen;
mod meter;
mod own_calls;
mod proxy;
mod relay;
mod replies;
mod reply_body;
mod request_log;
mod routes;
mod tally;
#[cfg(test)]
mod tests;
mod trace;
mod tunnel;
mod websocket;

pub use doorway::Doorway;
pub use listen::{Gateway, Side};
pub use own_calls::OwnCalls;
pub use relay::RelayListener;
pub use routes::RouteTable;
