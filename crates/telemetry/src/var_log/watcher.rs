//! Says when a folder has changed. One inotify instance serves all, since a user may have only 128.

use std::collections::HashMap;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::Arc;

use parking_lot::Mutex;
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;
use tokio::sync::Notify;

pub struct Watcher {
    inotify: OwnedFd,
    waiting: Mutex<HashMap<i32, Arc<Notify>>>,
}

impl Watcher {
    pub fn start() -> io::Result<Arc<Self>> {
        let watcher =
            Arc::new(Self { inotify: inotify::init(CreateFlags::CLOEXEC)?, waiting: Mutex::default() });
        let shared = watcher.clone();
        std::thread::Builder::new().name("var-log".into()).spawn(move || shared.deliver())?;
        Ok(watcher)
    }

    /// Only of the next change, so that a busy writer costs nothing until its files are read again.
    pub fn tell(&self, folder: &OwnedFd, changed: &Arc<Notify>) -> io::Result<()> {
        let events = WatchFlags::MODIFY | WatchFlags::CREATE | WatchFlags::MOVED_TO | WatchFlags::ONESHOT;
        let mut waiting = self.waiting.lock();
        let watch =
            inotify::add_watch(&self.inotify, format!("/proc/self/fd/{}", folder.as_raw_fd()), events)?;
        waiting.insert(watch, changed.clone());
        Ok(())
    }

    fn deliver(&self) {
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut events = inotify::Reader::new(&self.inotify, &mut buffer);
        loop {
            match events.next() {
                Ok(event) if event.events().contains(ReadFlags::QUEUE_OVERFLOW) => {
                    self.waiting.lock().drain().for_each(|(_, changed)| changed.notify_one());
                }
                Ok(event) => self.waiting.lock().remove(&event.wd()).iter().for_each(|it| it.notify_one()),
                Err(Errno::INTR) => {}
                Err(error) => return tracing::warn!("files under /var/log are no longer collected: {error}"),
            }
        }
    }
}
