use std::fmt::Display;

/// The step that failed, and what the system said.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub(crate) String);

pub type Result<T> = std::result::Result<T, Error>;

pub trait Step<T> {
    /// `what` completes the sentence "cannot ...".
    fn step(self, what: impl Display) -> Result<T>;
}

impl<T, E: Display> Step<T> for std::result::Result<T, E> {
    fn step(self, what: impl Display) -> Result<T> {
        self.map_err(|cause| Error(format!("cannot {what}: {cause}")))
    }
}
