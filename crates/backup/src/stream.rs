//! The frame of a backup: a tar in gzip, of `hearth-backup.json`, then `state/...`, and last `checksum`.
//!
//! That holds the SHA-256 sum, in hexadecimal, of every byte of the tar before its own content.

use std::cell::{Cell, RefCell};
use std::io::{self, Read, Write};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

pub const FORMAT: u64 = 1;
pub const MANIFEST: &str = "hearth-backup.json";
pub const CHECKSUM: &str = "checksum";
pub const CHECKSUM_BYTES: u64 = 64;
/// The extended attributes that a layer's folders have, as tar names them.
pub const MARKS: [&str; 2] = ["user.overlay.opaque", "user.overlay.origin"];
pub const MARK_PREFIX: &str = "SCHILY.xattr.";

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    pub format: u64,
    #[serde(default)]
    pub release: String,
}

/// What has passed through a [`Summed`], which the tar library owns.
#[derive(Default)]
pub struct Tally {
    hasher: RefCell<Sha256>,
    /// How much more may be read, if that is bounded.
    pub ration: Cell<Option<u64>>,
}

pub struct Summed<'a, T>(pub T, pub &'a Tally);

impl Tally {
    pub fn sum(&self) -> String {
        self.hasher.borrow().clone().finalize().iter().map(|byte| format!("{byte:02x}")).collect()
    }
}

impl<W: Write> Write for Summed<'_, W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.0.write(bytes)?;
        self.1.hasher.borrow_mut().update(&bytes[..count]);
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl<R: Read> Read for Summed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        self.1.hasher.borrow_mut().update(&buffer[..count]);
        if let Some(ration) = self.1.ration.get() {
            let left =
                ration.checked_sub(count as u64).ok_or_else(|| io::Error::other("a header is too long"))?;
            self.1.ration.set(Some(left));
        }
        Ok(count)
    }
}

/// Nothing is to run as another user or group. On a folder, setgid only passes its group on to new files.
pub fn kept_mode(mode: u32, kind: tar::EntryType) -> u32 {
    mode & if kind.is_dir() { 0o3777 } else { 0o1777 }
}
