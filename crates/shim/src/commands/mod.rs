//! The worker for Fission's binary environment: a process for each request.

mod call;
mod content_type;
mod errors;
mod program;
mod request;

use std::io;

use rustix::event::{PollFd, PollFlags};

use crate::frames::{Frame, Kind};
use crate::link::Link;
use crate::signals::{Signals, poll};
use call::Call;
use errors::Errors;
use program::Program;

/// Each takes a descriptor, and processes that were left running may hold any number of them open.
const MAX_ERROR_PIPES: usize = 256;

struct Worker {
    link: Link,
    program: Program,
    /// hearth sends no more at once than the function's `requestsPerPod`.
    calls: Vec<Call>,
    errors: Vec<Errors>,
}

pub fn run() -> io::Result<()> {
    let mut link = Link::inherit()?;
    link.close_originals()?;
    let exit = crate::signals::exit_on_sigterm()?;
    let Some(load) = link.wait_for_load()? else { return Ok(()) };
    let program = match Program::load(load) {
        Ok(program) => program,
        Err(cause) => return link.send(&Frame::failed(0, cause)),
    };
    let signals = Signals::watch()?;
    signal_hook::low_level::unregister(exit);
    link.send(&Frame::new(Kind::Loaded, 0))?;
    let mut worker = Worker { link, program, calls: Vec::new(), errors: Vec::new() };
    let outcome = worker.serve(&signals);
    worker.errors.iter_mut().for_each(Errors::disown);
    outcome
}

impl Worker {
    fn serve(&mut self, signals: &Signals) -> io::Result<()> {
        while !signals.is_stopping() {
            let mut watched =
                vec![PollFd::new(&self.link, PollFlags::IN), PollFd::new(signals, PollFlags::IN)];
            watched.extend(self.errors.iter().map(Errors::awaited));
            watched.extend(self.calls.iter().flat_map(Call::awaited));
            poll(&mut watched, None)?;
            let has_news: Vec<bool> = watched.iter().map(|it| !it.revents().is_empty()).collect();
            let (has_frame, has_signal, mut has_errors) = (has_news[0], has_news[1], has_news[2..].iter());

            self.errors.retain_mut(|errors| has_errors.next() == Some(&false) || errors.pass_on());
            for (pid, status) in if has_signal { signals.reap() } else { Vec::new() } {
                self.calls.iter_mut().for_each(|call| call.note_exit(pid, status));
            }
            if has_frame {
                let Some(frame) = self.link.receive()? else { break };
                self.accept(frame)?;
            }
            for call in &mut self.calls {
                let frames = call.advance(self.program.name());
                if call.has_ended() {
                    self.errors.iter_mut().filter(|it| it.is_of(call.id())).for_each(Errors::disown);
                }
                frames.iter().try_for_each(|frame| self.link.send(frame))?;
            }
            self.calls.retain(|call| !call.has_ended());
        }
        Ok(())
    }

    fn accept(&mut self, frame: Frame) -> io::Result<()> {
        let id = frame.id;
        if frame.kind != Kind::Request {
            if let Some(call) = self.calls.iter_mut().find(|call| call.id() == id) {
                call.accept(frame);
            }
            return Ok(());
        }
        if !self.link.take_ticket() {
            return self.link.send(&Frame::new(Kind::Skipped, id));
        }
        match Call::start(&self.program, &frame, self.errors.len() < MAX_ERROR_PIPES) {
            Ok((call, errors)) => {
                self.calls.push(call);
                self.errors.extend(errors);
            }
            Err(cause) => self.link.send(&Frame::failed(id, cause))?,
        }
        Ok(())
    }
}
