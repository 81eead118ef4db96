//! What lets a relayed request in, and says where it goes.

use hearth_model::{Digest, ObjectRef};
use http::HeaderValue;
use subtle::ConstantTimeEq;

#[derive(Debug, PartialEq, Eq)]
pub struct Pass {
    pub target: ObjectRef,
    pub version: Digest,
}

impl Pass {
    /// A key that cannot be in a header gives a pass that is refused.
    pub(super) fn write(&self, key: &str) -> HeaderValue {
        let Self { target: ObjectRef { resource, namespace, name }, version } = self;
        HeaderValue::try_from(format!("{key} {version} {resource} {namespace} {name}"))
            .unwrap_or(HeaderValue::from_static(""))
    }

    /// `None` unless it has this key. Words that a later release adds are skipped.
    pub fn read(value: &HeaderValue, key: &str) -> Option<Self> {
        let (shown, rest) = value.as_bytes().split_at_checked(key.len())?;
        if key.is_empty() || !bool::from(shown.ct_eq(key.as_bytes())) {
            return None;
        }
        let mut words = str::from_utf8(rest).ok()?.strip_prefix(' ')?.split(' ');
        let version = words.next()?.parse().ok()?;
        Some(Self { version, target: ObjectRef::new(words.next()?, words.next()?, words.next()?) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pass_is_read_only_with_the_whole_of_its_key() {
        let pass = Pass { target: ObjectRef::new("functions", "a", "b"), version: Digest::of(b"one") };
        let written = pass.write("key");
        for other in ["", "ke", "kez", "key2"] {
            assert_eq!(Pass::read(&written, other), None, "{other}");
        }
        assert_eq!(Pass::read(&pass.write(""), ""), None);
        assert_eq!(Pass::read(&written, "key"), Some(pass));
    }
}
