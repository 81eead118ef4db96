use hearth_model::Language;

use crate::fission::images::is_official_builder;
use crate::fission::kinds::builder::{BuilderSpec, CONTAINER_NAME};
use crate::kubernetes::pod::ONE_CONTAINER;
use crate::review::Review;

/// Of a builder whose image is not run.
pub(super) fn check_on_host(
    builder: &BuilderSpec,
    version: u64,
    languages: &[Language],
    review: &mut Review,
) {
    builder.container.check("spec.builder.container", review);
    for (index, container) in builder.podspec.containers.iter().enumerate() {
        let path = format!("spec.builder.podspec.containers[{index}]");
        if ["", CONTAINER_NAME].contains(&container.name.as_str()) {
            container.check(&path, review);
        } else {
            review.refuse(path, format_args!("{ONE_CONTAINER}, or name it {CONTAINER_NAME:?}"));
        }
    }
    if version > 1 && !builder.image.is_empty() && !is_official_builder(&builder.image, languages) {
        review.warn(
            "spec.builder.image",
            "is not pulled: builds use this machine's tools, and `build` is hearth's default for the language; \
             to run both images, annotate the Environment with `hearth/runtime: image`",
        );
    }
}

pub(super) fn check(builder: &BuilderSpec, version: u64, review: &mut Review) {
    check_command(&builder.command, "spec.builder.command", review);
    let has_overlay = builder.containers().any(|it| !it.env.is_empty() || !it.env_from.is_empty());
    if builder.image.is_empty() {
        if has_overlay || !builder.command.is_empty() {
            review.warn("spec.builder", "has no effect without an image");
        }
    } else if version == 1 {
        review.warn("spec.builder", "has no effect unless spec.version is 2 or 3");
    }
}

pub(super) fn check_command(command: &str, path: &str, review: &mut Review) {
    if command.contains('\0') {
        review.refuse(path, "must not contain a NUL character");
    } else if let Some(special) = command.chars().find(|it| "&|;<>$`\"'".contains(*it)) {
        review.warn(
            path,
            format_args!(
                "is split at spaces and run with no shell, so {special} is plain text; use a script"
            ),
        );
    }
}
