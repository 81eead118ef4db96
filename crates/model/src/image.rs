//! The name of a container image, read as Docker and Kubernetes read it.

use std::fmt;
use std::net::Ipv6Addr;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Digest, is_loopback_host};

const DOCKER_HUB: &str = "docker.io";
const DEFAULT_TAG: &str = "latest";
const MAX_NAME_BYTES: usize = 255;
const MAX_TAG_BYTES: usize = 128;

/// `[registry/]repository[:tag][@sha256:digest]` with its defaults filled in, so that `nginx` equals
/// `docker.io/library/nginx:latest`. It has a tag, a digest or both; the digest then decides.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct ImageReference {
    registry: String,
    repository: String,
    tag: Option<String>,
    digest: Option<Digest>,
}

/// The messages do not repeat the text, in which someone may have put a password.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidImageReference {
    #[error("the image's name is empty; write it as [registry/]repository[:tag]")]
    Empty,
    #[error("an image's name is not a URL; leave out the part up to \"://\"")]
    Scheme,
    #[error("the image's registry must be a host name or address, with an optional port")]
    Registry,
    #[error("the image's repository must be in lower case")]
    UpperCase,
    #[error(
        "the image's repository must be lower-case letters and digits, joined by \"/\", \".\", \"_\" or \"-\""
    )]
    Repository,
    #[error("the image's name must have at most {MAX_NAME_BYTES} characters")]
    TooLong,
    #[error(
        "the image's tag must be 1 to {MAX_TAG_BYTES} letters, digits, \"_\", \".\" or \"-\", and start with neither of the last two"
    )]
    Tag,
    #[error("the image's digest must be \"@sha256:\" and 64 lower-case hexadecimal digits")]
    Digest,
}

/// When a registry is asked for an image: Kubernetes' `imagePullPolicy`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum PullPolicy {
    Always,
    IfNotPresent,
    Never,
}

impl ImageReference {
    pub fn parse(text: &str) -> Result<Self, InvalidImageReference> {
        use InvalidImageReference as Invalid;
        require(!text.is_empty(), Invalid::Empty)?;
        require(!text.contains("://"), Invalid::Scheme)?;
        let (rest, digest) = match text.split_once('@') {
            Some((rest, digest)) => (rest, Some(parse_oci_digest(digest).ok_or(Invalid::Digest)?)),
            None => (text, None),
        };
        let (registry, rest) = match rest.split_once('/') {
            Some((first, rest)) if names_a_host(first) => (first, rest),
            _ => (DOCKER_HUB, rest),
        };
        let (repository, tag) = match rest.split_once(':') {
            Some((repository, tag)) => (repository, Some(tag)),
            None => (rest, digest.is_none().then_some(DEFAULT_TAG)),
        };
        require(is_registry(registry), Invalid::Registry)?;
        require(repository.to_ascii_lowercase().split('/').all(is_component), Invalid::Repository)?;
        require(!has_upper_case(repository), Invalid::UpperCase)?;
        require(tag.is_none_or(is_tag), Invalid::Tag)?;
        let registry = canonical_registry(registry);
        // One that only its capitals tell from a user's name would be read back as that user's on Docker Hub.
        require(names_a_host(&registry), Invalid::UpperCase)?;
        let prefix = if registry == DOCKER_HUB && !repository.contains('/') { "library/" } else { "" };
        let repository = format!("{prefix}{repository}");
        require(repository.len() <= MAX_NAME_BYTES && registry.len() <= MAX_NAME_BYTES, Invalid::TooLong)?;
        Ok(Self { registry, repository, tag: tag.map(str::to_owned), digest })
    }

    /// The host and any port, such as `docker.io` or `localhost:5000`.
    pub fn registry(&self) -> &str {
        &self.registry
    }

    pub fn repository(&self) -> &str {
        &self.repository
    }

    /// `latest` where neither a tag nor a digest was written.
    pub fn tag(&self) -> Option<&str> {
        self.tag.as_deref()
    }

    pub fn digest(&self) -> Option<Digest> {
        self.digest
    }

    /// The same repository at this digest, with no tag.
    pub fn pinned(&self, digest: Digest) -> Self {
        Self { tag: None, digest: Some(digest), ..self.clone() }
    }

    /// Whether the registry is `localhost` or a loopback address.
    pub fn is_on_loopback(&self) -> bool {
        is_loopback_host(split_port(&self.registry).0)
    }
}

impl PullPolicy {
    /// What Kubernetes takes when a container names none.
    pub fn default_for(image: &ImageReference) -> Self {
        if image.tag() == Some(DEFAULT_TAG) { Self::Always } else { Self::IfNotPresent }
    }
}

/// Reads `sha256:` and 64 lower-case digits.
pub fn parse_oci_digest(text: &str) -> Option<Digest> {
    text.strip_prefix("sha256:").filter(|digits| !has_upper_case(digits))?.parse().ok()
}

/// One spelling for each registry: lower case, and `docker.io` for Docker Hub's other names.
pub fn canonical_registry(host: &str) -> String {
    match host.to_ascii_lowercase().as_str() {
        "index.docker.io" | "registry-1.docker.io" => DOCKER_HUB.to_owned(),
        other => other.to_owned(),
    }
}

