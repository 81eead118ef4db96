//! Where a Function's code is, and how it becomes the content of `/kubeless`.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use hearth_model::Digest;
use serde::Serialize;
use serde_json::{Value, json};

use crate::Archive;
use crate::kubernetes::decode_base64;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Source {
    pub archive: Archive,
    pub form: Form,
    pub dependencies: Dependencies,
    /// Such as `package.json`. Empty for a runtime that has none.
    pub dependency_file: String,
    /// The handler's.
    pub module: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub enum Form {
    /// With the path that it gets.
    File(String),
    Zip,
    /// Its content tells how it is compressed.
    Tar,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub enum Dependencies {
    /// Nothing is installed.
    None,
    /// The text of the dependency file, which replaces the archive's.
    Given(String),
    /// They are installed if the archive has a dependency file.
    InArchive,
}

/// A source that has been made into a zip, and what decides whether that needs a build.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Prepared {
    pub artifact: Digest,
    pub has_dependencies: bool,
    pub is_typescript: bool,
}

impl Source {
    /// Sources with one key are prepared alike.
    pub fn key(&self) -> Digest {
        let Self { archive, form, dependencies, dependency_file, module } = self;
        Digest::of(
            json!([archive.identity(), form, dependencies, dependency_file, module]).to_string().as_bytes(),
        )
    }

    /// Whether code with these files is for a JVM. Its handler then names a class and not a file, and a
    /// `pom.xml` is used however it came.
    pub fn is_for_jvm(&self, files: &BTreeSet<String>) -> bool {
        let is_compiled = |file: &String| file.ends_with(".class") || file.ends_with(".jar");
        self.dependency_file == "pom.xml"
            || (self.dependency_file.is_empty() && files.iter().any(is_compiled))
    }

    /// `has_file` says whether there is a file at a path in `artifact`.
    pub fn prepared(&self, artifact: Digest, has_file: impl Fn(&str) -> bool) -> Prepared {
        let has_module = |suffix: &str| has_file(&format!("{}.{suffix}", self.module));
        Prepared {
            artifact,
            has_dependencies: self.dependencies != Dependencies::None && has_file(&self.dependency_file),
            // A bundler may have left its output beside the source.
            is_typescript: has_module("ts") && !has_module("js"),
        }
    }
}

/// How `spec.function` holds the code.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Transport {
    Base64,
    Url,
    Text,
}

impl Transport {
    /// Kubeless looks for each word anywhere in the content type, in this order.
    pub fn of(content_type: &str) -> Option<Self> {
        let words = [("base64", Self::Base64), ("url", Self::Url), ("text", Self::Text)];
        let named = words.into_iter().find(|(word, _)| content_type.contains(word));
        named.map(|(_, transport)| transport).or(content_type.is_empty().then_some(Self::Text))
    }

    /// `None` for a URL, and for what is not base64.
    pub fn decode(self, function: &str) -> Option<Vec<u8>> {
        match self {
            Self::Base64 => decode_base64(function.trim()),
            Self::Text => Some(function.as_bytes().to_vec()),
            Self::Url => None,
        }
    }
}

/// The code in a Function, if it has this digest.
pub fn literal_of(function: &Value, digest: Digest) -> Option<Vec<u8>> {
    let spec = &function["spec"];
    transport_of(spec)?.decode(spec["function"].as_str()?).filter(|code| Digest::of(code) == digest)
}

/// Takes the code out of a spec that holds it.
pub fn take_code(spec: &mut Value) -> Option<Vec<u8>> {
    let code = transport_of(spec)?.decode(spec["function"].as_str()?).filter(|code| !code.is_empty())?;
    spec.as_object_mut()?.remove("function");
    Some(code)
}

/// Undoes [`take_code`].
pub fn put_code(spec: &mut Value, code: &[u8]) {
    spec["function"] = match transport_of(spec) {
        Some(Transport::Base64) => BASE64_STANDARD.encode(code).into(),
        _ => String::from_utf8_lossy(code).into(),
    };
}

/// The digest of the code at a spec's URL, if the spec tells it.
pub fn linked_code(spec: &Value) -> Option<Digest> {
    let url = spec["function"].as_str().filter(|_| transport_of(spec) == Some(Transport::Url))?;
    let sum = spec["checksum"].as_str().and_then(|it| it.strip_prefix("sha256:")?.parse().ok());
    Archive::at(url.trim(), sum).digest()
}

fn transport_of(spec: &Value) -> Option<Transport> {
    Transport::of(spec["function-content-type"].as_str().unwrap_or_default())
}
