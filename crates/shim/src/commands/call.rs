//! One request and its process. Nothing here waits.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{ChildStdin, ChildStdout, Stdio};
use std::time::Instant;

use rustix::event::{PollFd, PollFlags};
use rustix::process::{Pid, Signal, WaitStatus};

use super::content_type::{self, EVENT_STREAM};
use super::errors::Errors;
use super::program::Program;
use super::request::Request;
use crate::executable::explain;
use crate::frames::{Frame, Kind};

/// The credit that a response starts with, and the most that a request's body gets.
const WINDOW: usize = 256 << 10;
/// So much output waits for the exit status, which decides between 200 and 500.
const HELD_BYTES: usize = 1 << 20;
/// Many callers read nothing until they have sent everything.
const HELD_BYTES_DURING_UPLOAD: usize = 64 << 20;

/// Dropping it before its end kills its processes.
pub struct Call {
    id: u32,
    pid: Pid,
    started: Instant,
    exit: Option<WaitStatus>,
    input: Input,
    stdout: Option<ChildStdout>,
    output: VecDeque<u8>,
    credit: usize,
    wants_events: bool,
    is_cancelled: bool,
    stage: Stage,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Holding,
    Streaming,
    Ended,
}

/// The request's body, on its way to the process.
struct Input {
    stdin: Option<ChildStdin>,
    waiting: VecDeque<u8>,
    has_more: bool,
    credit_owed: usize,
}

