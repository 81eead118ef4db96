//! An Environment whose images are run.

use serde_json::Value;

use super::metadata;
use super::pod::{self, Main, check_pull_secret};
use crate::fission::kinds::builder::CONTAINER_NAME;
use crate::fission::kinds::environment::EnvironmentSpec;
use crate::fission::kinds::pod::{OF_BUILDER, OF_RUNTIME};
use crate::fission::{Environment, ImagePod};
use crate::kubernetes::containers::check::check_image;
use crate::kubernetes::image_pod::PullSecret;
use crate::review::Review;

pub(super) fn check(mut spec: EnvironmentSpec, object: &Value, review: &mut Review) -> Option<Environment> {
    let given = &object["spec"];
    let secret = given["imagepullsecret"].as_str().unwrap_or_default();
    check_pull_secret(secret, "spec.imagepullsecret", review);
    let read = |main: &Main, part: &str, review: &mut Review| {
        check_image(main.image, &format!("spec.{part}.image"), review);
        let mut pod = pod::read(main, &given[part], &format!("spec.{part}"), review)?;
        pod.image_pull_secrets.extend((!secret.is_empty()).then(|| PullSecret { name: secret.to_owned() }));
        Some(pod)
    };

    let main = Main { name: metadata(object, "name"), image: &spec.runtime.image, volumes: OF_RUNTIME };
    let mut runtime = read(&main, "runtime", review)?;
    spec.runtime.podspec.containers.retain(|container| main.is_named(&container.name));
    if runtime.containers.first().is_some_and(|container| container.image.is_empty()) {
        review.refuse("spec.runtime.image", "is required");
    }
    let grace = given["terminationGracePeriod"].as_u64().filter(|seconds| *seconds > 0);
    runtime.termination_grace_period_seconds = runtime.termination_grace_period_seconds.or(grace);

    let main = Main { name: CONTAINER_NAME, image: &spec.builder.image, volumes: OF_BUILDER };
    let builder = read(&main, "builder", review)?;
    spec.builder.podspec.containers.retain(|container| main.is_named(&container.name));
    if !review.place.is_cluster() {
        check_builder(&builder, review);
    }
    let builds = !spec.builder.image.is_empty() && spec.version >= 2;
    Some(Environment {
        spec,
        runtime_annotation: None,
        runtime_pod: Some(runtime),
        builder_pod: builds.then_some(builder),
        pods: None,
    })
}

/// Fission's builder is a server that runs commands. Here the command is the container's process.
fn check_builder(pod: &ImagePod, review: &mut Review) {
    let [builder, sidecars @ ..] = &pod.containers[..] else { return };
    if let Some(sidecar) = sidecars.first() {
        let name = &sidecar.name;
        review.refuse(
            "spec.builder.podspec.containers",
            format_args!("a build can have no sidecar; remove {name:?}, or make it an init container"),
        );
    }
    for (field, is_set) in [
        ("command", !builder.command.is_empty()),
        ("args", !builder.args.is_empty()),
        ("workingDir", !builder.working_dir.is_empty()),
        ("ports", !builder.ports.is_empty()),
        ("readinessProbe", builder.readiness_probe.is_some()),
        ("livenessProbe", builder.liveness_probe.is_some()),
        ("startupProbe", builder.startup_probe.is_some()),
    ] {
        if is_set {
            let message = format_args!(
                "its container's {field} has no effect: that runs the build's command, and no server"
            );
            review.warn("spec.builder", message);
        }
    }
}
