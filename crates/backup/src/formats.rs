//! Refuses a folder of which any part is newer than this release. It only reads.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use hearth_apiserver::{TOKENS_FORMAT, untouched};

use crate::error::{Error, Result, failed_to};
use crate::layout::{FAILURES, FORMAT, IMAGES, LOGS, OBJECTS, TOKENS};

/// Of the folder as a whole, which stands for the parts that have no number of their own.
pub const FOLDER_FORMAT: u64 = 2;

/// Nobody may have its databases open.
pub fn check(state: &Path) -> Result<()> {
    check_files(state)?;
    for (name, known) in
        [(OBJECTS, hearth_apiserver::STORE_FORMAT), (FAILURES, hearth_triggers::RECORD_FORMAT)]
    {
        let path = state.join(name);
        let found = untouched::open(&path).and_then(|it| it.as_ref().map_or(Ok(0), untouched::format));
        let found = found.map_err(|cause| format!("{cause}; if it is damaged, restore a backup"));
        compare(&path, found.map_err(failed_to("read", &path))?.unsigned_abs(), known.unsigned_abs())?;
    }
    Ok(())
}

/// All but the databases.
pub fn check_files(state: &Path) -> Result<()> {
    let of_images = (state.join(IMAGES).join(FORMAT), hearth_artifacts::images::FORMAT.into());
    for (path, known) in [(state.join(FORMAT), FOLDER_FORMAT), of_images] {
        if let Some(text) = read(&path)? {
            let found = text.trim().parse().map_err(|_| "it should hold the number of a format");
            compare(&path, found.map_err(failed_to("read", &path))?, known)?;
        }
    }
    let tokens = state.join(TOKENS);
    let listed = read(&tokens)?.and_then(|text| serde_json::from_str::<serde_json::Value>(&text).ok());
    compare(&tokens, listed.and_then(|it| it["format"].as_u64()).unwrap_or_default(), TOKENS_FORMAT.into())?;
    let of_logs = hearth_telemetry::newest_log_format(&state.join(LOGS));
    of_logs.map_or(Ok(()), |(found, path)| compare(&path, found, hearth_telemetry::LOG_FORMAT))
}

fn compare(path: &Path, found: u64, known: u64) -> Result<()> {
    if found > known {
        return Err(Error::NewerFormat { what: path.display().to_string(), found, known });
    }
    Ok(())
}

fn read(path: &Path) -> Result<Option<String>> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        text => text.map(Some).map_err(failed_to("read", path)),
    }
}
