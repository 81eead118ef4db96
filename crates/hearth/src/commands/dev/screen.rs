//! Shows a session: URLs and what functions print on stdout, and all else on stderr.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use console::style;
use hearth_client::{DevEvent, DevObserver, Error, Progress, printable};
use hearth_telemetry::LogLine;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use tokio::sync::Notify;

use crate::output::{self, Reader};

const MAX_NAMED: usize = 3;

pub struct Screen {
    path: PathBuf,
    zone: TimeZone,
    /// `None` until something has served.
    urls: Mutex<Option<Vec<String>>>,
    closed: Notify,
}

impl Screen {
    pub fn new(path: &Path) -> Self {
        Self {
            path: path.to_owned(),
            zone: TimeZone::system(),
            urls: Mutex::default(),
            closed: Notify::new(),
        }
    }

    /// Resolves once nobody reads stdout.
    pub async fn closed(&self) {
        self.closed.notified().await;
    }

    fn clock(&self, time: Timestamp) -> String {
        self.zone.to_datetime(time).strftime("%H:%M:%S").to_string()
    }

    fn say(&self, text: impl std::fmt::Display) {
        output::say(&format!("{} {text}", style(self.clock(Timestamp::now())).for_stderr().dim()));
    }

    fn print(&self, lines: impl IntoIterator<Item = String>) {
        if !matches!(output::print_lines(lines), Ok(Reader::Listening)) {
            self.closed.notify_one();
        }
    }

    fn serving(&self, urls: &[String], took: Duration) {
        let earlier = self.urls.lock().unwrap_or_else(PoisonError::into_inner).replace(urls.to_vec());
        self.print(urls.iter().filter(|url| !earlier.iter().flatten().any(|it| it == *url)).cloned());
        let ready = style(format!("ready in {}", duration(took))).for_stderr().green();
        match earlier {
            Some(_) => self.say(ready),
            None => self.say(format!("{ready}; watching {} until Ctrl-C", self.path.display())),
        }
    }

    fn failed(&self, error: &Error) {
        let hint = match error {
            Error::Connection { .. } => "trying again until it is back",
            Error::Timeout { .. } => "the server keeps trying; save again, or pass a longer --timeout",
            // Its own names commands that show what is on the screen already.
            Error::NotReady { .. } => "save to try again",
            _ => error.hint().unwrap_or("save to try again"),
        };
        self.say(output::labelled("error", &lines_printable(&error.to_string())));
        self.say(output::labelled("hint", hint));
    }

    fn printed(&self, name: Option<&str>, line: &LogLine) -> String {
        let name = name.map(|name| format!(" {}", style(name).cyan())).unwrap_or_default();
        let request = line.request.as_deref().map(|id| format!(" {:.8}", printable(id))).unwrap_or_default();
        let (time, bar) = (style(self.clock(line.time)).dim(), style(format!("{request} |")).dim());
        format!("{time}{name}{bar} {}", printable(&line.text))
    }
}

impl DevObserver for Screen {
    fn see(&self, event: DevEvent) {
        match event {
            DevEvent::Changed(files) => self.say(format!("{} changed", printable(&named(files)))),
            DevEvent::Serving { urls, took } => self.serving(urls, took),
            DevEvent::Failed(error) => self.failed(error),
            DevEvent::Printed(name, lines) => self.print(lines.iter().map(|line| self.printed(name, line))),
        }
    }
}

impl Progress for Screen {
    fn step(&self, text: &str) {
        self.say(style(printable(text.lines().next().unwrap_or_default())).for_stderr().dim());
    }

    fn note(&self, text: &str) {
        self.say(printable(text));
    }

    fn warn(&self, text: &str) {
        self.say(output::labelled("warning", &lines_printable(text)));
    }
}

fn lines_printable(text: &str) -> String {
    text.lines().map(printable).collect::<Vec<_>>().join("\n")
}

fn named(files: &[PathBuf]) -> String {
    let names: Vec<_> = files.iter().take(MAX_NAMED).map(|file| file.display().to_string()).collect();
    match files.len() - names.len() {
        0 => names.join(", "),
        more => format!("{} and {more} more", names.join(", ")),
    }
}

fn duration(time: Duration) -> String {
    match time.as_millis() {
        millis @ ..1000 => format!("{millis} ms"),
        _ => format!("{:.1} s", time.as_secs_f64()),
    }
}
