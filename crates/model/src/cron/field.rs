//! One field of a schedule: a list of values, ranges and steps.

use super::Flaw;

pub(super) struct Field {
    title: &'static str,
    first: u8,
    last: u8,
    /// Of the values from `first` on.
    names: &'static [&'static str],
}

pub(super) const SECOND: Field = Field { title: "second", first: 0, last: 59, names: &[] };
pub(super) const MINUTE: Field = Field { title: "minute", first: 0, last: 59, names: &[] };
pub(super) const HOUR: Field = Field { title: "hour", first: 0, last: 23, names: &[] };
pub(super) const DAY: Field = Field { title: "day", first: 1, last: 31, names: &[] };
pub(super) const MONTH: Field = Field {
    title: "month",
    first: 1,
    last: 12,
    names: &["JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"],
};
pub(super) const WEEKDAY: Field =
    Field { title: "weekday", first: 0, last: 6, names: &["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"] };

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Values {
    bits: u64,
    /// Written as `*` or `?`, with no step that leaves anything out.
    pub is_wildcard: bool,
}

impl Values {
    pub fn contains(self, value: i8) -> bool {
        self.bits >> value & 1 == 1
    }
}

impl Field {
    pub fn parse<'a>(&self, text: &'a str) -> Result<Values, Flaw<'a>> {
        let mut values = Values::default();
        for part in text.split(',').filter(|part| !part.is_empty()) {
            let explain = |why| (part, format!("in the {} {text:?}, {why}", self.title));
            self.add(part, &mut values).map_err(explain)?;
        }
        Ok(values)
    }

    fn add(&self, part: &str, values: &mut Values) -> Result<(), String> {
        let (range, step) = match part.split_once('/') {
            Some((range, step)) => {
                let step = step.parse::<usize>().ok().filter(|step| *step > 0);
                (range, Some(step.ok_or("the step must be a whole number, 1 or more")?))
            }
            None => (part, None),
        };
        let is_wildcard = matches!(range, "*" | "?");
        let (start, end) = match range.split_once('-') {
            _ if is_wildcard => (self.first, self.last),
            Some((start, end)) => (self.value(start)?, self.value(end)?),
            None if step.is_some() => (self.value(range)?, self.last),
            None => (self.value(range)?, self.value(range)?),
        };
        if start > end {
            return Err(format!("{range} runs backwards; write two ranges with a comma between them"));
        }
        let step = step.unwrap_or(1);
        values.bits |= (start..=end).step_by(step).fold(0, |bits, value| bits | 1 << value);
        values.is_wildcard |= is_wildcard && step == 1;
        Ok(())
    }

    fn value(&self, text: &str) -> Result<u8, String> {
        let Self { first, last, names, .. } = *self;
        let named = (first..).zip(names).find(|(_, name)| name.eq_ignore_ascii_case(text));
        let value = named.map(|(value, _)| value).or_else(|| text.parse().ok());
        value.filter(|value| (first..=last).contains(value)).ok_or_else(|| match names {
            [first_name, .., last_name] => {
                format!("{text:?} is not from {first} to {last}, or {first_name} to {last_name}")
            }
            _ => format!("{text:?} is not from {first} to {last}"),
        })
    }
}
