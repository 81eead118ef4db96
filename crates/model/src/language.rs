use serde::{Deserialize, Deserializer, Serialize};

use crate::Convention;

/// A language that hearth has a worker for, as dialects and commands need to know it. It is read from the
/// catalogue, once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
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
    #[serde(default, deserialize_with = "lasting")]
    pub image_names: &'static [&'static str],
    /// Kubeless's runtimes that select it.
    #[serde(default, deserialize_with = "lasting")]
    pub runtime_ids: &'static [RuntimeId],
    /// Its image on a cluster, unless the installation names another.
    pub default_image: &'static str,
    /// The oldest version of the language that the worker runs on.
    #[serde(default)]
    pub minimum_version: &'static str,
    /// File extensions of its source, without the dot.
    #[serde(default, deserialize_with = "lasting")]
    pub extensions: &'static [&'static str],
    /// The file in which a project lists its dependencies. A leading `*` stands for any start.
    #[serde(default)]
    pub dependency_file: &'static str,
    /// Whether source is built even if it has no dependencies.
    #[serde(default)]
    pub is_compiled: bool,
    /// What `hearth deploy` sets.
    pub requests_per_instance: u32,
    /// For a worker that runs one call at a time: how many a replica of upstream's server runs.
    #[serde(default)]
    pub calls_per_replica: Option<u32>,
    /// Whether upstream's server lets any origin read its replies, a 500 or 408 too.
    #[serde(default)]
    pub allows_any_origin: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RuntimeId {
    pub id: &'static str,
    /// Those that a Function may name though `kubeless-config` lacks them.
    #[serde(deserialize_with = "lasting")]
    pub versions: &'static [&'static str],
    /// If it is not the worker's usual one.
    #[serde(default)]
    pub convention: Option<Convention>,
}

impl Language {
    /// One that has nothing but a name.
    pub const fn bare(name: &'static str, convention: Convention) -> Self {
        Self {
            name,
            family: name,
            convention,
            title: name,
            image_names: &[],
            runtime_ids: &[],
            default_image: "",
            minimum_version: "",
            extensions: &[],
            dependency_file: "",
            is_compiled: false,
            requests_per_instance: 1,
            calls_per_replica: None,
            allows_any_origin: false,
        }
    }
}

fn lasting<'de, D: Deserializer<'de>, T: Deserialize<'de>>(list: D) -> Result<&'static [T], D::Error> {
    Ok(Vec::deserialize(list)?.leak())
}

/// What a backend will really run for a [`Runtime`](crate::Runtime).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RuntimeReport {
    /// Such as `Python 3.11.7`.
    pub toolchain: String,
    /// Differences from what was asked for, for the status.
    pub notes: Vec<String>,
}
