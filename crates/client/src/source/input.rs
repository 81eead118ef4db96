//! The file, folder or zip that the user named. What becomes of it depends on its language, so it is
//! outlined first and packed afterwards.

use std::fs;
use std::path::Path;

use super::folder::Listing;
use super::{Outline, check_size, languages, zipped};
use crate::{Error, Result};

pub enum Input {
    File(Vec<u8>),
    Zip(Vec<u8>),
    Folder(Listing),
}

pub struct Opened {
    pub input: Input,
    pub outline: Outline,
    pub warnings: Vec<String>,
}

impl Input {
    pub fn open(path: &Path, data_dir: &Path) -> Result<Opened> {
        let metadata = fs::metadata(path).map_err(Error::reading(path))?;
        if metadata.is_dir() {
            return Listing::open(path, data_dir);
        }
        if !metadata.is_file() || metadata.len() == 0 {
            let problem = if metadata.is_file() { "is empty" } else { "is not an ordinary file" };
            return Err(Error::input(
                format!("{} {problem}", path.display()),
                "name a source file, a folder or a zip",
            ));
        }
        check_size(path, metadata.len())?;
        let content = fs::read(path).map_err(Error::reading(path))?;
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if zipped::is_zip(&content) && !languages::all().iter().any(|it| languages::is_ready(&name, it)) {
            return zipped::open(path, content);
        }
        Ok(Opened {
            outline: Outline::of_file(&name, &content),
            input: Self::File(content),
            warnings: Vec::new(),
        })
    }

    /// One file of the outline.
    pub fn into_file(self, path: &Path, name: &str) -> Result<Vec<u8>> {
        match self {
            Self::File(content) => Ok(content),
            Self::Zip(content) => zipped::extract(path, &content, name),
            Self::Folder(_) => {
                super::read_within_limit(&path.join(name)).map_err(Error::reading(&path.join(name)))
            }
        }
    }
}
