//! The lock on a data folder. A server has it alone; backups of a stopped server share it for a moment.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::error::{Error, Result, failed_to};
use crate::formats::{self, FOLDER_FORMAT};
use crate::layout::{FORMAT, LOCK, RESTORING, STATE, TEMPORARY};

const BACKUP_WAIT: Duration = Duration::from_secs(60);

/// A server's hold on a folder whose formats it can read. It ends with the process.
pub struct Hold {
    state: PathBuf,
    _lock: File,
}

pub(crate) enum Server {
    Running,
    /// None starts while the lock is kept.
    Stopped {
        _lock: Option<File>,
    },
}

impl Hold {
    /// Makes the folder if there is none. Of one that exists, a refusal changes nothing.
    pub fn take(folder: &Path) -> Result<Self> {
        let state = folder.join(STATE);
        let path = state.join(LOCK);
        if !state.exists() && folder.join(RESTORING).exists() {
            return Err(Error::Restoring(folder.into()));
        }
        if state.is_dir() && !path.exists() {
            formats::check(&state)?;
        }
        let made = DirBuilder::new().recursive(true).mode(0o700).create(&state);
        let lock = made.and_then(|()| File::options().append(true).create(true).open(&path));
        let lock = lock.map_err(|cause| Error::Unwritable { folder: folder.into(), cause })?;
        let deadline = Instant::now() + BACKUP_WAIT;
        while !is_taken(lock.try_lock(), &path)? {
            if matches!(server_on(&state)?, Server::Running) || Instant::now() > deadline {
                return Err(Error::InUse(folder.into()));
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        formats::check(&state)?;
        Ok(Self { state, _lock: lock })
    }

    /// The first change, for when nothing is left to refuse: clears up after a crash, and notes the format.
    pub fn adopt(&self) -> Result<()> {
        for entry in fs::read_dir(&self.state).map_err(failed_to("read", &self.state))?.flatten() {
            if entry.file_name().to_string_lossy().starts_with(TEMPORARY) {
                _ = fs::remove_file(entry.path());
            }
        }
        let (path, text) = (self.state.join(FORMAT), format!("{FOLDER_FORMAT}\n"));
        if fs::read_to_string(&path).is_ok_and(|found| found == text) {
            return Ok(());
        }
        let write = || -> io::Result<()> {
            let mut file = tempfile::NamedTempFile::new_in(&self.state)?;
            file.write_all(text.as_bytes())?;
            file.as_file().sync_all()?;
            file.persist(&path)?;
            File::open(&self.state)?.sync_all()
        };
        write().map_err(failed_to("write", &path))
    }
}

/// Whether a server has the folder, though it may be starting or stopping.
pub fn is_served(folder: &Path) -> bool {
    matches!(server_on(&folder.join(STATE)), Ok(Server::Running))
}

pub(crate) fn server_on(state: &Path) -> Result<Server> {
    let path = state.join(LOCK);
    let lock = match File::open(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            return Ok(Server::Stopped { _lock: None });
        }
        opened => opened.map_err(failed_to("open", &path))?,
    };
    let is_free = is_taken(lock.try_lock_shared(), &path)?;
    Ok(if is_free { Server::Stopped { _lock: Some(lock) } } else { Server::Running })
}

pub(crate) fn is_taken(attempt: std::result::Result<(), TryLockError>, path: &Path) -> Result<bool> {
    match attempt {
        Err(TryLockError::WouldBlock) => Ok(false),
        attempt => attempt.map(|()| true).map_err(failed_to("lock", path)),
    }
}
