//! Lays an applied configuration over an object, and takes out what its manager no longer wants.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::place::{ITEM, Piece, describe_step, field_step, item_step};
use super::{FieldSet, Place};

pub fn merge(place: &Place, live: Option<&Value>, applied: &Value) -> Value {
    let Some(live) = live else { return applied.clone() };
    match (live, applied, place.pieces(live), place.pieces(applied)) {
        (_, Value::Null, Some(pieces), _) if !pieces.is_empty() => live.clone(),
        (Value::Object(live), Value::Object(applied), Some(_), Some(_)) => {
            let untouched = live.iter().filter(|(name, _)| !applied.contains_key(*name));
            let merged =
                applied.iter().map(|(name, value)| (name, merge(&place.child(name), live.get(name), value)));
            untouched.map(|(name, value)| (name, value.clone())).chain(merged).collect()
        }
        (Value::Array(_), Value::Array(_), Some(live), Some(applied)) => {
            merge_items(&place.child(ITEM), &live, &applied)
        }
        _ => applied.clone(),
    }
}

/// The applied items come in their own order. Each is preceded by the others' items, as far as the
/// live list can be followed without passing the next item that both lists have.
fn merge_items(place: &Place, live: &[Piece], applied: &[Piece]) -> Value {
    let stored: HashMap<&str, &Value> = live.iter().map(|item| (item.step.as_str(), item.value)).collect();
    let wanted: HashSet<&str> = applied.iter().map(|item| item.step.as_str()).collect();
    let is_foreign = |item: &&Piece| !wanted.contains(item.step.as_str());
    let mut shared = applied.iter().filter(|item| stored.contains_key(item.step.as_str())).peekable();
    let mut rest = live.iter().peekable();
    let mut merged = Vec::new();
    for item in applied {
        let stop = shared.peek().map(|shared| &shared.step);
        while let Some(passed) = rest.next_if(|next| stop.map_or(is_foreign(next), |stop| next.step != *stop))
        {
            merged.extend(is_foreign(&passed).then(|| passed.value.clone()));
        }
        rest.next_if(|next| next.step == item.step);
        shared.next_if(|next| next.step == item.step);
        merged.push(merge(place, stored.get(item.step.as_str()).copied(), item.value));
    }
    merged.extend(rest.filter(is_foreign).map(|item| item.value.clone()));
    merged.into()
}

/// Removes what is in `former` and not in `owned`. A field stays as long as anything beneath it is owned.
pub fn prune(place: &Place, value: &mut Value, former: &FieldSet, owned: &FieldSet) {
    match value {
        Value::Object(fields) if !place.is_atomic_map() => fields.retain(|name, value| {
            let step = field_step(name);
            let Some(former) = former.child(&step) else { return true };
            owned.child(&step).inspect(|owned| prune(&place.child(name), value, former, owned)).is_some()
        }),
        Value::Array(items) if let Some(keys) = place.list_keys() => items.retain_mut(|item| {
            let step = item_step(keys, item);
            let Some(former) = former.child(&step) else { return true };
            let nothing = FieldSet::default();
            let owned = owned.child(&step).unwrap_or(&nothing);
            prune(&place.child(ITEM), item, former, owned);
            owned.member || !former.member
        }),
        _ => {}
    }
}

/// The path of an item that is in its list twice, so that a merge would lose one of them.
pub fn find_duplicate(place: &Place, value: &Value) -> Option<String> {
    let pieces = place.pieces(value)?;
    let mut seen = HashSet::new();
    pieces.iter().find_map(|piece| {
        let is_repeat = !seen.insert(&piece.step);
        let rest =
            is_repeat.then(String::new).or_else(|| find_duplicate(&place.child(piece.name), piece.value))?;
        Some(describe_step(&piece.step) + &rest)
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::kind::Merging;
    use crate::ownership::fields_of;

    const MERGING: Merging = Merging { lists: &[("set", &[]), ("keyed", &["name"])], atomic_maps: &[] };

    #[test]
    fn applied_items_keep_their_order_among_the_others() {
        let set = |letters: &str| json!({"set": letters.chars().collect::<Vec<_>>()});
        for (live, applied, expected) in [
            ("ab", "c", "abc"),
            ("axb", "ba", "xba"),
            ("axby", "anb", "axnby"),
            ("ax", "na", "nax"),
            ("ab", "", "ab"),
        ] {
            assert_eq!(merge(&Place::root(MERGING), Some(&set(live)), &set(applied)), set(expected));
        }
    }

    #[test]
    fn only_what_nobody_owns_any_longer_is_pruned() {
        let root = Place::root(MERGING);
        let former = json!({"mine": {"a": 1}, "shared": {"a": 1, "b": 1}, "keyed": [{"name": "x", "a": 1}, {"name": "y"}]});
        let owned = json!({"shared": {"b": 1}, "keyed": [{"name": "x"}]});
        let mut value = merge(&root, Some(&former), &json!({"unowned": 1}));
        prune(&root, &mut value, &fields_of(&root, &former), &fields_of(&root, &owned));
        assert_eq!(value, json!({"unowned": 1, "shared": {"b": 1}, "keyed": [{"name": "x"}]}));
    }

    #[test]
    fn a_repeated_key_is_found() {
        let value = json!({"plain": [1, 1], "spec": {"keyed": [{"name": "x", "a": 1}, {"name": "x"}]}});
        assert_eq!(find_duplicate(&Place::root(MERGING), &value).unwrap(), r#".spec.keyed[name="x"]"#);
    }
}
