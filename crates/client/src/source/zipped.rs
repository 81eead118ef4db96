//! Looks into a zip that the user made.

use std::io::{Cursor, Read};
use std::path::Path;

use zip::result::ZipResult;
use zip::{ZipArchive, ZipWriter};

use super::{Outline, Packed};
use crate::{Error, Result};

pub fn is_zip(content: &[u8]) -> bool {
    content.starts_with(b"PK\x03\x04") || content.starts_with(b"PK\x05\x06")
}

/// The zip is deployed as it is, unless all of it is wrapped in one folder.
pub fn read(path: &Path, content: Vec<u8>) -> Result<Packed> {
    let (outline, unwrapped) = inspect(&content).map_err(|error| {
        Error::input(
            format!("{} is not a readable zip file: {error}", path.display()),
            "make it again, unencrypted and with Deflate compression, or deploy the folder itself",
        )
    })?;
    let holds_variables = outline.paths().any(|path| path == ".env");
    let warning = ".env is deployed with the rest of the zip; if it holds secrets, take it out and use --env";
    let warnings = holds_variables.then(|| warning.to_owned()).into_iter().collect();
    Ok(Packed { content: unwrapped.unwrap_or(content), outline, warnings })
}

fn inspect(content: &[u8]) -> ZipResult<(Outline, Option<Vec<u8>>)> {
    let mut archive = ZipArchive::new(Cursor::new(content))?;
    let mut files = Vec::new();
    for (index, name) in archive.file_names().enumerate() {
        let name = name?.replace('\\', "/").trim_start_matches("./").to_owned();
        let is_litter = name.starts_with("__MACOSX/") || name.rsplit('/').next() == Some(".DS_Store");
        if !name.is_empty() && !name.ends_with('/') && !is_litter {
            files.push((index, name));
        }
    }
    let wrapper = wrapping_folder(&files);
    let mut unwrapped = wrapper.map(|_| ZipWriter::new(Cursor::new(Vec::new())));
    let mut outline = Outline::default();
    for (index, name) in &files {
        let name = wrapper.and_then(|folder| name.strip_prefix(folder)).unwrap_or(name);
        let mut text = Vec::new();
        let file = archive.by_index(*index)?;
        let size = file.size();
        file.take(if outline.wants(name, size) { size } else { 0 }).read_to_end(&mut text)?;
        outline.add(name, &text);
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

    #[test]
    fn one_wrapping_folder_is_taken_off() {
        let packed =
            read(Path::new("f.zip"), zip(&[r"f\main.py", "f/lib/a.py", "__MACOSX/f/._main.py", ".DS_Store"]))
                .unwrap();
        assert_eq!(packed.outline.text("main.py"), Some("code"));
        assert_eq!(inspect(&packed.content).unwrap().0.paths().collect::<Vec<_>>(), ["lib/a.py", "main.py"]);
    }

    #[test]
    fn a_file_of_variables_is_pointed_out() {
        let warnings = |names| read(Path::new("f.zip"), zip(names)).unwrap().warnings.len();
        assert_eq!((warnings(&["f/main.py", "f/.env"]), warnings(&["main.py"])), (1, 0));
    }

    #[test]
    fn any_other_zip_is_kept_as_it_is() {
        for names in [&["main.py", "lib/a.py"][..], &["pkg/__init__.py", "pkg/a.py"], &["../main.py"]] {
            assert_eq!(read(Path::new("f.zip"), zip(names)).unwrap().content, zip(names));
        }
    }
}
