//! From declared rules and the Secrets that they name, what the gateway enforces.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hearth_model::{
    Access, BasicAuth, BearerKeys, Digest, HashScheme, Jwt, ObjectRef, PasswordHash, RateLimit, Sensitive,
    parse_htpasswd,
};
use sha1::{Digest as _, Sha1};

use super::rules::{Credentials, KeySource, Rate};
use super::{Exposure, Rules};
use crate::kubernetes::{Config, Configs, SECRETS};
use crate::status::{Reason, Verdict};

/// Of the htpasswd file in a Secret.
const AUTH_KEY: &str = "auth";
/// A key is checked quickly, so a short one could be guessed.
const MIN_KEY_BYTES: usize = 16;

pub struct Sources<'a> {
    pub secrets: &'a Configs,
    /// Of [`Exposure::key_set_url`].
    pub key_set: KeySetStanding,
    /// Makes one JSON Web Key Set of a Secret's values.
    pub parse_keys: fn(Vec<&[u8]>) -> Result<String, String>,
}

#[derive(Clone, Debug, Default)]
pub enum KeySetStanding {
    #[default]
    Fetching,
    Fetched(String),
    Failed(String),
}

impl Exposure {
    /// Those that say who may call. `owner` is the object itself, here and below.
    pub fn secrets(&self, owner: &ObjectRef) -> Vec<ObjectRef> {
        let names = self.credentials().into_iter().flat_map(Credentials::secrets);
        names.map(|name| ObjectRef::new(SECRETS, &owner.namespace, name)).collect()
    }

    pub fn key_set_url(&self) -> Option<&str> {
        match &self.credentials().ok()?.tokens.as_ref()?.keys {
            KeySource::Url(url) => Some(url),
            KeySource::Secret(_) => None,
        }
    }

    /// `None` for a route that asks nothing. With why it refuses callers whom it was meant to admit.
    pub fn access(&self, owner: &ObjectRef, sources: &Sources) -> (Option<Arc<Access>>, Option<Verdict>) {
        let (mut access, closure) = match self.credentials() {
            Ok(credentials) => schemes(credentials, &owner.namespace, sources),
            Err(why) => {
                (Access::closed(), Some(refusing("every caller", Verdict::new(Reason::InvalidSpec, why))))
            }
        };
        let all = self.referent.iter().map(|(owner, rules)| (owner, rules)).chain([(owner, &self.rules)]);
        for (owner, rules) in all {
            access.max_body = access.max_body.into_iter().chain(rules.max_body).min();
            access.rates.extend(rules.rate.map(|Rate { requests, period, burst, by }| RateLimit {
                owner: owner.clone(),
                requests,
                period,
                burst,
                by,
            }));
        }
        ((access != Access::default()).then(|| Arc::new(access)), closure)
    }

    /// A request has one `Authorization`, so it cannot satisfy two objects that want different things.
    fn credentials(&self) -> Result<&Credentials, String> {
        let own = readable(&self.rules)?;
        let Some((referent, rules)) = &self.referent else { return Ok(own) };
        match readable(rules).map_err(|fault| format!("in {referent}, {fault}"))? {
            theirs if theirs.is_empty() => Ok(own),
            theirs if own.is_empty() || own == theirs => Ok(theirs),
            _ => Err(format!(
                "it asks for other credentials than {referent}, whose own hold here too; remove its \
                 hearth/auth-* and hearth/jwt-* annotations"
            )),
        }
    }
}

fn readable(rules: &Rules) -> Result<&Credentials, String> {
    rules.fault.clone().map_or(Ok(&rules.credentials), Err)
}

