use serde::{Deserialize, Serialize};

/// A language that hearth has a worker for, as dialects and commands need to know it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Language {
    /// As written in the `hearth/runtime` annotation.
    pub name: &'static str,
    /// As written in a sentence.
    pub title: &'static str,
    /// Official images that select this worker, without registry, owner, version suffix or tag.
    pub image_names: &'static [&'static str],
    /// The image that `hearth deploy` names.
    pub default_image: &'static str,
    /// The oldest version of the language that the worker runs on.
    pub minimum_version: &'static str,
    /// File extensions of its source, without the dot.
    pub extensions: &'static [&'static str],
    /// The file in which a project lists its dependencies.
    pub dependency_file: &'static str,
    /// What `hearth deploy` sets.
    pub requests_per_instance: u32,
}

/// What a backend will really run for a [`Runtime`](crate::Runtime).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RuntimeReport {
    /// Such as `Python 3.11.7`.
    pub toolchain: String,
    /// Differences from what was asked for, for the status.
    pub notes: Vec<String>,
}
