//! hearth's HTTP listeners: finds each request's route, and hands it to the dispatcher.

mod auth;
mod connection;
mod cors;
mod doorway;
mod forgeries;
mod forward;
mod forwarded;
mod front;
mod grpc;
mod h2_reply;
mod h2c;
mod internal;
mod linger;
mod listen;
mod meter;
mod own_calls;
mod proxies;
mod proxy;
mod relay;
mod replies;
mod reply_body;
mod request_log;
mod routes;
mod spellings;
mod stream;
mod tally;
#[cfg(test)]
mod tests;
mod tls;
mod trace;
mod tunnel;
mod upload;
mod websocket;

pub use auth::{Login, LoginSettings};
pub use doorway::Doorway;
pub use front::Front;
pub use listen::{Gateway, Side};
pub use own_calls::OwnCalls;
pub use proxies::TrustedProxies;
pub use relay::RelayListener;
pub use routes::{HouseRules, RouteTable};
