use std::path::Path;

use super::{Projection, Volume, VolumeMount, tidy};
use crate::kubernetes::is_dns_subdomain;
use crate::review::Review;

pub(crate) const USUAL_MODE: u64 = 0o644;
/// Where the system, the worker and the code are. No volume may lie in one of these, or hide it.
const TAKEN: [&str; 12] = [
    "/bin",
    "/dev",
    "/etc/podinfo",
    "/lib",
    "/lib32",
    "/lib64",
    "/opt/hearth",
    "/proc",
    "/sbin",
    "/sys",
    "/userfunc",
    "/usr",
];

pub(crate) fn check_volume(volume: &Volume, earlier: &[Volume], path: &str, review: &mut Review) {
    if volume.name.is_empty() || earlier.iter().any(|other| other.name == volume.name) {
        review.refuse(format_args!("{path}.name"), "must be a name that no other volume has");
    }
    let Volume { secret, config_map, projected, empty_dir, .. } = volume;
    let sources = [secret.is_some(), config_map.is_some(), projected.is_some(), empty_dir.is_some()];
    let is_explained = review.has_refused(path);
    if sources.into_iter().filter(|is_set| *is_set).count() != 1 && !is_explained {
        review.refuse(path, "needs exactly one of secret, configMap, projected and emptyDir");
    }
    let mut modes = vec![projected.as_ref().and_then(|projected| projected.default_mode)];
    for (_, projection) in volume.projections() {
        projection.check(path, review);
        modes.extend(projection.items.iter().map(|item| item.mode).chain([projection.default_mode]));
    }
    if modes.into_iter().flatten().any(|mode| mode != USUAL_MODE) {
        review.warn(
            path,
            "has a mode that has no effect: only the instance sees its files, and cannot run them",
        );
    }
}

pub(crate) fn check_mount(
    mount: &VolumeMount,
    earlier: &[&VolumeMount],
    volumes: &[Volume],
    path: &str,
    review: &mut Review,
) {
    let Some((_, volume)) = mount.with(volumes) else {
        return review
            .refuse(format_args!("{path}.name"), "must be the name of one of the podspec's volumes");
    };
    let is_scratch = volume.empty_dir.is_some();
    if let Err(why) = check_place(mount, earlier, is_scratch) {
        review.refuse(format_args!("{path}.mountPath"), why);
    }
    if !mount.sub_path.is_empty() && !is_relative(&mount.sub_path) {
        review.refuse(format_args!("{path}.subPath"), "must be a relative path without \"..\"");
    }
    let overlaps = |other: &&VolumeMount| is_nested(&tidy(&other.sub_path), &tidy(&mount.sub_path));
    if is_scratch && earlier.iter().filter(|other| other.name == mount.name).any(overlaps) {
        review
            .refuse(path, "mounts an emptyDir a second time, which is not supported; give it another volume");
    }
}

impl Projection {
    pub fn check(&self, path: &str, review: &mut Review) {
        if !is_dns_subdomain(&self.name) {
            let given =
                Some(&self.name).filter(|it| !it.is_empty()).map(|it| format!(", which {it:?} cannot be"));
            review.refuse(
                path,
                format_args!("needs the name of a Secret or a ConfigMap{}", given.unwrap_or_default()),
            );
        }
        if self.items.iter().any(|item| item.key.is_empty() || !is_relative(&item.path)) {
            review.refuse(path, "needs a key and a relative path without \"..\" in each of its items");
        }
    }
}

impl VolumeMount {
    /// `earlier` are the container's mounts before this one.
    pub fn check_path<'a>(&self, earlier: impl IntoIterator<Item = &'a Self>) -> Result<(), String> {
        let place = self.path();
        if !self.mount_path.starts_with('/') || !is_relative(&place[1..]) {
            return Err("must be an absolute path other than \"/\", without \"..\"".to_owned());
        }
        if earlier.into_iter().any(|other| other.path() == place) {
            return Err("is already the place of another volume".to_owned());
        }
        Ok(())
    }
}

fn check_place(mount: &VolumeMount, earlier: &[&VolumeMount], is_scratch: bool) -> Result<(), String> {
    let place = mount.path();
    mount.check_path(earlier.iter().copied())?;
    if ["/tmp", "/dev/shm"].contains(&place.as_str()) {
        let is_as_it_is = is_scratch && !mount.read_only;
        return is_as_it_is
            .then_some(())
            .ok_or_else(|| format!("{place} must stay writable; choose another path"));
    }
    match TAKEN.iter().find(|taken| is_nested(taken, &place)) {
        Some(taken) => Err(format!("overlaps {taken}, which the sandbox provides; choose another path")),
        None => Ok(()),
    }
}

fn is_nested(a: &str, b: &str) -> bool {
    Path::new(a).starts_with(b) || Path::new(b).starts_with(a)
}

pub(crate) fn is_relative(path: &str) -> bool {
    let is_plain =
        !path.starts_with('/') && !path.contains('\0') && path.split('/').all(|segment| segment != "..");
    is_plain && !tidy(path).is_empty()
}
