//! OCI images: pulled or imported, verified, and kept as layers that overlayfs can mount as they are.
//!
//! The layout on disk is described in `docs/images.md`.

mod archive;
mod assemble;
mod blob;
mod catalogue;
mod challenge;
mod compression;
mod config;
mod derived;
mod error;
mod job;
mod keychain;
mod layer;
mod layout;
mod manifest;
#[cfg(any(test, fuzzing))]
pub mod properties;
mod prune;
mod pull;
mod push;
mod registry;
mod store;
mod tarball;
mod transport;
mod tree;

pub use archive::Upload;
pub use derived::Addition;
pub use error::{Cause, ImageError};
pub use job::Progress;
pub use keychain::Keychain;
pub use layout::FORMAT;
pub use push::Push;
pub use store::{Image, ImageSettings, Images};
pub use tree::remove as remove_tree;
