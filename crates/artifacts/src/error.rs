use std::io;
use std::path::{Path, PathBuf};

use hearth_model::Digest;

pub type Result<T> = std::result::Result<T, Error>;

/// Each message is complete, so that it can go into a status as it is.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("archive {0} is not in the artifact store; upload it again")]
    Missing(Digest),
    /// The content is at fault, so trying again cannot help.
    #[error("the archive cannot be unpacked: {0}")]
    Refused(Refusal),
    #[error("a backup is being made, so nothing is removed; try again when it is done")]
    Pinned,
    #[error("cannot {action} {}: {cause}{}", path.display(), remedy(cause))]
    Disk { action: &'static str, path: PathBuf, cause: io::Error },
    #[error("cannot {action} {bucket}: {cause}")]
    Bucket { action: &'static str, bucket: String, cause: String },
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("it is not a readable zip file ({0}); make it again, unencrypted and with Deflate compression")]
    Unreadable(String),
    #[error("it is not a readable tar file ({0}); make it again, compressed with gzip, bzip2 or xz")]
    UnreadableTar(String),
    #[error("entry {0:?} is neither a file, a folder nor a link to one in the archive; leave it out")]
    Special(String),
    #[error("it has more than {0} entries; leave out what the function does not need")]
    TooManyEntries(usize),
    #[error("it expands to more than {} MiB; leave out what the function does not need", .0 >> 20)]
    TooLarge(u64),
    #[error("entry {0:?} is outside the archive's folder; use relative paths without \"..\"")]
    EscapingPath(String),
    #[error(
        "entry {0:?} has a name that is too long, too deep or not valid for a file; \
         keep to 2048 bytes in 128 levels, with 255 for each"
    )]
    InvalidName(String),
    #[error("link {entry:?} to {target:?} may lead out of the archive's folder; put the file itself there")]
    EscapingLink { entry: String, target: String },
    #[error("entry {0:?} clashes with another of the same path")]
    Clash(String),
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

fn remedy(cause: &io::Error) -> &'static str {
    let is_full = cause.raw_os_error().is_some() && cause.kind() == io::ErrorKind::StorageFull;
    if is_full { "; the server's disk is full, so make room on it" } else { "" }
}

/// For `map_err`.
pub(crate) fn failed_to<'a>(action: &'static str, path: &'a Path) -> impl FnOnce(io::Error) -> Error + 'a {
    move |cause| Error::Disk { action, path: path.to_owned(), cause }
}
