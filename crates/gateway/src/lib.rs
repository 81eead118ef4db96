//! hearth's HTTP listeners: finds each request's route, and hands it to the dispatcher.

mod cors;
mod forward;
mod linger;
mod listen;
mod proxy;
mod replies;
mod routes;
mod tally;
mod tunnel;
mod websocket;

pub use listen::{Gateway, Side};
pub use routes::RouteTable;
