//! A function's only file has one name in the runtime, and another for its user.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{NoExpand, Regex};

/// What the runtime calls a function's only file. With no namespaces, `/userfunc` is inside the instance's folder.
const FILE: &str = r#"(?:/[^\s"'`(:]*)?/userfunc/(?:deployarchive|user)\b|deployarchive"#;
/// Under version 1 it is `user`, a word that counts only where it is plainly a place.
const VERSION_1_PLACES: [&str; 2] = ["at user line ", "(user line "];

/// Puts the user's name for the file back into what the runtime said about it.
pub fn with_file_name<'a>(text: &'a str, file: &str) -> Cow<'a, str> {
    static PATTERN: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(FILE).ok());
    let Some(pattern) = &*PATTERN else { return text.into() };
    VERSION_1_PLACES.into_iter().fold(pattern.replace_all(text, NoExpand(file)), |text, place| {
        if text.contains(place) { text.replace(place, &place.replace("user", file)).into() } else { text }
    })
}
