//! The agent's side of the starter, which runs in the language's container and starts processes there.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use hearth_dispatch::frames::Channel;
use hearth_shim::{End, Greeting, Order, Start};
use rustix::fs::{CWD, Mode, OFlags};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, Lines, Take};
use tokio::net::UnixListener;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf, pipe};
use tokio::time::timeout;

/// Of all that a starter says on one connection. A container's variables are part of that.
const MAX_SAID_BYTES: u64 = 8 << 20;
const READ_BYTES: usize = 16 << 10;
/// Enough reads to empty a pipe of the largest size that a process may give it.
const LAST_READS: usize = (1 << 20) / READ_BYTES;
const ANSWER_TIMEOUT: Duration = Duration::from_secs(30);

pub enum Event {
    Output(Vec<u8>),
    /// Comes after all output.
    End(End),
}

/// Where the starter connects whenever it has no process.
pub struct Door {
    folder: PathBuf,
    listener: UnixListener,
}

/// A connection is good for one process, and closing it kills that.
pub struct Starter {
    /// The container's variables.
    pub env: BTreeMap<String, String>,
    folder: PathBuf,
    reader: Lines<BufReader<Take<OwnedReadHalf>>>,
    writer: OwnedWriteHalf,
}

/// Dropping it kills it, and all that it has started.
pub struct Child {
    starter: Starter,
    output: pipe::Receiver,
    /// How it ended, and how many reads are left for the rest of its output.
    end: Option<(End, usize)>,
}

impl Door {
    pub fn open(folder: PathBuf) -> io::Result<Self> {
        fs::create_dir_all(&folder)?;
        Ok(Self { listener: listen(&folder.join("orders"))?, folder })
    }

    /// Waits for as long as the container is away.
    pub async fn next(&self) -> io::Result<Starter> {
        loop {
            let (reader, writer) = self.listener.accept().await?.0.into_split();
            let mut reader = BufReader::new(reader.take(MAX_SAID_BYTES)).lines();
            let Ok(Ok(Some(line))) = timeout(ANSWER_TIMEOUT, reader.next_line()).await else { continue };
            let Greeting { env } = serde_json::from_str(&line)?;
            let starter = Starter { env, folder: self.folder.clone(), reader, writer };
            if starter.is_there() {
                return Ok(starter);
            }
        }
    }
}

impl Starter {
    /// Its container may have ended while it waited for an order.
    pub fn is_there(&self) -> bool {
        rustix::io::read(self.writer.as_ref(), &mut [0]) == Err(rustix::io::Errno::AGAIN)
    }

    pub async fn start(mut self, start: Start) -> io::Result<Child> {
        let output = pipe::Receiver::from_owned_fd(make_pipe(&self.folder.join("output"))?)?;
        self.send(&Order::Start(start)).await?;
        Ok(Child { starter: self, output, end: None })
    }

    pub async fn start_worker(self, start: Start) -> io::Result<(Child, Channel)> {
        let frames = listen(&self.folder.join("frames"))?;
        let tickets = make_pipe(&self.folder.join("tickets"))?;
        let child = self.start(start).await?;
        let (socket, _) = timeout(ANSWER_TIMEOUT, frames.accept()).await??;
        Ok((child, Channel::new(socket, tickets)))
    }

    async fn send(&mut self, order: &Order) -> io::Result<()> {
        let mut line = serde_json::to_vec(order)?;
        line.push(b'\n');
        timeout(ANSWER_TIMEOUT, self.writer.write_all(&line)).await?
    }
}

impl Child {
    /// Dropping the future loses nothing.
    pub async fn next(&mut self) -> Event {
        let mut buffer = vec![0; READ_BYTES];
        let length = loop {
            if let Some((end, reads_left)) = &mut self.end {
                match rustix::io::read(&self.output, &mut buffer[..]) {
                    Ok(length @ 1..) if *reads_left > 0 => {
                        *reads_left -= 1;
                        break length;
                    }
                    _ => return Event::End(*end),
                }
            }
            tokio::select! {
                Ok(length @ 1..) = self.output.read(&mut buffer) => break length,
                line = self.starter.reader.next_line() => {
                    let end = line.ok().flatten().and_then(|line| serde_json::from_str(&line).ok());
                    self.end = Some((end.unwrap_or_default(), LAST_READS));
                }
            }
        };
        buffer.truncate(length);
        Event::Output(buffer)
    }

    /// For one who cannot wait for [`Self::next`]. It does not block.
    pub fn output_pipe(&self) -> io::Result<OwnedFd> {
        self.output.as_fd().try_clone_to_owned()
    }

    pub async fn signal(&mut self, number: i32) -> io::Result<()> {
        self.starter.send(&Order::Signal(number)).await
    }

    /// Writes to the container's own output, which is what `kubectl logs` shows.
    pub async fn print(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.starter.send(&Order::Print(bytes.iter().copied().map(char::from).collect())).await
    }
}

fn listen(path: &Path) -> io::Result<UnixListener> {
    _ = fs::remove_file(path);
    let listener = UnixListener::bind(path)?;
    open_to_any_user(path).map(|()| listener)
}

/// A new one for each process, so that nothing of an earlier one is in it. Being open for writing too, it
/// never reads as ended.
fn make_pipe(path: &Path) -> io::Result<OwnedFd> {
    _ = fs::remove_file(path);
    rustix::fs::mkfifoat(CWD, path, Mode::RUSR | Mode::WUSR)?;
    open_to_any_user(path)?;
    Ok(rustix::fs::open(path, OFlags::RDWR | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty())?)
}

/// Only the language's container has the volume, and its user is not known.
fn open_to_any_user(path: &Path) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(0o666))
}
