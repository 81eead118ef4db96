use http::HeaderValue;
use serde::{Deserialize, Serialize};

/// Which other origins' pages may call a route. Lists are as they appear in a header.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cors {
    pub origins: Origins,
    #[serde(with = "crate::as_text")]
    pub methods: Option<HeaderValue>,
    #[serde(with = "crate::as_text")]
    pub request_headers: Option<HeaderValue>,
    #[serde(with = "crate::as_text")]
    pub exposed_headers: Option<HeaderValue>,
    pub credentials: bool,
    /// How long a browser may remember the answer to a preflight.
    pub max_age_seconds: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Origins {
    #[default]
    None,
    Any,
    /// Each is a scheme, a host and perhaps a port.
    Only(Vec<String>),
}
