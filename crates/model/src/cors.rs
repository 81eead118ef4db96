use http::HeaderValue;

/// Which other origins' pages may call a route. Lists are as they appear in a header.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Cors {
    pub origins: Origins,
    pub methods: Option<HeaderValue>,
    pub request_headers: Option<HeaderValue>,
    pub exposed_headers: Option<HeaderValue>,
    pub credentials: bool,
    /// How long a browser may remember the answer to a preflight.
    pub max_age_seconds: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Origins {
    #[default]
    None,
    Any,
    /// Each is a scheme, a host and perhaps a port.
    Only(Vec<String>),
}
