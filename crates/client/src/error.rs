use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use hearth_model::FieldIssue;
use http::StatusCode;

use crate::Problem;

pub type Result<T> = std::result::Result<T, Error>;

/// A message says what failed and why; [`Error::hint`] says what to do next.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The user asked for something that cannot be done.
    #[error("{message}")]
    Input { message: String, hint: String },
    #[error("cannot read {}: {cause}", path.display())]
    Read { path: PathBuf, cause: io::Error },
    #[error("no hearth server is running in {}{}", data_dir.display(), aside(.evidence))]
    NoServer { data_dir: PathBuf, evidence: Option<String> },
    #[error("the hearth server in {} is starting or stopping, and takes no commands now", data_dir.display())]
    Unavailable { data_dir: PathBuf },
    #[error("lost contact with the server at {url}: {cause}")]
    Connection { url: String, cause: String },
    #[error("{0}")]
    Refused(Refusal),
    #[error("{}", listed("nothing was applied", .0))]
    Manifests(Vec<Problem>),
    #[error("{}", joined(.causes))]
    NotReady { causes: Vec<String>, hint: Option<String> },
    #[error("{}", listed(&format!("still not ready after {} s", .timeout.as_secs()), .pending))]
    Timeout { timeout: Duration, pending: Vec<String> },
    /// The platform answered in the function's place.
    #[error("{message} ({reason}, status {}){}", status.as_u16(), below(.detail))]
    Invocation {
        status: StatusCode,
        reason: String,
        message: String,
        detail: Option<String>,
        request: Option<String>,
    },
    #[error("the function answered with status {0}")]
    FunctionStatus(StatusCode),
    #[error("the function's reply broke off before its end")]
    ReplyCut,
}

/// The server's answer to a request that it did not carry out.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    pub status: StatusCode,
    pub message: String,
    pub causes: Vec<FieldIssue>,
}

impl Error {
    pub fn hint(&self) -> Option<&str> {
        match self {
            Self::Input { hint, .. } => Some(hint),
            Self::NotReady { hint, .. } => hint.as_deref(),
            Self::NoServer { .. } => Some(
                "start one with `hearth up`, or name a running server's folder with --data-dir. For another machine, pass --kubeconfig FILE: KUBECONFIG alone is not used",
            ),
            Self::Unavailable { .. } => {
                Some("try again in a moment; one that stops first lets its requests finish")
            }
            Self::Connection { .. } => Some(
                "check the output of `hearth up`, or the cluster and hearth's pods there, then run this again",
            ),
            Self::Refused(Refusal { status: StatusCode::FORBIDDEN, message, .. })
                if message.contains(" cannot ") && message.contains("User \"") =>
            {
                Some("ask the cluster's administrator for that permission, or choose another --context")
            }
            Self::Timeout { .. } => {
                Some("the server keeps trying: follow it with `hearth list`, or pass a longer --timeout")
            }
            Self::ReplyCut => Some("it may have thrown or timed out; `hearth logs NAME` shows why"),
            // A script's or a dying process's own words are only there.
            Self::Invocation { detail: Some(detail), .. } if detail.contains(" exited with status ") => {
                Some("`hearth logs NAME` shows what it printed")
            }
            Self::Read { .. }
            | Self::Refused(_)
            | Self::Manifests(_)
            | Self::Invocation { .. }
            | Self::FunctionStatus(_) => None,
        }
    }

    pub(crate) fn input(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::Input { message: message.into(), hint: hint.into() }
    }

    /// For `map_err`.
    pub(crate) fn reading<E: Into<io::Error>>(path: &Path) -> impl FnOnce(E) -> Self {
        move |cause| Self::Read { path: path.to_owned(), cause: cause.into() }
    }

    pub(crate) fn connection(url: &str, error: &dyn std::error::Error) -> Self {
        Self::Connection { url: url.to_owned(), cause: root_cause(error) }
    }

    pub(crate) fn has_status(&self, status: StatusCode) -> bool {
        matches!(self, Self::Refused(refusal) if refusal.status == status)
    }
}

/// The layers of an HTTP client each wrap an error, and only the innermost says anything.
pub(crate) fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

fn aside(text: &Option<String>) -> String {
    text.as_ref().map(|text| format!(" ({text})")).unwrap_or_default()
}

fn below(text: &Option<String>) -> String {
    text.as_ref().map(|text| format!("\n{}", text.trim_end())).unwrap_or_default()
}

fn joined(lines: &[impl Display]) -> String {
    lines.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n")
}

fn listed(heading: &str, items: &[impl Display]) -> String {
    format!("{heading}:\n{}", joined(items))
}
