//! What runs a Function: one of hearth's workers, the catalogue's images, or its own image.

use hearth_model::{Convention, Language, ObjectRef, Runtime, RuntimeId};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::settings::{Entry, is_official};
use super::{Catalogue, Phase, Settings};
use crate::Place;
use crate::fission::{RUNTIME_ANNOTATION, builder_image};
use crate::kubernetes::containers::Container;
use crate::kubernetes::variables;
use crate::kubernetes::volumes::{Mounted, Volume};

pub(super) const AS_IT_IS: &str = "image";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Runner {
    Worker(Box<Worker>),
    Phases(Box<Phases>),
    Image,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Worker {
    pub runtime: Runtime,
    pub convention: Convention,
    pub(crate) family: String,
    pub(crate) is_compiled: bool,
    pub(crate) requests_per_instance: u32,
    pub(crate) calls_per_replica: Option<u32>,
    pub(crate) allows_any_origin: bool,
    /// How the language's version differs from the one that was asked for.
    pub(crate) note: Option<String>,
    /// These two are empty on one machine.
    pub(crate) image: String,
    pub(crate) builder_image: String,
    /// Empty on a cluster, where the kubelet mounts them.
    pub(crate) volumes: Vec<Volume>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Phases {
    pub installation: Option<Phase>,
    pub compilation: Option<Phase>,
    pub runtime: Phase,
    pub dependency_file: String,
    pub pull_secrets: Vec<String>,
    /// Null for Kubeless's usual one.
    pub(crate) liveness_probe: Value,
    /// Of the containers that build, as the Function wrote them.
    pub(crate) build_resources: Value,
}

impl Runner {
    pub(crate) fn as_worker(&self) -> Option<&Worker> {
        match self {
            Self::Worker(worker) => Some(worker),
            Self::Phases(_) | Self::Image => None,
        }
    }
}

impl Worker {
    pub(crate) fn mounts<'a>(&'a self, main: &'a Container) -> Vec<Mounted<'a>> {
        main.volume_mounts.iter().filter_map(|mount| mount.with(&self.volumes)).collect()
    }

    pub(crate) fn configs(&self, main: &Container, namespace: &str) -> Vec<ObjectRef> {
        let of_volumes = self.mounts(main).into_iter().flat_map(|(_, volume)| volume.references(namespace));
        variables::references(&main.env, &main.env_from, namespace).into_iter().chain(of_volumes).collect()
    }
}

/// The worker that a runtime's ID selects.
fn stand_in<'a>(id: &str, languages: &'a [Language]) -> Option<(&'a Language, &'static RuntimeId)> {
    languages
        .iter()
        .find_map(|language| Some((language, language.runtime_ids.iter().find(|it| it.id == id)?)))
}

pub(super) struct Choice<'a> {
    pub runner: Runner,
    pub entry: &'a Entry,
    /// ID and version.
    pub runtime: String,
}

/// Why nothing can run a Function, by the field that is to blame.
pub(super) enum Unsupported {
    Runtime(String),
    Annotation(String),
}

/// For a Function with no image of its own.
pub(super) fn choose<'a>(
    runtime: &str,
    annotation: Option<&str>,
    settings: &'a Settings,
    languages: &[Language],
) -> Result<Choice<'a>, Unsupported> {
    let (catalogue, place) = (&settings.catalogue, &settings.place);
    let (entry, version) = catalogue.find(runtime).ok_or_else(|| unknown(runtime, catalogue, languages))?;
    let (release, (usual, stand_in)) = (entry.release(&version), stand_in(&entry.id, languages).unzip());
    let is_python_2 = entry.id == "python" && version.starts_with('2');
    if release.is_none() && !is_python_2 && stand_in.is_none_or(|it| !it.versions.contains(&version.as_str()))
    {
        return Err(unknown(runtime, catalogue, languages));
    }
    let runtime = entry.runtime(&version);
    let own = || languages.iter().filter(|language| language.convention == Convention::Kubeless);
    let of_family = |family: &str| own().find(|language| language.family == family);
    let is_usual = release.is_none_or(|release| is_official(&entry.id, release));
    let language = match annotation {
        Some(AS_IT_IS) => None,
        Some(family) => Some(of_family(family).ok_or_else(|| {
            let families = Vec::from_iter(own().map(|it| it.family)).join(" | ");
            Unsupported::Annotation(format!(
                "{family:?} is not supported; use one of {families} | {AS_IT_IS}"
            ))
        })?),
        None => usual.filter(|_| is_usual).filter(|language| {
            // A user's catalogue pins images that a cluster can run just as Kubeless did.
            let is_pinned = place.is_cluster() && !entry.prefer_worker && phases(entry, &version).is_some();
            !(is_pinned && is_too_old(&version, language))
        }),
    };
    let runner = match language {
        Some(_) if is_python_2 && annotation.is_none() => return Err(python_2(&runtime, release.is_some())),
        Some(language) if usual.is_some_and(|it| it.family != language.family) => {
            let why =
                format!("names the worker for {}, which cannot run {runtime}; remove it", language.title);
            return Err(Unsupported::Annotation(why));
        }
        Some(language) => Runner::Worker(worker(language, stand_in, &runtime, version, place).into()),
        None => Runner::Phases(phases(entry, &version).ok_or_else(|| no_image(&runtime))?.into()),
    };
    Ok(Choice { runner, entry, runtime })
}

