//! Reads the access annotations. Whatever is misspelt or misplaced is refused, as it would leave a route open.

use std::time::Duration;

use hearth_model::{RateKey, is_loopback_host};
use http::Uri;
use serde_json::Value;

use super::rules::{Basic, Credentials, KeySource, Rate, Rules, Tokens};
use crate::kubernetes::{Quantity, is_dns_subdomain};
use crate::review::Review;

const PREFIX: &str = "hearth/";
const AUTH_KEYS: &str = "hearth/auth-keys";
const AUTH_BASIC: &str = "hearth/auth-basic";
const JWT_KEYS: &str = "hearth/jwt-keys";
const JWT_ISSUER: &str = "hearth/jwt-issuer";
const JWT_AUDIENCE: &str = "hearth/jwt-audience";
const RATE_LIMIT: &str = "hearth/rate-limit";
const RATE_BURST: &str = "hearth/rate-burst";
const RATE_LIMIT_BY: &str = "hearth/rate-limit-by";
const MAX_BODY: &str = "hearth/max-body";
pub(super) const VISIBILITY: &str = "hearth/visibility";
const TLS: &str = "hearth/tls";

/// Where `hearth apply` notes which rules came from the manifest.
pub const APPLIED: &str = "hearth/deployed-rules";

pub const NAMES: [&str; 11] = [
    AUTH_KEYS,
    AUTH_BASIC,
    JWT_KEYS,
    JWT_ISSUER,
    JWT_AUDIENCE,
    RATE_LIMIT,
    RATE_BURST,
    RATE_LIMIT_BY,
    MAX_BODY,
    VISIBILITY,
    TLS,
];

/// The beginnings of those that hearth's commands leave on objects, or that are judged elsewhere.
const OTHERS: [&str; 7] =
    ["deployed-", "canary-", "inferred-port", "pinned-traffic", "withdrawn-revisions", "service", "runtime"];

const MAX_VALUE_BYTES: usize = 1024;
const MAX_COUNT: u32 = 1_000_000_000;

/// `own` are the further `hearth/` annotations that the object's kind has.
pub(crate) fn check(object: &Value, own: &[&str], review: &mut Review) -> Rules {
    let annotations = &object["metadata"]["annotations"];
    refuse_unknown(annotations, own, review);
    // Not refused, since such a plain name may well be another tool's.
    for key in keys(annotations).filter(|key| NAMES.iter().any(|it| it.strip_prefix(PREFIX) == Some(key))) {
        review.warn(field(key), format_args!("has no effect; did you mean {PREFIX}{key}?"));
    }
    refuse_misplaced(&object["metadata"]["labels"], "metadata.labels", "in metadata.annotations", review);
    let mut given = Given { annotations, review };
    let keys = given.read(AUTH_KEYS, secret, "the name of a Secret in this namespace, such as api-keys");
    let basic = given.read(AUTH_BASIC, secret, "the name of a Secret in this namespace, such as staff");
    let is_private = |text: &str| ["private", "public"].contains(&text).then_some(text == "private");
    let rules = Rules {
        credentials: Credentials { keys, basic: basic.map(Basic::new), tokens: given.tokens() },
        rate: given.rate(),
        max_body: given.read(MAX_BODY, size, "a size such as 10Mi or 500k"),
        is_private: given.read(VISIBILITY, is_private, "private or public").unwrap_or_default(),
        wants_acme: given.read(TLS, |text| (text == "acme").then_some(()), "acme").is_some(),
        written: written(object),
        fault: None,
    };
    if rules.wants_acme && review.place.is_cluster() {
        review.warn(
            field(TLS),
            "makes hearth order nothing on a cluster; have cert-manager fill a Secret, and name that",
        );
    }
    rules
}

/// For labels or annotations among which an access rule would do nothing. `home` says where it belongs.
pub(crate) fn refuse_misplaced(map: &Value, path: &str, home: &str, review: &mut Review) {
    for key in keys(map).filter(|key| meant(key).is_some()) {
        review
            .refuse(format_args!("{path}[{key}]"), format_args!("would have no effect here; put it {home}"));
    }
}

/// The object's access annotations on one line. A change to them changes no generation, so a status repeats
/// this to show which it speaks of.
pub fn written(object: &Value) -> String {
    let annotations = &object["metadata"]["annotations"];
    let given = NAMES.iter().filter_map(|name| {
        let value = annotations[name].as_str()?;
        let value = &value[..value.floor_char_boundary(MAX_VALUE_BYTES)];
        Some(format!("{}={value}", name.trim_start_matches(PREFIX)))
    });
    Vec::from_iter(given).join(" ")
}

