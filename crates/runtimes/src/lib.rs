//! hearth's language workers, embedded in the binary, and their catalogue.
//!
//! Each language has a folder under `workers` and one entry in [`catalogue`]. What a worker must do
//! is in `docs/worker-protocol.md`.

mod builders;
mod catalogue;
mod files;
mod paths;
mod starters;

pub use builders::{Builder, PackageManager};
pub use catalogue::{Installer, Worker, catalogue};
pub use paths::Paths;
pub use starters::Starter;

use hearth_model::{Convention, Language};

pub fn languages() -> Vec<Language> {
    catalogue().iter().map(|worker| worker.language).collect()
}

pub fn languages_of(convention: Convention) -> Vec<Language> {
    languages().into_iter().filter(|language| language.convention == convention).collect()
}

pub fn worker(language: &str) -> Option<&'static Worker> {
    catalogue().iter().find(|worker| worker.language.name == language)
}
