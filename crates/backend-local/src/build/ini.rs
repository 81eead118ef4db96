//! Sifts the settings of a package manager that has INI files.

use hearth_runtimes::{IniSettings, fits};

use super::settings::Variables;

/// Those to pass on, from the texts of its files and then from `env`.
pub fn entries(
    spec: &IniSettings,
    files: impl Iterator<Item = String>,
    env: &Variables,
) -> Vec<(String, String)> {
    let mut found: Vec<_> = files.flat_map(|text| parse(&text, &spec.sections)).collect();
    found.iter_mut().for_each(|(_, value)| *value = expand_variables(value, env));
    found.extend(env.iter().filter_map(|(name, value)| {
        let (prefix, key) = name.split_at_checked(spec.variable_prefix.len())?;
        let is_for_it = prefix.eq_ignore_ascii_case(spec.variable_prefix) && !value.is_empty();
        is_for_it.then(|| (setting_name(key), value.replace('\n', " ")))
    }));
    let mut entries: Vec<(String, String)> = Vec::new();
    for (key, value) in found.into_iter().filter(|(key, _)| fits(key, &spec.passed)) {
        entries.retain(|(earlier, _)| *earlier != key || key.ends_with("[]"));
        entries.push((key, value));
    }
    entries
}

pub fn file(spec: &IniSettings, entries: &[(String, String)]) -> String {
    let section = spec.sections.first().filter(|name| !name.is_empty());
    let header = section.map(|name| format!("[{name}]\n")).unwrap_or_default();
    entries.iter().fold(header, |file, (key, value)| format!("{file}{key}={value}\n"))
}

/// `INDEX_URL` is `index-url`. A key for one registry, and a leading `_`, stay as they are.
fn setting_name(key: &str) -> String {
    if key.starts_with(['/', '@', '_']) { key.to_owned() } else { key.to_ascii_lowercase().replace('_', "-") }
}

/// `${NAME}`, by which an `.npmrc` refers to a token that the build's own environment does not have.
fn expand_variables(value: &str, env: &Variables) -> String {
    let mut parts = value.split("${");
    let start = parts.next().unwrap_or_default().to_owned();
    parts.fold(start, |text, part| {
        let known = part.split_once('}').and_then(|(name, rest)| Some(format!("{}{rest}", env.get(name)?)));
        text + &known.unwrap_or_else(|| format!("${{{part}"))
    })
}

/// The entries of `sections`, in the order of those. An indented line goes on with the one above.
fn parse(text: &str, sections: &[&str]) -> Vec<(String, String)> {
    let (mut entries, mut section) = (Vec::<(&str, String, String)>::new(), "");
    let mut indent_of_key = usize::MAX;
    for line in text.lines().filter(|line| !line.trim().is_empty() && !line.trim().starts_with(['#', ';'])) {
        let indent = line.len() - line.trim_start().len();
        let line = line.trim();
        if let Some((_, _, value)) = entries.last_mut().filter(|_| indent > indent_of_key) {
            *value = format!("{value} {line}").trim_start().to_owned();
        } else if let Some(name) = line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            (section, indent_of_key) = (name, usize::MAX);
        } else if let Some((key, value)) = line.split_once('=').or_else(|| line.split_once(':')) {
            entries.push((section, setting_name(key.trim()), value.trim().to_owned()));
            indent_of_key = indent;
        }
    }
    let of = |wanted: &&str| Vec::from_iter(entries.iter().filter(|(section, ..)| section == wanted));
    sections.iter().flat_map(of).map(|(_, key, value)| (key.clone(), value.clone())).collect()
}
