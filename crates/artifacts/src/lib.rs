//! Function code, stored and unpacked by digest.
//!
//! Every method blocks. What it returns is on disk and never changes, and any user may read it, since
//! it is mounted into sandboxes: keeping others out is the job of the folder above the store.

mod disk;
mod error;
mod paths;
mod store;
mod unpack;
mod writer;

pub use error::{Error, Refusal, Result};
pub use store::Store;
pub use writer::Writer;
