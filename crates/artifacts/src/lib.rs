//! Function code, stored and unpacked by digest. Container [`images`] have a store of their own.
//!
//! Every method but `fetch` blocks. What it returns is on disk and never changes, and any user may read it, since
//! it is mounted into sandboxes: keeping others out is the job of the folder above the store.
//!
//! A store may have a bucket. That is then the truth, and the disk a cache.

mod bin;
mod bucket;
mod cache;
mod collect;
mod disk;
mod document;
mod error;
mod fetch;
mod folder;
pub mod images;
mod listing;
mod locks;
mod overlay;
mod pack;
mod paths;
mod pin;
mod repack;
mod room;
mod s3;
mod store;
mod unpack;
mod untar;
mod writer;

pub use collect::{Collected, Hold};
pub use document::fetch_document;
pub use error::{Error, Refusal, Result};
pub use fetch::FetchError;
pub use folder::Folder;
pub use locks::Locks;
pub use pack::Listing;
pub use pin::Pin;
pub use repack::{Packing, Repacked};
pub use room::Room;
pub use s3::BucketSettings;
pub use store::Store;
pub use writer::Writer;
