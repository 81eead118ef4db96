//! The functions that `hearth new` writes.

use crate::Worker;
use crate::files::{self, Content};

impl Worker {
    /// The files in `new/<its name>/`, by relative path. Empty if it has no template.
    pub fn template(&self) -> Vec<(String, Content)> {
        let folder = format!("new/{}/", self.language.name);
        files::list(self.folder, |path| path.starts_with(&folder))
            .into_iter()
            .filter_map(|(path, content)| Some((path.strip_prefix(&folder)?.to_owned(), content)))
            .collect()
    }
}
