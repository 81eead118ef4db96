//! A layer's folder while it is filled, in the form that overlayfs reads with its `userxattr` option.
//!
//! Nobody else can reach the folder, so what is checked here stays true. Every path is relative to the
//! root and has only real folders above it, so the kernel never follows one of the layer's links.

use std::collections::BTreeMap;
use std::fs::{self, File, FileType, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt, PermissionsExt, lchown, symlink};
use std::path::{Component, Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Mode, Timespec, Timestamps, XattrFlags};

use super::error::{Result, refused};
use super::tarball::quoted;
use crate::disk;
use crate::error::failed_to;

const MAX_LINKS_FOLLOWED: usize = 40;
const MAX_NAME_BYTES: usize = 255;
const MAX_PATH_BYTES: usize = 2048;
const MAX_FOLDERS: usize = 200_000;
/// Of all folders' paths together, since those are kept in memory.
const MAX_FOLDER_PATH_BYTES: usize = 64 << 20;

/// Without setuid and setgid. A container has one user, so they could only serve someone on the host.
const MODE_BITS: u32 = 0o1777;

#[derive(Clone, Copy)]
pub struct Attributes {
    pub mode: u32,
    pub modified: i64,
}

const IMPLIED_FOLDER: Attributes = Attributes { mode: 0o755, modified: 0 };

pub struct Tree {
    root: PathBuf,
    owner: Option<u32>,
    /// Their attributes come last, since a folder may be read-only.
    folders: BTreeMap<PathBuf, Attributes>,
    folder_path_bytes: usize,
}

impl Tree {
    pub fn create(root: PathBuf, owner: Option<u32>) -> Result<Self> {
        disk::create_folder(&root).map_err(failed_to("create", &root))?;
        Ok(Self { root, owner, folders: [(PathBuf::new(), IMPLIED_FOLDER)].into(), folder_path_bytes: 0 })
    }

    pub fn folder_count(&self) -> usize {
        self.folders.len()
    }

    /// Where `path` really is, past the links above it. Makes the folders that it implies.
    pub fn locate(&mut self, path: &Path) -> Result<PathBuf> {
        check_length(path)?;
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else { return Ok(PathBuf::new()) };
        if self.folders.contains_key(parent) {
            return Ok(path.to_owned());
        }
        let real = self.descend(PathBuf::new(), parent, &mut 0)?.join(name);
        check_length(&real).map(|()| real)
    }

    fn descend(&mut self, mut at: PathBuf, way: &Path, links: &mut usize) -> Result<PathBuf> {
        let escapes = || {
            let target = quoted(way.as_os_str().as_bytes());
            refused(format_args!("it escapes the layer's root through a symbolic link to {target}"))
        };
        for part in way.components() {
            let next = match part {
                Component::Normal(name) => at.join(name),
                Component::CurDir => continue,
                Component::ParentDir if at.pop() => continue,
                _ => return Err(escapes()),
            };
            check_length(&next)?;
            if self.folders.contains_key(&next) {
                at = next;
            } else if let Ok(target) = fs::read_link(self.root.join(&next)) {
                *links += 1;
                if *links > MAX_LINKS_FOLLOWED {
                    return Err(refused("it lies behind a loop of symbolic links"));
                }
                at = self.descend(at, &target, links)?;
            } else if self.kind(&next)?.is_some_and(|kind| !kind.is_char_device()) {
                return Err(refused("it lies below a file"));
            } else {
                self.folder(&next, IMPLIED_FOLDER)?;
                at = next;
            }
        }
        Ok(at)
    }

    pub fn folder(&mut self, path: &Path, attributes: Attributes) -> Result<()> {
        if !self.folders.contains_key(path) {
            self.folder_path_bytes += path.as_os_str().len();
            if self.folders.len() >= MAX_FOLDERS || self.folder_path_bytes > MAX_FOLDER_PATH_BYTES {
                return Err(refused("the layer has too many folders"));
            }
            let replaces_something = self.kind(path)?.is_some();
            self.make(path, disk::create_folder)?;
            // What it replaces hid the lower layers' folder of this name.
            if replaces_something {
                self.make_opaque(path)?;
            }
        }
        self.folders.insert(path.to_owned(), attributes);
        Ok(())
    }

    pub fn file(&mut self, path: &Path) -> Result<File> {
        self.make(path, |place| File::options().write(true).create_new(true).mode(0o600).open(place))
    }

    pub fn symlink(&mut self, path: &Path, target: &Path) -> Result<()> {
        let bytes = target.as_os_str().as_bytes();
        if bytes.is_empty() || bytes.contains(&0) || bytes.len() > MAX_PATH_BYTES {
            return Err(refused("it is a symbolic link to no valid path"));
        }
        self.make(path, |place| symlink(target, place))
    }

