//! Manifests and indexes, in OCI's form and in Docker's. Pure.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use hearth_model::{Digest, parse_oci_digest};
use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer};

use super::error::{ImageError, Result, refused};
use super::tarball::quoted;

/// Of a manifest, an index or a config.
pub const MAX_DOCUMENT_BYTES: u64 = 4 << 20;
pub const MEDIA_TYPES: &str = "application/vnd.oci.image.index.v1+json, \
    application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.list.v2+json, \
    application/vnd.docker.distribution.manifest.v2+json";
const CONFIG_TYPES: [&str; 3] = [
    "application/vnd.oci.image.config.v1+json",
    "application/vnd.docker.container.image.v1+json",
    "application/octet-stream",
];
const LAYER_FAMILIES: [&str; 2] =
    ["application/vnd.oci.image.layer.", "application/vnd.docker.image.rootfs."];
const LAYER_FORMS: [&str; 5] = [".tar", ".tar+gzip", ".tar.gzip", ".tar+zstd", ".tar.zstd"];

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Descriptor {
    #[serde(default)]
    pub media_type: String,
    #[serde(deserialize_with = "oci_digest")]
    pub digest: Digest,
    pub size: u64,
    pub platform: Option<Platform>,
    pub annotations: Option<BTreeMap<String, String>>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Platform {
    os: String,
    architecture: String,
    variant: Option<String>,
}

pub enum Manifest {
    Index(Vec<Descriptor>),
    Image { config: Box<Descriptor>, layers: Vec<Descriptor> },
}

impl Manifest {
    pub fn parse(content: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Any {
            schema_version: u32,
            manifests: Option<Vec<Descriptor>>,
            config: Option<Box<Descriptor>>,
            layers: Option<Vec<Descriptor>>,
        }
        match parse_json("its manifest", content)? {
            Any { schema_version: 1, .. } => {
                Err(refused("its manifest has Docker's retired schema 1; push it again with a current tool"))
            }
            Any { manifests: Some(manifests), config: None, .. } => Ok(Self::Index(manifests)),
            Any { manifests: None, config: Some(config), layers, .. } => {
                let layers = layers.unwrap_or_default();
                let odd_config = Some(&*config).filter(|it| !CONFIG_TYPES.contains(&it.media_type.as_str()));
                match odd_config.or_else(|| layers.iter().find(|layer| !layer.is_layer())) {
                    Some(odd) => Err(refused(format_args!(
                        "it is not a container image that hearth can read: a part has the type {}",
                        quoted(&odd.media_type)
                    ))),
                    None => Ok(Self::Image { config, layers }),
                }
            }
            _ => Err(refused("its manifest is neither an image's nor an index")),
        }
    }
}

impl Descriptor {
    fn is_layer(&self) -> bool {
        LAYER_FAMILIES.iter().any(|family| self.media_type.starts_with(family))
            && LAYER_FORMS.iter().any(|form| self.media_type.ends_with(form))
    }

    pub fn check_size(&self, size: u64) -> Result<()> {
        if size == self.size {
            return Ok(());
        }
        let relation = if size < self.size { "fewer" } else { "more" };
        Err(refused(format_args!("it has {relation} bytes than its size in the manifest, {}", self.size)))
    }
}

pub fn check_digest(found: Digest, expected: Digest) -> Result<()> {
    if found == expected {
        return Ok(());
    }
    Err(refused(format_args!("its content, sha256:{found}, does not match its digest, sha256:{expected}")))
}

pub fn check_document_size(size: u64) -> Result<()> {
    if size <= MAX_DOCUMENT_BYTES {
        return Ok(());
    }
    Err(refused(format_args!("a manifest or config has more than {} MiB", MAX_DOCUMENT_BYTES >> 20)))
}

impl Platform {
    pub fn of_this_machine() -> Self {
        let architecture = match std::env::consts::ARCH {
            "x86_64" => "amd64",
            "aarch64" => "arm64",
            "x86" => "386",
            "powerpc64" => "ppc64le",
            "loongarch64" => "loong64",
            other => other,
        };
        Self { os: "linux".into(), architecture: architecture.into(), variant: None }
    }

    fn runs(&self, image: &Self) -> bool {
        let architecture = match image.architecture.as_str() {
            "x86_64" => "amd64",
            "aarch64" => "arm64",
            other => other,
        };
        image.os == self.os && architecture == self.architecture
    }

    /// A config that leaves its platform out is given the benefit of the doubt.
    pub fn check(&self, image: &Self) -> Result<()> {
        if image.architecture.is_empty() || self.runs(image) { Ok(()) } else { Err(self.not_among([image])) }
    }

    /// Takes the lowest variant, which asks least of the processor, and else an entry that names no platform.
    pub fn choose<'a>(&self, entries: &'a [Descriptor]) -> Result<&'a Descriptor> {
        let fitting =
            entries.iter().filter_map(|it| Some((it, it.platform.as_ref().filter(|p| self.runs(p))?)));
        let best = fitting.min_by_key(|(_, platform)| &platform.variant).map(|(entry, _)| entry);
        best.or_else(|| entries.iter().find(|entry| entry.platform.is_none()))
            .ok_or_else(|| self.not_among(entries.iter().filter_map(|entry| entry.platform.as_ref())))
    }

    fn not_among<'a>(&self, offered: impl IntoIterator<Item = &'a Self>) -> ImageError {
        // Attestations are listed as unknown/unknown.
        let real = offered.into_iter().filter(|platform| platform.os != "unknown");
        let names: Vec<_> = real.map(Self::to_string).collect::<BTreeSet<_>>().into_iter().take(32).collect();
        let names = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
        refused(format_args!("it is not built for this machine's platform, {self}; it offers {names}"))
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts =
            [&self.os, &self.architecture].into_iter().chain(&self.variant).filter(|it| !it.is_empty());
        let parts: Vec<String> = parts.map(|part| part.escape_debug().take(32).collect()).collect();
        f.write_str(&parts.join("/"))
    }
}

