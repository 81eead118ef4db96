//! The store's folder. Everything is made in `tmp`, flushed, and then renamed into its place.

use std::fs::{self, Permissions};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use hearth_model::{Digest, ImageReference};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tempfile::{NamedTempFile, TempDir};

use super::catalogue::{Catalogue, Record};
use super::config::Config;
use super::error::{Cause, Result};
use super::layer::Layer;
use super::tree;
use crate::bin::Bin;
use crate::collect::{digest_of, entries};
use crate::disk;
use crate::error::failed_to;

pub const FORMAT: u32 = 1;
const LAYER_ROOT: &str = "root";
const LAYER_FACTS: &str = "layer.json";

#[derive(Debug)]
pub struct Layout {
    pub dir: PathBuf,
    layers: PathBuf,
    names: PathBuf,
    pub temporaries: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct NameFile {
    name: ImageReference,
    digest: Digest,
    stored: String,
    #[serde(default)]
    imported: bool,
    config: String,
}

/// A folder in `tmp`, which goes when this is dropped.
pub struct Staging(PathBuf);

impl Layout {
    /// Creates the folder if need be, and clears what a crash left unfinished.
    pub fn open(dir: &Path) -> Result<Self> {
        let dir = std::path::absolute(dir).map_err(failed_to("find", dir))?;
        let [format, layers, names, temporaries] =
            ["format", "layers", "names", "tmp"].map(|it| dir.join(it));
        let is_new = match fs::read_to_string(&format) {
            Err(error) if error.kind() == ErrorKind::NotFound => true,
            Ok(text) if text.trim() == FORMAT.to_string() => false,
            Ok(text) => {
                return Err(Cause::Disk.with(format_args!(
                    "the images in {} have format {:.20}, and this hearth reads format {FORMAT}; run the \
                     version that wrote them, or remove that folder and pull or import them again",
                    dir.display(),
                    text.trim()
                )));
            }
            Err(error) => return Err(failed_to("read", &format)(error).into()),
        };
        if temporaries.exists() {
            tree::remove(&temporaries).map_err(failed_to("clear", &temporaries))?;
        }
        for folder in [&dir, &layers, &names, &temporaries] {
            fs::create_dir_all(folder).map_err(failed_to("create", folder))?;
            // Layers hold private files, and folders that anybody may write to.
            let private = Permissions::from_mode(0o700);
            fs::set_permissions(folder, private).map_err(failed_to("set the mode of", folder))?;
        }
        let layout = Self { dir: dir.clone(), layers, names, temporaries };
        if is_new {
            layout.write(&format, format!("{FORMAT}\n").as_bytes())?;
            dir.ancestors().take(2).try_for_each(disk::sync)?;
        }
        Ok(layout)
    }

    /// Removes what is damaged, so that the next pull or import makes it anew.
    pub fn load(&self) -> Result<Catalogue> {
        let mut catalogue = Catalogue::default();
        let discard = |path: &Path| {
            tracing::warn!("{} is damaged and is removed; pull or import its image again", path.display());
            tree::remove(path).map_err(failed_to("remove", path))
        };
        for path in entries(&self.layers)? {
            match digest_of(&path).zip(read_json(&path.join(LAYER_FACTS))?) {
                Some((diff_id, layer)) if path.join(LAYER_ROOT).is_dir() => {
                    catalogue.layers.insert(diff_id, layer);
                }
                _ => discard(&path)?,
            }
        }
        for path in entries(&self.names)? {
            let whole = read_json(&path)?.and_then(
                |NameFile { name, digest, stored, imported, config: config_text }| {
                    let config = Config::parse(&config_text).ok()?;
                    let has_layers = config.diff_ids.iter().all(|it| catalogue.layers.contains_key(it));
                    has_layers.then_some((name, Record { digest, stored, imported, config_text, config }))
                },
            );
            match whole {
                Some((name, record)) => _ = catalogue.names.insert(name, record.into()),
                None => discard(&path)?,
            }
        }
        Ok(catalogue)
    }

