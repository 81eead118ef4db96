//! Shows what a command is doing: a spinner on a terminal, plain lines elsewhere.

use std::time::Duration;

use hearth_client::Progress;
use indicatif::ProgressBar;

use crate::output;

const TICK: Duration = Duration::from_millis(100);

/// The spinner disappears when this is dropped.
pub struct StderrProgress(ProgressBar);

impl StderrProgress {
    pub fn new() -> Self {
        Self(ProgressBar::new_spinner())
    }
}

impl Progress for StderrProgress {
    fn step(&self, text: &str) {
        if self.0.is_hidden() {
            return output::say(text);
        }
        self.0.set_message(text.lines().next().unwrap_or_default().to_owned());
        self.0.enable_steady_tick(TICK);
    }

    fn note(&self, text: &str) {
        // Resuming would draw the spinner even if no step has begun.
        if self.0.message().is_empty() { output::say(text) } else { self.0.suspend(|| output::say(text)) }
    }

    fn warn(&self, text: &str) {
        self.note(&output::labelled("warning", text));
    }
}

impl Drop for StderrProgress {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}
