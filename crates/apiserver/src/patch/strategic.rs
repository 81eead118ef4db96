//! Strategic merge patch: a merge patch with directives, in which some lists merge too.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value};

use crate::status::{ApiError, Result};

const SET_ORDER: &str = "$setElementOrder/";

/// How the items of a merged list are told apart.
#[derive(Clone, Copy)]
enum Identity {
    Itself,
    Field(&'static str),
}

impl Identity {
    /// `None` for a list that is replaced whole.
    fn for_list(path: &str) -> Option<Self> {
        match path {
            ".metadata.finalizers" => Some(Self::Itself),
            ".metadata.ownerReferences" => Some(Self::Field("uid")),
            _ => None,
        }
    }

    fn of(self, item: &Value) -> String {
        match self {
            Self::Itself => item.to_string(),
            Self::Field(name) => item[name].to_string(),
        }
    }
}

/// Where the items of a list are in the patch, and where they were before it.
struct Order {
    identity: Identity,
    wanted: HashMap<String, usize>,
    stored: HashMap<String, usize>,
}

impl Order {
    /// The patch's items in its order. Any other goes before the first of those that it used to precede.
    fn arrange(&self, list: Vec<Value>) -> Vec<Value> {
        let wanted = |item: &Value| self.wanted.get(&self.identity.of(item));
        let stored = |item: &Value| self.stored.get(&self.identity.of(item));
        let (mut named, others): (Vec<_>, Vec<_>) = list.into_iter().partition(|item| wanted(item).is_some());
        named.sort_by_cached_key(wanted);
        let mut others = others.into_iter().peekable();
        let mut arranged = Vec::new();
        for item in named {
            arranged.extend(std::iter::from_fn(|| others.next_if(|other| stored(other) < stored(&item))));
            arranged.push(item);
        }
        arranged.extend(others);
        arranged
    }
}

/// Null stands for a value that is absent, or deleted.
pub fn merge(target: Value, patch: Value, path: &str) -> Result<Value> {
    match (patch, Identity::for_list(path)) {
        (Value::Object(patch), _) => merge_map(target, patch, path),
        (Value::Array(patch), Some(identity)) => merge_list(target, patch, identity, path),
        (Value::Array(patch), None) => {
            Ok(patch.into_iter().filter(|item| item["$patch"].is_null()).collect())
        }
        (scalar, _) => Ok(scalar),
    }
}

fn merge_map(target: Value, mut patch: Map<String, Value>, path: &str) -> Result<Value> {
    let mut merged = if let Value::Object(fields) = target { fields } else { Map::new() };
    match patch.remove("$patch") {
        Some(directive) if directive == "delete" => return Ok(Value::Null),
        Some(directive) if directive == "replace" => merged.clear(),
        Some(directive) if directive != "merge" => {
            return Err(ApiError::bad_request(format!(
                "$patch is {directive}; use merge, replace or delete"
            )));
        }
        _ => {}
    }
    if let Some(retained) = patch.remove("$retainKeys") {
        let retained: HashSet<&str> = items(&retained).filter_map(Value::as_str).collect();
        merged.retain(|name, _| retained.contains(name.as_str()));
    }
    let mut orders = Vec::new();
    for (name, order) in &patch {
        if let Some(list) = name.strip_prefix(SET_ORDER)
            && let Some(identity) = Identity::for_list(&format!("{path}.{list}"))
        {
            let stored = positions(merged.get(list).into_iter().flat_map(items), identity);
            orders.push((
                list.to_owned(),
                Order { identity, wanted: positions(items(order), identity), stored },
            ));
        }
    }
    for (name, value) in patch.into_iter().filter(|(name, _)| !name.starts_with(SET_ORDER)) {
        if let Some(list) = name.strip_prefix("$deleteFromPrimitiveList/") {
            let unwanted: HashSet<String> = items(&value).map(Value::to_string).collect();
            if let Some(Value::Array(list)) = merged.get_mut(list) {
                list.retain(|item| !unwanted.contains(&item.to_string()));
            }
        } else {
            let field = merge(merged.remove(&name).unwrap_or_default(), value, &format!("{path}.{name}"))?;
            if !field.is_null() {
                merged.insert(name, field);
            }
        }
    }
    for (name, order) in orders {
        if let Some(Value::Array(list)) = merged.get_mut(&name) {
            *list = order.arrange(std::mem::take(list));
        }
    }
    Ok(merged.into())
}

fn merge_list(target: Value, patch: Vec<Value>, identity: Identity, path: &str) -> Result<Value> {
    let (replace, patch): (Vec<_>, Vec<_>) = patch.into_iter().partition(|item| item["$patch"] == "replace");
    let mut merged = match target {
        Value::Array(list) if replace.is_empty() => list,
        _ => Vec::new(),
    };
    let mut known = positions(merged.iter(), identity);
    let order = Order { identity, wanted: positions(patch.iter(), identity), stored: known.clone() };
    for item in patch {
        let position = *known.entry(identity.of(&item)).or_insert_with(|| {
            merged.push(Value::Null);
            merged.len() - 1
        });
        merged[position] = merge(merged[position].take(), item, &format!("{path}[]"))?;
    }
    Ok(order.arrange(merged.into_iter().filter(|item| !item.is_null()).collect()).into())
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn positions<'a>(items: impl Iterator<Item = &'a Value>, identity: Identity) -> HashMap<String, usize> {
    items.enumerate().map(|(position, item)| (identity.of(item), position)).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn metadata(target: Value, patch: Value) -> Value {
        merge(json!({"metadata": target}), json!({"metadata": patch}), "").unwrap()["metadata"].take()
    }

    #[test]
    fn finalizers_are_an_ordered_set() {
        let patch = json!({
            "finalizers": ["new", "a"],
            "$deleteFromPrimitiveList/finalizers": ["b"],
            "$setElementOrder/finalizers": ["new", "a"],
        });
        let merged = metadata(json!({"finalizers": ["a", "b", "theirs"]}), patch);
        assert_eq!(merged, json!({"finalizers": ["new", "a", "theirs"]}));
    }

    #[test]
    fn without_an_order_new_items_come_first() {
        let merged = metadata(json!({"finalizers": ["a", "b", "c"]}), json!({"finalizers": ["new", "b"]}));
        assert_eq!(merged, json!({"finalizers": ["new", "a", "b", "c"]}));
    }

    #[test]
    fn owners_merge_by_uid() {
        let target = json!({"ownerReferences": [{"uid": "1", "name": "a"}, {"uid": "2"}]});
        let patch = json!({"ownerReferences": [{"uid": "1", "kind": "K"}, {"uid": "2", "$patch": "delete"}]});
        assert_eq!(
            metadata(target, patch),
            json!({"ownerReferences": [{"uid": "1", "name": "a", "kind": "K"}]})
        );
    }

    #[test]
    fn directives_on_maps_act_and_are_not_kept() {
        let labels = |patch| metadata(json!({"labels": {"a": "1", "b": "2"}}), json!({"labels": patch}));
        assert_eq!(labels(json!({"a": null})), json!({"labels": {"b": "2"}}));
        assert_eq!(labels(json!({"$patch": "replace", "c": "3"})), json!({"labels": {"c": "3"}}));
        assert_eq!(labels(json!({"$retainKeys": ["a"]})), json!({"labels": {"a": "1"}}));
        assert_eq!(labels(json!({"$patch": "delete"})), json!({}));
    }
}
