//! Code that does not load is explained both in its log and in the error. It is shown once.

use std::cell::RefCell;

use hearth_telemetry::LogLine;

use super::{DevEvent, DevObserver};
use crate::Error;

/// The instance of hearth's own lines.
const HEARTH: &str = "hearth";
const MAX_HELD: usize = 64;

pub struct Echoes<'a> {
    pub observer: &'a dyn DevObserver,
    state: RefCell<State>,
}

enum State {
    /// hearth's own lines wait for the outcome, with the name that they are shown under.
    Undecided(Vec<(Option<String>, Vec<LogLine>)>),
    /// With the error's text, if there was one.
    Decided(String),
}

impl<'a> Echoes<'a> {
    pub fn new(observer: &'a dyn DevObserver) -> Self {
        Self { observer, state: State::Decided(String::new()).into() }
    }

    pub fn await_outcome(&self) {
        let mut state = self.state.borrow_mut();
        if matches!(*state, State::Decided(_)) {
            *state = State::Undecided(Vec::new());
        }
    }

    pub fn settle(&self, error: Option<&Error>) {
        let text = error.map(Error::to_string).unwrap_or_default();
        if let State::Undecided(held) = self.state.replace(State::Decided(text)) {
            held.into_iter().for_each(|(name, lines)| self.show(name.as_deref(), lines));
        }
    }

    pub fn show(&self, name: Option<&str>, mut lines: Vec<LogLine>) {
        let may_echo = |line: &LogLine| &*line.instance == HEARTH && line.request.is_none();
        match &mut *self.state.borrow_mut() {
            State::Undecided(held) if held.len() < MAX_HELD => {
                let doubtful: Vec<_> = lines.extract_if(.., |line| may_echo(line)).collect();
                held.extend((!doubtful.is_empty()).then(|| (name.map(str::to_owned), doubtful)));
            }
            State::Undecided(_) => {}
            State::Decided(error) => {
                lines.retain(|line| !(may_echo(line) && error.contains(line.text.trim())))
            }
        }
        if !lines.is_empty() {
            self.observer.see(DevEvent::Printed(name, &lines));
        }
    }
}
