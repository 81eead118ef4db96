//! From Kubeless's objects to the model.

mod build;
mod phases;
mod pool;
mod target;
mod templates;
mod version;

pub use target::unavailable_target;
pub use version::Version;
