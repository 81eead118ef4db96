//! A function's good versions, as the server has recorded them in ControllerRevisions.

use hearth_dialects::declared::{self, Declared, OWNER_LABEL};
use hearth_dialects::kubernetes::cluster::MANAGED_BY;
use hearth_model::Digest;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::deploy::FILE_NAME_ANNOTATION;
use crate::object::{CONTROLLER_REVISION, Key, patched, text};
use crate::releases::changes;
use crate::releases::history::short_image;
use crate::{Result, Server};

/// On a Function that was rolled back: `NUMBER:CONTENT`. The second part shows if it has been changed since.
pub const RESTORED_ANNOTATION: &str = "hearth/restored-version";
const CONTAINERS: [&str; 2] = ["/podspec/containers", "/deployment/spec/template/spec/containers"];

pub struct Recorded {
    pub number: u64,
    pub created: String,
    /// With its own images named by digest. Earlier releases did not store it.
    pub declared: Option<Declared>,
    pub artifact: Option<Digest>,
    /// The version in the server's own form.
    pub data: Value,
    /// Of all that a rollback brings back.
    pub content: Digest,
}

/// The newest first.
pub async fn of(server: &Server, key: &Key, function: &Value) -> Result<Vec<Recorded>> {
    let uid = text(function, "/metadata/uid");
    let mut all = Vec::new();
    // Earlier releases set no owner's label.
    for selector in
        [format!("{OWNER_LABEL}={uid}"), format!("{}={},!{OWNER_LABEL}", MANAGED_BY.0, MANAGED_BY.1)]
    {
        let revisions = server.api.list_selected(CONTROLLER_REVISION, &key.namespace, &selector).await?;
        let own = revisions.iter().filter(|it| text(it, "/metadata/ownerReferences/0/uid") == uid);
        all.extend(own.map(Recorded::read));
    }
    all.sort_by_key(|it| std::cmp::Reverse(it.number));
    Ok(all)
}

/// What a rollback from the newest goes to. After one rollback the next goes further, and not back to what the
/// first had left.
pub fn previous(versions: &[Recorded]) -> Option<&Recorded> {
    let current = versions.first()?;
    versions.iter().find(|it| it.number < current.origin() && it.content != current.content)
}

impl Recorded {
    fn read(revision: &Value) -> Self {
        let data = revision["data"].clone();
        let artifact = data["artifact"].as_str().and_then(|it| it.parse().ok());
        let mut declared = Declared::deserialize(&data[declared::FIELD]).ok();
        if let Some(declared) = declared.as_mut().filter(|_| artifact.is_none()) {
            pin_images(&mut declared.spec, &data["images"]);
        }
        let spec = declared.as_ref().map_or(&data["function"], |it| &it.spec).clone();
        let code = declared.as_ref().and_then(|it| it.source).or(artifact);
        let content = json!([patched(spec, &json!({"package": {"packageref": null}})), code]);
        Self {
            number: revision["revision"].as_u64().unwrap_or_default(),
            created: text(revision, "/metadata/creationTimestamp").to_owned(),
            content: Digest::of(content.to_string().as_bytes()),
            declared,
            artifact,
            data,
        }
    }

    /// The value of [`RESTORED_ANNOTATION`] for a rollback to it.
    pub fn mark(&self) -> String {
        format!("{}:{}", self.origin(), self.content.short())
    }

    /// The number under which it was first deployed.
    fn origin(&self) -> u64 {
        let mark = self.annotation(RESTORED_ANNOTATION).and_then(|it| it.split_once(':'));
        let mark = mark.filter(|(_, content)| *content == self.content.short());
        mark.and_then(|(number, _)| number.parse().ok()).unwrap_or(self.number)
    }

    fn annotation(&self, name: &str) -> Option<&str> {
        self.declared.as_ref()?.annotations.get(name)?.as_str()
    }

    /// As it was written, where `artifact` may be what was built of it.
    fn source(&self) -> Option<Digest> {
        self.declared.as_ref().and_then(|it| it.source).or(self.artifact)
    }

