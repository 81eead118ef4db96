//! Prometheus's text format.

use std::fmt::{Display, Write};
use std::time::Duration;

use hearth_model::Histogram;

pub const MEDIA_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

pub type Label<'a> = (&'a str, &'a str);

/// Lines of one metric that share some labels.
pub struct Samples<'a> {
    name: &'a str,
    shared: &'a [Label<'a>],
    pub text: String,
}

/// Prometheus's rules for names tell the type.
pub fn heading(name: &str, help: &str) -> String {
    let kind = match name.rsplit('_').next() {
        Some("total") => "counter",
        Some("seconds") => "histogram",
        _ => "gauge",
    };
    format!("# HELP {name} {help}\n# TYPE {name} {kind}\n")
}

impl<'a> Samples<'a> {
    pub fn new(name: &'a str, shared: &'a [Label<'a>]) -> Self {
        Self { name, shared, text: String::new() }
    }

    pub fn value(&mut self, value: impl Into<u64>) {
        self.labelled(&[], value.into());
    }

    pub fn labelled(&mut self, labels: &[Label<'_>], value: u64) {
        self.line("", labels, value);
    }

    pub fn histogram(&mut self, histogram: &Histogram) {
        let bounds = Histogram::bounds().map(|bound| seconds(bound).to_string()).chain(["+Inf".to_owned()]);
        let mut within = 0;
        for (bound, count) in bounds.zip(histogram.buckets) {
            within += count;
            self.line("_bucket", &[("le", &bound)], within);
        }
        self.line("_sum", &[], seconds(Duration::from_micros(histogram.sum_micros)));
        self.line("_count", &[], within);
    }

    fn line(&mut self, suffix: &str, labels: &[Label<'_>], value: impl Display) {
        let text = &mut self.text;
        text.extend([self.name, suffix]);
        for (index, &(name, value)) in self.shared.iter().chain(labels).enumerate() {
            text.extend([if index == 0 { "{" } else { "," }, name, "=\""]);
            escape(value, text);
            text.push('"');
        }
        text.extend((self.shared.len() + labels.len() > 0).then_some('}'));
        _ = writeln!(text, " {value}");
    }
}

/// One division, which gives the number that prints shortest.
fn seconds(duration: Duration) -> f64 {
    duration.as_micros() as f64 / 1e6
}

fn escape(value: &str, text: &mut String) {
    for character in value.chars() {
        match character {
            '\n' => text.push_str("\\n"),
            '"' | '\\' => text.extend(['\\', character]),
            _ => text.push(character),
        }
    }
}
