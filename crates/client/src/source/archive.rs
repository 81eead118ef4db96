//! Makes a zip of chosen files, whose bytes depend only on names, contents and execute bits.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Cursor, Read, Write};
use std::path::{Path, PathBuf};

use hearth_model::MAX_ARCHIVE_BYTES;
use zip::write::SimpleFileOptions;
use zip::{DateTime, ZipWriter};

use super::folder::entry_options;
use crate::format_bytes;

/// What the server unpacks at most. Knowing that here saves packing and sending more in vain.
const MAX_ENTRIES: usize = 200_000;
const MAX_UNPACKED_BYTES: u64 = 2 << 30;
/// The zip is in memory, so its size is looked at after each so many bytes.
const STEP_BYTES: u64 = 1 << 20;

pub type Zip = ZipWriter<Cursor<Vec<u8>>>;

/// By their names in the zip, where a folder's ends with a slash.
pub type Entries = BTreeMap<String, PathBuf>;

/// The error has the file at which it failed.
pub fn zip_files(entries: &Entries) -> Result<Vec<u8>, (&Path, io::Error)> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    let mut contents = Contents::default();
    for path in entries.values() {
        fs::metadata(path).and_then(|it| contents.add(it.len())).map_err(|error| (path.as_path(), error))?;
    }
    for (name, path) in entries {
        add_entry(&mut zip, name, path).map_err(|error| (path.as_path(), error))?;
    }
    zip.finish().map(Cursor::into_inner).map_err(|error| (Path::new("."), error.into()))
}

pub fn zip_one(name: &str, content: &[u8]) -> io::Result<Vec<u8>> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    let options = SimpleFileOptions::default().last_modified_time(DateTime::DEFAULT);
    zip.start_file(name, options.unix_permissions(0o644))?;
    zip.write_all(content)?;
    Ok(zip.finish()?.into_inner())
}

fn add_entry(zip: &mut Zip, name: &str, path: &Path) -> io::Result<()> {
    let metadata = fs::metadata(path)?;
    if metadata.is_dir() {
        return Ok(zip.add_directory(name, entry_options(&metadata))?);
    }
    zip.start_file(name, entry_options(&metadata))?;
    copy_until_full(path, zip)?;
    check_size(size(zip))
}

pub fn size(zip: &Zip) -> u64 {
    zip.get_ref().map_or(0, Cursor::position)
}

/// Stops early once the zip is over the limit, for which the caller must then refuse it.
pub fn copy_until_full(path: &Path, zip: &mut Zip) -> io::Result<()> {
    let file = File::open(path)?;
    while size(zip) <= MAX_ARCHIVE_BYTES && io::copy(&mut (&file).take(STEP_BYTES), zip)? > 0 {}
    Ok(())
}

/// Adds up what an archive would unpack to.
#[derive(Default)]
pub struct Contents {
    entries: usize,
    bytes: u64,
}

impl Contents {
    pub fn add(&mut self, bytes: u64) -> io::Result<()> {
        (self.entries, self.bytes) = (self.entries + 1, self.bytes.saturating_add(bytes));
        let excess = match (self.entries, self.bytes) {
            (entries, _) if entries > MAX_ENTRIES => format!("have more than {MAX_ENTRIES} entries"),
            (_, bytes) if bytes > MAX_UNPACKED_BYTES => {
                format!("expand to more than {} MiB", MAX_UNPACKED_BYTES >> 20)
            }
            _ => return Ok(()),
        };
        Err(io::Error::other(format!("the archive would {excess}, which is the limit")))
    }
}

pub fn read_within_limit(path: &Path) -> io::Result<Vec<u8>> {
    check_size(fs::metadata(path)?.len())?;
    fs::read(path)
}

fn check_size(bytes: u64) -> io::Result<()> {
    let too_large = || {
        let (limit, size) = (MAX_ARCHIVE_BYTES >> 20, format_bytes(bytes));
        io::Error::other(format!(
            "the archive would have more than {limit} MiB, which is the limit: {size} so far"
        ))
    };
    (bytes <= MAX_ARCHIVE_BYTES).then_some(()).ok_or_else(too_large)
}
