//! Reads what is new in the files beneath a folder that a container writes to. It follows no link.

use std::collections::HashMap;
use std::ffi::CStr;
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

use rustix::fs::{AtFlags, Dir, FileType, Mode, OFlags};
use rustix::io::Errno;

use crate::LineWriter;

pub const MAX_FOLDERS: usize = 32;
const MAX_FILES: usize = 64;
const MAX_ENTRIES: usize = 1024;
/// Of one file in one pass. The log would not keep more.
const MAX_READ: u64 = 1 << 20;
const READ_ONLY: OFlags = OFlags::NOFOLLOW.union(OFlags::NONBLOCK).union(OFlags::CLOEXEC);

/// By inode, so that a file that is rotated is not read again.
#[derive(Default)]
pub struct Tails(HashMap<u64, Tail>);

struct Tail {
    file: File,
    offset: u64,
    log: LineWriter,
}

impl Tails {
    /// `watch` is shown each folder before that is read. Fails if something had to be left out.
    pub fn catch_up(
        &mut self,
        top: &Path,
        watch: impl Fn(&OwnedFd) -> io::Result<()>,
        log: impl Fn() -> LineWriter,
    ) -> io::Result<()> {
        // Before new files, which may be the successors of these.
        self.0.retain(|_, tail| tail.read());
        let found = self.find(top, watch, log);
        self.0.retain(|_, tail| tail.read());
        found
    }

    fn find(
        &mut self,
        top: &Path,
        watch: impl Fn(&OwnedFd) -> io::Result<()>,
        log: impl Fn() -> LineWriter,
    ) -> io::Result<()> {
        let mut folders = vec![rustix::fs::open(top, READ_ONLY, Mode::empty())?];
        let (mut folder_count, mut entry_count, mut is_whole, mut forbidden) = (1, 0, true, None);
        while let Some(folder) = folders.pop() {
            watch(&folder)?;
            let entries = Dir::read_from(&folder)?.map_while(Result::ok);
            for entry in entries.take(MAX_ENTRIES.saturating_sub(entry_count)) {
                entry_count += 1;
                let name = entry.file_name();
                let about = rustix::fs::statat(&folder, name, AtFlags::SYMLINK_NOFOLLOW).ok();
                let Some(about) = about.filter(|it| is_wanted(name) && !self.0.contains_key(&it.st_ino))
                else {
                    continue;
                };
                let mut open = |flags| {
                    let opened = rustix::fs::openat(&folder, name, READ_ONLY | flags, Mode::empty());
                    if opened.as_ref().err() == Some(&Errno::ACCESS) {
                        forbidden = Some(name.to_owned());
                    }
                    opened.ok()
                };
                match FileType::from_raw_mode(about.st_mode) {
                    FileType::Directory if folder_count < MAX_FOLDERS => {
                        folder_count += 1;
                        folders.extend(open(OFlags::DIRECTORY));
                    }
                    FileType::RegularFile if self.0.len() < MAX_FILES => {
                        let tail =
                            |file: OwnedFd| (about.st_ino, Tail { file: file.into(), offset: 0, log: log() });
                        self.0.extend(open(OFlags::empty()).map(tail));
                    }
                    FileType::Directory | FileType::RegularFile => is_whole = false,
                    _ => {}
                }
            }
        }
        if let Some(name) = forbidden {
            return Err(io::Error::other(format!("{name:?} may not be read; make it readable by all users")));
        }
        if is_whole && entry_count < MAX_ENTRIES {
            return Ok(());
        }
        Err(io::Error::other(format!("only {MAX_FILES} files in {MAX_FOLDERS} folders are read")))
    }
}

/// A packed file holds lines that were read before it was rotated.
fn is_wanted(name: &CStr) -> bool {
    !name.to_bytes().starts_with(b".") && !name.to_bytes().ends_with(b".gz")
}

impl Tail {
    /// Returns false once the file has been deleted.
    fn read(&mut self) -> bool {
        let Ok(about) = self.file.metadata() else { return false };
        let was_truncated = about.len() < self.offset;
        let start = if was_truncated { 0 } else { self.offset }.max(about.len().saturating_sub(MAX_READ));
        let mut new = vec![0; (about.len() - start) as usize];
        let length = self.file.read_at(&mut new, start).unwrap_or(0);
        if length > 0 {
            self.log.write(&new[..length]);
        }
        self.offset = start + length as u64;
        about.nlink() > 0
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::Log;

    #[test]
    fn each_line_is_read_once_across_rotation_and_truncation_and_no_link_is_followed() {
        let (top, elsewhere) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let (log, mut tails, path) = (Log::default(), Tails::default(), |name| top.path().join(name));
        let mut catch_up =
            || tails.catch_up(top.path(), |_| Ok(()), || LineWriter::new(log.clone(), "a")).unwrap();
        fs::write(elsewhere.path().join("secret"), "secret\n").unwrap();
        std::os::unix::fs::symlink(elsewhere.path(), path("folder")).unwrap();
        std::os::unix::fs::symlink(elsewhere.path().join("secret"), path("file")).unwrap();

        fs::write(path("app.log"), "first\n").unwrap();
        catch_up();
        fs::rename(path("app.log"), path("app.log.1")).unwrap();
        fs::write(path("app.log"), "second\n").unwrap();
        catch_up();
        fs::write(path("app.log"), "last\n").unwrap();
        catch_up();
        assert_eq!(log.text(100), "first\nsecond\nlast\n");
    }
}
