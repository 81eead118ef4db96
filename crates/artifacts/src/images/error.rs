use std::fmt::Display;

use crate::fetch::Fault;

pub type Result<T> = std::result::Result<T, ImageError>;

/// The message is complete, so that it can go into a status as it is. It never holds a credential.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ImageError {
    pub cause: Cause,
    message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// The registry has no such image or, under the policy `Never`, the store has none.
    Missing,
    /// A login is lacking, wrong or not enough.
    Denied,
    /// The content is at fault, so trying again cannot help.
    Refused,
    /// The registry or the way to it failed.
    Unavailable,
    /// Like `Unavailable`, but likely to be over in a moment.
    Hiccup,
    Disk,
}

impl Cause {
    pub(super) fn with(self, message: impl Display) -> ImageError {
        ImageError { cause: self, message: message.to_string() }
    }
}

impl ImageError {
    pub(super) fn within(self, context: impl Display) -> Self {
        self.cause.with(format_args!("{context}: {self}"))
    }
}

pub fn refused(message: impl Display) -> ImageError {
    Cause::Refused.with(message)
}

impl From<crate::Error> for ImageError {
    fn from(error: crate::Error) -> Self {
        Cause::Disk.with(error)
    }
}

impl From<Fault> for ImageError {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Lasting(message) => refused(message),
            Fault::Passing(message) => Cause::Unavailable.with(message),
            Fault::Hiccup(message) => Cause::Hiccup.with(message),
        }
    }
}

pub async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Cause::Unavailable.with(error))?
}
