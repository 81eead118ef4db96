//! Says when a save is complete. The kernel's events only tell when to look: a scan decides what has changed.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::io;
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;
use tokio::net::unix::pipe::Receiver;
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep, timeout};

use super::scan::{MAX_ENTRIES, Scan, Scope};

/// The steps of one save come closer together than this.
const QUIET: Duration = Duration::from_millis(10);
/// Something that never stops writing must not hold up a save.
const LONGEST_BURST: Duration = Duration::from_millis(100);
/// For a file that has gone to come back, as it does when an editor moves it away and writes a new one.
const TIME_TO_RETURN: Duration = Duration::from_millis(100);
/// For a file that is open to be written further.
const TIME_TO_CLOSE: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(250);
const MAX_NOTED: usize = 4096;

pub enum News {
    /// With the time of the first sign of it.
    Changed(BTreeSet<PathBuf>, Instant),
    Warning(String),
}

pub struct Watcher {
    scope: watch::Receiver<Scope>,
    news: mpsc::Sender<News>,
    known: Scan,
    /// `None` if it polls.
    events: Option<Events>,
}

struct Events {
    /// Not a pipe, but this is the safe way to wait for a descriptor.
    inotify: Receiver,
    folders: HashMap<i32, PathBuf>,
    /// Two writes within a tick of the clock can leave one stamp.
    written: BTreeSet<PathBuf>,
    /// When each was last written to.
    open: HashMap<PathBuf, Instant>,
}

impl Watcher {
    /// No change is missed once this has returned.
    pub async fn start(scope: watch::Receiver<Scope>, news: mpsc::Sender<News>, polls: bool) -> Self {
        let mut watcher = Self { scope, news, known: Scan::default(), events: None };
        if !polls {
            watcher.events = Events::new().inspect_err(|error| watcher.warn_of_polling(error)).ok();
        }
        watcher.known = watcher.scan().await;
        watcher
    }

    pub fn sees_folder(&self, path: &Path) -> bool {
        self.known.folders.contains(path)
    }

    pub async fn run(mut self) {
        loop {
            let (roots, mut scope) = (self.scope.borrow().roots.clone(), self.scope.clone());
            tokio::select! {
                () = self.stir() => {}
                Ok(()) = scope.changed() => {}
            }
            let began = Instant::now();
            let scan = self.settled_scan().await;
            let mut changes = scan.changes_since(&self.known);
            let written = self.events.iter_mut().flat_map(|it| std::mem::take(&mut it.written));
            changes.extend(written.filter(|path| scan.files.contains_key(path)));
            // What has only now come into view has not changed.
            changes.retain(|path| roots.iter().any(|root| path.starts_with(root)));
            self.known = scan;
            if !changes.is_empty() && self.news.send(News::Changed(changes, began)).await.is_err() {
                return;
            }
        }
    }

    async fn stir(&mut self) {
        match &mut self.events {
            Some(events) if self.known.lacks_root => _ = timeout(POLL, events.next()).await,
            Some(events) => events.next().await,
            None => sleep(POLL).await,
        }
    }

    async fn settled_scan(&mut self) -> Scan {
        let began = Instant::now();
        loop {
            let burst = Instant::now();
            while burst.elapsed() < LONGEST_BURST && self.hears_within(QUIET).await {}
            let scan = self.scan().await;
            let mut open = self.events.iter().flat_map(|it| it.open.keys());
            let patience = match open.any(|path| scan.files.contains_key(path)) {
                true => TIME_TO_CLOSE,
                false if self.known.files.keys().any(|it| !scan.files.contains_key(it)) => TIME_TO_RETURN,
                false => return scan,
            };
            let left = patience.saturating_sub(began.elapsed());
            if left.is_zero() {
                return scan;
            }
            self.hears_within(left).await;
        }
    }

