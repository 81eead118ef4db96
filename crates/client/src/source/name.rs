use crate::{Error, Result};

/// Of a DNS label.
pub const MAX_NAME_LENGTH: usize = 63;

/// The nearest DNS label to `text`, if it has a letter or digit to make one from.
pub fn valid_name(text: &str) -> Option<String> {
    let words: Vec<_> =
        text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let mut name = words.join("-").to_ascii_lowercase();
    name.truncate(MAX_NAME_LENGTH);
    Some(name.trim_end_matches('-').to_owned()).filter(|name| !name.is_empty())
}

/// A name that the user chose is never changed behind their back.
pub fn check_name(flag: &str, name: &str) -> Result<()> {
    let is_allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    if (1..=MAX_NAME_LENGTH).contains(&name.len())
        && name.bytes().all(is_allowed)
        && name.trim_matches('-') == name
    {
        return Ok(());
    }
    let example = valid_name(name).map(|name| format!(", such as {name}")).unwrap_or_default();
    Err(Error::input(
        format!("{flag} {name:?} is not a valid name"),
        format!("use up to {MAX_NAME_LENGTH} lower-case letters, digits and inner hyphens{example}"),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_file_name_with_a_letter_or_digit_gives_a_valid_name() {
        assert_eq!(valid_name("_My Función.v2_").as_deref(), Some("my-funci-n-v2"));
        assert_eq!(valid_name(&format!("{}_b", "a".repeat(62))), Some("a".repeat(62)));
        assert_eq!(valid_name("日本"), None);
    }

    #[test]
    fn a_chosen_name_is_checked_and_not_repaired() {
        assert!(check_name("--name", "a--1").is_ok());
        for name in ["", "A", "a_b", "-a", "a.b", &"a".repeat(64)] {
            assert!(check_name("--name", name).is_err(), "{name}");
        }
    }
}
