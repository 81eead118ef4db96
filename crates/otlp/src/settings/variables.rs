//! The `OTEL_*` variables. Each is read, or named in a complaint.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::ops::RangeInclusive;
use std::time::Duration;

const MAX_MILLIS: usize = 3_600_000;

pub struct Variables {
    values: BTreeMap<String, String>,
    asked: BTreeSet<String>,
    complaints: Vec<String>,
}

impl Variables {
    /// One that is empty counts as absent.
    pub fn new(all: impl IntoIterator<Item = (String, String)>) -> Self {
        let trimmed = all.into_iter().map(|(name, value)| (name, value.trim().to_owned()));
        let values = trimmed.filter(|(name, value)| name.starts_with("OTEL_") && !value.is_empty()).collect();
        Self { values, asked: BTreeSet::new(), complaints: Vec::new() }
    }

    pub fn get(&mut self, name: &str) -> Option<String> {
        self.asked.insert(name.to_owned());
        self.values.get(name).cloned()
    }

    /// `None` if it is absent or bad. `parse` says what is wrong in words that follow the name.
    pub fn read<T>(&mut self, name: &str, parse: impl FnOnce(&str) -> Result<T, String>) -> Option<T> {
        let parsed = parse(&self.get(name)?);
        parsed.map_err(|why| self.complain(format_args!("{name} has no effect: it {why}"))).ok()
    }

    /// The words of a list that are among `choices`. `None` if there is no such word.
    pub fn list<T: Copy>(&mut self, name: &str, choices: &[(&str, T)]) -> Option<Vec<T>> {
        let mut chosen = Vec::new();
        for word in self.get(name)?.split(',').map(str::trim).filter(|word| !word.is_empty()) {
            match one_of(choices)(word) {
                Ok(choice) => chosen.push(choice),
                Err(why) => self.complain(format_args!("a part of {name} has no effect: it {why}")),
            }
        }
        Some(chosen).filter(|it| !it.is_empty())
    }

    pub fn complain(&mut self, complaint: impl Display) {
        let complaint = complaint.to_string();
        if !self.complaints.contains(&complaint) {
            self.complaints.push(complaint);
        }
    }

    pub fn complain_of_unasked(&mut self) {
        for name in self.values.keys().filter(|name| !self.asked.contains(*name)) {
            let hint = if name.contains("METRIC") { "; it serves its metrics at /metrics" } else { "" };
            self.complaints.push(format!("{name} has no effect: hearth does not read it{hint}"));
        }
    }

    pub fn into_complaints(self) -> Vec<String> {
        self.complaints
    }
}

/// In any letter case.
pub fn one_of<T: Copy>(choices: &[(&str, T)]) -> impl Fn(&str) -> Result<T, String> {
    move |text| {
        let chosen = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
        let names = || Vec::from_iter(choices.iter().map(|(name, _)| *name)).join(", ");
        chosen.map(|(_, value)| *value).ok_or_else(|| format!("is {text:?}; choose from {}", names()))
    }
}

pub fn boolean(text: &str) -> Result<bool, String> {
    one_of(&[("true", true), ("false", false)])(text)
}

pub fn count(range: RangeInclusive<usize>) -> impl Fn(&str) -> Result<usize, String> {
    move |text| {
        let count = text.parse().ok().filter(|count| range.contains(count));
        count.ok_or_else(|| {
            format!("is {text:?}; give a whole number from {} to {}", range.start(), range.end())
        })
    }
}

pub fn millis(text: &str) -> Result<Duration, String> {
    let millis = count(1..=MAX_MILLIS)(text).map_err(|why| why + ", of milliseconds")?;
    Ok(Duration::from_millis(millis as u64))
}

/// `key=value,...`, with percent escapes in the values. They may be secret, so none is quoted.
pub fn pairs(text: &str) -> Result<Vec<(String, String)>, String> {
    let pair = |entry: &str| {
        let (key, value) = entry.split_once('=').filter(|(key, _)| !key.trim().is_empty())?;
        let value = percent_encoding::percent_decode_str(value.trim()).decode_utf8().ok()?;
        Some((key.trim().to_owned(), value.into_owned()))
    };
    let entries = (1..).zip(text.split(',')).filter(|(_, entry)| !entry.trim().is_empty());
    entries
        .map(|(place, entry)| {
            pair(entry).ok_or_else(|| format!("must be key=value,... but entry {place} is not"))
        })
        .collect()
}
