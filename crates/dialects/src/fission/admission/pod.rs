//! A `podspec` whose images are run, and how Fission lays it over the container that it makes itself.

use serde_json::{Value, json};

use crate::kubernetes::cluster::{self, pod_spec::overlay};
use crate::kubernetes::containers::Container;
use crate::kubernetes::containers::check::check_pod;
pub(super) use crate::kubernetes::containers::check::{Main, check_pull_secret};
use crate::kubernetes::image_pod::{ImagePod, PullSecret};
use crate::review::Review;

impl Main<'_> {
    /// With the `container` of `parent` laid over it, and then its namesakes in the `podspec`.
    pub fn overlaid(&self, parent: &Value) -> Value {
        let mut merged = json!({"image": self.image, "imagePullPolicy": "IfNotPresent"});
        let in_pod = parent["podspec"]["containers"].as_array().into_iter().flatten();
        let in_pod = in_pod.filter(|it| self.is_named(it["name"].as_str().unwrap_or_default()));
        [&parent["container"]].into_iter().chain(in_pod).for_each(|layer| overlay(&mut merged, layer));
        merged["name"] = self.name.into();
        merged
    }
}

/// `parent`, at `path`, has a `podspec` and perhaps a `container`, both in shape.
pub(super) fn read(main: &Main, parent: &Value, path: &str, review: &mut Review) -> Option<ImagePod> {
    let pod_path = format!("{path}.podspec");
    let or_empty = |value: &Value| if value.is_null() { json!({}) } else { value.clone() };
    let mut pod: ImagePod = review.read(or_empty(&parent["podspec"]), &pod_path)?;
    let container: Container = review.read(or_empty(&parent["container"]), path)?;
    check_pod(main, &pod, Some((&container, format!("{path}.container"))), &pod_path, review);
    cluster::check::check_container(&parent["container"], &format!("{path}.container"), review);
    cluster::check::check_pod(&parent["podspec"], main.name, &pod_path, review);

    pod.containers.retain(|container| !main.is_named(&container.name));
    pod.containers.insert(0, review.read(main.overlaid(parent), path)?);
    // Fission's CLI writes one with no name.
    pod.image_pull_secrets.retain(|secret| *secret != PullSecret::default());
    Some(pod)
}