fn worker(
    language: &Language,
    stand_in: Option<&RuntimeId>,
    runtime: &str,
    version: String,
    place: &Place,
) -> Worker {
    let Language { family, title, minimum_version, default_image, .. } = *language;
    let (image, builder_image) = place.as_cluster().map_or_else(Default::default, |cluster| {
        let image = cluster.images.get(family).map_or(default_image, String::as_str).to_owned();
        (image, cluster.builder_images.get(family).cloned().unwrap_or_else(|| builder_image(default_image)))
    });
    let note = if place.is_cluster() {
        Some(format!("{runtime} runs on the {title} of {image}"))
    } else if is_too_old(&version, language) {
        Some(format!(
            "{runtime} runs on this machine's {title}, as hearth's worker needs {minimum_version} or later"
        ))
    } else {
        None
    };
    // Without a version, all that run on the same toolchain share a pool.
    let version = Some(version).filter(|_| note.is_none() && stand_in.is_some());
    Worker {
        runtime: Runtime { language: language.name.to_owned(), version },
        convention: stand_in.and_then(|it| it.convention).unwrap_or(language.convention),
        family: family.to_owned(),
        is_compiled: language.is_compiled,
        requests_per_instance: language.requests_per_instance,
        calls_per_replica: language.calls_per_replica,
        allows_any_origin: language.allows_any_origin,
        note,
        image,
        builder_image,
        volumes: Vec::new(),
    }
}

fn phases(entry: &Entry, version: &str) -> Option<Phases> {
    let release = entry.release(version)?;
    let secrets = release.image_pull_secrets.iter().map(|it| it.image_secret.clone());
    Some(Phases {
        installation: release.phase("installation"),
        compilation: release.phase("compilation"),
        runtime: release.phase("runtime")?,
        dependency_file: entry.dep_name.clone(),
        pull_secrets: secrets.filter(|name| !name.is_empty()).collect(),
        liveness_probe: entry.liveness_probe_info.clone(),
        build_resources: Value::Null,
    })
}

fn is_too_old(version: &str, language: &Language) -> bool {
    let numbers = |version: &str| Vec::from_iter(version.split('.').filter_map(|it| it.parse::<u32>().ok()));
    numbers(version) < numbers(language.minimum_version)
}

fn unknown(runtime: &str, catalogue: &Catalogue, languages: &[Language]) -> Unsupported {
    const MAX_QUOTED: usize = 64;
    let mut choices = Vec::new();
    for entry in &catalogue.0 {
        let further =
            stand_in(&entry.id, languages).into_iter().flat_map(|(_, it)| it.versions.iter().copied());
        let unlisted = entry.versions.iter().map(|it| it.version.as_str());
        let unlisted = unlisted.filter(|version| further.clone().all(|it| it != *version));
        choices.extend(unlisted.chain(further.clone()).map(|version| entry.runtime(version)));
    }
    let given = String::from_iter(runtime.chars().take(MAX_QUOTED));
    let problem = match given.as_str() {
        "" => {
            "is required unless spec.deployment.spec.template.spec.containers[0].image names an image".into()
        }
        _ => format!("{given:?} is not a runtime"),
    };
    Unsupported::Runtime(format!("{problem}; use one of {}", choices.join(", ")))
}

fn python_2(runtime: &str, has_images: bool) -> Unsupported {
    let or_images = format!(", or with `{RUNTIME_ANNOTATION}: {AS_IT_IS}` to run the catalogue's images");
    Unsupported::Runtime(format!(
        "{runtime} is Python 2, for which hearth has no worker; annotate the Function with \
         `{RUNTIME_ANNOTATION}: python` to try the code on Python 3{}",
        if has_images { &or_images } else { "" }
    ))
}

fn no_image(runtime: &str) -> Unsupported {
    Unsupported::Runtime(format!(
        "the catalogue has no image of phase runtime for {runtime}; add one to runtime-images in ConfigMap \
         kubeless/kubeless-config"
    ))
}
