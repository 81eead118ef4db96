use serde::{Deserialize, Serialize};

use crate::Convention;

/// A language that hearth has a worker for, as dialects and commands need to know it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Language {
    /// The worker's name. Fission's are written so in the `hearth/runtime` annotation.
    pub name: &'static str,
    /// Workers of one family run in the same image, which an installation names under this key.
    pub family: &'static str,
    /// How the worker calls a handler. A dialect chooses only among its own workers.
    pub convention: Convention,
    /// As written in a sentence.
    pub title: &'static str,
    /// Official images that select this worker, without registry, owner, version suffix or tag.
    pub image_names: &'static [&'static str],
    /// Its image on a cluster, unless the installation names another.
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