    async fn hears_within(&mut self, limit: Duration) -> bool {
        match &mut self.events {
            Some(events) => timeout(limit, events.next()).await.is_ok(),
            None => {
                sleep(limit).await;
                false
            }
        }
    }

    /// Again while it finds new folders, since a file may have come before its folder was watched.
    async fn scan(&mut self) -> Scan {
        loop {
            let scope = self.scope.borrow_and_update().clone();
            let scan = tokio::task::spawn_blocking(move || scope.scan()).await.unwrap_or_default();
            match self.events.as_mut().map(|events| events.watch(&scan.folders)) {
                Some(Ok(true)) => continue,
                Some(Err(error)) => {
                    self.warn_of_polling(&error);
                    self.events = None;
                }
                Some(Ok(false)) | None => {}
            }
            if scan.is_cut_short && !self.known.is_cut_short {
                self.warn(format!(
                    "only {MAX_ENTRIES} files are watched; keep the project in a smaller folder"
                ));
            }
            return scan;
        }
    }

    fn warn_of_polling(&self, error: &io::Error) {
        self.warn(format!(
            "files are polled, which is slower, since they cannot be watched: {error}; `hearth doctor` has the remedy"
        ));
    }

    fn warn(&self, text: String) {
        _ = self.news.try_send(News::Warning(text));
    }
}

impl Events {
    fn new() -> io::Result<Self> {
        let inotify =
            Receiver::from_owned_fd_unchecked(inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?)?;
        Ok(Self { inotify, folders: HashMap::new(), written: BTreeSet::new(), open: HashMap::new() })
    }

    /// These and no others. Returns whether any is new.
    fn watch(&mut self, folders: &BTreeSet<PathBuf>) -> io::Result<bool> {
        let of_files = WatchFlags::MODIFY | WatchFlags::CLOSE_WRITE | WatchFlags::ATTRIB;
        let of_names = WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE;
        let flags = of_files | of_names | WatchFlags::DELETE_SELF | WatchFlags::MOVE_SELF;
        let mut watched = HashMap::new();
        for folder in folders {
            match inotify::add_watch(&self.inotify, folder, flags) {
                Ok(watch) => _ = watched.entry(watch).or_insert_with(|| folder.clone()),
                Err(Errno::NOENT | Errno::NOTDIR | Errno::ACCESS) => {}
                Err(Errno::NOSPC) => return Err(io::Error::other("fs.inotify.max_user_watches is reached")),
                Err(error) => return Err(error.into()),
            }
        }
        for watch in self.folders.keys().filter(|it| !watched.contains_key(it)) {
            _ = inotify::remove_watch(&self.inotify, *watch);
        }
        let has_new = watched.keys().any(|it| !self.folders.contains_key(it));
        self.folders = watched;
        Ok(has_new)
    }

    /// Waits for events, and notes a buffer's worth. Nothing is lost if this is dropped.
    async fn next(&mut self) {
        let Self { inotify, folders, written, open } = self;
        let mut buffer = [MaybeUninit::uninit(); 16 << 10];
        let mut read = || {
            open.retain(|_, last| last.elapsed() < TIME_TO_CLOSE);
            let mut reader = inotify::Reader::new(&*inotify, &mut buffer);
            loop {
                let event = reader.next()?;
                if let Some((folder, name)) = folders.get(&event.wd()).zip(event.file_name()) {
                    let path = folder.join(OsStr::from_bytes(name.to_bytes()));
                    if !event.events().contains(ReadFlags::MODIFY) {
                        open.remove(&path);
                    } else if written.len().max(open.len()) < MAX_NOTED {
                        written.insert(path.clone());
                        open.insert(path, Instant::now());
                    }
                }
                if reader.is_buffer_empty() {
                    return Ok(());
                }
            }
        };
        loop {
            match inotify.readable().await.and_then(|()| inotify.try_io(&mut read)) {
                Ok(()) => return,
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                Err(_) => return sleep(POLL).await,
            }
        }
    }
}
