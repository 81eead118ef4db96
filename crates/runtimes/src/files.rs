use std::borrow::Cow;

use rust_embed::Embed;

use crate::Worker;

#[derive(Embed)]
#[folder = "workers"]
struct Sources;

impl Worker {
    /// The worker's source files, by relative path, in order.
    pub fn files(&self) -> Vec<(String, Cow<'static, [u8]>)> {
        let folder = format!("{}/", self.folder);
        let is_source =
            |path: &str| !path.split('/').any(|part| matches!(part, "__pycache__" | "node_modules"));
        let mut files: Vec<_> = Sources::iter()
            .filter(|path| is_source(path))
            .filter_map(|path| Some((path.strip_prefix(&folder)?.to_owned(), Sources::get(&path)?.data)))
            .collect();
        files.sort();
        files
    }
}
