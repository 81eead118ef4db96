//! Where a backup goes.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Mode, OFlags};
use tempfile::TempPath;

use crate::error::{Error, Result, failed_to};

pub enum Output<'a> {
    /// Appears whole or not at all, for its owner alone.
    File(&'a Path),
    Stream(&'a mut dyn Write),
}

/// A file on its way to `place`.
pub(crate) struct Draft {
    pub file: File,
    pub folder: PathBuf,
    place: PathBuf,
    /// It has none where the file system allows that, so that not even a kill leaves it behind.
    name: Option<TempPath>,
}

impl Draft {
    pub fn new(place: &Path, state: &Path) -> Result<Self> {
        let refuse = |why| Err(Error::BadOutput { path: place.into(), why });
        let place = std::path::absolute(place).map_err(failed_to("find", place))?;
        if fs::symlink_metadata(&place).is_ok_and(|about| !about.is_file()) {
            return refuse("it is not a plain file; name one, or - for standard output");
        }
        let Some(folder) = place.parent().and_then(|folder| folder.canonicalize().ok()) else {
            return refuse("its folder does not exist");
        };
        if state.canonicalize().is_ok_and(|state| folder.starts_with(state)) {
            return refuse("it lies in what is backed up; name a file elsewhere");
        }
        let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
        let (file, name) = match rustix::fs::open(&folder, flags, Mode::RUSR | Mode::WUSR) {
            Ok(nameless) => (nameless.into(), None),
            Err(_) => {
                let named =
                    tempfile::NamedTempFile::new_in(&folder).map_err(failed_to("write to", &folder))?;
                let (file, name) = named.into_parts();
                (file, Some(name))
            }
        };
        Ok(Self { file, folder, place, name })
    }

    pub fn finish(self) -> Result<()> {
        let Self { file, folder, place, name } = self;
        let link = |name: &Path| {
            let own = format!("/proc/self/fd/{}", file.as_raw_fd());
            rustix::fs::linkat(CWD, own, CWD, name, AtFlags::SYMLINK_FOLLOW).map_err(io::Error::from)
        };
        let finish = || -> io::Result<()> {
            file.sync_all()?;
            let name = match name {
                Some(name) => name,
                None => tempfile::Builder::new().make_in(&folder, link)?.into_temp_path(),
            };
            name.persist(&place)?;
            File::open(&folder)?.sync_all()
        };
        finish().map_err(failed_to("write", &place))
    }
}
