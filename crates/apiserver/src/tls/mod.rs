//! The way in from the network: TLS and a bearer token.

mod certificates;
mod credentials;
mod front;
mod listener;
mod places;
mod strangers;

pub use credentials::{Credentials, CredentialsError};
pub use front::{ABOUT_PATH, About, Front};
pub use listener::{ServeError, serve};