    pub fn hard_link(&mut self, path: &Path, target: &Path) -> Result<()> {
        let real = self.locate(target)?;
        let is_linkable = self.kind(&real)?.is_some_and(|kind| !kind.is_dir() && !kind.is_char_device());
        if is_linkable && real == path {
            return Ok(());
        }
        if !is_linkable || real.starts_with(path) {
            let target = quoted(target.as_os_str().as_bytes());
            return Err(refused(format_args!(
                "it escapes the layer through a hard link to {target}, which is no file of that layer"
            )));
        }
        let original = self.root.join(real);
        self.make(path, |place| Ok(rustix::fs::linkat(CWD, &original, CWD, place, AtFlags::empty())?))
    }

    pub fn fifo(&mut self, path: &Path) -> Result<()> {
        self.make(path, |place| make_node(place, rustix::fs::FileType::Fifo))
    }

    /// Hides what lower layers have at `path`, and nothing of this layer.
    pub fn whiteout(&mut self, path: &Path) -> Result<()> {
        match self.kind(path)? {
            Some(kind) if kind.is_dir() => self.make_opaque(path),
            Some(_) => Ok(()),
            None => {
                self.make(path, |place| make_node(place, rustix::fs::FileType::CharacterDevice))?;
                // Or else overlayfs lists the whiteout itself, where no other layer adds to its folder.
                self.mark(path.parent().unwrap_or(path), "user.overlay.origin", b"")
            }
        }
    }

    pub fn make_opaque(&self, folder: &Path) -> Result<()> {
        self.mark(folder, "user.overlay.opaque", b"y")
    }

    pub fn set_attributes(&self, path: &Path, attributes: Attributes) -> Result<()> {
        let place = self.root.join(path);
        let time = Timespec { tv_sec: attributes.modified, tv_nsec: 0 };
        let times = Timestamps { last_access: time, last_modification: time };
        let set = || {
            if !fs::symlink_metadata(&place)?.is_symlink() {
                fs::set_permissions(&place, Permissions::from_mode(attributes.mode & MODE_BITS))?;
            }
            rustix::fs::utimensat(CWD, &place, &times, AtFlags::SYMLINK_NOFOLLOW)?;
            self.owner.map_or(Ok(()), |owner| lchown(&place, Some(owner), Some(owner)))
        };
        Ok(set().map_err(failed_to("set the mode and owner of", &place))?)
    }

    pub fn finish(self) -> Result<()> {
        self.folders.iter().rev().try_for_each(|(path, attributes)| self.set_attributes(path, *attributes))
    }

    fn mark(&self, folder: &Path, name: &str, value: &[u8]) -> Result<()> {
        let place = self.root.join(folder);
        let marked = rustix::fs::lsetxattr(&place, name, value, XattrFlags::empty());
        Ok(marked.map_err(io::Error::from).map_err(failed_to("set an extended attribute of", &place))?)
    }

    fn kind(&self, path: &Path) -> Result<Option<FileType>> {
        let place = self.root.join(path);
        match fs::symlink_metadata(&place) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            about => Ok(Some(about.map_err(failed_to("look at", &place))?.file_type())),
        }
    }

    /// A later entry replaces an earlier one, and is never written through it.
    fn make<T>(&mut self, path: &Path, create: impl Fn(&Path) -> io::Result<T>) -> Result<T> {
        if path.as_os_str().is_empty() {
            return Err(refused("it would replace the layer's root"));
        }
        let place = self.root.join(path);
        let made = match create(&place) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                let from_here = self.folders.range(path.to_owned()..).map(|(folder, _)| folder);
                let gone: Vec<_> = from_here.take_while(|folder| folder.starts_with(path)).cloned().collect();
                gone.iter().for_each(|folder| _ = self.folders.remove(folder));
                remove(&place).and_then(|()| create(&place))
            }
            made => made,
        };
        Ok(made.map_err(failed_to("create", &place))?)
    }
}

/// The only device ever made is number 0:0, which is no device but overlayfs's whiteout.
fn make_node(place: &Path, kind: rustix::fs::FileType) -> io::Result<()> {
    Ok(rustix::fs::mknodat(CWD, place, kind, Mode::empty(), 0)?)
}

fn check_length(path: &Path) -> Result<()> {
    let bytes = path.as_os_str().as_bytes();
    if bytes.len() > MAX_PATH_BYTES || bytes.contains(&0) || path.iter().any(|it| it.len() > MAX_NAME_BYTES) {
        return Err(refused("its name is too long, or not valid for a file"));
    }
    Ok(())
}

/// Removes a file or a tree, also one with folders that an ordinary user may not write to.
pub fn remove(path: &Path) -> io::Result<()> {
    if !fs::symlink_metadata(path)?.is_dir() {
        return fs::remove_file(path);
    }
    let mut folders = vec![path.to_owned()];
    while let Some(folder) = folders.pop() {
        _ = fs::set_permissions(&folder, Permissions::from_mode(0o700));
        for entry in fs::read_dir(&folder)? {
            let entry = entry?;
            if entry.file_type()?.is_dir() {
                folders.push(entry.path());
            }
        }
    }
    fs::remove_dir_all(path)
}
