//! Looks into a zip that the user made.

use std::io::{Cursor, Read};
use std::path::Path;

use hearth_model::MAX_ARCHIVE_BYTES;
use zip::result::{ZipError, ZipResult};
use zip::{ZipArchive, ZipWriter};

use super::input::{Input, Opened};
use super::patterns::Paths;
use super::{Outline, check_size};
use crate::{Error, Result};

const MAX_SCANNED_BYTES: u64 = 1 << 20;

pub fn is_zip(content: &[u8]) -> bool {
    content.starts_with(b"PK\x03\x04") || content.starts_with(b"PK\x05\x06")
}

/// The zip is deployed as it is, unless all of it is wrapped in one folder.
pub fn open(path: &Path, content: Vec<u8>) -> Result<Opened> {
    let (outline, unwrapped) = inspect(&content).map_err(|error| unreadable(path, error))?;
    let holds_variables = outline.paths().any(|path| path == ".env");
    let warning = ".env is deployed with the rest of the zip; if it holds secrets, take it out and use --env";
    let warnings = holds_variables.then(|| warning.to_owned()).into_iter().collect();
    Ok(Opened { input: Input::Zip(unwrapped.unwrap_or(content)), outline, warnings })
}

pub fn extract(path: &Path, content: &[u8], wanted: &str) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    visit(content, |name| name == wanted, MAX_ARCHIVE_BYTES + 1, |_, file| bytes = file)
        .map_err(|error| unreadable(path, error))?;
    check_size(path, bytes.len() as u64).map(|()| bytes)
}

/// Shows each entry that `files` lists, as text.
pub fn scan(path: &Path, content: &[u8], files: &[String], mut look: impl FnMut(&str, &str)) -> Result<()> {
    let files = Paths::new(files)?;
    visit(
        content,
        |name| files.has(name),
        MAX_SCANNED_BYTES,
        |name, file| look(name, &String::from_utf8_lossy(&file)),
    )
    .map_err(|error| unreadable(path, error))
}

fn visit(
    content: &[u8],
    is_wanted: impl Fn(&str) -> bool,
    limit: u64,
    mut take: impl FnMut(&str, Vec<u8>),
) -> ZipResult<()> {
    let mut archive = ZipArchive::new(Cursor::new(content))?;
    for (index, name) in files(&archive)?.into_iter().filter(|(_, name)| is_wanted(name)) {
        let mut bytes = Vec::new();
        archive.by_index(index)?.take(limit).read_to_end(&mut bytes)?;
        take(&name, bytes);
    }
    Ok(())
}

fn unreadable(path: &Path, error: ZipError) -> Error {
    Error::input(
        format!("{} is not a readable zip file: {error}", path.display()),
        "make it again, unencrypted and with Deflate compression, or deploy the folder itself",
    )
}

/// Each with its index.
fn files(archive: &ZipArchive<Cursor<&[u8]>>) -> ZipResult<Vec<(usize, String)>> {
    let mut files = Vec::new();
    for (index, name) in archive.file_names().enumerate() {
        let name = name?.replace('\\', "/").trim_start_matches("./").to_owned();
        let is_litter = name.starts_with("__MACOSX/") || name.rsplit('/').next() == Some(".DS_Store");
        if !name.is_empty() && !name.ends_with('/') && !is_litter {
            files.push((index, name));
        }
    }
    Ok(files)
}

fn inspect(content: &[u8]) -> ZipResult<(Outline, Option<Vec<u8>>)> {
    let mut archive = ZipArchive::new(Cursor::new(content))?;
    let files = files(&archive)?;
    let wrapper = wrapping_folder(&files);
    let mut unwrapped = wrapper.map(|_| ZipWriter::new(Cursor::new(Vec::new())));
    let mut outline = Outline::default();
    for (index, name) in &files {
        let name = wrapper.and_then(|folder| name.strip_prefix(folder)).unwrap_or(name);
        let file = archive.by_index(*index)?;
        outline.read(name, file.size(), file)?;
        if let Some(zip) = &mut unwrapped {
            zip.raw_copy_file_rename(archive.by_index_raw(*index)?, name)?;
        }
    }
    Ok((outline, unwrapped.map(ZipWriter::finish).transpose()?.map(Cursor::into_inner)))
}

/// With its closing slash. A Python package is no wrapper: its name is part of the code.
fn wrapping_folder(files: &[(usize, String)]) -> Option<&str> {
    let folder = files.first()?.1.split_inclusive('/').next().filter(|first| first.ends_with('/'))?;
    let is_wrapped = |name: &str| name.strip_prefix(folder).is_some_and(|inner| inner != "__init__.py");
    (!matches!(folder, "/" | "../") && files.iter().all(|(_, name)| is_wrapped(name))).then_some(folder)
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use zip::write::SimpleFileOptions;

    use super::*;

    fn zip(names: &[&str]) -> Vec<u8> {
        let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
        for name in names {
            zip.start_file(name, SimpleFileOptions::default()).unwrap();
            zip.write_all(b"code").unwrap();
        }
        zip.finish().unwrap().into_inner()
    }

    fn read(content: Vec<u8>) -> (Vec<u8>, Outline, Vec<String>) {
        let Opened { input, outline, warnings } = open(Path::new("f.zip"), content).unwrap();
        let Input::Zip(content) = input else { unreachable!() };
        (content, outline, warnings)
    }

    #[test]
    fn one_wrapping_folder_is_taken_off() {
        let (content, outline, _) =
            read(zip(&[r"f\main.py", "f/lib/a.py", "__MACOSX/f/._main.py", ".DS_Store"]));
        assert_eq!(outline.text("main.py"), Some("code"));
        assert_eq!(inspect(&content).unwrap().0.paths().collect::<Vec<_>>(), ["lib/a.py", "main.py"]);
    }

    #[test]
    fn a_file_of_variables_is_pointed_out() {
        let warnings = |names| read(zip(names)).2.len();
        assert_eq!((warnings(&["f/main.py", "f/.env"]), warnings(&["main.py"])), (1, 0));
    }

    #[test]
    fn any_other_zip_is_kept_as_it_is() {
        for names in [&["main.py", "lib/a.py"][..], &["pkg/__init__.py", "pkg/a.py"], &["../main.py"]] {
            assert_eq!(read(zip(names)).0, zip(names));
        }
    }
}