/// Each annotation that names a Secret, with that name.
pub fn named_secrets(object: &Value) -> impl Iterator<Item = (&'static str, &str)> {
    [AUTH_KEYS, AUTH_BASIC, JWT_KEYS].into_iter().filter_map(|key| {
        let name = object["metadata"]["annotations"][key].as_str()?.trim();
        is_dns_subdomain(name).then_some((key, name))
    })
}

impl Rules {
    /// Of an object whose kind has been judged elsewhere. Only a rule that cannot be read is a fault.
    pub fn of(object: &Value) -> Self {
        let mut review = Review::default();
        let own =
            Vec::from_iter(keys(&object["metadata"]["annotations"]).filter(|key| nearest(key).is_none()));
        let rules = check(object, &own, &mut review);
        Self { fault: review.findings.errors.first().map(ToString::to_string), ..rules }
    }

    /// For a kind on which `hearth/visibility` can take no effect.
    pub(crate) fn refuse_privacy(&self, advice: &str, review: &mut Review) {
        if self.is_private {
            review.refuse(field(VISIBILITY), advice);
        }
    }

    /// A private host would be taken from all namespaces' code, whoever has that name on the internet.
    pub(crate) fn check_private_trigger(&self, public_fields: &[(&str, bool)], review: &mut Review) {
        let all = public_fields.iter().copied().chain([(TLS, self.wants_acme)]);
        for (name, _) in all.filter(|(_, is_set)| *is_set) {
            self.refuse_privacy(
                &format!("cannot be private, since {name} is for public callers; remove one"),
                review,
            );
        }
    }

    /// The annotation would contradict `other`, which also asks for a password.
    pub(crate) fn set_basic(&mut self, basic: Basic, other: &str, review: &mut Review) {
        if self.credentials.basic.as_ref().is_some_and(|own| own.secret != basic.secret) {
            review.refuse(
                field(AUTH_BASIC),
                format_args!("names another Secret than {other}; remove one of them"),
            );
        }
        self.credentials.basic = Some(basic);
    }

    /// `other` is the spec's own way to name a certificate.
    pub(crate) fn refuse_acme_beside(&self, other: &str, review: &mut Review) {
        if self.wants_acme {
            review.refuse(
                field(TLS),
                format_args!("asks for a certificate, and {other} names one; remove one of them"),
            );
        }
    }
}

struct Given<'a> {
    annotations: &'a Value,
    review: &'a mut Review,
}

impl Given<'_> {
    /// `None` if it is absent or refused.
    fn read<T>(&mut self, name: &str, parse: impl FnOnce(&str) -> Option<T>, right: &str) -> Option<T> {
        let value = self.annotations.get(name)?;
        let Some(text) = value.as_str().filter(|text| text.len() <= MAX_VALUE_BYTES) else {
            let message = format_args!("must be a string of up to {MAX_VALUE_BYTES} bytes: {right}");
            self.review.refuse(field(name), message);
            return None;
        };
        // The value is not quoted: a key may stand where its Secret's name belongs.
        parse(text.trim()).or_else(|| {
            self.review.refuse(field(name), format_args!("must be {right}"));
            None
        })
    }

    fn has(&self, name: &str) -> bool {
        self.annotations.get(name).is_some()
    }

    fn refuse_without(&mut self, main: &str, example: &str, dependants: [&str; 2]) {
        for name in dependants {
            if self.has(name) && !self.has(main) {
                self.review.refuse(field(name), format_args!("does nothing alone; add {main}: {example}"));
            }
        }
    }

    fn tokens(&mut self) -> Option<Tokens> {
        const URL: &str = "https://login.example.com/.well-known/jwks.json";
        self.refuse_without(JWT_KEYS, URL, [JWT_ISSUER, JWT_AUDIENCE]);
        let keys = self.read(JWT_KEYS, key_source, &format!("the name of a Secret, or a URL such as {URL}"));
        let line =
            |text: &str| (!text.is_empty() && !text.contains(char::is_control)).then(|| text.to_owned());
        let issuer = self.read(JWT_ISSUER, line, "the tokens' iss, such as https://login.example.com/");
        let list = |text: &str| text.split(',').map(|item| line(item.trim())).collect::<Option<Vec<_>>>();
        let audiences =
            self.read(JWT_AUDIENCE, list, "the tokens' aud, such as shop, or several with commas");
        // A provider signs everyone's tokens with the same keys.
        if matches!(keys, Some(KeySource::Url(_))) && !(self.has(JWT_ISSUER) && self.has(JWT_AUDIENCE)) {
            let message = format_args!(
                "would admit tokens that were made for others; add {JWT_ISSUER}: https://login.example.com/ \
                 and {JWT_AUDIENCE}: shop, with your tokens' iss and aud"
            );
            self.review.refuse(field(JWT_KEYS), message);
        }
        Some(Tokens { keys: keys?, issuer, audiences: audiences.unwrap_or_default() })
    }

    fn rate(&mut self) -> Option<Rate> {
        self.refuse_without(RATE_LIMIT, "100/s", [RATE_BURST, RATE_LIMIT_BY]);
        let limit = self.read(RATE_LIMIT, rate, "a number above 0 for each s, m or h, such as 100/s");
        let burst = self.read(RATE_BURST, count, "a whole number above 0, such as \"20\"");
        let key = |text: &str| match text {
            "caller" => Some(RateKey::Caller),
            "route" => Some(RateKey::Route),
            _ => None,
        };
        let by = self.read(RATE_LIMIT_BY, key, "caller or route").unwrap_or(RateKey::Caller);
        limit.map(|(requests, period)| Rate { requests, period, burst: burst.unwrap_or(requests), by })
    }
}

