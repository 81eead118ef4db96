//! Writes a new function from its language's template. Nothing here needs a server.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use hearth_model::Language;

use crate::source::folder_name;
use crate::{Error, Result};

#[derive(Debug)]
pub struct Scaffold {
    /// What `deploy` will call the function.
    pub name: String,
    pub files: Vec<PathBuf>,
}

/// The folder must be new, or hold only hidden files such as `.git`.
pub fn scaffold(language: Language, folder: &Path) -> Result<Scaffold> {
    let template = hearth_runtimes::worker(language.name).map(|it| it.template()).unwrap_or_default();
    if template.is_empty() {
        let message = format!("there is no template for {}", language.title);
        return Err(Error::input(message, "write the function yourself, and run `hearth deploy`"));
    }
    refuse_if_taken(folder)?;
    let name = folder_name(folder)?.ok_or_else(|| {
        let message = format!("cannot name a function after {:?}", folder.display());
        Error::input(message, "choose a name with a letter from a to z, or a digit")
    })?;
    let mut files = Vec::new();
    for (path, content) in template {
        let path = folder.join(path);
        create(&path, &content).map_err(|error| {
            Error::input(format!("cannot write {}: {error}", path.display()), "choose another place")
        })?;
        files.push(path);
    }
    Ok(Scaffold { name, files })
}

fn refuse_if_taken(folder: &Path) -> Result<()> {
    let is_visible = |entry: fs::DirEntry| !entry.file_name().as_encoded_bytes().starts_with(b".");
    let problem = match fs::read_dir(folder).map(|entries| entries.flatten().any(is_visible)) {
        Ok(true) => "exists already, and is not empty",
        Err(_) if folder.symlink_metadata().is_ok() && !folder.is_dir() => {
            "exists already, and is not a folder"
        }
        _ => return Ok(()),
    };
    Err(Error::input(format!("{} {problem}", folder.display()), "choose another name; nothing was written"))
}

fn create(path: &Path, content: &[u8]) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let mode = if content.starts_with(b"#!") { 0o777 } else { 0o666 };
    OpenOptions::new().write(true).create_new(true).mode(mode).open(path)?.write_all(content)
}

#[cfg(test)]
mod tests {
    use hearth_model::Convention;

    use super::*;
    use crate::source::{Choices, Source};

    #[test]
    fn every_language_s_template_is_recognised_with_no_flags() {
        let top = tempfile::tempdir().unwrap();
        for language in hearth_runtimes::languages_of(Convention::Fission) {
            let folder = top.path().join(language.name);
            assert_eq!(scaffold(language, &folder).unwrap().name, language.name);
            let source = Source::read(&folder, &Choices::default(), Path::new("data")).unwrap();
            assert_eq!((source.language.name, source.needs_build), (language.name, language.is_compiled));
        }
    }

    #[test]
    fn nothing_is_overwritten() {
        let (top, python) = (tempfile::tempdir().unwrap(), crate::language_named("py").unwrap());
        fs::create_dir(top.path().join(".git")).unwrap();
        let main = scaffold(python, top.path()).unwrap().files.remove(0);
        fs::write(&main, "mine").unwrap();
        assert!(scaffold(python, top.path()).is_err() && scaffold(python, &main).is_err());
        assert_eq!(fs::read_to_string(main).unwrap(), "mine");
    }
}
