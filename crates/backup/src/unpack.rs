//! Fills a folder from a backup's entries, and trusts none of them.
//!
//! Nobody else can reach the folder. An entry goes only into a folder that an earlier one made, and replaces
//! nothing, so no link is ever followed.

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt, lchown, symlink};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, FileType, Mode, Timespec, Timestamps, XattrFlags};
use tar::{Entry, EntryType};

use crate::error::{Error, Result, damaged, failed_to};
use crate::layout::{Place, STATE, place_of};
use crate::stream::{MARK_PREFIX, MARKS, kept_mode};

/// Users and groups. `None` leaves a file to this process.
#[derive(Clone, Copy, Default)]
pub struct Owners {
    pub server: Option<(u32, u32)>,
    /// Of volumes and layers.
    pub trees: Option<(u32, u32)>,
}

#[derive(Clone, Copy)]
struct Attributes {
    mode: u32,
    modified: i64,
}

pub struct Unpacker {
    top: PathBuf,
    owners: Owners,
    /// Their attributes come last, since a folder may be read-only.
    folders: BTreeMap<PathBuf, Attributes>,
    buffer: Vec<u8>,
}

impl Unpacker {
    pub fn new(top: PathBuf, owners: Owners) -> Self {
        Self { top, owners, folders: BTreeMap::new(), buffer: vec![0; 128 << 10] }
    }

    pub fn add(&mut self, name: &Path, entry: &mut Entry<impl Read>) -> Result<()> {
        let refused = |why| Error::Refused { entry: name.into(), why };
        let (path, place) =
            self.locate(name).ok_or_else(|| refused("its path leads out of the backup's folders"))?;
        let (header, on_disk) = (entry.header(), self.top.join(path));
        let attributes = Attributes {
            mode: kept_mode(header.mode().map_err(damaged)?, header.entry_type()),
            modified: header.mtime().map_err(damaged)?.try_into().unwrap_or_default(),
        };
        let target = entry.link_name().map_err(damaged)?.unwrap_or_default().into_owned();
        let unmade = |error: io::Error| match error.kind() {
            ErrorKind::AlreadyExists => refused("an earlier one has the same path"),
            _ => failed_to("restore", name)(error),
        };
        // The only device ever made is number 0:0, which is no device but overlayfs's whiteout.
        let node = |kind| rustix::fs::mknodat(CWD, &on_disk, kind, Mode::empty(), 0).map_err(io::Error::from);
        match (entry.header().entry_type(), place) {
            (EntryType::Directory, _) => {
                DirBuilder::new().mode(0o700).create(&on_disk).map_err(unmade)?;
                self.folders.insert(path.into(), attributes);
                return mark(&on_disk, name, entry);
            }
            (EntryType::Regular, _) => {
                let file = File::options().write(true).create_new(true).mode(0o600).open(&on_disk);
                self.copy(entry, file.map_err(unmade)?, name)?;
            }
            (EntryType::Symlink, Place::InTree) => symlink(&target, &on_disk).map_err(unmade)?,
            (EntryType::Symlink, Place::BuildRecord) if names_a_blob(&target) => {
                symlink(&target, &on_disk).map_err(unmade)?;
            }
            (EntryType::Link, Place::InTree) => {
                let original = self.locate(&target).filter(|(_, place)| *place == Place::InTree);
                let original = original.map(|(path, _)| self.top.join(path));
                let original = original.filter(|it| fs::symlink_metadata(it).is_ok_and(|it| it.is_file()));
                let original =
                    original.ok_or_else(|| refused("it is a hard link to no file of a volume or layer"))?;
                return fs::hard_link(original, &on_disk).map_err(unmade);
            }
            (EntryType::Fifo, Place::InTree) => node(FileType::Fifo).map_err(unmade)?,
            (EntryType::Char, Place::InTree) => node(FileType::CharacterDevice).map_err(unmade)?,
            _ => return Err(refused("no link or special file belongs there")),
        }
        self.set_attributes(path, attributes).map_err(failed_to("restore", name))
    }

    pub fn finish(self) -> Result<()> {
        let mut deepest_first = self.folders.iter().rev();
        deepest_first
            .try_for_each(|(path, it)| self.set_attributes(path, *it).map_err(failed_to("restore", path)))
    }

    /// The path within `state`, if its folder has been made.
    fn locate<'a>(&self, name: &'a Path) -> Option<(&'a Path, Place)> {
        let path = name.strip_prefix(STATE).ok()?;
        let (place, parent) = (place_of(path)?, path.parent()?);
        (parent.as_os_str().is_empty() || self.folders.contains_key(parent)).then_some((path, place))
    }

    /// Unlike `io::copy`, tells bad content from a failing disk.
    fn copy(&mut self, from: &mut impl Read, mut to: File, name: &Path) -> Result<()> {
        loop {
            match from.read(&mut self.buffer).map_err(damaged)? {
                0 => return Ok(()),
                count => to.write_all(&self.buffer[..count]).map_err(failed_to("restore", name))?,
            }
        }
    }

    fn set_attributes(&self, path: &Path, Attributes { mode, modified }: Attributes) -> io::Result<()> {
        let (on_disk, time) = (self.top.join(path), Timespec { tv_sec: modified, tv_nsec: 0 });
        if !fs::symlink_metadata(&on_disk)?.is_symlink() {
            fs::set_permissions(&on_disk, Permissions::from_mode(mode))?;
        }
        let times = Timestamps { last_access: time, last_modification: time };
        rustix::fs::utimensat(CWD, &on_disk, &times, AtFlags::SYMLINK_NOFOLLOW)?;
        let is_of_tree = matches!(place_of(path), Some(Place::TreeTop | Place::InTree));
        let owner = if is_of_tree { self.owners.trees } else { self.owners.server };
        match owner.map_or(Ok(()), |(user, group)| lchown(&on_disk, Some(user), Some(group))) {
            // The root of a user namespace may lack that user, as the server then does.
            Err(error) if error.kind() == ErrorKind::InvalidInput => Ok(()),
            given => given,
        }
    }
}

fn mark(folder: &Path, name: &Path, entry: &mut Entry<impl Read>) -> Result<()> {
    for extension in entry.pax_extensions().map_err(damaged)?.into_iter().flatten() {
        let extension = extension.map_err(damaged)?;
        let mark = extension.key().ok().and_then(|key| key.strip_prefix(MARK_PREFIX));
        if let Some(mark) = mark.filter(|mark| MARKS.contains(mark)) {
            let marked = rustix::fs::lsetxattr(folder, mark, extension.value_bytes(), XattrFlags::empty());
            marked.map_err(failed_to("set an extended attribute of", name))?;
        }
    }
    Ok(())
}

fn names_a_blob(target: &Path) -> bool {
    let sum = target.to_str().and_then(|target| target.strip_prefix("../blobs/"));
    sum.is_some_and(|sum| sum.bytes().all(|byte| byte.is_ascii_hexdigit()))
}
