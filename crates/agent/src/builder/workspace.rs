//! What a build has in the volumes that the agent shares with the builder.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use hearth_artifacts::Store;
use hearth_builds::disk::{is_plain, open_to_any_user, remove_tree, write_file};
use hearth_builds::result::{self, Finished};
use hearth_builds::secrecy::Secrets;
use hearth_builds::{HOME, MOUNT_POINT, RESULT, SOURCE, TEMPORARY};
use hearth_model::{Build, Digest, MountedFile};
use hearth_telemetry::Log;
use hearth_wire::pod::AGENT_VOLUME;

use crate::site::Site;

const CONFIGS: &str = "/configs";

#[derive(Clone)]
pub struct Workspace {
    top: PathBuf,
    /// The Package's ConfigMaps, each with its place.
    files: Vec<(PathBuf, MountedFile)>,
    /// The folders that those are in, or an earlier build's were.
    config_folders: Vec<PathBuf>,
    /// Only the agent sees it.
    store: PathBuf,
}

impl Workspace {
    pub fn new(site: &Site, build: &Build) -> Self {
        let configs = site.path(CONFIGS);
        let mut config_folders = vec![configs.join(&*site.pod.namespace)];
        let place = |file: &MountedFile| {
            // The kubelet provides what is in the builder's own volumes.
            let is_in_volume = build.volumes.iter().any(|it| Path::new(&file.path).starts_with(&it.path));
            let rest = Path::new(&file.path)
                .strip_prefix(CONFIGS)
                .ok()
                .filter(|it| is_plain(it) && !is_in_volume)?;
            config_folders.push(configs.join(rest.components().next()?));
            Some((configs.join(rest), file.clone()))
        };
        let files = build.files.iter().filter_map(place).collect();
        config_folders.dedup();
        Self {
            top: site.path(MOUNT_POINT),
            files,
            config_folders,
            store: site.path(AGENT_VOLUME.1).join("built"),
        }
    }

    pub fn top(&self) -> &Path {
        &self.top
    }

    pub fn source(&self) -> PathBuf {
        self.top.join(SOURCE)
    }

    pub async fn fetch(&self, site: &std::sync::Arc<Site>, source: Digest) -> Result<(), String> {
        crate::fetch::place(site, source, true, MOUNT_POINT, SOURCE).await
    }

    /// Adds all but the source. With a `wrapper`, that folder becomes the source.
    pub fn furnish(&self, wrapper: Option<&str>) -> Result<(), String> {
        let furnish = || {
            if let Some(wrapper) = wrapper {
                let outer = self.source().with_added_extension("wrapped");
                fs::rename(self.source(), &outer)?;
                fs::rename(outer.join(wrapper), self.source())?;
                fs::remove_dir(outer)?;
            }
            [HOME, TEMPORARY].iter().try_for_each(|name| fs::create_dir(self.top.join(name)))?;
            self.files.iter().try_for_each(|(place, file)| write_file(place, &file.content.0))
        };
        furnish().map_err(|error| format!("cannot make a folder to build in: {error}"))
    }

    /// The builder's user is not known.
    pub fn open_to_any_user(&self) {
        self.parts().iter().for_each(|part| open_to_any_user(part));
    }

    /// A builder's own server names its result after the source.
    pub fn parts(&self) -> Vec<PathBuf> {
        let is_part = |name: &str| [SOURCE, RESULT, HOME, TEMPORARY].iter().any(|it| name.starts_with(it));
        let entries = fs::read_dir(&self.top).into_iter().flatten().flatten();
        entries.filter(|it| it.file_name().to_str().is_some_and(is_part)).map(|it| it.path()).collect()
    }

    /// Returns the file to upload.
    pub fn pack(
        &self,
        build: &Build,
        path: &Path,
        wrapper: Option<&str>,
        secrets: &Secrets,
        log: &Log,
    ) -> Result<PathBuf, String> {
        let store = Store::open(&self.store).map_err(|error| error.to_string())?;
        result::store(&Finished { build, path, wrapper, secrets }, &store, log)
            .map(|digest| store.path(digest))
    }

    pub fn clear(&self) -> Result<(), String> {
        let remove = |path: &PathBuf| {
            let removed = match path.symlink_metadata() {
                Ok(about) if !about.is_dir() => fs::remove_file(path),
                _ => remove_tree(path),
            };
            removed.map_err(|error: io::Error| format!("cannot remove {}: {error}", path.display()))
        };
        self.config_folders.iter().chain([&self.store]).chain(&self.parts()).try_for_each(remove)
    }
}
