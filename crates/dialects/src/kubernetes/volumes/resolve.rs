//! Turns mounts into the model's volumes, and the files in them.

use std::collections::BTreeMap;

use bytes::Bytes;
use hearth_model::{self as model, MountedFile, ObjectRef, Sensitive, VolumeKind};

use super::{Mounted, Volume, tidy};
use crate::kubernetes::{Config, Configs};
use crate::status::{Reason, Verdict};

/// In the order of their paths, so that each comes before those inside it.
pub(crate) fn lower(
    mounts: &[Mounted],
    namespace: &str,
    configs: &Configs,
) -> Result<Vec<model::Volume>, Verdict> {
    let mut volumes = Vec::new();
    for (mount, volume) in mounts {
        let kind = match &volume.empty_dir {
            Some(_) if !mount.read_only => VolumeKind::Scratch,
            _ if content(volume, namespace, configs)?.contains_key(&tidy(&mount.sub_path)) => {
                VolumeKind::File
            }
            _ => VolumeKind::Folder,
        };
        volumes.push(model::Volume { path: mount.path(), kind });
    }
    volumes.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(volumes)
}

pub(crate) fn files(
    mounts: &[Mounted],
    namespace: &str,
    configs: &Configs,
) -> Result<Vec<MountedFile>, Verdict> {
    let mut files = Vec::new();
    for (mount, volume) in mounts {
        let part = tidy(&mount.sub_path);
        for (path, content) in content(volume, namespace, configs)? {
            if let Ok(rest) = std::path::Path::new(&path).strip_prefix(&part) {
                let path = format!("/{}", tidy(&format!("{}/{}", mount.path(), rest.display())));
                files.push(MountedFile { path, content: content.clone() });
            }
        }
    }
    Ok(files)
}

/// By path within the volume.
fn content<'a>(
    volume: &Volume,
    namespace: &str,
    configs: &'a Configs,
) -> Result<BTreeMap<String, &'a Sensitive<Bytes>>, Verdict> {
    let mut files = BTreeMap::new();
    for (resource, projection) in volume.projections() {
        let name = ObjectRef::new(resource, namespace, &projection.name);
        let entries: BTreeMap<_, _> = match Config::find(configs, &name) {
            Err(_) if projection.optional => continue,
            found => found?.files(&name)?.collect(),
        };
        if projection.items.is_empty() {
            files.extend(entries.iter().map(|(key, content)| ((*key).clone(), *content)));
        }
        for item in &projection.items {
            match entries.get(&item.key) {
                Some(content) => _ = files.insert(tidy(&item.path), *content),
                None if projection.optional => {}
                None => {
                    let message = format!("{} has no key {:?}", Config::title(&name), item.key);
                    return Err(Verdict::new(Reason::ReferenceMissing, message));
                }
            }
        }
    }
    Ok(files)
}
