//! What hearth takes over in the first container of a PodSpec.

use serde_json::Value;

use super::pod_spec::retain;
use crate::kubernetes::pod::OWN_WORKER;
use crate::review::Review;
use crate::shape::Shape;

/// The fields of a container that are about the image's own server.
const OF_SERVER: [&str; 5] = ["command", "args", "readinessProbe", "livenessProbe", "startupProbe"];

pub(crate) fn warn_of_hooks(pod: &Value, path: &str, review: &mut Review) {
    if !pod["containers"][0]["lifecycle"]["preStop"].is_null() {
        review.warn(
            path,
            "its container's lifecycle.preStop has no effect: hearth's own hook waits for the requests",
        );
    }
}

pub(crate) fn give_to_worker(pod: &mut Value, path: &str, review: &mut Review) {
    let main = &mut pod["containers"][0];
    for field in OF_SERVER.into_iter().filter(|field| Shape::Any.is_set(&main[field])) {
        review.warn(path, format_args!("its container's {field} {OWN_WORKER}"));
    }
    retain(main, |field, _| !OF_SERVER.contains(&field));
}
