pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    message: String,
    /// The status of the API server's refusal, if that is what this is.
    pub(crate) code: Option<u16>,
}

impl Error {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), code: None }
    }

    pub(crate) fn with_code(self, code: u16) -> Self {
        Self { code: Some(code), ..self }
    }
}
