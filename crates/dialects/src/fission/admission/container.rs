//! A Function of the container executor.

use serde_json::Value;

use super::metadata;
use super::pod::{self, Main};
use crate::fission::{Function, ImagePod};
use crate::kubernetes::containers::check::check_name;
use crate::kubernetes::image_pod::POD_SPEC;
use crate::review::Review;
use crate::shape::{self, Shape};

pub(super) fn check(function: &Function, object: &mut Value, review: &mut Review) -> Option<ImagePod> {
    warn_of_unread(function, review);
    if !Shape::Any.is_set(&object["spec"]["podspec"]) {
        review.refuse(
            "spec.podspec",
            "is required with the container executor; give it a container with an image and a port",
        );
        return None;
    }
    if !shape::conform(&mut object["spec"]["podspec"], POD_SPEC, "spec.podspec", review) {
        return None;
    }
    let containers = object["spec"]["podspec"]["containers"].as_array().map_or(&[][..], Vec::as_slice);
    let names = Vec::from_iter(containers.iter().map(|it| it["name"].as_str().unwrap_or_default()));
    let name = match names[..] {
        [only] if !only.is_empty() => only,
        _ => metadata(object, "name"),
    };
    let main = Main { name, image: "", volumes: &[] };
    let Some(index) = names.iter().position(|name| main.is_named(name)) else {
        review.refuse(
            "spec.podspec.containers",
            format_args!("needs one named {name:?}, which gets the requests"),
        );
        return None;
    };
    let pod = pod::read(&main, &object["spec"], "spec", review)?;
    let (serving, path) = (pod.containers.first()?, format!("spec.podspec.containers[{index}]"));
    if serving.image.is_empty() {
        review.refuse(format_args!("{path}.image"), "is required");
    }
    if names[index] == name && !name.is_empty() {
        check_name(name, &format!("{path}.name"), review);
    }
    match serving.ports.len() {
        0 => {
            review.refuse(format_args!("{path}.ports"), "needs the containerPort that its server listens on")
        }
        1 => {}
        _ => review.warn(format_args!("{path}.ports"), "has several, and only the first gets requests"),
    }
    Some(pod)
}

fn warn_of_unread(function: &Function, review: &mut Review) {
    for (field, value) in [
        ("spec.environment", &function.environment.name),
        ("spec.package.packageref", &function.package.packageref.name),
        ("spec.package.functionName", &function.package.function_name),
    ] {
        if !value.is_empty() {
            review.warn(field, "has no effect with the container executor, which runs the podspec's image");
        }
    }
    for (list, mounts) in [("secrets", &function.secrets), ("configmaps", &function.configmaps)] {
        for (index, _) in mounts.iter().enumerate().filter(|(_, mount)| !mount.mount_path.is_empty()) {
            review.warn(
                format_args!("spec.{list}[{index}].mountPath"),
                "has no effect with the container executor, where each key is a variable; use a volume",
            );
        }
    }
}
