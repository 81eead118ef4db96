//! Who may call a route, as an htpasswd file says.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::Sensitive;

/// Any stranger can make a gateway compute one hash. At these, that takes about a second.
const MAX_BCRYPT_COST: u32 = 14;
const MAX_SHA_CRYPT_ROUNDS: u32 = 1_000_000;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct BasicAuth {
    pub realm: String,
    /// With none, nobody may call.
    pub users: BTreeMap<String, PasswordHash>,
    /// Whether the workload sees the `Authorization` header.
    pub passes_credentials: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PasswordHash {
    pub scheme: HashScheme,
    /// As the file has it.
    pub text: Sensitive<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum HashScheme {
    Bcrypt,
    /// Apache's `$apr1$`, and `$1$`.
    Md5Crypt,
    ShaCrypt,
    Sha1,
}

/// It never quotes the file, which may hold a password in the clear.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidHtpasswd {
    #[error("names no user")]
    Empty,
    #[error("line {0} is not of the form user:hash")]
    Line(usize),
    #[error("line {0} has no bcrypt, apr1, SHA-crypt or SHA-1 hash")]
    Scheme(usize),
    #[error("line {0} has a bcrypt cost above {MAX_BCRYPT_COST}, or over {MAX_SHA_CRYPT_ROUNDS} rounds")]
    Cost(usize),
}

/// As in Apache and nginx, a user's first line counts, and a comment may follow a second colon.
pub fn parse_htpasswd(file: &str) -> Result<BTreeMap<String, PasswordHash>, InvalidHtpasswd> {
    let mut users = BTreeMap::new();
    let lines = (1..).zip(file.lines().map(str::trim));
    for (number, line) in lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#')) {
        let mut fields = line.split(':');
        let (user, hash) = fields.next().zip(fields.next()).ok_or(InvalidHtpasswd::Line(number))?;
        let hash = PasswordHash { scheme: scheme_of(hash, number)?, text: Sensitive(hash.to_owned()) };
        users.entry(user.to_owned()).or_insert(hash);
    }
    if users.is_empty() { Err(InvalidHtpasswd::Empty) } else { Ok(users) }
}

fn scheme_of(hash: &str, line: usize) -> Result<HashScheme, InvalidHtpasswd> {
    /// A form's group, if it has one, is its cost.
    static FORMS: LazyLock<Vec<(HashScheme, Regex, u32)>> = LazyLock::new(|| {
        let forms = [
            (HashScheme::Bcrypt, r"\$2[aby]\$(0[4-9]|[1-3][0-9])\$@{53}", MAX_BCRYPT_COST),
            (HashScheme::Md5Crypt, r"\$(?:apr)?1\$[^$]{0,8}\$@{22}", 0),
            (
                HashScheme::ShaCrypt,
                r"\$5\$(?:rounds=([1-9][0-9]{3,})\$)?@{1,16}\$@{43}",
                MAX_SHA_CRYPT_ROUNDS,
            ),
            (
                HashScheme::ShaCrypt,
                r"\$6\$(?:rounds=([1-9][0-9]{3,})\$)?@{1,16}\$@{86}",
                MAX_SHA_CRYPT_ROUNDS,
            ),
            (HashScheme::Sha1, r"\{SHA\}[A-Za-z0-9+/]{27}=", 0),
        ];
        let compile = |form: &str| Regex::new(&format!("^{}$", form.replace('@', "[./A-Za-z0-9]"))).ok();
        forms.into_iter().filter_map(|(scheme, form, most)| Some((scheme, compile(form)?, most))).collect()
    });
    let found = FORMS.iter().find_map(|(scheme, form, most)| Some((scheme, form.captures(hash)?, most)));
    let (scheme, groups, most) = found.ok_or(InvalidHtpasswd::Scheme(line))?;
    let is_bearable = groups.get(1).is_none_or(|cost| cost.as_str().parse().is_ok_and(|it: u32| it <= *most));
    is_bearable.then_some(*scheme).ok_or(InvalidHtpasswd::Cost(line))
}

#[cfg(test)]
mod tests {
    use super::*;

    const SHA1: &str = "{SHA}5en6G6MezRroT3XKqkdPOmY/BfQ=";

    #[test]
    fn comments_are_skipped_and_the_first_line_of_a_user_counts() {
        let file = format!("# staff\r\n\nada:{SHA1}:Ada L.\r\nada:$apr1$salt${}\n", "a".repeat(22));
        let users = parse_htpasswd(&file).unwrap();
        assert_eq!((users.len(), &*users["ada"].text.0), (1, SHA1));
    }

    #[test]
    fn one_bad_line_spoils_the_file() {
        let error = |line: &str| parse_htpasswd(&format!("ada:{SHA1}\n{line}")).unwrap_err();
        assert_eq!(error("bob"), InvalidHtpasswd::Line(2));
        assert_eq!(error("bob:"), InvalidHtpasswd::Scheme(2));
        assert_eq!(error("bob:in the clear"), InvalidHtpasswd::Scheme(2));
        assert_eq!(error(&format!("bob:$2y$15${}", "a".repeat(53))), InvalidHtpasswd::Cost(2));
        assert_eq!(
            error(&format!("bob:$5$rounds=99999999999$s${}", "a".repeat(43))),
            InvalidHtpasswd::Cost(2)
        );
        assert_eq!(parse_htpasswd("# nobody\n"), Err(InvalidHtpasswd::Empty));
    }
}
