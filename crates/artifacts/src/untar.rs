//! Turns a tar file into a folder, by the rules that hold for a zip.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tar::EntryType;

use crate::error::{Error, Refusal, Result};
use crate::unpack::{Limits, Tree};
use crate::{Folder, paths};

/// Twice what `xz -9` needs.
const MAX_XZ_MEMORY_KIB: u32 = 130 << 10;
/// The library reads long names and extended headers whole, on its way to an entry.
const MAX_HEADER_BYTES: u64 = 1 << 20;

/// Fills `folder`, which errors call `root`.
pub fn extract(tar: File, folder: &Folder, root: &Path, limits: Limits) -> Result<()> {
    let allowance = Cell::new(MAX_HEADER_BYTES);
    let mut archive =
        tar::Archive::new(Rationed { source: decompress(tar).map_err(unreadable)?, allowance: &allowance });
    let mut tree = Tree::new(folder, root, limits, Refusal::UnreadableTar);
    for (index, entry) in archive.entries().map_err(unreadable)?.enumerate() {
        let mut entry = entry.map_err(unreadable)?;
        if index >= limits.entries {
            return Err(Refusal::TooManyEntries(limits.entries).into());
        }
        let name = text(&entry.path_bytes())?;
        let target = text(&entry.link_name_bytes().unwrap_or_default())?;
        match (paths::entry_path(&name)?, entry.header().entry_type()) {
            (None, _) | (_, EntryType::XGlobalHeader) => {}
            (Some(path), EntryType::Directory) => tree.add_folders(&path)?,
            (Some(path), EntryType::Symlink) => tree.add_link(path, target)?,
            (Some(path), EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse) => {
                let executable = entry.header().mode().is_ok_and(is_executable);
                allowance.set(u64::MAX);
                tree.add_file(path, executable, entry.size(), &mut entry)?;
            }
            // A zip has no hard links, so each becomes a copy.
            (Some(path), EntryType::Link) => {
                let original = paths::entry_path(&target)?.and_then(|it| folder.open_file(&it).ok());
                let found = original.and_then(|file| Some((file.metadata().ok()?, file)));
                let (about, mut file) = found.ok_or(Refusal::Special(name))?;
                tree.add_file(path, is_executable(about.permissions().mode()), about.len(), &mut file)?;
            }
            _ => return Err(Refusal::Special(name).into()),
        }
        allowance.set(MAX_HEADER_BYTES);
    }
    // The compressed stream's own checksum comes after the last entry.
    io::copy(&mut archive.into_inner(), &mut io::sink()).map_err(unreadable)?;
    tree.finish().map(drop)
}

/// The first bytes decide.
fn decompress(file: File) -> io::Result<Box<dyn Read>> {
    let mut source = BufReader::new(file);
    Ok(match source.fill_buf()? {
        [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(source)),
        [b'B', b'Z', b'h', b'1'..=b'9', ..] => Box::new(bzip2::bufread::MultiBzDecoder::new(source)),
        [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => {
            Box::new(lzma_rust2::XzReader::new_mem_limit(source, true, MAX_XZ_MEMORY_KIB))
        }
        _ => Box::new(source),
    })
}

/// Bounds what is read between the contents of two files.
struct Rationed<'a> {
    source: Box<dyn Read>,
    allowance: &'a Cell<u64>,
}

impl Read for Rationed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.source.read(buffer)?;
        let left = self.allowance.get().checked_sub(length as u64);
        self.allowance.set(left.ok_or_else(|| io::Error::other("too much of it belongs to no file"))?);
        Ok(length)
    }
}

fn is_executable(mode: u32) -> bool {
    mode & 0o111 != 0
}

fn text(name: &[u8]) -> Result<String> {
    let invalid = |_| Refusal::InvalidName(String::from_utf8_lossy(name).chars().take(255).collect());
    Ok(str::from_utf8(name).map_err(invalid)?.to_owned())
}

/// The library quotes the bytes that it took for a header.
fn unreadable(cause: io::Error) -> Error {
    let cause = cause.to_string();
    Refusal::UnreadableTar(cause.split(':').next().unwrap_or_default().to_owned()).into()
}
