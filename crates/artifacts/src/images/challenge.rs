//! Reads how a registry wants to be logged in to. Pure.

use std::sync::LazyLock;

use regex::Regex;

/// A scheme, or a parameter with a quoted or a bare value.
static PART: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#"([A-Za-z0-9_-]+)(?: *= *(?:"((?:[^"\\]|\\.)*)"|([^ ,]*)))?"#).ok());

#[derive(Debug, PartialEq, Eq)]
pub enum Challenge {
    Basic,
    Bearer { realm: String, service: Option<String> },
}

impl Challenge {
    /// Of all WWW-Authenticate headers, joined by commas. Tokens are preferred.
    pub fn parse(header: &str) -> Option<Self> {
        let (mut scheme, mut offers_basic, mut realm, mut service) = (String::new(), false, None, None);
        for part in PART.as_ref()?.captures_iter(header) {
            let name = part[1].to_ascii_lowercase();
            match part.get(2).or(part.get(3)).map(|value| value.as_str().replace('\\', "")) {
                None => {
                    offers_basic |= name == "basic";
                    scheme = name;
                }
                value if scheme == "bearer" && name == "realm" => realm = value,
                value if scheme == "bearer" && name == "service" => service = value,
                Some(_) => {}
            }
        }
        realm.map(|realm| Self::Bearer { realm, service }).or(offers_basic.then_some(Self::Basic))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn challenges_are_read_in_any_order_and_spelling() {
        let bearer =
            Some(Challenge::Bearer { realm: "https://a.io/t?a=1,2".into(), service: Some("a.io".into()) });
        for header in [
            r#"Bearer realm="https://a.io/t?a=1,2",service="a.io",scope="repository:a:pull,push""#,
            r#"bearer Service=a.io, realm = "https://a.io/t?a=1,2", Basic realm="other""#,
        ] {
            assert_eq!(Challenge::parse(header), bearer, "{header}");
        }
        assert_eq!(Challenge::parse(r#"Basic realm="Bearer realm=x""#), Some(Challenge::Basic));
        assert_eq!(Challenge::parse("Negotiate"), None);
    }
}
