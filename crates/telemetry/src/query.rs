//! Which lines a reader asks for.

use std::fmt;
use std::str::FromStr;

use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp};
use regex::{Regex, RegexBuilder};
use serde::{Deserialize, Deserializer};

use crate::{LogLine, with_file_name};

const MAX_PATTERN_MEMORY: usize = 1 << 20;
const MAX_FILE_NAME: usize = 255;
/// As much of a request's id as `hearth dev` and the console show.
pub const MIN_ID_PREFIX: usize = 8;

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct LogQuery {
    pub follow: bool,
    /// Of the lines that the rest selects.
    pub tail: Option<usize>,
    pub since: Option<Since>,
    /// A regular expression.
    pub grep: Option<String>,
    /// A request's id, or at least [`MIN_ID_PREFIX`] characters of its start.
    pub request: Option<String>,
    /// What the reader calls the function's only file. `grep` sees the lines with this name in them.
    pub file: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Since {
    At(Timestamp),
    /// By the server's clock, which the lines have too.
    Ago(SignedDuration),
}

/// A query as it stands at one moment.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub(crate) since: Option<Timestamp>,
    pattern: Option<Regex>,
    request: Option<String>,
    file: Option<String>,
}

impl LogQuery {
    pub fn filter(&self, now: Timestamp) -> Result<Filter, String> {
        let compile = |pattern| RegexBuilder::new(pattern).size_limit(MAX_PATTERN_MEMORY).build();
        let pattern = self.grep.as_deref().map(compile).transpose().map_err(|error| {
            format!("grep takes a regular expression, so write \\ before any of ()[]{{}}.*+?|^$\\\n{error}")
        })?;
        let since = self.since.map(|since| match since {
            Since::At(time) => time,
            Since::Ago(length) => now.checked_sub(length).unwrap_or(Timestamp::MIN),
        });
        if self.file.as_ref().is_some_and(|file| file.chars().count() > MAX_FILE_NAME) {
            return Err(format!("file takes a file's name, of at most {MAX_FILE_NAME} characters"));
        }
        Ok(Filter { since, pattern, request: self.request.clone(), file: self.file.clone() })
    }
}

impl Filter {
    pub fn selects(&self, line: &LogLine) -> bool {
        let shown =
            || self.file.as_ref().map_or((&line.text).into(), |file| with_file_name(&line.text, file));
        self.since.is_none_or(|since| line.time >= since)
            && self
                .request
                .as_deref()
                .is_none_or(|given| line.request.as_ref().is_some_and(|id| names(given, id)))
            && self.pattern.as_ref().is_none_or(|pattern| pattern.is_match(&shown()))
    }
}

fn names(given: &str, id: &str) -> bool {
    id == given || (given.len() >= MIN_ID_PREFIX && id.starts_with(given))
}

impl FromStr for Since {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let length = || text.parse::<Span>().ok()?.to_duration(SpanRelativeTo::days_are_24_hours()).ok();
        let ago = || length().map(|length| Self::Ago(length.abs()));
        text.parse().ok().map(Self::At).or_else(ago).ok_or_else(|| {
            format!(
                "{text:?} is no length such as 30s, 10m, 2h or 1d, and no time such as 2026-01-31T12:00:00Z"
            )
        })
    }
}

impl fmt::Display for Since {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::At(time) => write!(f, "{time}"),
            Self::Ago(length) => write!(f, "{length}"),
        }
    }
}

impl<'de> Deserialize<'de> for Since {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn since_is_a_length_or_a_time_and_survives_a_url() {
        let now: Timestamp = "2026-01-31T12:00:00Z".parse().unwrap();
        for (text, seconds) in
            [("30s", 30), ("1h30m", 5400), ("2d", 172_800), ("2026-01-31T12:59:00+01:00", 60)]
        {
            let since: Since = text.parse().unwrap();
            assert_eq!(since.to_string().parse(), Ok(since));
            let filter = LogQuery { since: Some(since), ..LogQuery::default() }.filter(now).unwrap();
            assert_eq!(now.duration_since(filter.since.unwrap()).as_secs(), seconds, "{text}");
        }
        for text in ["", "10", "yesterday", "1mo", "2026-01-31 12:00", "99999999999999999999h"] {
            assert!(text.parse::<Since>().is_err(), "{text}");
        }
    }
}
