//! Remembers what each build made, for as long as that is stored.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use hearth_model::Digest;

use crate::error::{Result, failed_to};
use crate::{Store, disk};

impl Store {
    /// The result of the build with this key.
    pub fn built(&self, key: Digest) -> Option<Digest> {
        let in_bucket = || {
            let found = self.bucket()?.built(key);
            found.inspect_err(|error| tracing::warn!("an earlier build cannot be reused: {error}")).ok()?
        };
        result_of(&self.builds().join(key.to_string()))
            .or_else(in_bucket)
            .filter(|result| self.renew(*result))
    }

    pub fn record_build(&self, key: Digest, result: Digest) -> Result<()> {
        self.bucket().into_iter().try_for_each(|bucket| bucket.record_build(key, result))?;
        // A link is written whole or not at all.
        let entry = self.builds().join(key.to_string());
        _ = fs::remove_file(&entry);
        symlink(Path::new("../blobs").join(result.to_string()), &entry)
            .map_err(failed_to("create", &entry))?;
        disk::sync(self.builds())
    }
}

pub(crate) fn result_of(entry: &Path) -> Option<Digest> {
    fs::read_link(entry).ok()?.file_name()?.to_str()?.parse().ok()
}
