//! Reads a file, folder or zip as a function's code. Nothing here needs a server.

mod archive;
mod code;
mod dependencies;
mod detect;
mod entrypoint;
mod folder;
mod input;
mod languages;
mod name;
mod node;
mod outline;
mod patterns;
mod python;
mod rules;
#[cfg(test)]
mod tests;
mod zipped;

use std::fs;
use std::io::Read;
use std::path::Path;

use bytes::Bytes;
use hearth_model::{Digest, Language, MAX_ARCHIVE_BYTES};
use hearth_runtimes::handlers;

pub use archive::{Entries, read_within_limit, zip_files};
pub use entrypoint::entrypoint_flaw;
pub use folder::{is_editors, is_private, walk};
use input::{Input, Opened};
use languages::Share;
pub use languages::language_named;
pub use name::{MAX_NAME_LENGTH, check_name, valid_name};
use outline::Outline;

use crate::{Error, Result};

/// What the user has said, and so need not be found out.
#[derive(Clone, Debug, Default)]
pub struct Choices {
    pub language: Option<Language>,
    pub entrypoint: Option<String>,
}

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

impl Source {
    /// Blocks. `data_dir` is never packed, since it holds credentials.
    pub fn read(path: &Path, choices: &Choices, data_dir: &Path) -> Result<Self> {
        refuse_image_archive(path)?;
        let Opened { input, outline, mut warnings } = Input::open(path, data_dir)?;
        let share = detect::language(path, &outline, choices)?;
        warnings.extend(byte_order_mark_warning(&outline, &share));
        let (language, chosen) = (share.language, choices.entrypoint.as_deref());
        let source = |content: Vec<u8>, entrypoint, needs_build, file_name: Option<&str>| Self {
            digest: Digest::of(&content),
            content: content.into(),
            language,
            entrypoint,
            needs_build,
            file_name: file_name.map(str::to_owned),
            warnings,
        };
        if let Some(name) = ready_archive(path, &share)? {
            let content = input.into_file(path, name)?;
            let entrypoint = entrypoint::of_ready(path, &content, language, chosen)?;
            return Ok(source(content, entrypoint, false, Some(name)));
        }
        refuse_utf16(&outline, &share)?;
        dependencies::check_list(path, &outline, language)?;
        let entrypoint = entrypoint::of_source(path, &outline, &share, chosen)?;
        if let Some(name) = outline
            .only_path()
            .filter(|it| handlers(language.name).lone_file_is_version1 && *it == entrypoint)
        {
            return Ok(source(input.into_file(path, name)?, String::new(), false, Some(name)));
        }
        let needs_build = language.is_compiled || dependencies::need_installing(&outline, &share)?;
        let (content, file_name) = match (input, outline.single_file()) {
            // Only in a zip does a file keep its name, which the compiler's messages need.
            (Input::File(content), Some(name)) if language.is_compiled => {
                let zip = archive::zip_one(&name_for_compiler(name, &language), &content);
                (zip.map_err(Error::reading(path))?, None)
            }
            (Input::File(content) | Input::Zip(content), name) => (content, name),
            (Input::Folder(listing), _) => (listing.zip(&language)?, None),
        };
        Ok(source(content, entrypoint, needs_build, file_name))
    }

    /// Whether it is for an image that speaks only the first version of Fission's protocol.
    pub fn suits_version_1(&self) -> bool {
        handlers(self.language.name).lone_file_is_version1 && self.file_name.is_some()
    }

    #[cfg(test)]
    pub fn sample(language: &str, code: &[u8]) -> Self {
        Self {
            content: code.to_vec().into(),
            digest: Digest::of(code),
            language: language_named(language).unwrap(),
            entrypoint: "main".into(),
            needs_build: false,
            file_name: None,
            warnings: Vec::new(),
        }
    }
}

fn ready_archive<'a>(path: &Path, share: &Share<'a>) -> Result<Option<&'a str>> {
    match share.deployable_archives() {
        [] => Ok(None),
        [only] => Ok(Some(only)),
        [first, second, ..] => Err(Error::input(
            format!("{} holds several archives, such as {first} and {second}", path.display()),
            "deploy the one that has the function, with its dependencies in it",
        )),
    }
}

/// PHP would send such a file to every caller as text.
fn refuse_utf16(outline: &Outline, share: &Share) -> Result<()> {
    let Language { name, title, .. } = share.language;
    match share.sources.iter().find(|path| !path.contains('/') && outline.is_utf16(path)) {
        Some(file) if !handlers(name).reads_utf16 => Err(Error::input(
            format!("{file} is saved as UTF-16, which does not work for {title}"),
            "save it as UTF-8",
        )),
        _ => Ok(()),
    }
}

/// The toolchain's own message shows nothing wrong, as the mark is invisible.
fn byte_order_mark_warning(outline: &Outline, share: &Share) -> Option<String> {
    let Language { name, title, .. } = share.language;
    let file = share.sources.iter().find(|path| outline.has_byte_order_mark(path))?;
    handlers(name).minds_byte_order_mark.then(|| {
        format!("{file} starts with a byte-order mark, which {title} does not pass over; save it without one")
    })
}

/// Compilers pass over a file that is hidden, or whose extension is missing or in capitals.
fn name_for_compiler(name: &str, language: &Language) -> String {
    let stem = languages::stem(name, language).unwrap_or(name);
    let given = name[stem.len()..].trim_start_matches('.');
    let extensions = || language.extensions.iter();
    let extension = extensions().find(|it| it.eq_ignore_ascii_case(given)).or(extensions().next());
    let stem = stem.trim_start_matches(['.', '_', '-']).replace('\\', "_");
    format!("{}.{}", if stem.is_empty() { "function" } else { &stem }, extension.unwrap_or(&given))
}

/// What the function at `path` is called unless the user says otherwise.
pub fn default_name(path: &Path) -> Result<String> {
    let name = match path.is_dir() {
        true => folder_name(path)?,
        false => valid_name(&path.file_stem().unwrap_or_default().to_string_lossy()),
    };
    name.ok_or_else(|| {
        Error::input(format!("cannot name a function after {}", path.display()), "pass --name")
    })
}

/// The default name for a folder, which need not exist yet.
pub fn folder_name(folder: &Path) -> Result<Option<String>> {
    // `.` and `..` have a name only once they are resolved.
    let named = match folder.file_name() {
        Some(_) => folder.to_owned(),
        None => folder.canonicalize().map_err(Error::reading(folder))?,
    };
    Ok(valid_name(&named.file_name().unwrap_or_default().to_string_lossy()))
}

/// Whether a folder has code or a dependency list at its top. A script beside manifests does not count.
pub fn holds_code(folder: &Path) -> bool {
    let is_code = |name: &str| {
        languages::all().iter().filter(|it| !handlers(it.name).is_last_resort).any(|language| {
            languages::stem(name, language).is_some() || languages::is_dependency_file(name, language)
        })
    };
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .any(|entry| is_code(&entry.file_name().to_string_lossy()))
}

/// Whether its extension is that of source or of a ready archive.
pub fn is_code_file(path: &Path) -> bool {
    let name = path.to_string_lossy();
    languages::has_source_extension(&name) || languages::all().iter().any(|it| languages::is_ready(&name, it))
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
