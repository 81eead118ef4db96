//! Keeps a server up to date with a project's files.
//!
//! The `watcher` says when what is in a `scan` has changed. A `session` then deploys or applies, under a
//! `mark` that keeps it off what others have made, and has the `output` of its functions followed.

mod echoes;
mod mark;
mod output;
mod project;
mod scan;
mod session;
mod sweep;
mod watcher;

use std::path::PathBuf;
use std::time::Duration;

use hearth_telemetry::LogLine;

pub(crate) use mark::{Mark, is_marked, without_mark};
pub use project::Project;
pub use session::{DevOptions, Session, Subject};

use crate::{Error, Progress};

/// What happens in a session.
pub enum DevEvent<'a> {
    /// Relative to the project, or for a spec folder to its parent.
    Changed(&'a [PathBuf]),
    Serving {
        urls: &'a [String],
        took: Duration,
    },
    Failed(&'a Error),
    /// With the name of the function or Service, if the project has several.
    Printed(Option<&'a str>, &'a [LogLine]),
}

pub trait DevObserver: Progress {
    fn see(&self, event: DevEvent);
}
