//! A route's rules, made ready when the route is set, so that no request parses a key.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use hearth_model::{Access, Digest, ObjectRef, RateLimit, Route, Visibility};
use http::HeaderValue;

use super::allowances::Pace;
use super::basic;
use super::login::Login;
use super::tokens::TokenRules;

pub struct Guard {
    pub owner: ObjectRef,
    pub(super) access: Arc<Access>,
    /// Only sums are compared, so the time says nothing of how much of a key was right.
    holders: HashMap<Digest, Arc<str>>,
    pub(super) tokens: Option<Arc<TokenRules>>,
    pub(super) rates: Vec<(RateLimit, Pace)>,
}

impl Guard {
    /// `None` for a route that asks nothing. One that names credentials of its own does without `login`.
    pub fn of(route: &Route, login: Option<&Login>) -> Option<Self> {
        let login = login.filter(|login| login.covers(route) && route.visibility == Visibility::Public);
        let access = route.access.clone().or_else(|| login.map(|_| Arc::default()))?;
        let tokens = match &access.jwt {
            Some(jwt) => Some(Arc::new(TokenRules::of(jwt))),
            None => login.filter(|_| !access.wants_credentials()).map(Login::rules),
        };
        let holders = access.keys.iter().flatten().map(|(name, sum)| (sum.0, name.as_str().into())).collect();
        let rates = Vec::from_iter(access.rates.iter().map(|rate| (rate.clone(), pace(rate))));
        Some(Self { owner: route.owner.clone(), access, holders, tokens, rates })
    }

    pub fn wants_credentials(&self) -> bool {
        self.access.wants_credentials() || self.tokens.is_some()
    }

    pub fn max_body(&self) -> Option<u64> {
        self.access.max_body
    }

    pub(super) fn holder_of(&self, key: &str) -> Option<Arc<str>> {
        (!self.holders.is_empty()).then(|| self.holders.get(&Digest::of(key.as_bytes())).cloned())?
    }

    /// For `WWW-Authenticate`. `flaw` is that of the bearer token, if one was shown.
    pub(super) fn challenges(&self, flaw: Option<&str>) -> Vec<HeaderValue> {
        let bearer = (self.access.keys.is_some() || self.tokens.is_some()).then(|| {
            let error = flaw.map(|it| format!(r#", error="invalid_token", error_description="{it}""#));
            HeaderValue::try_from(format!(r#"Bearer realm="hearth"{}"#, error.unwrap_or_default())).ok()
        });
        self.access.basic.iter().map(basic::challenge).chain(bearer.flatten()).collect()
    }
}

fn pace(rate: &RateLimit) -> Pace {
    let interval = rate.period / rate.requests.max(1);
    Pace { interval: interval.max(Duration::from_nanos(1)), burst: rate.burst }
}
