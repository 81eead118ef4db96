//! The worker for Fission's binary environment: a process for each request.

mod call;
mod content_type;
mod program;
mod request;

use std::io;

use rustix::event::{PollFd, PollFlags};

use crate::frames::{Frame, Kind};
use crate::link::Link;
use crate::signals::{Signals, poll};
use call::Call;
use program::Program;

struct Worker {
    link: Link,
    program: Program,
    /// hearth sends no more at once than the function's `requestsPerPod`.
    calls: Vec<Call>,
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
    Worker { link, program, calls: Vec::new() }.serve(&signals)
}

impl Worker {
    fn serve(mut self, signals: &Signals) -> io::Result<()> {
        while !signals.is_stopping() {
            let mut watched =
                vec![PollFd::new(&self.link, PollFlags::IN), PollFd::new(signals, PollFlags::IN)];
            watched.extend(self.calls.iter().flat_map(Call::awaited));
            poll(&mut watched, None)?;
            let [has_frame, has_signal] = [0, 1].map(|index| !watched[index].revents().is_empty());

            for (pid, status) in if has_signal { signals.reap() } else { Vec::new() } {
                self.calls.iter_mut().for_each(|call| call.note_exit(pid, status));
            }
            if has_frame {
                let Some(frame) = self.link.receive()? else { break };
                self.accept(frame)?;
            }
            for call in &mut self.calls {
                call.advance(self.program.name()).iter().try_for_each(|frame| self.link.send(frame))?;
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
        match Call::start(&self.program, &frame) {
            Ok(call) => self.calls.push(call),
            Err(cause) => self.link.send(&Frame::failed(id, cause))?,
        }
        Ok(())
    }
}
