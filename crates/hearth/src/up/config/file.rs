//! Reads the file's settings, each with its line.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, anyhow, bail};
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::Value;
use serde_saphyr::{Options, Spanned, UserMessageFormatter};

const MAX_BYTES: u64 = 1 << 20;

pub struct Setting {
    pub key: String,
    pub value: Value,
    pub line: u64,
}

struct Settings(Vec<Setting>);

pub fn read(path: &Path) -> anyhow::Result<Vec<Setting>> {
    let (mut bytes, shown) = (Vec::new(), path.display());
    File::open(path)
        .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {shown}"))?;
    if bytes.len() as u64 > MAX_BYTES {
        bail!("{shown} has over {} MiB, which is too much for a file of settings", MAX_BYTES >> 20);
    }
    let mut options = Options::default();
    // A snippet could show a password in a URL.
    options.with_snippet = false;
    options.emit_comments = false;
    let documents = serde_saphyr::read_with_options::<_, Settings>(&mut bytes.as_slice(), options)
        .collect::<Result<Vec<_>, _>>()
        .map_err(|error| {
            let line = error.location().map_or(1, |location| location.line());
            let advice = advice(&String::from_utf8_lossy(&bytes), line);
            anyhow!("{shown}:{line}: {}{advice}", error.render_with_formatter(&UserMessageFormatter))
        })?;
    let mut documents = documents.into_iter().map(|it| it.0).filter(|it| !it.is_empty());
    let settings = documents.next().unwrap_or_default();
    if let Some(Setting { line, .. }) = documents.flatten().next() {
        bail!("{shown}:{line}: a second document begins; remove the --- above this line");
    }
    Ok(settings)
}

fn advice(text: &str, line: u64) -> &'static str {
    let line = text.lines().nth(line.saturating_sub(1) as usize).unwrap_or_default();
    if line.contains(": [") && line.contains("]:") { "; put an IPv6 address in quotes" } else { "" }
}

impl<'de> Deserialize<'de> for Settings {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Settings(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Settings {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("lines of the form `name: value`")
    }

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        while let Some((key, value)) = entries.next_entry::<Spanned<String>, Value>()? {
            self.0.push(Setting { line: key.referenced.line(), key: key.value, value });
        }
        Ok(self)
    }
}
