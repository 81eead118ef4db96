//! As much of some code as it takes to tell its language and entrypoint.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read};

use super::languages::{self, has_source_extension};

const MAX_TEXT_BYTES: u64 = 1 << 20;
const MAX_TOTAL_TEXT_BYTES: usize = 32 << 20;
/// Enough for a language's first bytes, after a byte-order mark.
const HEAD_BYTES: u64 = 32;

#[derive(Debug, Default)]
pub struct Outline {
    /// By relative path, with `\n` for every line end. The text is empty for what cannot hold the entrypoint.
    files: BTreeMap<String, String>,
    utf16: BTreeSet<String>,
    with_byte_order_mark: BTreeSet<String>,
    text_bytes: usize,
    is_single_file: bool,
}

impl Outline {
    pub fn of_file(name: &str, content: &[u8]) -> Self {
        let mut outline = Self { is_single_file: true, ..Self::default() };
        outline.add(name, content);
        outline
    }

    /// Adds a file, and reads only as much of it as may matter.
    pub fn read(&mut self, path: &str, bytes: u64, mut file: impl Read) -> io::Result<()> {
        let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
        let budget = if folder.is_empty() { MAX_TOTAL_TEXT_BYTES } else { MAX_TOTAL_TEXT_BYTES / 2 };
        let fits = bytes <= MAX_TEXT_BYTES && self.text_bytes < budget;
        let mut content = Vec::new();
        let is_wanted = if folder.starts_with("node_modules") {
            false
        } else if has_known_name(name) {
            true
        } else {
            file.by_ref().take(HEAD_BYTES).read_to_end(&mut content)?;
            let head = decode(&content);
            let has_signature = languages::all().iter().any(|it| languages::has_signature(&head, it));
            if !has_signature {
                content.clear();
            }
            has_signature
        };
        if is_wanted && fits {
            file.take(bytes).read_to_end(&mut content)?;
        }
        self.add(path, &content);
        Ok(())
    }

    pub fn add(&mut self, path: &str, content: &[u8]) {
        if is_utf16(content) {
            self.utf16.insert(path.to_owned());
        }
        if content.starts_with("\u{feff}".as_bytes()) {
            self.with_byte_order_mark.insert(path.to_owned());
        }
        // Of an executable or a jar, only the start says anything.
        let is_text = is_utf16(content) || has_source_extension(path);
        let end = content.iter().position(|byte| *byte == 0).filter(|_| !is_text).unwrap_or(content.len());
        let text = decode(&content[..end]);
        self.text_bytes += text.len();
        self.files.insert(path.to_owned(), text);
    }

    pub fn is_utf16(&self, path: &str) -> bool {
        self.utf16.contains(path)
    }

    pub fn has_byte_order_mark(&self, path: &str) -> bool {
        self.with_byte_order_mark.contains(path)
    }

    /// Also of a folder or a zip.
    pub fn only_path(&self) -> Option<&str> {
        self.paths().next().filter(|_| self.files.len() == 1)
    }

    pub fn single_file(&self) -> Option<&str> {
        self.paths().next().filter(|_| self.is_single_file)
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.files.keys().map(String::as_str)
    }

    pub fn text(&self, path: &str) -> Option<&str> {
        self.files.get(path).map(String::as_str)
    }

    /// The files outside any subfolder, with their text.
    pub fn top(&self) -> impl Iterator<Item = (&str, &str)> {
        self.files
            .iter()
            .filter(|(path, _)| !path.contains('/'))
            .map(|(path, text)| (path.as_str(), text.as_str()))
    }

    #[cfg(test)]
    pub fn of_folder(files: &[(&str, &str)]) -> Self {
        let mut outline = Self::default();
        files.iter().for_each(|(path, text)| outline.add(path, text.as_bytes()));
        outline
    }
}

fn has_known_name(name: &str) -> bool {
    has_source_extension(name) || languages::all().iter().any(|it| languages::is_dependency_file(name, it))
}

fn is_utf16(content: &[u8]) -> bool {
    matches!(
        content,
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [1..=255, 0, 1..=255, 0, ..] | [0, 1..=255, 0, 1..=255, ..]
    )
}

fn decode(content: &[u8]) -> String {
    let wide = is_utf16(content).then(|| crate::manifest::to_text(content.to_vec()).ok()).flatten();
    let text = wide.map_or_else(|| String::from_utf8_lossy(content), Into::into);
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}

/// The identifier at the start of `text`, and what follows it.
pub fn identifier(text: &str) -> (&str, &str) {
    let text = text.trim_start();
    text.split_at(text.find(|c: char| !c.is_alphanumeric() && c != '_' && c != '$').unwrap_or(text.len()))
}
