//! `runtime-images`: the runtimes that a Function can name, and the images that build and run each.

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::kubernetes::containers::Probe;
use crate::kubernetes::containers::check::{check_image, check_probe, check_pull_secret};
use crate::kubernetes::containers::container::PROBE;
use crate::kubernetes::is_dns_subdomain;
use crate::kubernetes::variables::EnvVar;
use crate::kubernetes::volumes::is_relative;
use crate::review::Review;
use crate::shape::Shape::{Any, Flag, List, Map, Object, Text};
use crate::shape::{Shape, field, warned};

const PHASES: [&str; 3] = ["installation", "compilation", "runtime"];
const BEFORE_PHASES: &str = "has no effect: since Kubeless 1.0 a version has `images`, each with a phase";

const STEP: Shape = Object(&[
    field("phase", Text),
    field("image", Text),
    field("command", Text),
    field("env", Map(&Text)),
    field("secrets", List(&Object(&[field("name", Text)]))),
]);

const RELEASE: Shape = Object(&[
    field("name", Text),
    field("version", Text),
    field("images", List(&STEP)),
    field("imagePullSecrets", List(&Object(&[field("imageSecret", Text)]))),
    warned("runtimeImage", Any, BEFORE_PHASES),
    warned("initImage", Any, BEFORE_PHASES),
]);

