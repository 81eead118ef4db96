//! The data folder as a whole: who holds it, which formats it may have, and its backups.
//!
//! A backup reads the folder itself, so it is the same for a server that runs and one that does not. The file
//! is a tar in gzip, laid out in `stream`. Every call blocks.

mod create;
mod error;
mod formats;
mod found;
mod hold;
pub mod layout;
mod output;
mod pack;
mod restore;
mod snapshot;
mod stream;
mod unpack;

pub use create::{Few, KeyChoice, Made, back_up};
pub use error::{Error, Result};
pub use hold::{Hold, is_served};
pub use output::Output;
pub use restore::{Restored, restore};
