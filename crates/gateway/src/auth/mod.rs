//! Who gets through: credentials first, and then the rate, so that a stranger uses up nobody's allowance.

mod allowances;
mod basic;
mod guard;
mod hashes;
mod login;
mod md5_crypt;
mod tokens;

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use allowances::{Allowances, Pace};
use basic::Passwords;
pub use guard::Guard;
use hearth_model::{CALLER_HEADER, RateKey, Reason};
use http::header::{AUTHORIZATION, RETRY_AFTER, WWW_AUTHENTICATE};
use http::{HeaderMap, HeaderName, HeaderValue};
pub use login::{LOGIN_PATH, Login, LoginSettings};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use tokens::{Flaw, Remembered};

use crate::forwarded::{self, Peer};

const CALLER: HeaderName = HeaderName::from_static(CALLER_HEADER);
/// Tells a key's holder from a user or a token's subject of the same name.
const CALLER_SCHEME: HeaderName = HeaderName::from_static("x-hearth-caller-scheme");
const ESCAPED_IN_NAMES: &AsciiSet = &CONTROLS.add(b'%').add(b' ');
/// Wrong credentials from one address, for one object's routes.
const GUESSES: Pace = Pace { interval: Duration::from_secs(2), burst: 30 };
const UNKNOWN_BEARER: &str = "the key or token is not known";

#[derive(Default)]
pub struct Doorkeeper {
    passwords: Passwords,
    tokens: Remembered,
    allowances: Allowances,
}

/// Where a request came from. All running code on one machine has the same address.
#[derive(Hash)]
pub struct Source {
    network: IpAddr,
    namespace: Option<Arc<str>>,
}

#[derive(Debug)]
pub struct Refusal {
    pub reason: Reason,
    /// For the reply.
    pub headers: Vec<(HeaderName, HeaderValue)>,
}

#[derive(Hash)]
struct Caller {
    scheme: &'static str,
    name: Option<Arc<str>>,
    /// Whether the workload sees `Authorization`.
    shows_credentials: bool,
}

impl Source {
    pub fn of(peer: &Peer, headers: &HeaderMap) -> Self {
        Self { network: forwarded::network_of(peer.client(headers)), namespace: peer.namespace.clone() }
    }
}

impl From<Reason> for Refusal {
    fn from(reason: Reason) -> Self {
        Self { reason, headers: Vec::new() }
    }
}

impl Refusal {
    fn too_soon(wait: Duration) -> Self {
        let seconds = wait.as_secs() + u64::from(wait.subsec_nanos() > 0);
        Self { reason: Reason::RateLimited, headers: vec![(RETRY_AFTER, seconds.into())] }
    }

    fn unauthorized(guard: &Guard, flaw: Option<&str>) -> Self {
        let headers = guard.challenges(flaw).into_iter().map(|it| (WWW_AUTHENTICATE, it)).collect();
        Self { reason: Reason::Unauthorized, headers }
    }
}

impl Doorkeeper {
    /// The request must pass each of `guards`. Its headers then say who called.
    pub async fn admit(
        &self,
        guards: &[Arc<Guard>],
        source: &Source,
        headers: &mut HeaderMap,
    ) -> Result<(), Refusal> {
        let mut callers = Vec::with_capacity(guards.len());
        for guard in guards {
            callers.push(match guard.wants_credentials() {
                true => Some(self.identify(guard, source, headers).await?),
                false => None,
            });
        }
        // Each caller's own first, so that what it is refused does not use up what all share.
        for by in [RateKey::Caller, RateKey::Route] {
            for (guard, caller) in guards.iter().zip(&callers) {
                self.pace(guard, by, caller.as_ref(), source).map_err(Refusal::too_soon)?;
            }
        }
        let first = callers.iter().flatten().next();
        first.map_or(Ok(()), |caller| caller.announce(headers).ok_or(Reason::BadRequest.into()))
    }

