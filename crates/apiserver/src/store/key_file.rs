//! Finds the key of a store's Secrets, and tries it before anything is changed.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::schema::{FORMAT, OpenError};
use super::secrets_key::{SECRETS, SecretsKey};
use super::{rows, untouched};

const KEY_BYTES: usize = 32;
const MAX_FILE_BYTES: usize = 4096;
const FIRST_ENCRYPTED_FORMAT: i64 = 2;
const RECIPE: &str = "(umask 077; head -c 32 /dev/urandom | base64 > FILE)";

#[derive(Clone, Copy)]
pub enum KeyFile<'a> {
    /// Made if it is missing and no Secret needs it.
    Own(&'a Path),
    /// Never made, so that a slip in the path cannot start a second key.
    Given(&'a Path),
}

#[derive(Debug, thiserror::Error)]
pub enum KeyError {
    #[error(
        "the stored Secrets are encrypted, and their key is not at {}; put it back, or name it with --key-file",
        .0.display()
    )]
    Missing(PathBuf),
    #[error("cannot read the key {}: {cause}; check the path. To make a first key: {RECIPE}", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("{} is no key, which has {KEY_BYTES} to {MAX_FILE_BYTES} bytes. To make a first key: {RECIPE}", .0.display())]
    Malformed(PathBuf),
    #[error(
        "{} is not the key that the stored Secrets were encrypted with; name that one with --key-file. \
         Unless it was moved, it is state/secrets.key in the data folder",
        .0.display()
    )]
    Wrong(PathBuf),
    #[error("Secret {secret} in {} is damaged; restore a backup", database.display())]
    Damaged { database: PathBuf, secret: String },
    #[error("cannot create the key {}: {cause}; check that its folder is writable and has room", path.display())]
    Unwritable { path: PathBuf, cause: io::Error },
    #[error(transparent)]
    Store(#[from] OpenError),
}

#[derive(Default)]
struct Trial {
    opened: usize,
    first_closed: Option<String>,
}

impl SecretsKey {
    /// No server may have the database open. A refusal changes nothing on disk.
    pub fn for_store(database: &Path, file: KeyFile) -> Result<Self, KeyError> {
        let (KeyFile::Own(path) | KeyFile::Given(path)) = file;
        if let Some(key) = Self::find(database, file)? {
            return Ok(key);
        }
        create(path).map_err(|cause| KeyError::Unwritable { path: path.into(), cause })?;
        derive(&read(path)?).ok_or_else(|| KeyError::Malformed(path.into()))
    }

    /// Likewise, but it never makes one. `None` if there is none, and no Secret needs one.
    pub fn find(database: &Path, file: KeyFile) -> Result<Option<Self>, KeyError> {
        let (KeyFile::Own(path) | KeyFile::Given(path)) = file;
        let material = match read(path) {
            Err(KeyError::Unreadable { cause, .. })
                if cause.kind() == ErrorKind::NotFound && matches!(file, KeyFile::Own(_)) =>
            {
                let needed = try_on_secrets(database, None)?.first_closed;
                return needed.map_or(Ok(None), |_| Err(KeyError::Missing(path.into())));
            }
            found => found?,
        };
        let exact = derive(&material).ok_or_else(|| KeyError::Malformed(path.into()))?;
        // A copy may have gained or lost white space at its end. Any byte can belong to a key, so the file
        // as it is comes first, and another reading counts only if it opens the stored Secrets.
        let bare = material.trim_ascii_end();
        let readings = [derive(bare), derive(&[bare, b"\n"].concat())];
        for key in std::iter::once(exact).chain(readings.into_iter().flatten()) {
            match try_on_secrets(database, Some(&key))? {
                Trial { first_closed: None, .. } => return Ok(Some(key)),
                Trial { opened: 0, .. } => {}
                Trial { first_closed: Some(secret), .. } => {
                    return Err(KeyError::Damaged { database: database.into(), secret });
                }
            }
        }
        Err(KeyError::Wrong(path.into()))
    }
}

fn try_on_secrets(database: &Path, key: Option<&SecretsKey>) -> Result<Trial, OpenError> {
    let failed = OpenError::database::<rusqlite::Error>(database);
    let Some(connection) = untouched::open(database).map_err(&failed)? else { return Ok(Trial::default()) };
    let found = untouched::format(&connection).map_err(&failed)?;
    if found > FORMAT {
        return Err(OpenError::NewerFormat { path: database.into(), found });
    }
    let try_all = || -> rusqlite::Result<Trial> {
        let mut trial = Trial::default();
        let mut query =
            connection.prepare("SELECT resource, namespace, name, body FROM objects WHERE resource = ?")?;
        let mut secrets = query.query([SECRETS])?;
        while let Some(row) = secrets.next()? {
            let (secret, stored) = (rows::key(row)?, row.get::<_, String>(3)?);
            match key.and_then(|key| key.decrypt(&secret, &stored)) {
                Some(_) => trial.opened += 1,
                None => _ = trial.first_closed.get_or_insert(format!("{}/{}", secret.namespace, secret.name)),
            }
        }
        Ok(trial)
    };
    if found < FIRST_ENCRYPTED_FORMAT { Ok(Trial::default()) } else { try_all().map_err(&failed) }
}

fn read(path: &Path) -> Result<Vec<u8>, KeyError> {
    let mut material = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut material))
        .map_err(|cause| KeyError::Unreadable { path: path.into(), cause })?;
    Ok(material)
}

fn derive(material: &[u8]) -> Option<SecretsKey> {
    let fits = (KEY_BYTES..=MAX_FILE_BYTES).contains(&material.len());
    SecretsKey::derive(material).ok().filter(|_| fits)
}

/// It is on disk before anything is encrypted with it.
fn create(path: &Path) -> io::Result<()> {
    let folder = path.parent().ok_or(ErrorKind::InvalidInput)?;
    let mut material = [0; KEY_BYTES];
    aws_lc_rs::rand::fill(&mut material).map_err(|_| io::Error::other("there is no source of randomness"))?;
    // A temporary file has mode 0600 from the start.
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    writeln!(file, "{}", STANDARD.encode(material))?;
    file.as_file().sync_all()?;
    file.persist_noclobber(path)?;
    File::open(folder)?.sync_all()
}