fn require(holds: bool, otherwise: InvalidImageReference) -> Result<(), InvalidImageReference> {
    if holds { Ok(()) } else { Err(otherwise) }
}

fn has_upper_case(text: &str) -> bool {
    text.bytes().any(|byte| byte.is_ascii_uppercase())
}

fn names_a_host(first: &str) -> bool {
    first == "localhost" || first.contains(['.', ':']) || has_upper_case(first)
}

fn split_port(registry: &str) -> (&str, Option<&str>) {
    match registry.rsplit_once(':') {
        Some((host, port)) if !port.contains(']') => (host, Some(port)),
        _ => (registry, None),
    }
}

fn is_registry(registry: &str) -> bool {
    let (host, port) = split_port(registry);
    let is_label = |label: &str| {
        !label.is_empty()
            && label.trim_matches('-') == label
            && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
    };
    let is_host = match host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        Some(address) => address.parse::<Ipv6Addr>().is_ok(),
        None => host.split('.').all(is_label),
    };
    is_host && port.is_none_or(|port| !port.starts_with('+') && port.parse::<u16>().is_ok())
}

fn is_component(part: &str) -> bool {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric();
    let is_joint = |gap: &str| matches!(gap, "." | "_" | "__") || gap.bytes().all(|byte| byte == b'-');
    part.starts_with(is_plain) && part.ends_with(is_plain) && part.split(is_plain).all(is_joint)
}

fn is_tag(tag: &str) -> bool {
    (1..=MAX_TAG_BYTES).contains(&tag.len())
        && !tag.starts_with(['.', '-'])
        && tag.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte))
}

impl FromStr for ImageReference {
    type Err = InvalidImageReference;

    fn from_str(text: &str) -> Result<Self, InvalidImageReference> {
        Self::parse(text)
    }
}

impl TryFrom<String> for ImageReference {
    type Error = InvalidImageReference;

    fn try_from(text: String) -> Result<Self, InvalidImageReference> {
        Self::parse(&text)
    }
}

impl From<ImageReference> for String {
    fn from(reference: ImageReference) -> Self {
        reference.to_string()
    }
}

impl fmt::Display for ImageReference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.registry, self.repository)?;
        self.tag.iter().try_for_each(|tag| write!(f, ":{tag}"))?;
        self.digest.iter().try_for_each(|digest| write!(f, "@sha256:{digest}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn image(text: &str) -> ImageReference {
        ImageReference::parse(text).unwrap()
    }

    #[test]
    fn short_names_get_dockers_defaults() {
        let sum = format!("@sha256:{}", Digest::of(b""));
        for (text, full) in [
            ("nginx", "docker.io/library/nginx:latest"),
            ("localhost:5000", "docker.io/library/localhost:5000"),
            ("index.docker.io/nginx:1.27", "docker.io/library/nginx:1.27"),
            ("team/a__b--c.d:V_1", "docker.io/team/a__b--c.d:V_1"),
            ("localhost/app", "localhost/app:latest"),
            ("GHCR.io/a/b/c", "ghcr.io/a/b/c:latest"),
            ("[::1]:5000/app:1", "[::1]:5000/app:1"),
            (&format!("a.io/app{sum}"), &format!("a.io/app{sum}")),
            (&format!("a.io/app:1{sum}"), &format!("a.io/app:1{sum}")),
        ] {
            assert_eq!(image(text).to_string(), full);
            assert_eq!(image(full), image(text));
        }
    }

    #[test]
    fn each_slip_is_named() {
        use InvalidImageReference::*;
        for (text, cause) in [
            ("", Empty),
            ("https://a.io/app", Scheme),
            ("a.io:port/app", Registry),
            ("-a.io/app", Registry),
            ("a.io/App", UpperCase),
            ("Team/app", UpperCase),
            ("a.io/", Repository),
            ("a.io/a/../b", Repository),
            ("a.io/{username}/app", Repository),
            ("app ", Repository),
            ("a___b", Repository),
            (&"a".repeat(256), TooLong),
            (&"a".repeat(256 - "library/".len()), TooLong),
            ("app:", Tag),
            ("app:1?x", Tag),
            ("app@sha256:abc", Digest),
            ("user:password@a.io/app", Digest),
        ] {
            assert_eq!(ImageReference::parse(text), Err(cause), "{text}");
        }
    }

    #[test]
    fn only_this_machine_is_loopback() {
        for text in ["localhost/a", "localhost:5000/a", "127.0.0.1:1/a", "[::1]/a", "[::1]:5000/a"] {
            assert!(image(text).is_on_loopback(), "{text}");
        }
        for text in ["a", "localhost.example.com/a", "127.0.0.1.example.com/a", "10.0.0.1:5000/a"] {
            assert!(!image(text).is_on_loopback(), "{text}");
        }
    }

    #[test]
    fn only_latest_is_always_pulled_by_default() {
        assert_eq!(PullPolicy::default_for(&image("a")), PullPolicy::Always);
        assert_eq!(PullPolicy::default_for(&image("a:1")), PullPolicy::IfNotPresent);
        assert_eq!(PullPolicy::default_for(&image("a").pinned(Digest::of(b""))), PullPolicy::IfNotPresent);
    }
}
