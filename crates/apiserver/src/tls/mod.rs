//! The way in from the network: TLS and a bearer token.

mod certificates;
mod credentials;
mod listener;

pub use credentials::{Credentials, CredentialsError};
pub use listener::{ServeError, serve};
