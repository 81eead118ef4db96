//! From values to sets of fields.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::{FieldSet, Place};

/// What an applied configuration has an opinion on. That is not the maps and lists around its values.
pub fn fields_of(place: &Place, value: &Value) -> FieldSet {
    let Some(pieces) = place.pieces(value) else { return FieldSet::of_itself(true) };
    let mut fields = FieldSet::of_itself(value.as_object().is_some_and(Map::is_empty));
    for piece in pieces {
        let mut beneath = fields_of(&place.child(piece.name), piece.value);
        beneath.member |= value.is_array();
        fields.adopt(piece.step, beneath);
    }
    fields
}

#[derive(Debug, Default)]
pub struct Changes {
    /// Added or given another value.
    pub written: FieldSet,
    pub removed: FieldSet,
}

impl Changes {
    pub fn between(place: &Place, old: &Value, new: &Value) -> Self {
        Self::at(place, [Some(old), Some(new)])
    }

    fn at(place: &Place, sides: [Option<&Value>; 2]) -> Self {
        let [old, new] = sides;
        if old == new {
            return Self::default();
        }
        let mut pairs: BTreeMap<String, (&str, [Option<&Value>; 2])> = BTreeMap::new();
        let mut both_hold_pieces = true;
        for (side, value) in sides.into_iter().enumerate() {
            let pieces = value.and_then(|value| place.pieces(value));
            both_hold_pieces &= pieces.is_some() || value.is_some_and(Value::is_null);
            for piece in pieces.into_iter().flatten() {
                pairs.entry(piece.step).or_insert((piece.name, [None; 2])).1[side] = Some(piece.value);
            }
        }
        let only_pieces_differ = both_hold_pieces && !pairs.is_empty();
        let mut changes = Self {
            written: FieldSet::of_itself(new.is_some() && !only_pieces_differ),
            removed: FieldSet::of_itself(new.is_none()),
        };
        for (step, (name, sides)) in pairs {
            let beneath = Self::at(&place.child(name), sides);
            changes.written.adopt(step.clone(), beneath.written);
            changes.removed.adopt(step, beneath.removed);
        }
        changes
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::kind::Merging;

    const MERGING: Merging = Merging { lists: &[("keyed", &["name"])], atomic_maps: &["atomic"] };

    #[test]
    fn a_configuration_claims_values_items_and_empty_maps() {
        let value =
            json!({"map": {"a": 1, "empty": {}}, "atomic": {"a": 1}, "list": [1], "keyed": [{"name": "n"}]});
        assert_eq!(
            fields_of(&Place::root(MERGING), &value).paths(),
            [".atomic", r#".keyed[name="n"]"#, r#".keyed[name="n"].name"#, ".list", ".map.a", ".map.empty"]
        );
    }

    #[test]
    fn a_map_counts_as_changed_only_when_it_comes_or_goes() {
        let old =
            json!({"kept": {"a": 1, "b": 1}, "gone": {"a": 1}, "keyed": [{"name": "x"}, {"name": "y"}]});
        let new = json!({"kept": {"a": 2}, "new": {"a": 1}, "keyed": [{"name": "y"}, {"name": "x"}]});
        let changes = Changes::between(&Place::root(MERGING), &old, &new);
        assert_eq!(changes.written.paths(), [".kept.a", ".new", ".new.a"]);
        assert_eq!(changes.removed.paths(), [".gone", ".gone.a", ".kept.b"]);
    }
}
