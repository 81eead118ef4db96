//! What turns source code into code that a worker can load.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{
    Container, Digest, Limits, MountedFile, ObjectRef, Pod, PodVolume, Runtime, Sensitive, Template, Volume,
};

/// The program that is the language's own build, wherever a build runs.
pub const DEFAULT_BUILD: &str = "build";
/// With `"true"`, an object's dependencies are built apart from its code, and so only when they change.
pub const REUSE_DEPENDENCIES_ANNOTATION: &str = "hearth/reuse-dependencies";

/// A command that reads the file or folder at `$SRC_PKG`, and makes one at `$DEPLOY_PKG`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Build {
    /// It has this name in the keys of builds that are stored.
    #[serde(rename = "runtime")]
    pub toolchain: Toolchain,
    /// Whose dependency cache it uses. A cache can change a result, so this is in the key.
    pub namespace: String,
    /// A zip becomes a folder, and anything else one file.
    pub source: Digest,
    /// A program and its arguments. No shell reads them.
    pub command: Vec<String>,
    pub env: BTreeMap<String, Sensitive<String>>,
    pub volumes: Vec<Volume>,
    pub files: Vec<MountedFile>,
    /// Whether the result is zipped. If not, it must be one file.
    pub packs_result: bool,
    /// Values in `env` and `files` that its log must not show.
    #[serde(skip)]
    pub secrets: Vec<Sensitive<String>>,
    #[serde(skip)]
    pub limits: Limits,
    /// The [`BuilderPool`](crate::BuilderPool) that runs it, on a backend that has those.
    #[serde(skip)]
    pub pool: Option<ObjectRef>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Toolchain {
    /// The one that a worker runs on.
    Language(Runtime),
    /// Its pod has the variables, volumes and files, in place of the build.
    Image(Box<BuilderImage>),
    /// They take the place of the build's command, and have their own variables, volumes and limits.
    Steps(Box<Steps>),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BuilderImage {
    /// Of its claims.
    pub namespace: String,
    /// After the init containers, the build's command runs in `serving`.
    pub pod: Pod,
    /// The volume that holds the source and the result.
    pub workspace: String,
}

/// Containers that work in turn on one folder, which starts as the source and ends as the result.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Steps {
    /// Where they run.
    pub namespace: String,
    pub containers: Vec<Container>,
    /// The name of the volume that is that folder.
    pub workspace: String,
    /// The others.
    pub volumes: Vec<PodVolume>,
    /// On a cluster, a pod that has them as its init containers, and the workspace as an empty volume.
    #[serde(skip)]
    pub template: Option<Box<Template>>,
}

impl Build {
    /// `source` is a zip.
    pub fn of_steps(source: Digest, steps: Steps, secrets: Vec<Sensitive<String>>) -> Self {
        let (command, env, volumes, files, limits, pool) = Default::default();
        let (namespace, packs_result) = (steps.namespace.clone(), true);
        let toolchain = Toolchain::Steps(Box::new(steps));
        Self {
            toolchain,
            namespace,
            source,
            command,
            env,
            volumes,
            files,
            packs_result,
            secrets,
            limits,
            pool,
        }
    }

    /// A hash of all that decides the result: builds with one key are interchangeable.
    pub fn key(&self, toolchain: &str) -> Digest {
        // Serialising cannot fail: every map has string keys.
        Digest::of(&serde_json::to_vec(&(self, toolchain)).unwrap_or_default())
    }
}
