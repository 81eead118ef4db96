//! hearth's language workers, embedded in the binary, and their catalogue.
//!
//! Each language is a folder under `workers`, with its entries in a `catalogue.yaml`. What a worker must do
//! is in `docs/worker-protocol.md`, and how to add one in `docs/adding-a-language.md`.

mod catalogue;
mod entry;
pub mod files;
mod handlers;
mod paths;
mod templates;

pub use catalogue::catalogue;
pub use entry::{Builder, IniSettings, Installer, Toolchain, Worker, fits};
pub use handlers::{Handlers, Rule, handlers};
pub use paths::Paths;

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
