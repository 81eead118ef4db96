//! Writes beneath a folder that somebody else may write to as well.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::path::{Component, Path};

use rustix::fs::{AtFlags, Mode, OFlags};
use rustix::io::Errno;

use crate::error::{Result, failed_to};
use crate::{disk, unpack};

const NO_LINK: OFlags = OFlags::NOFOLLOW.union(OFlags::CLOEXEC);
const FOLDER_MODE: Mode = Mode::from_raw_mode(0o755);

/// An open folder. Paths within it are relative, and no link is followed on the way along them. Any user may
/// read what it makes.
#[derive(Debug)]
pub struct Folder(OwnedFd);

impl Folder {
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self(rustix::fs::open(path, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?))
    }

    /// Makes those on the way that are missing.
    pub fn folder(&self, path: &Path) -> io::Result<Self> {
        self.walk(path, |parent, name| match parent.make(name) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => parent.enter(name),
            made => made,
        })
    }

    /// Fails if anything is there already.
    pub fn create_folder(&self, path: &Path) -> io::Result<Self> {
        let (parent, name) = self.parent_of(path)?;
        parent.make(name)
    }

    /// Fails if anything is there already.
    pub fn create_file(&self, path: &Path, executable: bool) -> io::Result<File> {
        let (parent, name) = self.parent_of(path)?;
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | NO_LINK;
        let file = File::from(rustix::fs::openat(&parent.0, name, flags, Mode::RUSR | Mode::WUSR)?);
        file.set_permissions(disk::mode(executable))?;
        Ok(file)
    }

    pub fn create_link(&self, path: &Path, target: &str) -> io::Result<()> {
        let (parent, name) = self.parent_of(path)?;
        Ok(rustix::fs::symlinkat(target, &parent.0, name)?)
    }

    /// Refuses all but a plain file.
    pub fn open_file(&self, path: &Path) -> io::Result<File> {
        let (parent, name) = self.parent_of(path)?;
        let file =
            File::from(rustix::fs::openat(&parent.0, name, OFlags::NONBLOCK | NO_LINK, Mode::empty())?);
        if file.metadata()?.is_file() { Ok(file) } else { Err(io::Error::other("it is not a plain file")) }
    }

    pub fn contains(&self, path: &Path) -> bool {
        let stat = |(parent, name): (Self, _)| rustix::fs::statat(&parent.0, name, AtFlags::SYMLINK_NOFOLLOW);
        self.parent_of(path).map(stat).is_ok_and(|about| about.is_ok())
    }

    pub fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let ((from_parent, from), (to_parent, to)) = (self.parent_of(from)?, self.parent_of(to)?);
        Ok(rustix::fs::renameat(&from_parent.0, from, &to_parent.0, to)?)
    }

    /// Makes `path` a folder if `unpack` is set and `content` is a zip, else a single file. Flushes nothing.
    pub fn materialize(&self, path: &Path, mut content: File, unpack: bool) -> Result<()> {
        if unpack && unpack::is_zip(&content).map_err(failed_to("read the content of", path))? {
            let root = self.create_folder(path).map_err(failed_to("create", path))?;
            return unpack::extract(content, &root, path, unpack::LIMITS).map(drop);
        }
        let mut file = self.create_file(path, false).map_err(failed_to("create", path))?;
        io::copy(&mut content, &mut file).map(drop).map_err(failed_to("write", path))
    }

    fn parent_of<'a>(&self, path: &'a Path) -> io::Result<(Self, &'a OsStr)> {
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(Errno::INVAL)?;
        Ok((self.walk(parent, Self::enter)?, name))
    }

    fn walk(&self, path: &Path, step: impl Fn(&Self, &OsStr) -> io::Result<Self>) -> io::Result<Self> {
        path.components().try_fold(Self(self.0.try_clone()?), |folder, part| match part {
            Component::Normal(name) => step(&folder, name),
            _ => Err(io::Error::new(ErrorKind::InvalidInput, "the path leaves its folder")),
        })
    }

    fn enter(&self, name: &OsStr) -> io::Result<Self> {
        Ok(Self(rustix::fs::openat(&self.0, name, OFlags::DIRECTORY | NO_LINK, Mode::empty())?))
    }

    fn make(&self, name: &OsStr) -> io::Result<Self> {
        rustix::fs::mkdirat(&self.0, name, FOLDER_MODE)?;
        let made = self.enter(name)?;
        rustix::fs::fchmod(&made.0, FOLDER_MODE)?;
        Ok(made)
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn nothing_is_read_or_written_through_a_link() {
        let (top, elsewhere) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        fs::write(elsewhere.path().join("kept"), "kept").unwrap();
        symlink(elsewhere.path(), top.path().join("folder")).unwrap();
        symlink(elsewhere.path().join("new"), top.path().join("file")).unwrap();
        let folder = Folder::open(top.path()).unwrap();

        assert!(folder.folder("folder/new".as_ref()).is_err());
        assert!(folder.open_file("folder/kept".as_ref()).is_err());
        for path in ["file", "folder/new", "../new", "/new"] {
            assert!(folder.create_file(path.as_ref(), false).is_err(), "{path}");
        }
        assert_eq!(fs::read_dir(elsewhere.path()).unwrap().count(), 1);
        folder.folder("a/b".as_ref()).unwrap().create_file("c".as_ref(), false).unwrap();
        assert!(top.path().join("a/b/c").is_file());
    }
}