    async fn identify(&self, guard: &Guard, source: &Source, headers: &HeaderMap) -> Result<Caller, Refusal> {
        let guesser = (&guard.owner, source);
        // Even the right password waits then, or the limit would not slow a search for it.
        let may_guess = || self.allowances.peek(guesser, GUESSES).map_err(Refusal::too_soon);
        let wrong = |flaw| {
            _ = self.allowances.take(guesser, GUESSES);
            Refusal::unauthorized(guard, flaw)
        };
        match (credentials(headers), &guard.access.basic) {
            (Some((scheme, shown)), Some(auth)) if scheme.eq_ignore_ascii_case("basic") => {
                let user = self.passwords.user(auth, shown, may_guess, || wrong(None)).await?;
                Ok(Caller {
                    scheme: "basic",
                    name: Some(user.into()),
                    shows_credentials: auth.passes_credentials,
                })
            }
            (Some((scheme, shown)), _) if scheme.eq_ignore_ascii_case("bearer") => {
                let of_token = |name| Caller { scheme: "jwt", name, shows_credentials: true };
                let (rules, now) = (guard.tokens.as_deref(), jsonwebtoken::get_current_timestamp());
                if let Some(known) = rules.and_then(|rules| self.tokens.get(rules, shown, now)) {
                    return Ok(of_token(known.subject));
                }
                if let Some(holder) = guard.holder_of(shown) {
                    return Ok(Caller { scheme: "key", name: Some(holder), shows_credentials: false });
                }
                // Only now: a key is too long to guess, and others at its address must not shut it out.
                may_guess()?;
                let rules = rules.ok_or_else(|| wrong(Some(UNKNOWN_BEARER)))?;
                let verified = rules.verify(shown).map_err(|flaw| match flaw {
                    Flaw::Unknown => wrong(Some(UNKNOWN_BEARER)),
                    Flaw::Claims(flaw) => Refusal::unauthorized(guard, Some(flaw)),
                })?;
                self.tokens.insert(rules, shown, verified.clone());
                Ok(of_token(verified.subject))
            }
            _ => Err(Refusal::unauthorized(guard, None)),
        }
    }

    fn pace(
        &self,
        guard: &Guard,
        by: RateKey,
        caller: Option<&Caller>,
        source: &Source,
    ) -> Result<(), Duration> {
        let named = caller.filter(|caller| caller.name.is_some());
        guard.rates.iter().filter(|(rate, _)| rate.by == by).try_for_each(|(rate, pace)| {
            let who = (rate.by == RateKey::Caller).then(|| named.ok_or(source));
            self.allowances.take((rate, who), *pace)
        })
    }
}

impl Caller {
    fn announce(&self, headers: &mut HeaderMap) -> Option<()> {
        if !self.shows_credentials {
            headers.remove(AUTHORIZATION);
        }
        if let Some(name) = &self.name {
            let name = utf8_percent_encode(name, ESCAPED_IN_NAMES).to_string();
            headers.try_insert(CALLER, name.try_into().ok()?).ok()?;
        }
        headers.try_insert(CALLER_SCHEME, HeaderValue::from_static(self.scheme)).ok().map(drop)
    }
}

/// The scheme, and what follows it. Of two such headers, a workload might believe the one that was not checked.
fn credentials(headers: &HeaderMap) -> Option<(&str, &str)> {
    let mut all = headers.get_all(AUTHORIZATION).iter();
    let (scheme, shown) = all.next().filter(|_| all.next().is_none())?.to_str().ok()?.split_once(' ')?;
    Some((scheme, shown.trim())).filter(|(_, shown)| !shown.is_empty())
}

#[cfg(test)]
mod tests {
    use hearth_model::{Access, ObjectRef, RateLimit, Route};

    use super::*;

    fn guard(name: &str, access: impl FnOnce(ObjectRef) -> Access) -> Arc<Guard> {
        let owner = ObjectRef::new("routes", "default", name);
        let route = Route { access: Some(access(owner.clone()).into()), ..Route::new(owner) };
        Guard::of(&route, None).unwrap().into()
    }

    fn hourly(name: &str, by: RateKey, burst: u32) -> Arc<Guard> {
        let rate = |owner| RateLimit { owner, requests: 1, period: Duration::from_hours(1), burst, by };
        guard(name, |owner| Access { rates: vec![rate(owner)], ..Access::default() })
    }

    #[tokio::test]
    async fn what_one_guard_refuses_uses_none_of_the_allowance_that_all_share_at_another() {
        let (shared, own) = (hourly("shared", RateKey::Route, 2), hourly("own", RateKey::Caller, 1));
        let (closed, doorkeeper) = (guard("closed", |_| Access::closed()), Doorkeeper::default());
        let source = Source { network: [192, 0, 2, 1].into(), namespace: None };
        for (second, expected) in [
            (Some(&closed), Err(Reason::Unauthorized)),
            (Some(&own), Ok(())),
            (Some(&own), Err(Reason::RateLimited)),
            (None, Ok(())),
            (None, Err(Reason::RateLimited)),
        ] {
            let guards = Vec::from_iter([&shared].into_iter().chain(second).cloned());
            let admitted = doorkeeper.admit(&guards, &source, &mut HeaderMap::new()).await;
            assert_eq!(admitted.map_err(|it| it.reason), expected);
        }
    }
}
