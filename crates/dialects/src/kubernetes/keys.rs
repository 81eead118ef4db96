//! The keys of one ConfigMap. Each is read, refused, or named in a warning.

use std::collections::BTreeMap;
use std::fmt::Display;

use hearth_model::Findings;
use serde_json::Value;

use super::wording::invalid;
use crate::review::Review;

const DOCUMENTATION: &str = "_example";

/// Another spelling of a key, which upstream still reads.
type Former = fn(&str) -> Option<String>;

pub(crate) struct Keys<'a> {
    unread: BTreeMap<&'a str, &'a str>,
    known: Vec<String>,
    former: Former,
    pub review: Review,
}

impl<'a> Keys<'a> {
    pub fn of(config_map: &'a Value, former: Former) -> Self {
        let entries = |field: &str| config_map[field].as_object().into_iter().flatten();
        let mut review = Review::default();
        for (key, _) in entries("binaryData") {
            review.warn(format_args!("binaryData[{key}]"), "has no effect: settings belong in data");
        }
        let texts = entries("data").filter_map(|(key, value)| Some((key.as_str(), value.as_str()?)));
        Self {
            unread: texts.filter(|(key, _)| *key != DOCUMENTATION).collect(),
            known: Vec::new(),
            former,
            review,
        }
    }

    pub fn unread(&self) -> Vec<&'a str> {
        self.unread.keys().copied().collect()
    }

    /// `None` if it is absent or refused.
    pub fn read<T>(&mut self, key: &str, parse: impl FnOnce(&str) -> Result<T, String>) -> Option<T> {
        self.known.push(key.to_owned());
        let former = (self.former)(key).and_then(|former| self.unread.remove_entry(&*former));
        let present = self.unread.remove_entry(key);
        if let (Some(_), Some((former, _))) = (present, former) {
            self.warn(former, format_args!("{key} is set too"));
        }
        let (spelling, text) = present.or(former)?;
        // A block in YAML ends in a line break, and only a block minds its indentation.
        let text = if text.trim_end().contains('\n') { text.trim_end() } else { text.trim() };
        parse(text).map_err(|why| self.refuse(spelling, why)).ok()
    }

    pub fn set<T>(&mut self, key: &str, setting: &mut T, parse: impl FnOnce(&str) -> Result<T, String>) {
        if let Some(value) = self.read(key, parse) {
            *setting = value;
        }
    }

    /// Warns of every key that starts with one of `prefixes`.
    pub fn pass_over(&mut self, prefixes: &[&str], why: &str) {
        for key in self.unread().into_iter().filter(|key| prefixes.iter().any(|it| key.starts_with(it))) {
            self.unread.remove(key);
            self.warn(key, why);
        }
    }

    pub fn warn(&mut self, key: &str, why: impl Display) {
        self.review.warn(format_args!("data[{key}]"), format_args!("has no effect: {why}"));
    }

    pub fn refuse(&mut self, key: &str, message: impl Display) {
        self.review.refuse(format_args!("data[{key}]"), message);
    }

    /// Refuses the first of two settings if it is the greater.
    pub fn require_order<T: PartialOrd + Display>(
        &mut self,
        (lower, low): (&str, T),
        (upper, high): (&str, T),
    ) {
        if low > high && !self.review.has_refused(&format!("data[{upper}]")) {
            self.refuse(
                lower,
                format_args!("is {low}, which is more than the {high} of {upper}; change one"),
            );
        }
    }

    pub fn finish(mut self, upstream: &str) -> Findings {
        for key in self.unread() {
            let bare = |key: &str| key.replace(['-', '_'], "").to_lowercase();
            let distances =
                self.known.iter().map(|known| (strsim::osa_distance(&bare(known), &bare(key)), known));
            let close = distances.min().filter(|(distance, _)| *distance <= 2);
            let hint = close.map(|(_, close)| format!("; did you mean {close}?")).unwrap_or_default();
            self.warn(key, format_args!("{upstream} has no such key{hint}"));
        }
        self.review.findings
    }
}

pub(crate) fn text(text: &str) -> Result<String, String> {
    Ok(text.to_owned())
}

pub(crate) fn boolean(text: &str) -> Result<bool, String> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "t" | "1" => Ok(true),
        "false" | "f" | "0" => Ok(false),
        _ => Err(invalid(text, "use true or false")),
    }
}

/// In any letter case.
pub(crate) fn one_of<T: Copy>(choices: &[(&str, T)]) -> impl Fn(&str) -> Result<T, String> {
    move |text| {
        let chosen = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
        let names = || Vec::from_iter(choices.iter().map(|(name, _)| *name)).join(", ");
        chosen.map(|(_, value)| *value).ok_or_else(|| invalid(text, format_args!("use one of {}", names())))
    }
}

/// What `parse` reads, if it is `allowed`.
pub(crate) fn such_that<T>(
    parse: impl Fn(&str) -> Result<T, String>,
    allowed: impl Fn(&T) -> bool,
    advice: &str,
) -> impl Fn(&str) -> Result<T, String> {
    move |text| Some(parse(text)?).filter(&allowed).ok_or_else(|| invalid(text, advice))
}
