use hearth_model::Language;
use serde_json::Value;

use super::{annotation_field, check_maximum, cluster, metadata, own_images, runtime_annotation};
use crate::fission::Environment;
use crate::fission::images::{Unsupported, choose_runtime, is_too_old, runs_as_it_is};
use crate::fission::kinds::environment::{
    DEFAULT_POOL_SIZE, EnvironmentSpec, MAX_POOL_SIZE, SPEC, SPEC_WITH_IMAGES,
};
use crate::kubernetes::pod::{Container, ONE_CONTAINER, PodSpec};
use crate::kubernetes::volumes;
use crate::review::Review;
use crate::shape;

pub(super) fn check(
    object: &mut Value,
    old: Option<&Value>,
    languages: &[Language],
    review: &mut Review,
) -> Option<Environment> {
    let is_cluster = review.place.is_cluster();
    let runs_images = runs_images(object, languages, is_cluster);
    let spec: EnvironmentSpec =
        review.read_spec(object, if runs_images || is_cluster { SPEC_WITH_IMAGES } else { SPEC })?;
    check_version(&spec, old, review);
    check_isolation(&object["spec"], review);
    super::builder::check(&spec.builder, spec.version, review);
    spec.resources.check("spec.resources", review);
    let mut environment = match runs_images || is_cluster {
        true => own_images::check(spec, object, review)?,
        false => check_on_host(spec, metadata(object, "name"), languages, review),
    };
    if is_cluster {
        cluster::place_environment(&mut environment, object, !runs_images, languages, review);
    }
    if runs_images {
        return Some(environment);
    }
    let annotation = runtime_annotation(object);
    environment.runtime_annotation = annotation.map(str::to_owned);
    match choose_runtime(environment.image(), annotation, languages) {
        Ok(_) => {}
        Err(Unsupported::Annotation(why)) => review.refuse(annotation_field(), why),
        // It harms nothing by itself, and refusing it would keep a whole spec folder out.
        Err(Unsupported::Image(why)) => {
            review.warn("spec.runtime.image", format_args!("its functions cannot run: {why}"));
        }
    }
    Some(environment)
}

fn check_on_host(
    spec: EnvironmentSpec,
    name: &str,
    languages: &[Language],
    review: &mut Review,
) -> Environment {
    check_containers(&spec, name, review);
    check_volumes("spec.runtime", &spec.runtime.container, &spec.runtime.podspec, review);
    check_volumes("spec.builder", &spec.builder.container, &spec.builder.podspec, review);
    super::builder::check_on_host(&spec.builder, spec.version, languages, review);
    Environment { spec, runtime_annotation: None, runtime_pod: None, builder_pod: None, pods: None }
}

/// It decides which fields take effect, and so is read from a copy before they are judged.
fn runs_images(object: &Value, languages: &[Language], is_cluster: bool) -> bool {
    let mut copy = object.clone();
    shape::conform_object(&mut copy, SPEC, &mut Review::default());
    let runtime = &copy["spec"]["runtime"];
    let is_main =
        |it: &&Value| ["", metadata(&copy, "name")].contains(&it["name"].as_str().unwrap_or_default());
    let in_pod = runtime["podspec"]["containers"].as_array().into_iter().flatten().filter(is_main);
    let mut images =
        [runtime, &runtime["container"]].into_iter().chain(in_pod).filter_map(|it| it["image"].as_str());
    let (image, annotation) =
        (images.rfind(|image| !image.is_empty()).unwrap_or_default(), runtime_annotation(&copy));
    // One machine has other versions of the language to choose from. A pod has only its image's.
    runs_as_it_is(image, annotation, languages)
        || (is_cluster && annotation.is_none() && is_too_old(image, languages))
}

fn check_version(spec: &EnvironmentSpec, old: Option<&Value>, review: &mut Review) {
    let previous = old.and_then(|old| old["spec"]["version"].as_u64());
    if !(1..=3).contains(&spec.version) {
        review.refuse("spec.version", "must be 1, 2 or 3; use 3 for a new Environment");
    } else if let Some(previous) = previous.filter(|previous| *previous != spec.version) {
        review.refuse(
            "spec.version",
            format_args!("is {previous} and cannot change; make another Environment"),
        );
    }
    if spec.version >= 3 {
        check_maximum(spec.poolsize, MAX_POOL_SIZE, "spec.poolsize", review);
    } else if ![0, DEFAULT_POOL_SIZE].contains(&spec.poolsize) {
        review.warn("spec.poolsize", format_args!("counts as {DEFAULT_POOL_SIZE} unless spec.version is 3"));
    }
}

fn check_containers(spec: &EnvironmentSpec, name: &str, review: &mut Review) {
    spec.runtime.container.check("spec.runtime.container", review);
    for (index, container) in spec.runtime.podspec.containers.iter().enumerate() {
        let path = format!("spec.runtime.podspec.containers[{index}]");
        if container.name.is_empty() || container.name == name {
            container.check(&path, review);
        } else {
            review.refuse(path, format_args!("{ONE_CONTAINER}, or name it {name:?} to change the runtime's"));
        }
    }
}

fn check_volumes(parent: &str, container: &Container, pod: &PodSpec, review: &mut Review) {
    for (index, volume) in pod.volumes.iter().enumerate() {
        let path = format!("{parent}.podspec.volumes[{index}]");
        volumes::check_volume(volume, &pod.volumes[..index], &path, review);
    }
    let in_pod =
        pod.containers.iter().enumerate().map(|(index, it)| (format!("podspec.containers[{index}]"), it));
    let mut earlier = Vec::new();
    for (place, container) in std::iter::once(("container".to_owned(), container)).chain(in_pod) {
        for (index, mount) in container.volume_mounts.iter().enumerate() {
            let path = format!("{parent}.{place}.volumeMounts[{index}]");
            volumes::check_mount(mount, &earlier, &pod.volumes, &path, review);
            earlier.push(mount);
        }
    }
}

fn check_isolation(spec: &Value, review: &mut Review) {
    let sharing = "spec.allowedFunctionsPerContainer";
    match spec["allowedFunctionsPerContainer"].as_str().unwrap_or_default() {
        "" | "single" => {}
        "infinite" | "multiple" => review.warn(
            sharing,
            "gives each function one lasting instance of its own, where Fission would load them all into one",
        ),
        _ => review.refuse(sharing, "must be single or infinite"),
    }
    // Upstream cannot tell false from absent, so it restricts nothing that leaving it out would allow.
    if spec["allowAccessToExternalNetwork"] == false
        && !review.place.as_cluster().is_some_and(|it| it.uses_istio)
    {
        review.warn(
            "spec.allowAccessToExternalNetwork",
            "has no effect, as in Fission without Istio: instances can reach the outside network",
        );
    }
}
