//! The config and the manifest of an image that is another with one more layer. Pure.

use std::collections::BTreeMap;

use hearth_model::Digest;
use serde_json::{Map, Value, json};

use super::error::{Result, refused};
use super::manifest::{Descriptor, parse_json};

pub const MANIFEST_TYPE: &str = "application/vnd.oci.image.manifest.v1+json";
const CONFIG_TYPE: &str = "application/vnd.oci.image.config.v1+json";
const LAYER_TYPE: &str = "application/vnd.oci.image.layer.v1.tar";

/// What is added to the base.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Addition {
    /// A zip, which becomes the absolute `folder`.
    pub artifact: Digest,
    pub folder: String,
    /// The user and group of its files.
    pub owner: u32,
    /// Laid over the base's.
    pub env: BTreeMap<String, String>,
}

/// A blob's digest and size.
pub type Measure = (Digest, u64);

pub fn config(base: &[u8], addition: &Addition, diff_id: Digest) -> Result<Vec<u8>> {
    let mut config: Map<String, Value> = parse_json("its config", base)?;
    let diff_ids = config.get_mut("rootfs").and_then(|it| it.get_mut("diff_ids")?.as_array_mut());
    diff_ids.ok_or_else(|| refused("its config lists no layers"))?.push(format!("sha256:{diff_id}").into());
    if let Some(history) = config.get_mut("history").and_then(Value::as_array_mut) {
        history.push(json!({"created_by": format!("hearth: add {}", addition.folder)}));
    }
    let mut process = config.get("config").and_then(Value::as_object).cloned().unwrap_or_default();
    let inherited =
        process.get("Env").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str);
    let is_kept = |entry: &&str| !addition.env.contains_key(entry.split('=').next().unwrap_or_default());
    let added = addition.env.iter().map(|(name, value)| format!("{name}={value}"));
    let env = inherited.filter(is_kept).map(str::to_owned).chain(added).collect();
    process.insert("Env".into(), env);
    config.insert("config".into(), process.into());
    Ok(Value::Object(config).to_string().into_bytes())
}

/// `added` is compressed with gzip. Docker's layers get OCI's names, as some registries refuse a mixture.
pub fn manifest(config: Measure, inherited: &[Descriptor], added: Measure) -> Vec<u8> {
    let describe = |media_type: &str, (digest, size): Measure| json!({"mediaType": media_type, "digest": format!("sha256:{digest}"), "size": size});
    let layer = |media_type: &str, blob| {
        let packing = ["gzip", "zstd"].into_iter().find(|it| media_type.ends_with(it));
        describe(&packing.map_or(LAYER_TYPE.to_owned(), |it| format!("{LAYER_TYPE}+{it}")), blob)
    };
    let inherited = inherited.iter().map(|it| layer(&it.media_type, (it.digest, it.size)));
    let layers: Vec<_> = inherited.chain([layer("gzip", added)]).collect();
    let config = describe(CONFIG_TYPE, config);
    let manifest =
        json!({"schemaVersion": 2, "mediaType": MANIFEST_TYPE, "config": config, "layers": layers});
    manifest.to_string().into_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_base_s_config_is_kept_and_added_to() {
        let (digest, env) = (Digest::of(b""), [("A".to_owned(), "new".to_owned())].into());
        let addition = Addition { artifact: digest, folder: "/code".into(), owner: 1, env };
        let process = json!({"Env": ["A=old", "AB=2"], "Cmd": ["run"]});
        let base = json!({"config": process, "rootfs": {"diff_ids": ["first"]}, "history": [{}]});
        let made = config(base.to_string().as_bytes(), &addition, digest).unwrap();
        let made: Value = serde_json::from_slice(&made).unwrap();
        assert_eq!(made["config"], json!({"Env": ["AB=2", "A=new"], "Cmd": ["run"]}));
        assert_eq!(made["rootfs"]["diff_ids"], json!(["first", format!("sha256:{digest}")]));
        assert_eq!(made["history"].as_array().unwrap().len(), 2);
        for odd in ["[]", "{}", r#"{"rootfs": 1}"#] {
            assert!(config(odd.as_bytes(), &addition, digest).is_err(), "{odd}");
        }
    }
}
