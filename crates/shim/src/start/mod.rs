//! The starter: in a pod, it runs workers and builds for the agent, which is in another container.

mod orders;
mod process;

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::process::Signal;
use serde::Serialize;

use crate::signals::{Signals, poll};
pub use orders::{End, Greeting, Order, Start};
use process::{Process, memory_kills};

const RETRY: Timespec = Timespec { tv_sec: 0, tv_nsec: 20_000_000 };
/// The shell that waited for the shim has added these to the container's variables.
const OF_THE_SHELL: [&str; 4] = ["PWD", "OLDPWD", "SHLVL", "_"];

/// `volume` is the folder that the agent shares.
pub fn run(volume: &Path) -> io::Result<()> {
    let (signals, folder) = (Signals::watch()?, volume.join("run"));
    while !signals.is_stopping() && !volume.join("ended").exists() {
        let agent = UnixStream::connect(folder.join("orders"));
        if agent.and_then(|agent| attend(agent, &folder, &signals)).is_err() {
            poll(&mut [], Some(&RETRY))?;
        }
    }
    Ok(())
}

/// One connection is one process, which ends with it.
fn attend(mut agent: UnixStream, folder: &Path, signals: &Signals) -> io::Result<()> {
    let earlier_kills = memory_kills();
    say(&mut agent, &greeting())?;
    let (mut process, mut unread, mut has_passed_stop_on) = (None::<Process>, Vec::new(), false);
    let end = 'running: loop {
        let mut watched = [PollFd::new(&agent, PollFlags::IN), PollFd::new(signals, PollFlags::IN)];
        poll(&mut watched, None)?;
        let has_orders = !watched[0].revents().is_empty();
        for order in if has_orders { receive(&mut agent, &mut unread)? } else { Vec::new() } {
            match order {
                Order::Start(start) => match Process::start(&start, folder)? {
                    Some(started) => process = Some(started),
                    None => break 'running End::CANNOT_RUN,
                },
                Order::Signal(number) => {
                    process
                        .iter()
                        .zip(Signal::from_named_raw(number))
                        .for_each(|(it, signal)| it.tell(signal));
                }
                Order::Print(text) => print(&text),
            }
        }
        let exits = signals.reap();
        match &process {
            None if signals.is_stopping() => return Ok(()),
            None => {}
            Some(process) => {
                if let Some(end) = process.find_end(&exits) {
                    break end;
                }
                if signals.is_stopping() && !std::mem::replace(&mut has_passed_stop_on, true) {
                    process.tell(Signal::TERM);
                }
            }
        }
    };
    drop(process);
    say(&mut agent, &End { out_of_memory: memory_kills() > earlier_kills, ..end })
}

fn greeting() -> Greeting {
    let text = |it: std::ffi::OsString| it.to_string_lossy().into_owned();
    let env = std::env::vars_os().map(|(name, value)| (text(name), text(value)));
    Greeting { env: env.filter(|(name, _)| !OF_THE_SHELL.contains(&name.as_str())).collect() }
}

/// `unread` keeps the start of a line whose end has not come.
fn receive(agent: &mut UnixStream, unread: &mut Vec<u8>) -> io::Result<Vec<Order>> {
    let mut buffer = [0; 64 << 10];
    match agent.read(&mut buffer)? {
        0 => return Err(io::ErrorKind::UnexpectedEof.into()),
        length => unread.extend(&buffer[..length]),
    }
    let whole = unread.iter().rposition(|byte| *byte == b'\n').map_or(0, |last| last + 1);
    let orders: Result<_, _> = serde_json::Deserializer::from_slice(&unread[..whole]).into_iter().collect();
    unread.drain(..whole);
    Ok(orders?)
}

fn say(agent: &mut UnixStream, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    agent.write_all(&line)
}

/// A log that takes nothing is no reason to end the process.
fn print(latin1: &str) {
    let (mut output, bytes) = (io::stdout(), Vec::from_iter(latin1.chars().map(|it| it as u8)));
    _ = output.write_all(&bytes).and_then(|()| output.flush());
}
