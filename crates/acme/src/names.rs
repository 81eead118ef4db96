//! Which hosts can have a certificate, and where it is kept.

use std::net::IpAddr;

use hearth_model::Digest;

/// Holds the account and the certificate of the server's own domain.
pub const NAMESPACE: &str = "hearth-system";
const MAX_NAME_LENGTH: usize = 253;
const MAX_LABEL_LENGTH: usize = 63;

/// A certificate for one host, in one Secret.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Wanted {
    pub namespace: String,
    pub secret: String,
    pub host: String,
}

impl Wanted {
    pub fn new(namespace: &str, host: &str) -> Self {
        let mut secret = format!("acme-{host}");
        if secret.len() > MAX_NAME_LENGTH {
            secret = format!("acme-{}", Digest::of(host.as_bytes()));
        }
        Self { namespace: namespace.to_owned(), secret, host: host.to_owned() }
    }
}

/// Why no CA is ever asked about `host`.
pub fn refusal(host: &str) -> Option<String> {
    let last = host.rsplit('.').next().unwrap_or_default();
    let is_label = |label: &str| {
        (1..=MAX_LABEL_LENGTH).contains(&label.len())
            && label.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
            && !label.starts_with('-')
            && !label.ends_with('-')
    };
    let is_number = !last.is_empty() && last.bytes().all(|byte| byte.is_ascii_digit());
    let why = if is_number || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok() {
        "it is an IP address"
    } else if host.starts_with("*.") {
        "a wildcard cannot be proved over HTTP"
    } else if host.len() > MAX_NAME_LENGTH || !host.split('.').all(is_label) {
        "it is not a host name, which has parts of a-z, 0-9 and '-' with dots between them"
    } else if !host.contains('.') || ["localhost", "local", "svc"].contains(&last) {
        "it is a local name"
    } else {
        return None;
    };
    Some(format!("no certificate can be ordered for {host}: {why}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_names_that_a_ca_could_look_up_are_ordered() {
        for host in ["example.com", "a-1.default.example.com", "xn--bcher-kva.example", "1.example.com"] {
            assert_eq!(refusal(host), None, "{host}");
        }
        for (host, why) in [
            ("localhost", "local name"),
            ("app.default.localhost", "local name"),
            ("app.default.svc", "local name"),
            ("app.default.svc.cluster.local", "local name"),
            ("printer", "local name"),
            ("192.0.2.1", "IP address"),
            ("127.1", "IP address"),
            ("[::1]", "IP address"),
            ("*.example.com", "wildcard"),
            ("", "not a host name"),
            ("a..com", "not a host name"),
            ("-a.com", "not a host name"),
            ("example.com:80", "not a host name"),
        ] {
            assert!(refusal(host).is_some_and(|it| it.contains(why)), "{host}");
        }
    }

    #[test]
    fn the_longest_host_has_a_secret_whose_name_is_valid() {
        assert_eq!(Wanted::new("a", "example.com").secret, "acme-example.com");
        assert!(Wanted::new("a", &format!("{}com", "a.".repeat(125))).secret.len() <= MAX_NAME_LENGTH);
    }
}
