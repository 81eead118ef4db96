use std::str::FromStr;

use hearth_dialects::kubernetes::is_dns_subdomain;

pub const DEFAULT_KEY: &str = "value";
const MAX_KEY_LENGTH: usize = 253;

/// `NAME` or `NAME/KEY`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SecretName {
    pub(crate) name: String,
    pub(crate) key: Option<String>,
}

impl FromStr for SecretName {
    /// Never repeats the text, which may be a value given by mistake.
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (name, key) = text.split_once('/').map_or((text, None), |(name, key)| (name, Some(key)));
        if !is_dns_subdomain(name) {
            return Err(
                "a Secret's name has only lower-case letters, digits, \"-\" and \".\", as in api-key",
            );
        }
        let is_key = |key: &str| {
            (1..=MAX_KEY_LENGTH).contains(&key.len())
                && key != "."
                && !key.starts_with("..")
                && key.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        if !key.is_none_or(is_key) {
            return Err("a key has only letters, digits, \"-\", \"_\" and \".\", as in db/PASSWORD");
        }
        Ok(Self { name: name.to_owned(), key: key.map(str::to_owned) })
    }
}