fn secret(text: &str) -> Option<String> {
    is_dns_subdomain(text).then(|| text.to_owned())
}

fn key_source(text: &str) -> Option<KeySource> {
    secret(text).map(KeySource::Secret).or_else(|| {
        let url: Uri = text.parse().ok()?;
        let (scheme, host) = (url.scheme_str()?, url.host().filter(|host| !host.is_empty())?);
        let is_safe = scheme == "https" || (scheme == "http" && is_loopback_host(host));
        // Statuses show the URL, so it must hold no password.
        (is_safe && !url.authority()?.as_str().contains('@')).then(|| KeySource::Url(text.to_owned()))
    })
}

fn count(text: &str) -> Option<u32> {
    text.parse().ok().filter(|count| (1..=MAX_COUNT).contains(count))
}

fn rate(text: &str) -> Option<(u32, Duration)> {
    let (requests, unit) = text.split_once('/')?;
    let (_, period) = Rate::PERIODS.into_iter().find(|(name, _)| *name == unit.trim())?;
    Some((count(requests.trim())?, period))
}

/// Kubernetes would take nginx's `10m` for a hundredth of a byte.
fn size(text: &str) -> Option<u64> {
    let quantity = Quantity::try_from(Value::from(text)).ok().filter(|_| !text.ends_with(['m', 'u', 'n']))?;
    Some(quantity.units())
}

fn refuse_unknown(annotations: &Value, own: &[&str], review: &mut Review) {
    for key in keys(annotations).filter(|key| !NAMES.contains(key) && !own.contains(key)) {
        let is_other = |name: &str| OTHERS.iter().any(|other| name.starts_with(other));
        if meant(key).is_none() && key.strip_prefix(PREFIX).is_none_or(is_other) {
            continue;
        }
        let known = || NAMES.iter().chain(own).copied();
        let advice = match meant(key).or_else(|| closest(key, known())) {
            Some(name) => format!("did you mean {name}?"),
            None => format!("these are known: {}", Vec::from_iter(known()).join(", ")),
        };
        review.refuse(field(key), format_args!("unknown annotation; {advice}"));
    }
}

/// The rule that a key stands for, whatever its letter case and with a prefix such as `hearth.io`.
fn meant(key: &str) -> Option<&'static str> {
    let key = key.to_ascii_lowercase().replace('_', "-");
    let (prefix, name) = key.split_once('/')?;
    let is_ours = prefix.starts_with("hearth") || strsim::osa_distance(prefix, "hearth") == 1;
    NAMES.into_iter().find(|known| is_ours && known.strip_prefix(PREFIX) == Some(name))
}

fn nearest(key: &str) -> Option<&'static str> {
    meant(key).or_else(|| closest(key, NAMES.into_iter()))
}

fn closest<'a>(key: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    const MIN_SIMILARITY: f64 = 0.8;
    let name = key.strip_prefix(PREFIX)?.to_ascii_lowercase();
    let scored = known.map(|it| (strsim::jaro(&name, it.trim_start_matches(PREFIX)), it));
    scored.filter(|(score, _)| *score >= MIN_SIMILARITY).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, it)| it)
}

fn keys(map: &Value) -> impl Iterator<Item = &str> {
    map.as_object().into_iter().flatten().map(|(key, _)| key.as_str())
}

pub(super) fn field(key: &str) -> String {
    format!("metadata.annotations[{key}]")
}