impl Call {
    /// Unless it `may_pipe_errors`, the process writes to the log by itself.
    pub fn start(
        program: &Program,
        frame: &Frame,
        may_pipe_errors: bool,
    ) -> Result<(Self, Option<Errors>), String> {
        let started = Instant::now();
        let (head, body) = frame.payload.split_at((frame.argument as usize).min(frame.payload.len()));
        let request = Request::parse(head);
        let mut command = program.command(request.variables((!frame.more).then_some(body.len())));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).process_group(0);
        let request_id = request.id().filter(|_| may_pipe_errors);
        command.stderr(if request_id.is_some() { Stdio::piped() } else { Stdio::inherit() });
        let mut child = command.spawn().map_err(|error| explain(program.name(), &error))?;
        let (stdin, stdout) = (child.stdin.take(), child.stdout.take());
        let call = Self {
            id: frame.id,
            pid: Pid::from_child(&child),
            started,
            exit: None,
            input: Input { stdin, waiting: body.to_vec().into(), has_more: frame.more, credit_owed: WINDOW },
            stdout,
            output: VecDeque::new(),
            credit: WINDOW,
            wants_events: request.wants_events(),
            is_cancelled: false,
            stage: Stage::Holding,
        };
        call.never_block().map_err(|error| explain(program.name(), &error))?;
        let errors = child.stderr.take().zip(request_id);
        let errors = errors.map(|(pipe, id)| Errors::new(pipe, frame.id, id.to_vec())).transpose();
        Ok((call, errors.map_err(|error| explain(program.name(), &error))?))
    }

    pub fn id(&self) -> u32 {
        self.id
    }

    pub fn has_ended(&self) -> bool {
        self.stage == Stage::Ended
    }

    pub fn awaited(&self) -> impl Iterator<Item = PollFd<'_>> {
        let stdin = self.input.stdin.as_ref().filter(|_| !self.input.waiting.is_empty());
        let stdout = self.stdout.as_ref().filter(|_| self.room() > 0);
        let stdin = stdin.map(|pipe| PollFd::new(pipe, PollFlags::OUT));
        stdin.into_iter().chain(stdout.map(|pipe| PollFd::new(pipe, PollFlags::IN)))
    }

    pub fn note_exit(&mut self, pid: Pid, status: WaitStatus) {
        self.exit = self.exit.or((pid == self.pid).then_some(status));
    }

    pub fn accept(&mut self, frame: Frame) {
        match frame.kind {
            Kind::Data => {
                self.input.has_more = frame.more;
                self.input.waiting.extend(frame.payload);
            }
            Kind::Credit => self.credit = self.credit.saturating_add(frame.argument as usize),
            Kind::Cancel => self.is_cancelled = true,
            _ => {}
        }
    }

    /// Moves what bytes can be moved, and returns what there is to tell hearth.
    pub fn advance(&mut self, name: &str) -> Vec<Frame> {
        let granted = self.input.feed();
        self.read_output();
        if let Some(failure) = self.exit.and_then(describe_failure) {
            self.stage = Stage::Ended;
            return vec![Frame::failed(self.id, format!("{name} {failure}"))];
        }
        // An end of input would pass half a body off as the whole.
        if self.is_cancelled && (self.input.is_arriving() || self.has_reply()) && !self.is_complete() {
            self.kill();
            return vec![match std::mem::replace(&mut self.stage, Stage::Ended) {
                Stage::Streaming => Frame::new(Kind::Data, self.id),
                _ => Frame::failed(self.id, format!("{name} was killed, as its caller had left")),
            }];
        }
        let credit = Frame { argument: granted as u32, ..Frame::new(Kind::Credit, self.id) };
        (granted > 0).then_some(credit).into_iter().chain(std::iter::from_fn(|| self.next_piece())).collect()
    }

    fn never_block(&self) -> io::Result<()> {
        self.input.stdin.iter().try_for_each(|pipe| rustix::io::ioctl_fionbio(pipe, true))?;
        Ok(self.stdout.iter().try_for_each(|pipe| rustix::io::ioctl_fionbio(pipe, true))?)
    }

    fn room(&self) -> usize {
        let limit = if self.input.is_arriving() { HELD_BYTES_DURING_UPLOAD } else { HELD_BYTES };
        limit.saturating_sub(self.output.len())
    }

    fn read_output(&mut self) {
        let room = self.room() as u64;
        let Some(stdout) = &mut self.stdout else { return };
        match io::copy(&mut stdout.take(room), &mut self.output) {
            Ok(length) if length == room => {}
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            _ => self.stdout = None,
        }
    }

    /// What the process has left running may still be writing.
    fn is_complete(&self) -> bool {
        self.exit.is_some() && self.stdout.is_none()
    }

    fn has_reply(&self) -> bool {
        let has_event = self.wants_events && !self.output.is_empty();
        self.stage == Stage::Streaming || self.is_complete() || self.room() == 0 || has_event
    }

    fn next_piece(&mut self) -> Option<Frame> {
        // No more credit will come.
        if self.is_cancelled && self.is_complete() {
            self.output.clear();
        }
        let length = self.output.len().min(self.credit).min(WINDOW);
        let is_last = self.is_complete() && length == self.output.len();
        let mut frame = match self.stage {
            Stage::Holding if self.has_reply() => self.head(),
            Stage::Streaming if length > 0 || is_last => Frame::new(Kind::Data, self.id),
            _ => return None,
        };
        frame.payload.extend(self.output.drain(..length));
        frame.more = !is_last;
        self.credit -= length;
        self.stage = if is_last { Stage::Ended } else { Stage::Streaming };
        Some(frame)
    }

    fn head(&mut self) -> Frame {
        let (is_complete, output) = (self.is_complete(), self.output.make_contiguous());
        let kind = if self.wants_events { Some(EVENT_STREAM) } else { content_type::guess(output) };
        let kind = kind.map(|kind| format!("content-type\n{kind}"));
        let length = is_complete.then(|| format!("content-length\n{}", output.len()));
        let payload = kind.into_iter().chain(length).collect::<Vec<_>>().join("\n").into_bytes();
        Frame {
            status: 200,
            argument: payload.len() as u32,
            elapsed_micros: (self.started.elapsed().as_micros() + 1).try_into().unwrap_or(u32::MAX),
            payload,
            ..Frame::new(Kind::Response, self.id)
        }
    }

    fn kill(&self) {
        _ = rustix::process::kill_process_group(self.pid, Signal::KILL);
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        if !self.has_ended() {
            self.kill();
        }
    }
}

impl Input {
    fn is_arriving(&self) -> bool {
        self.has_more && self.stdin.is_some()
    }

    /// Returns the credit to grant.
    fn feed(&mut self) -> usize {
        while let Some(stdin) = self.stdin.as_mut().filter(|_| !self.waiting.is_empty()) {
            match stdin.write(self.waiting.as_slices().0) {
                Ok(length) => self.credit_owed += self.waiting.drain(..length).len(),
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                // The process wants no more of it.
                Err(_) => self.stdin = None,
            }
        }
        if self.waiting.is_empty() && !self.has_more {
            self.stdin = None;
        }
        if self.is_arriving() { std::mem::take(&mut self.credit_owed) } else { 0 }
    }
}

fn describe_failure(status: WaitStatus) -> Option<String> {
    let exit =
        status.exit_status().filter(|code| *code != 0).map(|code| format!("exited with status {code}"));
    exit.or_else(|| status.terminating_signal().map(|signal| format!("was ended by signal {signal}")))
}
