//! Turns what a build made into a blob.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Seek, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use hearth_model::Digest;
use tar::EntryType;
use zip::write::SimpleFileOptions;
use zip::{DateTime, ZipWriter};

use crate::error::{Refusal, Result, failed_to};
use crate::unpack::{LIMITS, Limits};
use crate::{Store, paths};

/// Someone is waiting for the build, and the archive seldom leaves this machine.
const FASTEST_COMPRESSION: i64 = 1;

/// What a file or folder holds, in order. No link is followed, since untrusted code made it.
#[derive(Debug, Default)]
pub struct Listing {
    entries: Vec<Entry>,
    bytes: u64,
    /// What an archive cannot hold: devices, odd names, and links that lead outside.
    pub left_out: Vec<PathBuf>,
}

#[derive(Debug)]
struct Entry {
    name: String,
    path: PathBuf,
    kind: Kind,
}

#[derive(Debug)]
enum Kind {
    Folder,
    File { executable: bool },
    Link(String),
}

impl Listing {
    /// `path` gets `name` in the archive. A folder with an empty name is the archive's top.
    pub fn of(path: &Path, name: &str) -> Result<Self> {
        let mut listing = Self::default();
        listing.add(path.to_owned(), name.into(), LIMITS)?;
        Ok(listing)
    }

    /// The ordinary files, each by its name in the archive and its place on disk.
    pub fn files(&self) -> impl Iterator<Item = (&str, &Path)> {
        let files = self.entries.iter().filter(|entry| matches!(entry.kind, Kind::File { .. }));
        files.map(|entry| (entry.name.as_str(), entry.path.as_path()))
    }

    /// The names of all but the folders.
    pub(crate) fn leaves(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().filter(|entry| !matches!(entry.kind, Kind::Folder)).map(|entry| &*entry.name)
    }

    fn add(&mut self, path: PathBuf, relative: PathBuf, limits: Limits) -> Result<()> {
        let about = fs::symlink_metadata(&path).map_err(failed_to("read", &path))?;
        let name = relative.to_str().filter(|name| !name.contains('\\') && paths::entry_path(name).is_ok());
        let kind = if about.is_dir() {
            Some(Kind::Folder)
        } else if about.is_file() {
            Some(Kind::File { executable: about.permissions().mode() & 0o111 != 0 })
        } else {
            let target =
                fs::read_link(&path).ok().and_then(|target| target.into_os_string().into_string().ok());
            target.filter(|target| paths::check_link(&relative, target).is_ok()).map(Kind::Link)
        };
        let Some((name, kind)) = name.zip(kind) else {
            self.left_out.push(relative);
            return Ok(());
        };
        self.bytes += if about.is_dir() { 0 } else { about.len() };
        if self.bytes > limits.bytes {
            return Err(Refusal::TooLarge(limits.bytes).into());
        }
        if self.entries.len() + self.left_out.len() >= limits.entries {
            return Err(Refusal::TooManyEntries(limits.entries).into());
        }
        if !name.is_empty() {
            self.entries.push(Entry { name: name.to_owned(), path: path.clone(), kind });
        }
        if about.is_dir() {
            let children = fs::read_dir(&path).and_then(|all| all.map(|it| Ok(it?.file_name())).collect());
            let mut children: Vec<_> = children.map_err(failed_to("read", &path))?;
            children.sort();
            children.iter().try_for_each(|child| self.add(path.join(child), relative.join(child), limits))?;
        }
        Ok(())
    }

    fn write_zip(&self, file: &File) -> io::Result<()> {
        let mut zip = ZipWriter::new(BufWriter::new(file));
        self.add_to(&mut zip)?;
        zip.finish()?.into_inner()?.rewind()
    }

    pub(crate) fn add_to(&self, zip: &mut ZipWriter<BufWriter<&File>>) -> io::Result<()> {
        let options = SimpleFileOptions::default().last_modified_time(DateTime::DEFAULT);
        for Entry { name, path, kind } in &self.entries {
            match kind {
                Kind::Folder => zip.add_directory(name, options)?,
                Kind::Link(target) => zip.add_symlink(name, target, options)?,
                Kind::File { executable } => {
                    let options = options.unix_permissions(crate::disk::mode(*executable).mode());
                    zip.start_file(name, options.compression_level(Some(FASTEST_COMPRESSION)))?;
                    io::copy(&mut open_as_long_as_it_says(path)?, zip)?;
                }
            }
        }
        Ok(())
    }

    /// Its bytes depend only on names, contents and execute bits, and on the user and group `owner`.
    pub(crate) fn write_tar(&self, to: impl Write, owner: u32) -> io::Result<()> {
        let mut tar = tar::Builder::new(to);
        for Entry { name, path, kind } in &self.entries {
            let mut header = tar::Header::new_gnu();
            header.set_uid(owner.into());
            header.set_gid(owner.into());
            header.set_mtime(0);
            header.set_size(0);
            header.set_mode(crate::disk::mode(!matches!(kind, Kind::File { executable: false })).mode());
            match kind {
                Kind::Folder => {
                    header.set_entry_type(EntryType::Directory);
                    tar.append_data(&mut header, name, io::empty())?;
                }
                Kind::Link(target) => {
                    header.set_entry_type(EntryType::Symlink);
                    tar.append_link(&mut header, name, target)?;
                }
                Kind::File { .. } => {
                    let content = open_as_long_as_it_says(path)?;
                    header.set_entry_type(EntryType::Regular);
                    header.set_size(content.limit());
                    tar.append_data(&mut header, name, content)?;
                }
            }
        }
        tar.into_inner()?.flush()
    }
}

impl Store {
    /// Stores a zip whose bytes depend only on names, contents and execute bits.
    pub fn put_zip(&self, listing: &Listing) -> Result<Digest> {
        let folder = self.temporaries();
        let zip = tempfile::tempfile_in(folder).map_err(failed_to("create a file in", folder))?;
        listing.write_zip(&zip).map_err(failed_to("write a zip in", folder))?;
        self.put_from(zip)
    }

    pub fn put_file(&self, path: &Path) -> Result<Digest> {
        self.put_from(open_as_long_as_it_says(path).map_err(failed_to("open", path))?)
    }

    pub(crate) fn put_from(&self, mut file: impl Read) -> Result<Digest> {
        let mut writer = self.writer()?;
        io::copy(&mut file, &mut writer).map_err(failed_to("write to", self.temporaries()))?;
        writer.finish()
    }
}

/// In a pod, the builder could by now have put a link here. The reader's own files in `/proc` say that
/// they are empty.
fn open_as_long_as_it_says(path: &Path) -> io::Result<io::Take<File>> {
    let file = File::open(path)?;
    let length = file.metadata()?.len();
    Ok(file.take(length))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Error;

    #[test]
    fn size_and_entries_are_capped() {
        let folder = tempfile::tempdir().unwrap();
        ["a", "b"].iter().for_each(|name| fs::write(folder.path().join(name), "12").unwrap());
        let refusal = |limits| match Listing::default().add(folder.path().into(), "".into(), limits) {
            Err(Error::Refused(refusal)) => refusal,
            other => panic!("{other:?}"),
        };
        assert_eq!(refusal(Limits { bytes: 3, ..LIMITS }), Refusal::TooLarge(3));
        assert_eq!(refusal(Limits { entries: 1, ..LIMITS }), Refusal::TooManyEntries(1));
    }
}
