//! Chooses or makes the zip of each function.

mod files;
mod patterns;

use std::collections::HashMap;
use std::io::{self, Cursor, Read};
use std::path::Path;

use bytes::Bytes;
use hearth_model::Digest;
use patterns::{Rule, Rules};
use zip::ZipArchive;

use super::setting::Setting;
use crate::Severity;
use crate::source::{read_within_limit, zip_files};

/// The Framework's, and the plugin's `node_modules`.
const DEFAULT_EXCLUDES: [&str; 8] = [
    ".git/**",
    ".gitignore",
    ".DS_Store",
    "npm-debug.log",
    "yarn-*.log",
    ".serverless/**",
    ".serverless_plugins/**",
    "node_modules/**",
];
const KEYS: [&str; 7] =
    ["path", "artifact", "individually", "exclude", "include", "patterns", "excludeDevDependencies"];
const MAX_TEXT_BYTES: u64 = 1 << 20;

#[derive(Clone)]
pub struct Archive {
    pub content: Bytes,
    pub digest: Digest,
    zip: ZipArchive<Cursor<Bytes>>,
}

impl Archive {
    fn new(content: Vec<u8>) -> io::Result<Self> {
        let content = Bytes::from(content);
        Ok(Self {
            digest: Digest::of(&content),
            zip: ZipArchive::new(Cursor::new(content.clone()))?,
            content,
        })
    }

    pub fn has(&self, is_wanted: impl Fn(&str) -> bool) -> bool {
        self.zip.file_names().flatten().any(|name| is_wanted(name.trim_start_matches("./")))
    }

    /// Empty if there is no such file.
    pub fn text(&self, name: &str) -> io::Result<String> {
        let (mut zip, mut bytes) = (self.zip.clone(), Vec::new());
        let Some(index) = zip.index_for_name(name).or(zip.index_for_name(&format!("./{name}"))) else {
            return Ok(String::new());
        };
        if zip.by_index(index)?.take(MAX_TEXT_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_TEXT_BYTES {
            return Err(io::Error::other(format!("it is larger than {} MiB", MAX_TEXT_BYTES >> 20)));
        }
        crate::manifest::to_text(bytes)
    }
}

pub struct Packer<'a> {
    folder: &'a Path,
    /// Of the service's own file, which is not packed.
    file_name: &'a str,
    data_dir: &'a Path,
    package: Setting<'a>,
    /// By the key that describes them.
    made: HashMap<String, Option<Archive>>,
}

impl<'a> Packer<'a> {
    pub fn new(folder: &'a Path, file_name: &'a str, data_dir: &'a Path, package: Setting<'a>) -> Self {
        package.expect_keys(&KEYS);
        Self { folder, file_name, data_dir, package, made: HashMap::new() }
    }

    /// `own` is the function's `package`. With `None`, the file has a problem that says why.
    pub fn archive(&mut self, own: &Setting<'a>) -> Option<Archive> {
        own.expect_keys(&KEYS);
        let given = |package: &Setting<'a>| package.get("path").or(package.get("artifact"));
        let is_alone = own.get("individually").flag();
        let ready = if is_alone { given(own) } else { given(own).or(given(&self.package)) };
        let is_individual = !ready.is_set() && (is_alone || self.package.get("individually").flag());
        let mut with_own_rules = None;
        for rules in
            ["exclude", "include", "patterns"].map(|name| own.get(name)).iter().filter(|it| it.is_set())
        {
            match is_individual {
                true => with_own_rules = Some(own),
                false if ready.is_set() => rules.warn(format!("has no effect beside {}", ready.path)),
                false => rules.warn("has no effect unless package.individually is true"),
            }
        }
        let source = if ready.is_set() { &ready } else { with_own_rules.unwrap_or(&self.package) };
        if !self.made.contains_key(&source.path) {
            let archive = if ready.is_set() { self.read(&ready) } else { self.pack(with_own_rules) };
            self.made.insert(source.path.clone(), archive);
        }
        self.made.get(&source.path).cloned().flatten()
    }

    fn read(&self, setting: &Setting) -> Option<Archive> {
        let name = setting.text()?;
        let path = self.folder.join(&name);
        if !path.is_file() {
            setting.say(
                Severity::Incomplete,
                format!("there is no file {name}; it must be a zip, so build that first"),
            );
            return None;
        }
        let archive = read_within_limit(&path).and_then(Archive::new);
        archive.map_err(|error| setting.refuse(format!("cannot use {name} as a zip: {error}"))).ok()
    }

    fn pack(&self, own: Option<&Setting<'a>>) -> Option<Archive> {
        let setting = own.unwrap_or(&self.package);
        let packed = files::choose(self.folder, &self.rules(own)?, self.data_dir).and_then(|chosen| {
            chosen.warnings.into_iter().for_each(|warning| self.package.warn(warning));
            let zip = zip_files(&chosen.entries).map_err(|(path, error)| {
                format!(
                    "cannot pack {}: {error}; leave out what is not needed with package.patterns",
                    path.display()
                )
            })?;
            Archive::new(zip).map_err(|error| error.to_string())
        });
        packed.map_err(|message| setting.refuse(message)).ok()
    }

    fn rules(&self, own: Option<&Setting<'a>>) -> Option<Rules> {
        let own_file = globset::escape(self.file_name);
        let defaults = DEFAULT_EXCLUDES.into_iter().chain([own_file.as_str()]);
        let mut rules: Vec<_> = defaults.filter_map(|text| Rule::parse(text, false).ok()).collect();
        for (names, includes) in [(&["exclude"][..], false), (&["include", "patterns"], true)] {
            for package in [&self.package].into_iter().chain(own) {
                for pattern in names.iter().flat_map(|name| package.get(name).items()) {
                    rules.push(
                        Rule::parse(&pattern.text()?, includes).map_err(|why| pattern.refuse(why)).ok()?,
                    );
                }
            }
        }
        Some(Rules(rules))
    }
}
