//! What a controller remembers of the objects that it has read.

use std::collections::HashMap;

use hearth_dialects::kubernetes::{CLAIMS, CONFIG_MAPS, Config, Configs, Metadata, SECRETS};
use hearth_dialects::status::{Input, Verdict};
use hearth_model::ObjectRef;
use serde_json::Value;

pub struct Object<S> {
    /// As of the last change to the spec, so that a status write changes nothing that is derived from it.
    pub metadata: Metadata,
    pub spec: Result<S, Verdict>,
}

/// Returns whether that changed anything.
pub fn replace<S: PartialEq>(
    objects: &mut HashMap<ObjectRef, Object<S>>,
    metadata: Metadata,
    spec: Result<S, Verdict>,
) -> bool {
    // An annotation can change what was read without changing the generation.
    let is_same = |known: &Object<S>| known.metadata.generation == metadata.generation && known.spec == spec;
    let changed = !objects.get(&metadata.name).is_some_and(is_same);
    if changed {
        objects.insert(metadata.name.clone(), Object { metadata, spec });
    }
    changed
}

/// Sets or removes an entry, and returns whether that changed anything.
pub fn put<S: PartialEq>(entries: &mut HashMap<ObjectRef, S>, name: &ObjectRef, entry: Option<S>) -> bool {
    let former = match entry {
        Some(entry) => entries.insert(name.clone(), entry),
        None => entries.remove(name),
    };
    former.as_ref() != entries.get(name)
}

/// Returns whether the object is a Secret, a ConfigMap or a claim.
pub fn observe_config(configs: &mut Configs, name: &ObjectRef, object: &Value) -> bool {
    let is_config = [SECRETS, CONFIG_MAPS, CLAIMS].contains(&&*name.resource);
    if is_config {
        configs.insert(name.clone(), Config::of(&name.resource, object));
    }
    is_config
}

/// An instance would make its folder anew, and what it wrote there would belong to nothing.
pub fn lacks_a_claim(sources: &[ObjectRef], configs: &Configs) -> bool {
    sources.iter().any(|source| &*source.resource == CLAIMS && !configs.contains_key(source))
}

/// The objects as they are now, each once.
pub fn inputs(mut names: Vec<ObjectRef>, find: impl Fn(&ObjectRef) -> Option<Input>) -> Vec<Input> {
    names.sort();
    names.dedup();
    names.iter().map(|name| find(name).unwrap_or_else(|| Input::missing(name))).collect()
}
