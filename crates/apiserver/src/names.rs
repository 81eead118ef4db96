//! Kubernetes' grammars for names and keys. A failure is the rule that was broken.

pub type Checked = Result<(), &'static str>;

pub fn dns_label(text: &str) -> Checked {
    require(
        text.len() <= 63 && is_dns_part(text),
        "must be at most 63 lower-case letters, digits or '-', and start and end with a letter or digit",
    )
}

pub fn dns_subdomain(text: &str) -> Checked {
    require(
        text.len() <= 253 && text.split('.').all(is_dns_part),
        "must be at most 253 lower-case letters, digits, '-' or '.', and start and end with a letter or digit",
    )
}

/// The key of a label or annotation, or a finalizer.
pub fn qualified_name(text: &str) -> Checked {
    let well_formed = match text.split_once('/') {
        Some((prefix, name)) => dns_subdomain(prefix).is_ok() && is_label_word(name),
        None => is_label_word(text),
    };
    require(
        well_formed,
        "must be an optional DNS name and '/', then at most 63 letters, digits, '-', '_' or '.' \
         that start and end with a letter or digit",
    )
}

pub fn label_value(text: &str) -> Checked {
    require(
        text.is_empty() || is_label_word(text),
        "must be at most 63 letters, digits, '-', '_' or '.', and start and end with a letter or digit",
    )
}

/// A key of a Secret or ConfigMap, which becomes a file name.
pub fn data_key(text: &str) -> Checked {
    require(
        (1..=253).contains(&text.len()) && text.bytes().all(is_word_byte),
        "must be 1 to 253 letters, digits, '-', '_' or '.'",
    )?;
    require(text != "." && !text.starts_with(".."), "must not be '.' or start with '..'")
}

pub fn violation(text: &str, rule: &str) -> String {
    format!("Invalid value: {text:?}: {rule}")
}

/// A name from `generateName`, short enough for a DNS label. No vowels, so that no words appear.
pub fn generate(prefix: &str, random: &mut fastrand::Rng) -> String {
    const ALPHABET: &str = "bcdfghjklmnpqrstvwxz2456789";
    let suffix = (0..5).filter_map(|_| random.choice(ALPHABET.bytes())).map(char::from);
    prefix.chars().take(58).chain(suffix).collect()
}

fn require(holds: bool, rule: &'static str) -> Checked {
    if holds { Ok(()) } else { Err(rule) }
}

fn is_dns_part(text: &str) -> bool {
    has_alphanumeric_ends(text) && text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
}

fn is_label_word(text: &str) -> bool {
    text.len() <= 63 && has_alphanumeric_ends(text) && text.bytes().all(is_word_byte)
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_' | b'.')
}

fn has_alphanumeric_ends(text: &str) -> bool {
    let alphanumeric = |c: char| c.is_ascii_alphanumeric();
    text.starts_with(alphanumeric) && text.ends_with(alphanumeric)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_follow_dns() {
        assert!(dns_subdomain("a-1.b").is_ok());
        assert!(dns_label("a.b").is_err());
        for name in ["", "A", "-a", "a-", "a..b", "a/b", "é", &"a".repeat(254)] {
            assert!(dns_subdomain(name).is_err(), "{name}");
        }
    }

    #[test]
    fn a_qualified_name_has_at_most_one_prefix() {
        assert!(qualified_name("example.com/My_key").is_ok());
        for key in ["/a", "a/", "a/b/c", "A/b", "a b"] {
            assert!(qualified_name(key).is_err(), "{key}");
        }
    }

    #[test]
    fn a_data_key_cannot_leave_its_folder() {
        assert!(data_key(".env").is_ok());
        for key in ["", ".", "..", "..data", "a/b", "a\0"] {
            assert!(data_key(key).is_err(), "{key}");
        }
    }

    #[test]
    fn a_generated_name_fits_a_label() {
        let name = generate(&"a".repeat(100), &mut fastrand::Rng::with_seed(1));
        assert_eq!((name.len(), dns_label(&name)), (63, Ok(())));
    }
}