pub(super) const CATALOGUE: Shape = List(&Object(&[
    field("ID", Text),
    field("depName", Text),
    field("fileNameSuffix", Text),
    field("livenessProbeInfo", PROBE),
    field("versions", List(&RELEASE)),
    field("preferWorker", Flag),
    warned("compiled", Any, BEFORE_PHASES),
]));

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Catalogue(pub(crate) Vec<Entry>);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Entry {
    #[serde(rename = "ID")]
    pub id: String,
    pub dep_name: String,
    pub file_name_suffix: String,
    #[serde(skip_serializing_if = "Value::is_null")]
    pub liveness_probe_info: Value,
    /// hearth's own: on a cluster too, a worker stands in for official images that are too old for it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub prefer_worker: bool,
    pub versions: Vec<Release>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Release {
    /// Only a label in Kubeless, which users take for the runtime. Here it is an alias.
    pub name: String,
    pub version: String,
    pub images: Vec<Step>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub image_pull_secrets: Vec<PullSecret>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PullSecret {
    pub image_secret: String,
}

/// A [`Phase`], as the catalogue has it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Step {
    pub phase: String,
    pub image: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub command: String,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub secrets: Vec<Named>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Named {
    name: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Phase {
    pub image: String,
    /// For `sh -c`. The runtime's is not used.
    pub command: String,
    /// Its values may refer to earlier variables, as `$(NAME)`.
    pub env: BTreeMap<String, String>,
    pub secrets: Vec<String>,
}

impl Phase {
    pub(crate) fn variables(&self) -> impl Iterator<Item = EnvVar> {
        self.env.iter().map(|(name, value)| EnvVar::new(name, value))
    }
}

impl Catalogue {
    /// The file in which a function of this runtime lists its dependencies.
    pub fn dependency_file(&self, runtime: &str) -> Option<&str> {
        self.find(runtime).map(|(entry, _)| entry.dep_name.as_str()).filter(|name| !name.is_empty())
    }

    /// The entry of a runtime or an alias, and the version that it asks for, which the entry may lack.
    pub(crate) fn find(&self, runtime: &str) -> Option<(&Entry, String)> {
        let of_id =
            |entry: &Entry| runtime.strip_prefix(&entry.id).filter(|it| is_version(it)).map(str::to_owned);
        let listed = |entry: &Entry| of_id(entry).filter(|version| entry.release(version).is_some());
        let of_alias = |entry: &Entry| {
            let named = entry.versions.iter().find(|it| !it.name.is_empty() && it.name == runtime);
            named.map(|it| it.version.clone())
        };
        // `node8` once named nodejs8, and still names the version 8 of two other IDs.
        let of_node = |entry: &Entry| {
            let version = runtime.strip_prefix("node").filter(|it| entry.id == "nodejs" && is_version(it));
            version.map(str::to_owned)
        };
        let first =
            |rule: &dyn Fn(&Entry) -> Option<String>| self.0.iter().find_map(|it| Some((it, rule(it)?)));
        first(&listed).or_else(|| first(&of_node)).or_else(|| first(&of_alias)).or_else(|| first(&of_id))
    }

    pub(super) fn check(&self, path: &str, review: &mut Review) {
        if self.0.is_empty() {
            review.refuse(path, "lists no runtime; remove the key to get hearth's catalogue");
        }
        let mut runtimes = HashSet::new();
        for (index, entry) in self.0.iter().enumerate() {
            let path = format!("{path}[{index}]");
            entry.check(&path, review);
            for (index, release) in entry.versions.iter().enumerate() {
                let (path, runtime) = (format!("{path}.versions[{index}]"), entry.runtime(&release.version));
                release.check(&path, review);
                if !runtimes.insert(runtime.clone()) {
                    review.warn(path, format_args!("has no effect: {runtime} is listed earlier too"));
                }
            }
        }
    }
}

fn is_version(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_digit() || c == '.')
}

impl Entry {
    /// As a Function names it.
    pub fn runtime(&self, version: &str) -> String {
        format!("{}{version}", self.id)
    }

    pub fn release(&self, version: &str) -> Option<&Release> {
        self.versions.iter().find(|release| release.version == version)
    }

    fn check(&self, path: &str, review: &mut Review) {
        if self.id.is_empty() || !self.id.chars().all(|c| c.is_ascii_alphabetic() || "_-".contains(c)) {
            review.refuse(format_args!("{path}.ID"), "must be letters, \"_\" and \"-\", such as nodejs");
        }
        if !self.dep_name.is_empty() && (!is_relative(&self.dep_name) || self.dep_name.contains('/')) {
            review.refuse(format_args!("{path}.depName"), "must be a file's name, such as package.json");
        }
        if self.file_name_suffix.contains(['/', '\0']) {
            review.refuse(format_args!("{path}.fileNameSuffix"), "must be a file's suffix, such as .js");
        }
        if self.versions.is_empty() {
            review.warn(format_args!("{path}.versions"), "is empty, so it names no image");
        }
        let path = format!("{path}.livenessProbeInfo");
        if !self.liveness_probe_info.is_null()
            && let Some(probe) = review.read::<Probe>(self.liveness_probe_info.clone(), &path)
        {
            check_probe(&probe, &path, review, |_, _, _| {});
        }
    }
}

impl Release {
    pub fn phase(&self, name: &str) -> Option<Phase> {
        let Step { image, command, env, secrets, .. } =
            self.images.iter().find(|it| it.phase == name)?.clone();
        Some(Phase { image, command, env, secrets: secrets.into_iter().map(|it| it.name).collect() })
    }

    fn check(&self, path: &str, review: &mut Review) {
        if !is_version(&self.version) {
            review.refuse(format_args!("{path}.version"), "must be digits and dots, such as \"3.8\"");
        }
        if self.phase("runtime").is_none() {
            review.warn(
                format_args!("{path}.images"),
                "has none of phase runtime, so no image runs this version",
            );
        }
        for (index, step) in self.images.iter().enumerate() {
            let path = format!("{path}.images[{index}]");
            step.check(&path, review);
            if self.images[..index].iter().any(|earlier| earlier.phase == step.phase) {
                review.warn(path, "has no effect: an earlier image has the same phase");
            }
        }
        for (index, secret) in self.image_pull_secrets.iter().enumerate() {
            check_pull_secret(
                &secret.image_secret,
                &format!("{path}.imagePullSecrets[{index}].imageSecret"),
                review,
            );
        }
    }
}

impl Step {
    fn check(&self, path: &str, review: &mut Review) {
        let at = |field: &str| format!("{path}.{field}");
        if !PHASES.contains(&self.phase.as_str()) {
            review.refuse(at("phase"), format_args!("must be one of {}", PHASES.join(", ")));
        }
        if self.image.is_empty() {
            review.refuse(at("image"), "is required");
        }
        check_image(&self.image, &at("image"), review);
        let is_unfit = |(name, value): (&String, &String)| {
            name.is_empty() || name.contains(['=', '\0']) || value.contains('\0')
        };
        if self.env.iter().any(is_unfit) {
            review.refuse(at("env"), "needs names without \"=\", and no NUL character");
        }
        if self.secrets.iter().any(|secret| !is_dns_subdomain(&secret.name)) {
            review.refuse(at("secrets"), "needs the name of a Secret in each item");
        }
        if self.phase == "runtime" {
            let unused = [("command", !self.command.is_empty()), ("secrets", !self.secrets.is_empty())];
            for (field, _) in unused.into_iter().filter(|(_, is_set)| *is_set) {
                review.warn(at(field), "has no effect in phase runtime, as in Kubeless");
            }
        } else if self.command.trim().is_empty() {
            review.warn(
                at("command"),
                "is empty, so the phase does nothing: its image's entry point is not run",
            );
        }
    }
}
