//! A position in an object, which decides whether the value there has one owner or one for each part.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::kind::Merging;

/// Stands for any item of a list, in paths.
pub const ITEM: &str = "*";

const EVERY_KIND: Merging = Merging {
    lists: &[(".metadata.finalizers", &[]), (".metadata.ownerReferences", &["uid"])],
    atomic_maps: &[".metadata.ownerReferences.*"],
};

#[derive(Clone, Copy)]
pub struct Place<'a> {
    merging: Merging,
    name: &'a str,
    parent: Option<&'a Place<'a>>,
}

/// A field of a map, or an item of a list.
pub struct Piece<'v> {
    /// Its key in a [`super::FieldSet`].
    pub step: String,
    pub name: &'v str,
    pub value: &'v Value,
}

impl<'a> Place<'a> {
    pub fn root(merging: Merging) -> Self {
        Self { merging, name: "", parent: None }
    }

    pub(super) fn child(&'a self, name: &'a str) -> Self {
        Self { merging: self.merging, name, parent: Some(self) }
    }

    /// `None` if the value is owned whole.
    pub(super) fn pieces<'v>(&self, value: &'v Value) -> Option<Vec<Piece<'v>>> {
        match value {
            Value::Object(fields) if !self.is_atomic_map() => Some(
                fields.iter().map(|(name, value)| Piece { step: field_step(name), name, value }).collect(),
            ),
            Value::Array(items) => {
                let keys = self.list_keys()?;
                Some(
                    items
                        .iter()
                        .map(|value| Piece { step: item_step(keys, value), name: ITEM, value })
                        .collect(),
                )
            }
            _ => None,
        }
    }

    pub(super) fn is_atomic_map(&self) -> bool {
        EVERY_KIND.atomic_maps.iter().chain(self.merging.atomic_maps).any(|path| self.ends_with(path))
    }

    /// `None` for a list that is owned whole.
    pub(super) fn list_keys(&self) -> Option<&'static [&'static str]> {
        let mut lists = EVERY_KIND.lists.iter().chain(self.merging.lists);
        lists.find(|(path, _)| self.ends_with(path)).map(|(_, keys)| *keys)
    }

    fn ends_with(&self, path: &str) -> bool {
        let mut upwards = std::iter::successors(Some(self), |place| place.parent);
        path.rsplit('.').all(|name| upwards.next().is_some_and(|place| place.name == name))
    }
}

pub fn field_step(name: &str) -> String {
    format!("f:{name}")
}

pub fn item_step(keys: &[&str], item: &Value) -> String {
    if keys.is_empty() {
        return format!("v:{item}");
    }
    let value_of = |key: &str| match (&item[key], key) {
        // The one key in Kubernetes' own types that has a default.
        (Value::Null, "protocol") => Some("TCP".into()),
        (Value::Null, _) => None,
        (value, _) => Some(value.clone()),
    };
    let sorted: BTreeMap<&str, Value> = keys.iter().filter_map(|key| Some((*key, value_of(key)?))).collect();
    format!("k:{}", Value::from_iter(sorted))
}

/// A step as people read it: `.name`, `[name="a"]` or `[="a"]`.
pub fn describe_step(step: &str) -> String {
    match step.split_once(':') {
        Some(("f", name)) => format!(".{name}"),
        Some(("v", value)) => format!("[={value}]"),
        Some(("k", keys)) if let Ok(keys) = serde_json::from_str::<BTreeMap<String, Value>>(keys) => {
            let keys: Vec<_> = keys.iter().map(|(key, value)| format!("{key}={value}")).collect();
            format!("[{}]", keys.join(","))
        }
        _ => format!("[{step}]"),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_path_matches_at_any_depth_unless_it_starts_with_a_dot() {
        let root = Place::root(Merging { lists: &[], atomic_maps: &[".data", "selector"] });
        let spec = root.child("spec");
        assert!(root.child("data").is_atomic_map() && spec.child("selector").is_atomic_map());
        assert!(!spec.child("data").is_atomic_map() && !root.is_atomic_map());
    }

    #[test]
    fn a_port_is_the_same_with_and_without_its_default_protocol() {
        let step = item_step(&["protocol", "containerPort"], &json!({"containerPort": 80, "name": "web"}));
        assert_eq!(step, r#"k:{"containerPort":80,"protocol":"TCP"}"#);
        assert_eq!(describe_step(&step), r#"[containerPort=80,protocol="TCP"]"#);
    }
}