/// A scheme whose source cannot be used stays named, and empty.
fn schemes(credentials: &Credentials, namespace: &str, sources: &Sources) -> (Access, Option<Verdict>) {
    let mut faults = Vec::new();
    let keys = credentials.keys.as_ref().map(|name| {
        let keys = read(namespace, name, sources, bearer_keys);
        keys.map_err(|why| faults.push(("bearer keys", why))).unwrap_or_default()
    });
    let basic = credentials.basic.as_ref().map(|basic| {
        let users = read(namespace, &basic.secret, sources, users);
        let users = users.map_err(|why| faults.push(("passwords", why))).unwrap_or_default();
        BasicAuth { realm: basic.realm.clone(), users, passes_credentials: basic.passes_credentials }
    });
    let jwt = credentials.tokens.as_ref().map(|tokens| {
        let key_set = match &tokens.keys {
            KeySource::Secret(name) => read(namespace, name, sources, |secret| {
                (sources.parse_keys)(secret.data.values().map(|value| &value.0[..]).collect())
            }),
            KeySource::Url(url) => fetched(url, &sources.key_set),
        };
        let key_set = key_set.map_err(|why| faults.push(("tokens", why))).ok().map(Sensitive);
        Jwt { key_set, issuer: tokens.issuer.clone(), audiences: tokens.audiences.clone() }
    });
    let named = [keys.is_some(), basic.is_some(), jwt.is_some()].into_iter().filter(|it| *it).count();
    let is_shut = faults.len() == named;
    let closure = faults
        .into_iter()
        .next()
        .map(|(what, why)| refusing(if is_shut { "every caller" } else { what }, why));
    (Access { basic, keys, jwt, ..Access::default() }, closure)
}

fn refusing(whom: &str, cause: Verdict) -> Verdict {
    Verdict::new(cause.reason, format!("the route refuses {whom}: {}", cause.message))
}

/// No `parse` quotes a value in its error.
fn read<T>(
    namespace: &str,
    name: &str,
    sources: &Sources,
    parse: impl FnOnce(&Config) -> Result<T, String>,
) -> Result<T, Verdict> {
    let name = ObjectRef::new(SECRETS, namespace, name);
    parse(Config::find(sources.secrets, &name)?)
        .map_err(|why| Verdict::new(Reason::ReferenceInvalid, format!("{} {why}", Config::title(&name))))
}

fn fetched(url: &str, standing: &KeySetStanding) -> Result<String, Verdict> {
    match standing {
        KeySetStanding::Fetched(keys) => Ok(keys.clone()),
        KeySetStanding::Fetching => {
            Err(Verdict::new(Reason::FetchingKeys, format!("{url} is being fetched")))
        }
        KeySetStanding::Failed(why) => Err(Verdict::new(Reason::FetchFailed, why)),
    }
}

fn bearer_keys(secret: &Config) -> Result<BearerKeys, String> {
    const ADVICE: &str = "give each caller an entry, such as ci=$(openssl rand -hex 32)";
    if secret.data.is_empty() {
        return Err(format!("is empty; {ADVICE}"));
    }
    let keys = secret.data.iter().map(|(name, value)| match value.0.trim_ascii() {
        key if key.len() < MIN_KEY_BYTES => {
            Err(format!("has under {MIN_KEY_BYTES} characters in {name:?}; {ADVICE}"))
        }
        key if !key.iter().all(u8::is_ascii_graphic) => {
            Err(format!("has a space in {name:?}, or a character that no header can carry; {ADVICE}"))
        }
        key => Ok((name.clone(), Sensitive(Digest::of(key)))),
    });
    keys.collect()
}

fn users(secret: &Config) -> Result<BTreeMap<String, PasswordHash>, String> {
    if let Some(file) = secret.value(AUTH_KEY) {
        return parse_htpasswd(&String::from_utf8_lossy(file))
            .map_err(|why| format!("{why}; make its key {AUTH_KEY:?} with htpasswd -B"));
    }
    // A file that either was read from ends in a line break.
    let text = |key| str::from_utf8(secret.value(key)?).ok().map(|it| it.trim_end_matches(['\r', '\n']));
    match (text("username"), text("password")) {
        (Some(user), Some(password)) if !user.is_empty() && !user.contains(':') && !password.is_empty() => {
            // The hash is never stored, and the Secret has the password in the clear.
            let text = format!("{{SHA}}{}", BASE64_STANDARD.encode(Sha1::digest(password)));
            Ok([(user.to_owned(), PasswordHash { scheme: HashScheme::Sha1, text: Sensitive(text) })].into())
        }
        (Some(_), Some(_)) => Err("has an empty username or password, or a colon in the username".to_owned()),
        _ => Err(format!("has no key {AUTH_KEY:?} with an htpasswd file, nor \"username\" and \"password\"")),
    }
}
