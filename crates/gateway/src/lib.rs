//! hearth's HTTP listeners: finds each request's route, and hands it to the dispatcher.

mod forward;
mod linger;
mod listen;
mod proxy;
mod replies;
mod routes;

pub use listen::{Gateway, Side};
pub use routes::RouteTable;