pub fn parse_json<T: DeserializeOwned>(what: &str, content: &[u8]) -> Result<T> {
    serde_json::from_slice(content)
        .map_err(|error| refused(format_args!("{what} is not valid: {:.300}", error.to_string())))
}

fn oci_digest<'de, D: Deserializer<'de>>(from: D) -> std::result::Result<Digest, D::Error> {
    let text = String::deserialize(from)?;
    parse_oci_digest(&text).ok_or_else(|| D::Error::custom(format!("{} is no sha256 digest", quoted(&text))))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_plainest_variant_of_the_platform_is_chosen() {
        let machine = Platform { os: "linux".into(), architecture: "amd64".into(), variant: None };
        let entry = |size: u64, os: &str, variant: Option<&str>| {
            let platform = json!({"os": os, "architecture": "amd64", "variant": variant});
            let digest = format!("sha256:{}", Digest::of(b""));
            serde_json::from_value(json!({"digest": digest, "size": size, "platform": platform})).unwrap()
        };
        let entries = [entry(1, "windows", None), entry(2, "linux", Some("v3")), entry(3, "linux", None)];
        assert_eq!(machine.choose(&entries).unwrap().size, 3);
        assert!(machine.choose(&entries[..1]).unwrap_err().to_string().ends_with("it offers windows/amd64"));
    }

    #[test]
    fn what_is_no_image_is_named() {
        let digest = format!("sha256:{}", Digest::of(b""));
        let chart =
            json!({"mediaType": "application/vnd.cncf.helm.config.v1+json", "digest": digest, "size": 0});
        for (manifest, cause) in [
            (json!({"schemaVersion": 1}), "schema 1"),
            (json!({"schemaVersion": 2, "config": chart}), "helm"),
            (json!({"schemaVersion": 2, "config": chart, "manifests": []}), "neither"),
            (json!({"schemaVersion": 2, "manifests": [{"digest": "sha256:../a", "size": 0}]}), "no sha256"),
        ] {
            let error = Manifest::parse(manifest.to_string().as_bytes()).err().unwrap();
            assert!(error.to_string().contains(cause), "{error}");
        }
    }
}
