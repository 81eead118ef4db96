//! Tokens beside the owner's: each has a name, may expire, and opens only a part of the API.

mod ledger;
mod references;
mod rights;
pub(crate) mod routes;

pub use ledger::{FILE_NAME, FORMAT, Token};
pub(crate) use ledger::{Grant, Ledger};
pub(crate) use rights::Rights;
pub use rights::{ImageRule, Reserved};
pub use routes::{IssuedToken, TOKENS_PATH, TokenRequest};
