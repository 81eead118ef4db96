//! Access rules as an object declares them: with the names of Secrets, and nothing of what is in them.

use std::time::Duration;

use hearth_model::{RateKey, Visibility};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Rules {
    pub(crate) credentials: Credentials,
    pub(crate) rate: Option<Rate>,
    pub(crate) max_body: Option<u64>,
    pub(crate) is_private: bool,
    pub(crate) wants_acme: bool,
    /// See [`written`](super::written).
    pub(crate) written: String,
    /// Why they cannot be read, for an object that was stored unjudged. They then admit nobody.
    pub(crate) fault: Option<String>,
}

/// Any one of them admits.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Credentials {
    /// A Secret.
    pub keys: Option<String>,
    pub basic: Option<Basic>,
    pub tokens: Option<Tokens>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Basic {
    pub secret: String,
    pub realm: String,
    pub passes_credentials: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Tokens {
    pub keys: KeySource,
    pub issuer: Option<String>,
    pub audiences: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum KeySource {
    Secret(String),
    Url(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Rate {
    pub requests: u32,
    pub period: Duration,
    pub burst: u32,
    pub by: RateKey,
}

impl Basic {
    pub fn new(secret: String) -> Self {
        Self { secret, realm: "Authentication Required".to_owned(), passes_credentials: false }
    }
}

impl Credentials {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        let of_tokens = self.tokens.as_ref().and_then(|tokens| match &tokens.keys {
            KeySource::Secret(name) => Some(name),
            KeySource::Url(_) => None,
        });
        self.keys.iter().chain(self.basic.as_ref().map(|it| &it.secret)).chain(of_tokens).map(String::as_str)
    }
}

impl Rules {
    pub(crate) fn visibility(&self) -> Visibility {
        if self.is_private { Visibility::Private } else { Visibility::Public }
    }

    /// A phrase for each rule, for a person to read.
    pub fn describe(&self) -> Vec<String> {
        if let Some(fault) = &self.fault {
            return vec![format!("nobody, since {fault}")];
        }
        let Credentials { keys, basic, tokens } = &self.credentials;
        let schemes = [
            keys.as_ref().map(|secret| format!("a bearer key from Secret {secret}")),
            basic.as_ref().map(|it| format!("a password from Secret {}", it.secret)),
            tokens.as_ref().map(Tokens::describe),
        ];
        let schemes = Vec::from_iter(schemes.into_iter().flatten()).join(", or ");
        let phrases = [
            self.is_private.then(|| "private".to_owned()),
            (!schemes.is_empty()).then(|| format!("needs {schemes}")),
            self.rate.map(Rate::describe),
            self.max_body.map(|bytes| format!("bodies of up to {bytes} bytes")),
        ];
        phrases.into_iter().flatten().collect()
    }
}

impl Tokens {
    fn describe(&self) -> String {
        let mut text = match &self.keys {
            KeySource::Secret(name) => format!("a JWT signed by a key in Secret {name}"),
            KeySource::Url(url) => format!("a JWT signed by a key at {url}"),
        };
        text.extend(self.issuer.iter().map(|issuer| format!(" from {issuer}")));
        text.extend((!self.audiences.is_empty()).then(|| format!(" for {}", self.audiences.join(" or "))));
        text
    }
}

impl Rate {
    pub const PERIODS: [(&str, Duration); 3] =
        [("s", Duration::from_secs(1)), ("m", Duration::from_mins(1)), ("h", Duration::from_hours(1))];

    fn describe(self) -> String {
        let unit = Self::PERIODS.iter().find(|(_, period)| *period == self.period).map_or("", |it| it.0);
        let whose = match self.by {
            RateKey::Caller => "for each caller",
            RateKey::Route => "for all callers together",
        };
        format!("{}/{unit} {whose}, {} at once", self.requests, self.burst)
    }
}