    /// Only root can, and not the root of a user namespace that lacks that user.
    pub fn can_give_files_to(&self, owner: u32) -> bool {
        // Unlike a folder, an empty file can be made on a full disk.
        let probe = tempfile::tempfile_in(&self.temporaries);
        probe.is_ok_and(|probe| fchown(probe, Some(owner), Some(owner)).is_ok())
    }

    pub fn layer_root(&self, diff_id: Digest) -> PathBuf {
        self.layer(diff_id).join(LAYER_ROOT)
    }

    pub fn staging(&self) -> Result<Staging> {
        let folder = TempDir::new_in(&self.temporaries);
        Ok(Staging(folder.map_err(failed_to("create a folder in", &self.temporaries))?.keep()))
    }

    pub fn put_layer(&self, diff_id: Digest, staging: &Staging) -> Result<()> {
        let place = self.layer(diff_id);
        // After a prune that failed halfway.
        if place.exists() {
            self.take_layer(diff_id, &mut Bin::new(&self.temporaries))?;
        }
        fs::rename(&staging.0, &place).map_err(failed_to("create", &place))?;
        Ok(disk::sync(&self.layers)?)
    }

    /// Only renames, so that a layer is never seen half removed.
    pub fn take_layer(&self, diff_id: Digest, bin: &mut Bin) -> Result<()> {
        let place = self.layer(diff_id);
        Ok(bin.take(&place).map_err(failed_to("remove", &place))?)
    }

    pub fn put_name(&self, name: &ImageReference, record: &Record) -> Result<()> {
        let Record { digest, stored, imported, config_text, .. } = record;
        let file = NameFile {
            name: name.clone(),
            digest: *digest,
            stored: stored.clone(),
            imported: *imported,
            config: config_text.clone(),
        };
        self.write(&self.name(name), &to_json(&file)?)?;
        Ok(disk::sync(&self.names)?)
    }

    pub fn remove_names(&self, names: &[ImageReference]) -> Result<()> {
        for path in names.iter().map(|name| self.name(name)) {
            fs::remove_file(&path).map_err(failed_to("remove", &path))?;
        }
        Ok(disk::sync(&self.names)?)
    }

    pub fn sync_layers(&self) -> Result<()> {
        Ok(disk::sync(&self.layers)?)
    }

    fn layer(&self, diff_id: Digest) -> PathBuf {
        self.layers.join(diff_id.to_string())
    }

    fn name(&self, name: &ImageReference) -> PathBuf {
        self.names.join(format!("{}.json", Digest::of(name.to_string().as_bytes())))
    }

    fn write(&self, place: &Path, content: &[u8]) -> Result<()> {
        let written = NamedTempFile::new_in(&self.temporaries).and_then(|mut file| {
            file.write_all(content)?;
            file.as_file().sync_all()?;
            Ok(file.persist(place)?)
        });
        Ok(written.map(drop).map_err(failed_to("write", place))?)
    }
}

impl Staging {
    pub fn layer_root(&self) -> PathBuf {
        self.0.join(LAYER_ROOT)
    }

    /// Makes a whole layer of the files in [`Self::layer_root`].
    pub fn seal(&self, layer: &Layer) -> Result<()> {
        let facts = self.0.join(LAYER_FACTS);
        fs::write(&facts, to_json(layer)?).map_err(failed_to("write", &facts))?;
        Ok(disk::sync_file_system(&self.0)?)
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        // What stays is cleared at the next start.
        _ = tree::remove(&self.0);
    }
}

/// `None` if the file is missing or damaged. A disk that fails is no reason to discard anything.
fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    use ErrorKind::{IsADirectory, NotADirectory, NotFound};
    match fs::read(path) {
        Err(error) if matches!(error.kind(), NotFound | NotADirectory | IsADirectory) => Ok(None),
        content => Ok(serde_json::from_slice(&content.map_err(failed_to("read", path))?).ok()),
    }
}

fn to_json(value: &impl Serialize) -> Result<Vec<u8>> {
    serde_json::to_vec(value).map_err(|error| Cause::Disk.with(error))
}
