//! Which requests go to which target.

use std::sync::Arc;

use http::{HeaderName, HeaderValue, Method};
use serde::{Deserialize, Serialize};

use crate::{Access, Certificate, Cors, Https, ObjectRef, PathTemplate};

/// Where routes overlap, the order is: with a host first, exact before prefix, the longer prefix
/// first, then the oldest, then by namespace and name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Route {
    pub owner: ObjectRef,
    /// When the owner was created, in seconds since 1970.
    pub created: i64,
    pub visibility: Visibility,
    /// In lower case, without a port. Or else [`host_of_port`].
    pub host: Option<String>,
    pub path: PathMatch,
    pub methods: Methods,
    pub rewrite: PathRewrite,
    /// One is picked per request, in proportion to its weight. If it names no target, that is a 404.
    pub destinations: Vec<Destination>,
    /// With none, preflights and CORS headers are left to the workload.
    pub cors: Option<Arc<Cors>>,
    /// Lets a request pass `destinations` by.
    pub choice: Option<HeaderChoice>,
    /// Set on the requests that go to `destinations`, replacing the caller's.
    #[serde(with = "crate::as_text")]
    pub request_headers: Vec<(HeaderName, HeaderValue)>,
    /// Holds for every request but the preflights that `cors` answers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub access: Option<Arc<Access>>,
    #[serde(default, skip_serializing_if = "Https::is_optional")]
    pub https: Https,
}

impl Route {
    /// A public route that takes every request, asks nothing of it, and has nowhere to send it yet.
    pub fn new(owner: ObjectRef) -> Self {
        Self {
            owner,
            created: 0,
            visibility: Visibility::Public,
            host: None,
            path: PathMatch::Prefix(PathTemplate::root()),
            methods: Methods::Any,
            rewrite: PathRewrite::Keep,
            destinations: Vec::new(),
            cors: None,
            choice: None,
            request_headers: Vec::new(),
            access: None,
            https: Https::Optional,
        }
    }
}

/// The host of a private route that has a port to itself. A cluster's gateways open that port, and
/// send all that arrives there by this route, whatever host it names.
pub fn host_of_port(port: u16) -> String {
    format!(":{port}")
}

pub fn port_of_host(host: &str) -> Option<u16> {
    host.strip_prefix(':')?.parse().ok()
}

/// Targets that a request can choose by the value of a header.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HeaderChoice {
    #[serde(with = "crate::as_text")]
    pub header: HeaderName,
    #[serde(with = "crate::as_text")]
    pub targets: Vec<(HeaderValue, ObjectRef)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Visibility {
    Public,
    /// Only for running code and the operator.
    Private,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum PathMatch {
    Exact(PathTemplate),
    /// `/a` matches `/a` and all below it, but not `/ab`. `/a/` matches only what is below.
    Prefix(PathTemplate),
}

impl PathMatch {
    pub fn template(&self) -> &PathTemplate {
        let (Self::Exact(template) | Self::Prefix(template)) = self;
        template
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Methods {
    Any,
    Only(#[serde(with = "crate::as_text")] Vec<Method>),
}

impl Methods {
    pub fn allow(&self, method: &Method) -> bool {
        match self {
            Self::Any => true,
            Self::Only(methods) => methods.contains(method),
        }
    }
}

/// The path that the workload sees. The query is always kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum PathRewrite {
    Keep,
    /// What follows the matched part, with a leading `/`. For an exact match that is `/`.
    StripMatched,
    /// Always `/`.
    Root,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Destination {
    pub target: ObjectRef,
    pub weight: u32,
}

/// How many replies a destination has given. A failed one has a status of 400 or more.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Replies {
    pub good: u64,
    pub failed: u64,
}

impl Replies {
    /// All of them, if the count has begun again meanwhile.
    pub fn since(self, earlier: Self) -> Self {
        let more = self.good.checked_sub(earlier.good).zip(self.failed.checked_sub(earlier.failed));
        more.map_or(self, |(good, failed)| Self { good, failed })
    }
}

/// Where the control plane publishes routes.
pub trait RouteSink: Send + Sync {
    /// Replaces all routes of `owner`. They are in force when this returns.
    fn set_routes(&self, owner: &ObjectRef, routes: Vec<Route>);

    /// Replaces the domains beneath which hosts are made for workloads.
    fn set_domains(&self, domains: Vec<String>);

    /// Replaces all certificates of `owner`. Several owners may name one host.
    fn set_certificates(&self, owner: &ObjectRef, certificates: Vec<Certificate>);

    /// Sets or removes the answer to ACME's HTTP-01 challenge `token` at `host`.
    fn set_challenge(&self, host: &str, token: &str, key_authorization: Option<String>);

    /// Counted only for routes with several destinations, and for as long as `target` is one of them.
    fn replies(&self, owner: &ObjectRef, target: &ObjectRef) -> Replies;
}
