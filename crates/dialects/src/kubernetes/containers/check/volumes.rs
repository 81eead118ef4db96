use crate::kubernetes::containers::volume::{Source, Volume};
use crate::kubernetes::containers::{check_field_path, check_resource};
use crate::kubernetes::volumes::{Projection, VolumeMount, is_relative};
use crate::kubernetes::wording::{MISSING, check_choice, check_one_of, invalid};
use crate::review::Review;

const UNSIGNED_TOKEN: &str = "gives a file in the form of a token, which is not signed and grants nothing";
const RESERVED_PATHS: [&str; 2] = ["/dev", "/dev/log"];

/// Returns whether it is sound.
pub(crate) fn check_volume_name(
    volume: &Volume,
    earlier: &[Volume],
    path: &str,
    review: &mut Review,
) -> bool {
    let (name, path) = (&volume.name, format!("{path}.name"));
    if earlier.iter().any(|other| other.name == *name) {
        review.refuse(path, format_args!("duplicate volume name {name:?}"));
        return false;
    }
    super::check_name(name, &path, review)
}

pub(crate) fn check_volume(volume: &Volume, path: &str, review: &mut Review) {
    let Volume { secret, config_map, projected, empty_dir, persistent_volume_claim: claim, .. } = volume;
    if !review.has_refused(&format!("{path}.")) {
        let sources = [
            ("secret", secret.is_some()),
            ("configMap", config_map.is_some()),
            ("projected", projected.is_some()),
            ("emptyDir", empty_dir.is_some()),
            ("persistentVolumeClaim", claim.is_some()),
        ];
        check_sources(&sources, path, review);
    }
    check_projections([secret, config_map], path, review);
    for (index, source) in projected.iter().flat_map(|it| &it.sources).enumerate() {
        check_source(source, &format!("{path}.projected.sources[{index}]"), review);
    }
    if let Some(folder) = empty_dir {
        check_choice(&folder.medium, &["Memory"], format_args!("{path}.emptyDir.medium"), review);
    }
    if claim.as_ref().is_some_and(|claim| claim.claim_name.is_empty()) {
        review.refuse(format_args!("{path}.persistentVolumeClaim.claimName"), MISSING);
    }
}

fn check_source(source: &Source, path: &str, review: &mut Review) {
    let Source { secret, config_map, service_account_token: token, downward_api: facts } = source;
    let sources = [
        ("secret", secret.is_some()),
        ("configMap", config_map.is_some()),
        ("serviceAccountToken", token.is_some()),
        ("downwardAPI", facts.is_some()),
    ];
    check_sources(&sources, path, review);
    check_projections([secret, config_map], path, review);
    if let Some(token) = token {
        check_relative(&token.path, &format!("{path}.serviceAccountToken.path"), review);
        if !review.place.is_cluster() {
            review.warn(format_args!("{path}.serviceAccountToken"), UNSIGNED_TOKEN);
        }
    }
    for (index, fact) in facts.iter().flat_map(|it| &it.items).enumerate() {
        let path = format!("{path}.downwardAPI.items[{index}]");
        let selectors =
            [("fieldRef", fact.field_ref.is_some()), ("resourceFieldRef", fact.resource_field_ref.is_some())];
        check_one_of(&selectors, &path, review);
        check_relative(&fact.path, &format!("{path}.path"), review);
        let field = fact.field_ref.as_ref().map(|it| &it.field_path);
        if let Some((field, Err(advice))) = field.map(|field| (field, check_field_path(field))) {
            review.refuse(format_args!("{path}.fieldRef.fieldPath"), invalid(field, advice));
        }
        let resource = fact.resource_field_ref.as_ref().map(|it| &it.resource);
        if let Some((resource, Err(advice))) = resource.map(|name| (name, check_resource(name))) {
            review.refuse(format_args!("{path}.resourceFieldRef.resource"), invalid(resource, advice));
        }
    }
}

/// A cluster has more sorts than these.
fn check_sources(sources: &[(&str, bool)], path: &str, review: &mut Review) {
    if !review.place.is_cluster() || sources.iter().any(|(_, is_set)| *is_set) {
        check_one_of(sources, path, review);
    }
}

fn check_projections(projections: [&Option<Projection>; 2], path: &str, review: &mut Review) {
    projections.into_iter().flatten().for_each(|projection| projection.check(path, review));
}

pub(crate) fn check_mount(
    mount: &VolumeMount,
    earlier: &[VolumeMount],
    volumes: &[Volume],
    path: &str,
    review: &mut Review,
) {
    let volume = volumes.iter().find(|volume| volume.name == mount.name);
    match volume.map(|volume| &volume.persistent_volume_claim) {
        None => review.refuse(format_args!("{path}.name"), "volumeMount has no matching volume"),
        Some(Some(claim)) if claim.read_only && !mount.read_only => {
            review.refuse(format_args!("{path}.readOnly"), "must be true, as the volume is read-only");
        }
        Some(_) => {}
    }
    let (place, place_path) = (&mount.mount_path, format_args!("{path}.mountPath"));
    if let Err(why) = mount.check_path(earlier) {
        review.refuse(place_path, invalid(place, format_args!("it {why}")));
    } else if RESERVED_PATHS.contains(&mount.path().as_str()) {
        review.refuse(place_path, format_args!("mountPath {place:?} is a reserved path"));
    }
    if !mount.sub_path.is_empty() {
        check_relative(&mount.sub_path, &format!("{path}.subPath"), review);
    }
}

fn check_relative(file: &str, path: &str, review: &mut Review) {
    if !is_relative(file) {
        review.refuse(path, invalid(file, "use a relative path without \"..\""));
    }
}
