//! Walks a tar stream from outside, in bounded memory.

use std::cell::Cell;
use std::ffi::OsStr;
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use super::compression::BUFFER_BYTES;
use super::error::{ImageError, Result, refused};
use crate::error::failed_to;

/// The library keeps an entry's long name and attributes in memory, however long they claim to be.
const MAX_HEADER_BYTES: u64 = 1 << 20;
const MAX_SHOWN_CHARS: usize = 200;

pub type Entry<'a, 'b> = tar::Entry<'a, Rationed<'b>>;

pub struct Rationed<'a> {
    source: &'a mut dyn Read,
    ration: &'a Cell<u64>,
}

impl Read for Rationed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.source.read(buffer)?;
        let left = self.ration.get().checked_sub(count as u64);
        self.ration.set(left.ok_or_else(|| io::Error::other("an entry's header is over 1 MiB"))?);
        Ok(count)
    }
}

/// Reads `source` to its very end, so that a sum over it is whole.
pub fn walk(source: &mut dyn Read, mut visit: impl FnMut(&mut Entry) -> Result<()>) -> Result<()> {
    let ration = Cell::new(MAX_HEADER_BYTES);
    let mut archive = tar::Archive::new(Rationed { source, ration: &ration });
    for entry in archive.entries().map_err(unreadable)? {
        let mut entry = entry.map_err(unreadable)?;
        ration.set(u64::MAX);
        if !entry.header().entry_type().is_pax_global_extensions() {
            visit(&mut entry)?;
        }
        io::copy(&mut entry, &mut io::sink()).map_err(unreadable)?;
        ration.set(MAX_HEADER_BYTES);
    }
    io::copy(source, &mut io::sink()).map(drop).map_err(unreadable)
}

/// Unlike `io::copy`, tells bad content from a failing disk.
pub fn copy(from: &mut impl Read, to: &mut impl Write, place: &Path) -> Result<u64> {
    let (mut buffer, mut size) = (vec![0; BUFFER_BYTES], 0);
    loop {
        match from.read(&mut buffer).map_err(unreadable)? {
            0 => return Ok(size),
            count => {
                to.write_all(&buffer[..count]).map_err(failed_to("write to", place))?;
                size += count as u64;
            }
        }
    }
}

pub fn unreadable(error: io::Error) -> ImageError {
    error.downcast().unwrap_or_else(|error| {
        // The library quotes the bytes that it could not read.
        let cause: String = error.to_string().escape_debug().take(MAX_SHOWN_CHARS).collect();
        refused(format_args!("it is not a whole tar file, plain or in gzip or zstd ({cause})"))
    })
}

/// A name as a path below the root, or `None` if it climbs out. Some builders start names with `/`.
pub fn below_root(name: &[u8]) -> Option<PathBuf> {
    let mut path = PathBuf::new();
    for part in Path::new(OsStr::from_bytes(name)).components() {
        match part {
            Component::Normal(part) => path.push(part),
            Component::ParentDir if !path.pop() => return None,
            _ => {}
        }
    }
    Some(path)
}

/// Text from outside, fit for a message.
pub fn quoted(text: impl AsRef<[u8]>) -> String {
    format!("{:?}", String::from_utf8_lossy(text.as_ref()).chars().take(MAX_SHOWN_CHARS).collect::<String>())
}
