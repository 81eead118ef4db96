//! Keeps what a function has printed from acting on a terminal.

use std::borrow::Cow;
use std::fmt::Write;

/// Colours are left out. Any other control character but a tab is spelled out, as `\x1b`.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(acts) {
        return text.into();
    }
    let (mut shown, mut rest) = (String::with_capacity(text.len()), text);
    while let Some(first) = rest.chars().next() {
        if let Some(after) = after_colour(rest) {
            rest = after;
            continue;
        }
        _ = match u32::from(first) {
            _ if !acts(first) => shown.write_char(first),
            code @ ..0x100 => write!(shown, "\\x{code:02x}"),
            code => write!(shown, "\\u{code:04x}"),
        };
        rest = &rest[first.len_utf8()..];
    }
    shown.into()
}

/// The same JSON, with escapes also for the control characters that JSON allows as they are.
pub fn printable_json(json: &str) -> String {
    json.chars().fold(String::with_capacity(json.len()), |mut shown, character| {
        _ = match acts(character) {
            true => write!(shown, "\\u{:04x}", u32::from(character)),
            false => shown.write_char(character),
        };
        shown
    })
}

/// Unicode's overrides of direction can make one text read as another.
fn acts(character: char) -> bool {
    (character.is_control() && character != '\t')
        || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn after_colour(text: &str) -> Option<&str> {
    let is_parameter = |character: char| matches!(character, '0'..='9' | ';' | ':');
    text.strip_prefix("\x1b[")?.trim_start_matches(is_parameter).strip_prefix('m')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn colours_go_and_other_controls_are_spelled_out() {
        assert_eq!(printable("\x1b[1;31mred\x1b[m\té"), "red\té");
        assert_eq!(printable("\x1b[2J\r\u{9b}\u{202e}\x1b["), r"\x1b[2J\x0d\x9b\u202e\x1b[");
        assert_eq!(printable("\x1b\x1b[0m[2J"), r"\x1b[2J");
    }

    #[test]
    fn json_keeps_its_meaning() {
        let text = "\x1b\x7f\u{9b}\\\u{2066}é";
        let json = printable_json(&serde_json::to_string(text).unwrap());
        assert!(!json.contains(acts));
        assert_eq!(serde_json::from_str::<String>(&json).unwrap(), text);
    }
}
