//! Reads annotations, which are all strings, as numbers and lengths of time.

use std::time::Duration;

use serde_json::Value;

use crate::duration;
use crate::knative::wording::{invalid, out_of_bounds};
use crate::review::Review;

/// Those of one object or template that share a prefix. They are named without it.
pub(super) struct Annotations<'a> {
    all: &'a Value,
    /// The path of the object or template, with a final dot unless it is empty.
    parent: &'a str,
    prefix: &'static str,
}

impl<'a> Annotations<'a> {
    pub fn of(object: &'a Value, parent: &'a str, prefix: &'static str) -> Self {
        Self { all: &object["metadata"]["annotations"], parent, prefix }
    }

    pub fn names(&self) -> impl Iterator<Item = &'a str> {
        let keys = self.all.as_object().into_iter().flatten();
        keys.filter_map(|(key, _)| key.strip_prefix(self.prefix))
    }

    pub fn path(&self, name: &str) -> String {
        format!("{}metadata.annotations[{}{name}]", self.parent, self.prefix)
    }

    /// Of whichever spelling counts.
    pub fn path_of_given(&self, name: &str) -> String {
        self.path(&self.find(name).map_or_else(|| name.to_owned(), |(spelling, _)| spelling))
    }

    pub fn has(&self, name: &str) -> bool {
        self.find(name).is_some()
    }

    /// `None` if it is absent or refused.
    pub fn read<T>(
        &self,
        name: &str,
        parse: impl FnOnce(&str) -> Result<T, String>,
        review: &mut Review,
    ) -> Option<T> {
        let (spelling, text) = self.find(name)?;
        if self.exact(&camel_case(name)).is_some_and(|other| other != text) {
            review.warn(self.path(&camel_case(name)), format_args!("has no effect, since {name} is set too"));
        }
        parse(text).map_err(|why| review.refuse(self.path(&spelling), why)).ok()
    }

    /// `min-scale` beats its former spelling, `minScale`.
    fn find(&self, name: &str) -> Option<(String, &'a str)> {
        [name.to_owned(), camel_case(name)].into_iter().find_map(|it| self.exact(&it).map(|text| (it, text)))
    }

    fn exact(&self, name: &str) -> Option<&'a str> {
        self.all[format!("{}{name}", self.prefix)].as_str()
    }
}

pub(in crate::knative) fn camel_case(name: &str) -> String {
    let mut words = name.split('-');
    let mut joined = words.next().unwrap_or_default().to_owned();
    for mut letters in words.map(str::chars) {
        joined.extend(letters.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(letters));
    }
    joined
}

pub(in crate::knative) fn count(text: &str, low: u32, high: u32) -> Result<u32, String> {
    let number: i64 = text.parse().map_err(|_| invalid(text, "use a whole number"))?;
    u32::try_from(number)
        .ok()
        .filter(|it| (low..=high).contains(it))
        .ok_or_else(|| out_of_bounds(text, low, high))
}

pub(in crate::knative) fn number(text: &str) -> Result<f64, String> {
    text.parse().ok().filter(|it: &f64| it.is_finite()).ok_or_else(|| invalid(text, "use a number"))
}

/// As a factor, so 1 for "100".
pub(in crate::knative) fn percentage(text: &str, low: f64, high: f64) -> Result<f64, String> {
    let percent = number(text)?;
    (low..=high).contains(&percent).then_some(percent / 100.0).ok_or_else(|| out_of_bounds(text, low, high))
}

pub(in crate::knative) fn time(text: &str) -> Result<Duration, String> {
    duration::parse(text).map_err(|_| invalid(text, "use a length of time such as 90s or 5m"))
}

pub(in crate::knative) fn whole_seconds(text: &str) -> Result<Duration, String> {
    let time = time(text)?;
    (time.subsec_nanos() == 0).then_some(time).ok_or_else(|| invalid(text, "use whole seconds"))
}
