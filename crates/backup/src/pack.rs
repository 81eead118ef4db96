//! Writes files into a backup. What vanishes meanwhile is passed over.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::Stat;
use tar::{EntryType, Header};

use crate::create::Made;
use crate::error::{Result, failed_to};
use crate::found::{Found, find, names_in};
use crate::layout::{Place, STATE, place_of};
use crate::stream::{
    CHECKSUM, CHECKSUM_BYTES, FORMAT, MANIFEST, MARK_PREFIX, MARKS, Manifest, Tally, kept_mode,
};

/// A restore must be able to name each path, and each level here takes a descriptor.
const MAX_PATH_BYTES: usize = 3072;
const MAX_DEPTH: usize = 256;
const LINK_FIELD_BYTES: usize = 100;

pub struct Packer<'a, W: Write> {
    tar: tar::Builder<W>,
    state: &'a Path,
    top: File,
    /// The first name of each file of the present tree that has several, by inode and time of change.
    linked: HashMap<(u64, i64, u64), PathBuf>,
    made: Made,
}

impl<'a, W: Write> Packer<'a, W> {
    pub fn begin(to: W, state: &'a Path) -> Result<Self> {
        let (mut tar, top) = (tar::Builder::new(to), File::open(state).map_err(failed_to("open", state))?);
        let manifest = Manifest { format: FORMAT, release: env!("CARGO_PKG_VERSION").into() };
        let text = serde_json::to_vec(&manifest).map_err(failed_to("back up", state))?;
        let written = tar.append_data(&mut own_header(text.len() as u64), MANIFEST, &text[..]);
        written.map_err(failed_to("back up", state))?;
        Ok(Self { tar, state, top, linked: HashMap::new(), made: Made::default() })
    }

    pub fn add_file(&mut self, path: &Path, file: &File) -> Result<()> {
        self.file(path, file, Some(0o600)).map_err(failed_to("back up", &self.state.join(path)))
    }

    pub fn add_top_files(&mut self, is_wanted: impl Fn(&str) -> bool) -> Result<()> {
        let top = self.top.try_clone().map_err(failed_to("open", self.state))?;
        let names = names_in(&top).map_err(failed_to("read", self.state))?;
        let is_file = |name: &&OsString| self.state.join(name).is_file();
        let wanted: Vec<_> =
            names.iter().filter(|it| it.to_str().is_some_and(&is_wanted)).filter(is_file).collect();
        wanted.into_iter().try_for_each(|name| self.add(&top, Path::new(name), None))
    }

    pub fn add_tree(&mut self, name: &str) -> Result<()> {
        let top = self.top.try_clone().map_err(failed_to("open", self.state))?;
        self.add(&top, Path::new(name), None)
    }

    /// A folder with only these of its entries, in this order.
    pub fn add_parts(&mut self, name: &str, parts: &[&str]) -> Result<()> {
        let top = self.top.try_clone().map_err(failed_to("open", self.state))?;
        self.add(&top, Path::new(name), Some(parts))
    }

    pub fn finish(mut self, tally: &Tally) -> Result<Made> {
        let mut end = || -> io::Result<()> {
            let mut header = own_header(CHECKSUM_BYTES);
            header.set_path(CHECKSUM)?;
            header.set_cksum();
            self.tar.get_mut().write_all(header.as_bytes())?;
            self.tar.get_mut().write_all(format!("{:\0<512}", tally.sum()).as_bytes())?;
            self.tar.finish()
        };
        end().map_err(failed_to("finish the backup of", self.state))?;
        Ok(self.made)
    }

