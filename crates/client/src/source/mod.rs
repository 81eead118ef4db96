//! Reads a file, folder or zip as a function's code. Nothing here needs a server.

mod archive;
mod dependencies;
mod detect;
mod folder;
mod name;
mod node;
mod outline;
mod python;
mod zipped;

use std::fs;
use std::io::Read;
use std::path::Path;

use bytes::Bytes;
use hearth_model::{Digest, Language, MAX_ARCHIVE_BYTES};

pub use archive::{Entries, read_within_limit, zip_files};
pub use folder::is_private;
pub use name::{MAX_NAME_LENGTH, check_name, valid_name};
use outline::Outline;

use crate::{Error, Result};

#[derive(Debug)]
pub struct Source {
    /// A zip, or the one file as it is.
    pub content: Bytes,
    pub digest: Digest,
    pub language: Language,
    pub entrypoint: String,
    pub needs_build: bool,
    /// The name of the one file, which the runtime does not learn.
    pub file_name: Option<String>,
    pub warnings: Vec<String>,
}

struct Packed {
    content: Vec<u8>,
    outline: Outline,
    warnings: Vec<String>,
}

impl Source {
    /// Blocks. `data_dir` is never packed, since it holds credentials.
    pub fn read(path: &Path, entrypoint: Option<&str>, data_dir: &Path) -> Result<Self> {
        let metadata = fs::metadata(path).map_err(Error::reading(path))?;
        refuse_image_archive(path)?;
        let Packed { content, outline, warnings } =
            if metadata.is_dir() { folder::pack(path, data_dir)? } else { read_file(path, &metadata)? };
        let language = detect::language(path, &outline, entrypoint)?;
        dependencies::check_list(path, &outline, language)?;
        let entrypoint = detect::entrypoint(path, &outline, language, entrypoint)?;
        let file_name = outline.single_file().map(str::to_owned);
        Ok(Self {
            digest: Digest::of(&content),
            content: content.into(),
            language,
            entrypoint,
            needs_build: dependencies::need_installing(&outline, language),
            file_name,
            warnings,
        })
    }
}

/// What the function at `path` is called unless the user says otherwise.
pub fn default_name(path: &Path) -> Result<String> {
    // `.` and `..` have a name only once they are resolved.
    let named = match path.file_name() {
        Some(_) => path.to_owned(),
        None => path.canonicalize().map_err(Error::reading(path))?,
    };
    let text = if path.is_dir() { named.file_name() } else { named.file_stem() };
    name::valid_name(&text.unwrap_or_default().to_string_lossy()).ok_or_else(|| {
        Error::input(format!("cannot name a function after {}", path.display()), "pass --name")
    })
}

/// Whether a folder has code or a dependency list at its top.
pub fn holds_code(folder: &Path) -> bool {
    let is_code =
        |name: &str| hearth_runtimes::languages().iter().any(|language| detect::belongs_to(name, language));
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .any(|entry| is_code(&entry.file_name().to_string_lossy()))
}

/// A tar file, plain or compressed, is neither source nor the name of an image.
pub fn refuse_image_archive(path: &Path) -> Result<()> {
    const SIGNATURES: [(usize, &[u8]); 3] = [(257, b"ustar"), (0, b"\x1f\x8b"), (0, b"\x28\xb5\x2f\xfd")];
    let mut head = Vec::new();
    let is_read =
        path.is_file() && fs::File::open(path).and_then(|it| it.take(512).read_to_end(&mut head)).is_ok();
    let has = |(at, signature): &(usize, &[u8])| head.get(*at..).is_some_and(|it| it.starts_with(signature));
    if !is_read || !SIGNATURES.iter().any(has) {
        return Ok(());
    }
    let path = path.display();
    Err(Error::input(
        format!("{path} is an archive that cannot be deployed as it is"),
        format!(
            "for an image, run `hearth image import {path}` and give the name that it prints to --image; for source, name a folder or a zip"
        ),
    ))
}

fn read_file(path: &Path, metadata: &fs::Metadata) -> Result<Packed> {
    if !metadata.is_file() || metadata.len() == 0 {
        let problem = if metadata.is_file() { "is empty" } else { "is not an ordinary file" };
        return Err(Error::input(
            format!("{} {problem}", path.display()),
            "name a source file, a folder or a zip",
        ));
    }
    check_size(path, metadata.len())?;
    let content = fs::read(path).map_err(Error::reading(path))?;
    if zipped::is_zip(&content) {
        return zipped::read(path, content);
    }
    let outline = Outline::of_file(&path.file_name().unwrap_or_default().to_string_lossy(), &content);
    Ok(Packed { content, outline, warnings: Vec::new() })
}

fn check_size(path: &Path, bytes: u64) -> Result<()> {
    if bytes <= MAX_ARCHIVE_BYTES {
        return Ok(());
    }
    Err(Error::input(
        format!("{} makes an archive of more than {} MiB", path.display(), MAX_ARCHIVE_BYTES >> 20),
        format!(
            "leave out what the function does not need; a folder can list that in {}",
            folder::IGNORE_FILE
        ),
    ))
}
