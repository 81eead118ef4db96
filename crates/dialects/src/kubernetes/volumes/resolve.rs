//! Turns mounts into the model's volumes, and the files in them.

use std::collections::BTreeMap;

use bytes::Bytes;
use hearth_model::{self as model, MountedFile, ObjectRef, Sensitive, VolumeKind};

use super::{Mounted, Projection, Volume, tidy};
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
        let projected = projection.files(resource, namespace, configs)?;
        files.extend(projected.into_iter().map(|file| (tidy(file.path), file.content)));
    }
    Ok(files)
}

pub(crate) struct ProjectedFile<'a, 'c> {
    /// As it was written.
    pub path: &'a str,
    pub mode: Option<u64>,
    pub content: &'c Sensitive<Bytes>,
}

impl Projection {
    pub fn source(&self, resource: &str, namespace: &str) -> ObjectRef {
        ObjectRef::new(resource, namespace, &self.name)
    }

    pub fn files<'a, 'c: 'a>(
        &'a self,
        resource: &str,
        namespace: &str,
        configs: &'c Configs,
    ) -> Result<Vec<ProjectedFile<'a, 'c>>, Verdict> {
        let name = self.source(resource, namespace);
        let entries: BTreeMap<_, _> = match Config::find(configs, &name) {
            Err(_) if self.optional => return Ok(Vec::new()),
            found => found?.files(&name)?.collect(),
        };
        let file = |path, mode: Option<u64>, content| ProjectedFile {
            path,
            mode: mode.or(self.default_mode),
            content,
        };
        if self.items.is_empty() {
            return Ok(entries.into_iter().map(|(key, content)| file(key.as_str(), None, content)).collect());
        }
        let mut files = Vec::new();
        for item in &self.items {
            match entries.get(&item.key) {
                Some(content) => files.push(file(&item.path, item.mode, *content)),
                None if self.optional => {}
                None => {
                    let message = format!("{} has no key {:?}", Config::title(&name), item.key);
                    return Err(Verdict::new(Reason::ReferenceMissing, message));
                }
            }
        }
        Ok(files)
    }
}