    pub fn code(&self) -> String {
        let Some(digest) = self.source() else {
            let mut images = self.data["images"].as_object().into_iter().flat_map(|it| it.values());
            return images.find_map(Value::as_str).map(short_image).unwrap_or_default();
        };
        Vec::from_iter(self.annotation(FILE_NAME_ANNOTATION).into_iter().chain([&*digest.short()])).join(" ")
    }

    pub fn change_from(&self, older: Option<&Self>) -> String {
        let is_repeat = older.is_some_and(|older| older.content == self.content);
        let changes = match older {
            _ if self.origin() != self.number && !is_repeat => {
                return format!("rollback to {}", self.origin());
            }
            None => return if self.number == 1 { "created" } else { "" }.to_owned(),
            Some(older) => self.differences(older),
        };
        if !changes.is_empty() {
            return changes.join(", ");
        }
        let differs = |field: &str| older.is_some_and(|older| older.data[field] != self.data[field]);
        match () {
            () if differs("environment") || differs("images") => "its Environment",
            () if differs("function") || differs("setup") || differs("artifact") => "how it is packaged",
            () => "a Secret or ConfigMap",
        }
        .to_owned()
    }

    pub fn differences(&self, older: &Self) -> Vec<String> {
        let has_new_code = match self.source() {
            Some(code) => older.source() != Some(code),
            None => self.data["images"] != older.data["images"],
        };
        let specs = older.declared.as_ref().zip(self.declared.as_ref());
        let settings = specs.map(|(old, new)| changes::between(&old.spec, &new.spec)).unwrap_or_default();
        has_new_code.then(|| "code".to_owned()).into_iter().chain(settings).collect()
    }
}

/// A tag may have moved since. `pinned` is by the name of the container, which the spec may leave to a default.
fn pin_images(spec: &mut Value, pinned: &Value) {
    let only = pinned.as_object().filter(|all| all.len() == 1).and_then(|all| all.values().next());
    for pointer in CONTAINERS {
        for container in spec.pointer_mut(pointer).and_then(Value::as_array_mut).into_iter().flatten() {
            let image = pinned.get(text(container, "/name")).or(only);
            if let Some(image) =
                image.and_then(Value::as_str).filter(|it| it.contains('@') && container.is_object())
            {
                container["image"] = image.into();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn version(number: u64, code: &str, mark: Option<String>) -> Recorded {
        let declared = json!({"spec": {}, "annotations": {RESTORED_ANNOTATION: mark}});
        let data = json!({"artifact": Digest::of(code.as_bytes()), "declared": declared});
        Recorded::read(&json!({"revision": number, "data": data}))
    }

    #[test]
    fn each_rollback_goes_further_back_and_passes_over_repeats() {
        let mut versions = Vec::new();
        let mut add = |code: &str, restores: bool| {
            let mark = previous(&versions).filter(|_| restores).map(Recorded::mark);
            versions.insert(0, version(versions.len() as u64 + 1, code, mark));
            previous(&versions).map(|it| it.number)
        };
        assert_eq!([add("a", false), add("b", false), add("b", false)], [None, Some(1), Some(1)]);
        assert_eq!([add("bad", false), add("b", true), add("c", false)], [Some(3), Some(1), Some(5)]);
        assert_eq!([add("b", true), add("a", true)], [Some(1), None]);
    }

    #[test]
    fn a_mark_that_a_later_edit_carried_along_does_not_count() {
        let first = version(1, "a", None);
        assert_eq!(version(3, "a", Some(first.mark())).origin(), 1);
        assert_eq!(version(4, "edited", Some(first.mark())).origin(), 4);
    }

    #[test]
    fn a_container_goes_back_to_the_image_that_ran() {
        let mut spec = json!({"podspec": {"containers": [{"image": "app:1"}]}});
        pin_images(&mut spec, &json!({"f": "app@sha256:abc"}));
        assert_eq!(spec["podspec"]["containers"][0]["image"], "app@sha256:abc");
    }
}
