//! As much of some code as it takes to tell its language and entrypoint.

use std::collections::BTreeMap;

use super::detect::belongs_to;

const MAX_TEXT_BYTES: usize = 1 << 20;
const MAX_TOTAL_TEXT_BYTES: usize = 32 << 20;

#[derive(Debug, Default)]
pub struct Outline {
    /// By relative path. The text is empty for what cannot hold the entrypoint.
    files: BTreeMap<String, String>,
    text_bytes: usize,
    is_single_file: bool,
}

impl Outline {
    pub fn of_file(name: &str, content: &[u8]) -> Self {
        let mut outline = Self { is_single_file: true, ..Self::default() };
        outline.add(name, content);
        outline
    }

    /// Whether a file's content is worth reading for [`Outline::add`].
    pub fn wants(&self, path: &str, bytes: u64) -> bool {
        let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
        bytes <= MAX_TEXT_BYTES as u64
            && (folder.is_empty() || self.text_bytes < MAX_TOTAL_TEXT_BYTES / 2)
            && self.text_bytes < MAX_TOTAL_TEXT_BYTES
            && !folder.starts_with("node_modules")
            && hearth_runtimes::languages().iter().any(|language| belongs_to(name, language))
    }

    pub fn add(&mut self, path: &str, content: &[u8]) {
        let text = String::from_utf8_lossy(content).trim_start_matches('\u{feff}').to_owned();
        self.text_bytes += text.len();
        self.files.insert(path.to_owned(), text);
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

/// The identifier at the start of `text`, and what follows it.
pub fn identifier(text: &str) -> (&str, &str) {
    let text = text.trim_start();
    text.split_at(text.find(|c: char| !c.is_alphanumeric() && c != '_' && c != '$').unwrap_or(text.len()))
}
