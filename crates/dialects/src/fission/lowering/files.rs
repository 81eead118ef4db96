use std::collections::BTreeMap;

use hearth_model::{MountedFile, ObjectRef};

use crate::fission::Function;
use crate::kubernetes::{Config, Configs};
use crate::status::{Reason, Verdict};

/// One file for each key of each Secret and ConfigMap, in the order of their paths.
pub(super) fn mounted_files(
    name: &ObjectRef,
    function: &Function,
    configs: &Configs,
) -> Result<Vec<MountedFile>, Verdict> {
    let mut files = BTreeMap::new();
    for (source, mount) in function.mounts(name) {
        let config = Config::find(configs, &source)?;
        let folder = mount.folder(&source);
        for (key, content) in config.data.iter().chain(&config.binary_data) {
            let is_file_name = !["", ".", ".."].contains(&key.as_str()) && !key.contains(['/', '\0']);
            let Some(folder) = folder.as_ref().filter(|_| is_file_name) else {
                let message = format!("key {key:?} of {} cannot be a file", Config::title(&source));
                return Err(Verdict::new(Reason::ReferenceInvalid, message));
            };
            let path = format!("{folder}/{key}");
            if files.insert(path.clone(), content).is_some_and(|earlier| earlier != content) {
                return Err(collision(&path));
            }
        }
    }
    let mut folders = files.keys().flat_map(|path| path.match_indices('/').map(|(end, _)| &path[..end]));
    if let Some(folder) = folders.find(|folder| files.contains_key(*folder)) {
        return Err(collision(folder));
    }
    Ok(files.into_iter().map(|(path, content)| MountedFile { path, content: content.clone() }).collect())
}

fn collision(path: &str) -> Verdict {
    Verdict::new(
        Reason::InvalidSpec,
        format!("two mounts both need {path}; give one of them another mountPath"),
    )
}