    fn add(&mut self, parent: &File, path: &Path, parts: Option<&[&str]>) -> Result<()> {
        let place = self.state.join(path);
        if path.as_os_str().len() > MAX_PATH_BYTES || path.iter().count() > MAX_DEPTH {
            self.made.left_out.add(&place);
            return Ok(());
        }
        let found = match find(parent, path) {
            Ok(found) => found,
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            Err(error)
                if error.kind() == ErrorKind::PermissionDenied
                    && matches!(place_of(path), Some(Place::TreeTop | Place::InTree)) =>
            {
                self.made.left_out.add(&place);
                return Ok(());
            }
            Err(error) => return Err(failed_to("read", &place)(error)),
        };
        let written = match &found {
            Found::File(file) => self.file(path, file, None),
            Found::Folder(folder) => self.folder(path, folder),
            Found::Link(about, target) => self.link(path, header(about, EntryType::Symlink), target),
            Found::Node(about, kind) => {
                self.tar.append_data(&mut header(about, *kind), named(path), io::empty())
            }
            Found::Nothing => Ok(()),
        };
        written.map_err(failed_to("back up", &place))?;
        let Found::Folder(folder) = found else {
            return Ok(());
        };
        let names = match parts {
            Some(parts) => parts.iter().map(OsString::from).collect(),
            None => names_in(&folder).map_err(failed_to("read", &place))?,
        };
        names.iter().try_for_each(|name| self.add(&folder, &path.join(name), None))
    }

    fn folder(&mut self, path: &Path, folder: &File) -> io::Result<()> {
        if place_of(path) == Some(Place::TreeTop) {
            self.linked.clear();
        }
        let marks = MARKS.into_iter().filter_map(|mark| {
            let mut value = [0; 1];
            let length = rustix::fs::fgetxattr(folder, mark, &mut value[..]).ok()?;
            // Running code may mark a volume's folders with anything, such as the end of a line.
            let value = [&b""[..], &b"y"[..]].into_iter().find(|known| **known == value[..length])?;
            Some((format!("{MARK_PREFIX}{mark}"), value))
        });
        let marks: Vec<_> = marks.collect();
        self.tar.append_pax_extensions(marks.iter().map(|(name, value)| (name.as_str(), *value)))?;
        self.tar.append_data(
            &mut header(&rustix::fs::fstat(folder)?, EntryType::Directory),
            named(path),
            io::empty(),
        )
    }

    fn file(&mut self, path: &Path, file: &File, mode: Option<u32>) -> io::Result<()> {
        let about = rustix::fs::fstat(file)?;
        let is_in_tree = place_of(path) == Some(Place::InTree);
        if about.st_nlink > 1 && is_in_tree {
            let identity = (about.st_ino, about.st_ctime, about.st_ctime_nsec);
            if let Some(first) = self.linked.get(&identity).cloned() {
                return self.link(path, header(&about, EntryType::Link), &named(&first));
            }
            self.linked.insert(identity, path.into());
        }
        let (mut header, size) = (header(&about, EntryType::Regular), about.st_size.unsigned_abs());
        header.set_size(size);
        mode.into_iter().for_each(|mode| header.set_mode(mode));
        // The header has promised this size, whatever becomes of the file.
        self.tar.append_data(&mut header, named(path), file.chain(io::repeat(0)).take(size))?;
        let version = |it: &Stat| (it.st_size, it.st_mtime, it.st_mtime_nsec);
        if is_in_tree && version(&rustix::fs::fstat(file)?) != version(&about) {
            self.made.changed.add(&self.state.join(path));
        }
        self.made.files += 1;
        self.made.bytes += size;
        Ok(())
    }

    fn link(&mut self, path: &Path, mut header: Header, target: &Path) -> io::Result<()> {
        if target.as_os_str().len() > LINK_FIELD_BYTES {
            return self.tar.append_link(&mut header, named(path), target);
        }
        // The library would tidy the target.
        header.set_link_name_literal(target.as_os_str().as_bytes())?;
        self.tar.append_data(&mut header, named(path), io::empty())
    }
}

fn named(path: &Path) -> PathBuf {
    Path::new(STATE).join(path)
}

/// Owners are not kept: a restore works them out for its own machine.
fn header(about: &Stat, kind: EntryType) -> Header {
    let mut header = own_header(0);
    header.set_entry_type(kind);
    header.set_mode(kept_mode(about.st_mode, kind));
    header.set_mtime(about.st_mtime.try_into().unwrap_or_default());
    header
}

fn own_header(size: u64) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(EntryType::Regular);
    header.set_size(size);
    header.set_mode(0o600);
    header.set_uid(0);
    header.set_gid(0);
    _ = (header.set_device_major(0), header.set_device_minor(0));
    header
}
