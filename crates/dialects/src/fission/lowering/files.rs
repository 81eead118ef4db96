use std::collections::BTreeMap;

use hearth_model::{MountedFile, ObjectRef};

use crate::fission::kinds::function::Mount;
use crate::kubernetes::{Config, Configs};
use crate::status::{Reason, Verdict};

/// `in_volumes`, and one file for each key of each Secret and ConfigMap, in the order of their paths.
pub(super) fn mounted_files<'a>(
    mounts: impl Iterator<Item = (ObjectRef, &'a Mount)>,
    configs: &Configs,
    in_volumes: Vec<MountedFile>,
) -> Result<Vec<MountedFile>, Verdict> {
    let mounts: Vec<_> = mounts.collect();
    let missing = mounts.iter().filter_map(|(source, _)| Some(Config::find(configs, source).err()?.message));
    if let Some(message) = missing.reduce(|all, next| format!("{all}, and {next}")) {
        return Err(Verdict::new(Reason::ReferenceMissing, message));
    }
    let mut files: BTreeMap<_, _> = in_volumes.into_iter().map(|file| (file.path, file.content)).collect();
    for (source, mount) in mounts {
        let outside =
            || Verdict::new(Reason::InvalidSpec, "a mountPath must be beneath /secrets or /configs");
        let folder = mount.folder(&source).ok_or_else(outside)?;
        for (key, content) in Config::find(configs, &source)?.files(&source)? {
            let path = format!("{folder}/{key}");
            if files.insert(path.clone(), content.clone()).is_some_and(|earlier| earlier != *content) {
                return Err(collision(&path));
            }
        }
    }
    let mut folders = files.keys().flat_map(|path| path.match_indices('/').map(|(end, _)| &path[..end]));
    if let Some(folder) = folders.find(|folder| files.contains_key(*folder)) {
        return Err(collision(folder));
    }
    Ok(files.into_iter().map(|(path, content)| MountedFile { path, content }).collect())
}

fn collision(path: &str) -> Verdict {
    Verdict::new(
        Reason::InvalidSpec,
        format!("two mounts both need {path}; give one of them another mountPath"),
    )
}
