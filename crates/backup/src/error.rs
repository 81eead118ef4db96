use std::fmt::Display;
use std::path::{Path, PathBuf};

pub type Result<T> = std::result::Result<T, Error>;

/// Each message is complete.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("another hearth is running on {}; stop it, or pass another --data-dir", .0.display())]
    InUse(PathBuf),
    #[error("cannot write to {} (choose another with --data-dir): {cause}", folder.display())]
    Unwritable { folder: PathBuf, cause: std::io::Error },
    #[error(
        "{what} has format {found}, and this hearth reads up to {known}; nothing was changed. Run the release \
         that wrote it, or a later one"
    )]
    NewerFormat { what: String, found: u64, known: u64 },
    #[error("{} holds no server's data; name the folder with --data-dir", .0.display())]
    NoData(PathBuf),
    #[error("{} is not empty: it holds {held}. Restore into another --data-dir, or move this one aside", folder.display())]
    NotEmpty { folder: PathBuf, held: String },
    #[error("a restore into {} is under way or was cut short; let it end, or run `hearth restore` again", .0.display())]
    Restoring(PathBuf),
    #[error("cannot write the backup to {}: {why}", path.display())]
    BadOutput { path: PathBuf, why: &'static str },
    #[error("this is not a file that `hearth backup` made; nothing was restored")]
    NotABackup,
    #[error("the backup is cut short or damaged ({0}); nothing was restored. Copy it again, or use another")]
    Damaged(String),
    #[error("the backup's entry {entry:?} is refused, since {why}; nothing was restored")]
    Refused { entry: PathBuf, why: &'static str },
    #[error("cannot {action} {}: {cause}", path.display())]
    Disk { action: &'static str, path: PathBuf, cause: String },
}

/// For `map_err`.
pub(crate) fn failed_to<'a, E: Display>(action: &'static str, path: &'a Path) -> impl Fn(E) -> Error + 'a {
    move |cause| Error::Disk { action, path: path.to_owned(), cause: cause.to_string() }
}

/// The tar library quotes the bytes that it could not read.
pub(crate) fn damaged(cause: impl Display) -> Error {
    Error::Damaged(cause.to_string().escape_debug().take(200).collect())
}

impl Error {
    /// Names what a copy was made from, in place of the copy.
    pub(crate) fn naming_original(self, copy: &Path, original: &Path) -> Self {
        let Self::NewerFormat { what, found, known } = self else {
            return self;
        };
        let what = what.replace(&*copy.to_string_lossy(), &original.to_string_lossy());
        Self::NewerFormat { what, found, known }
    }
}
