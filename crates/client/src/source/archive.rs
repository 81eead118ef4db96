//! Makes a zip of chosen files, whose bytes depend only on names, contents and execute bits.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Cursor, Write};
use std::path::{Path, PathBuf};

use hearth_model::MAX_ARCHIVE_BYTES;
use zip::write::SimpleFileOptions;
use zip::{DateTime, ZipWriter};

use super::folder::entry_options;
use crate::format_bytes;

/// By their names in the zip, where a folder's ends with a slash.
pub type Entries = BTreeMap<String, PathBuf>;

/// The error has the file at which it failed.
pub fn zip_files(entries: &Entries) -> Result<Vec<u8>, (&Path, io::Error)> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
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

fn add_entry(zip: &mut ZipWriter<Cursor<Vec<u8>>>, name: &str, path: &Path) -> io::Result<()> {
    let metadata = fs::metadata(path)?;
    if metadata.is_dir() {
        return Ok(zip.add_directory(name, entry_options(&metadata))?);
    }
    zip.start_file(name, entry_options(&metadata))?;
    io::copy(&mut File::open(path)?, zip)?;
    check_size(zip.get_ref().map_or(0, Cursor::position))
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
