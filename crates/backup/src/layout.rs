//! The names in a data folder. `docs/data.md` says what each holds.

use std::path::{Component, Path};

/// The folder itself may be one that the user made and shares, so all that is private is a level down.
pub const STATE: &str = "state";
/// Beside `state`, until a restore has checked it and renames it.
pub const RESTORING: &str = ".restoring";

pub const LOCK: &str = "lock";
pub const FORMAT: &str = "format";
pub const KEY: &str = "secrets.key";
pub const OBJECTS: &str = "objects.sqlite";
pub const FAILURES: &str = "failed-messages.sqlite";
pub const TOKENS: &str = hearth_apiserver::TOKENS_FILE;
pub const ARTIFACTS: &str = "artifacts";
pub const IMAGES: &str = "images";
pub const CLAIMS: &str = "claims";
pub const BUILD_CACHES: &str = "build-caches";
pub const INSTANCES: &str = "instances";
pub const LOGS: &str = "logs";
/// Starts the name of a file that is about to be renamed.
pub const TEMPORARY: &str = ".tmp";

/// Whether a file directly in `state` is backed up by copying it.
pub(crate) fn is_copied(name: &str) -> bool {
    ![LOCK, KEY, hearth_apiserver::Reserve::FILE_NAME, "draft"].contains(&name)
        && ![TEMPORARY, OBJECTS, FAILURES].iter().any(|it| name.starts_with(it))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    /// The server opens it by its path, so it must be a plain file or folder.
    Own,
    /// A link from a build's key to its result.
    BuildRecord,
    /// The top folder of a volume or of a layer.
    TreeTop,
    /// Beneath that, where anything may be.
    InTree,
}

/// Of a path within `state`. `None` if it could lead elsewhere.
pub(crate) fn place_of(path: &Path) -> Option<Place> {
    let parts = path.components().map(|part| match part {
        Component::Normal(name) => Some(name.to_str().unwrap_or_default()),
        _ => None,
    });
    Some(match parts.collect::<Option<Vec<_>>>()?[..] {
        [] => return None,
        [CLAIMS, _, _] | [IMAGES, "layers", _, "root"] => Place::TreeTop,
        [CLAIMS, _, _, ..] | [IMAGES, "layers", _, "root", ..] => Place::InTree,
        [ARTIFACTS, "builds", _] => Place::BuildRecord,
        _ => Place::Own,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_volumes_and_layers_may_hold_anything() {
        for (path, place) in [
            ("claims/default", Some(Place::Own)),
            ("claims/default/work", Some(Place::TreeTop)),
            ("claims/default/work/a/b", Some(Place::InTree)),
            ("images/layers/0a/layer.json", Some(Place::Own)),
            ("images/layers/0a/root/bin", Some(Place::InTree)),
            ("claims/default/work/../../../lock", None),
            ("/etc", None),
            ("", None),
        ] {
            assert_eq!(place_of(Path::new(path)), place, "{path}");
        }
    }
}
