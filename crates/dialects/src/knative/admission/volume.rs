//! A Revision's volumes, and where its containers mount them.

use std::collections::HashSet;

use super::container;
use crate::knative::RevisionSpec;
use crate::kubernetes::containers::check::{check_mount, check_volume, check_volume_name};
use crate::review::Review;

pub(super) fn check_all(spec: &RevisionSpec, path: &str, review: &mut Review) {
    let mut mounted = HashSet::new();
    for (container, _, path) in container::all(spec, path) {
        for (index, mount) in container.volume_mounts.iter().enumerate() {
            let (earlier, path) =
                (&container.volume_mounts[..index], format!("{path}.volumeMounts[{index}]"));
            check_mount(mount, earlier, &spec.volumes, &path, review);
            mounted.insert(&mount.name);
        }
    }
    for (index, volume) in spec.volumes.iter().enumerate() {
        let (name, path) = (&volume.name, format!("{path}.volumes[{index}]"));
        if check_volume_name(volume, &spec.volumes[..index], &path, review) && !mounted.contains(name) {
            let advice = format_args!("volume with name {name:?} not mounted; mount or remove it");
            review.refuse(format_args!("{path}.name"), advice);
        }
        check_volume(volume, &path, review);
    }
}
