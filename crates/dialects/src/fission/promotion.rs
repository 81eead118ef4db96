//! A canary that is a copy of a Function, and takes that Function's place if it does well. Fission's own
//! rollout ends at the weights, which would leave schedules, queues and calls by name with the old code.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use crate::declared::Declared;

/// On the copy, the name of the Function that it may replace.
pub const CANARY_LABEL: &str = "hearth/canary-of";
/// Of the annotations that say what a copy is, and so never go to its Function.
pub const ANNOTATION_PREFIX: &str = "hearth/canary-";
/// On the copy, the spec that the Function had when the copy was made.
pub const BASE_ANNOTATION: &str = "hearth/canary-base";
/// `"true"` on a CanaryConfig whose new function is such a copy.
pub const PROMOTE_ANNOTATION: &str = "hearth/promote";

pub fn is_canary_of(canary: &Value, function: &str) -> bool {
    canary["metadata"]["labels"][CANARY_LABEL] == function
}

/// `function` with what the canary changed. What was changed in the Function meanwhile stays, and a field that
/// both have changed is the error.
pub fn promoted(function: &Value, canary: &Value) -> Result<Value, String> {
    let base = canary["metadata"]["annotations"][BASE_ANNOTATION].as_str();
    let base = base.and_then(|it| serde_json::from_str(it).ok()).unwrap_or_else(|| function["spec"].clone());
    let (declared, _) = Declared::of(canary);
    let specs = [&base, &function["spec"], &declared.spec];
    let fields = BTreeSet::from_iter(specs.iter().filter_map(|spec| spec.as_object()).flat_map(Map::keys));
    let mut spec = Map::new();
    for field in fields {
        let value = match specs.map(|spec| &spec[field]) {
            [base, own, tried] if tried == base || tried == own => own,
            [base, own, tried] if own == base => tried,
            _ => return Err(format!("spec.{field}")),
        };
        spec.extend((!value.is_null()).then(|| (field.clone(), value.clone())));
    }
    Ok(Declared { spec: spec.into(), ..declared }.onto(function.clone()))
}

/// The merge patch that gives the canary's share of `trigger` to the Function. `None` if it has no share.
pub fn withdrawal(trigger: &Value, function: &str, canary: &str) -> Option<Value> {
    let reference = &trigger["spec"]["functionref"];
    let weights =
        reference["functionweights"].as_object().filter(|_| reference["type"] == "function-weights")?;
    let share = weights.get(canary)?.as_u64().unwrap_or_default();
    let reference = if weights.keys().all(|name| name == function || name == canary) {
        json!({"type": "name", "name": function, "functionweights": null})
    } else {
        let own = weights.get(function).and_then(Value::as_u64).unwrap_or_default();
        json!({"functionweights": {function: own.saturating_add(share), canary: null}})
    };
    Some(json!({"spec": {"functionref": reference}}))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn promoted_spec(own: Value, tried: Value) -> Result<Value, String> {
        let base = json!({"package": 1, "env": 1, "functionTimeout": 1}).to_string();
        let canary = json!({"metadata": {"annotations": {BASE_ANNOTATION: base}}, "spec": tried});
        let function = promoted(&json!({"metadata": {}, "spec": own}), &canary)?;
        assert_eq!(function["metadata"], json!({}));
        Ok(function["spec"].clone())
    }

    #[test]
    fn changes_to_both_add_up_unless_they_are_to_one_field() {
        let tried = json!({"package": 2, "functionTimeout": 1});
        let both = json!({"package": 2, "functionTimeout": 9});
        let slower = json!({"package": 1, "env": 1, "functionTimeout": 9});
        assert_eq!(promoted_spec(slower, tried.clone()), Ok(both.clone()));
        assert_eq!(promoted_spec(both.clone(), tried.clone()), Ok(both));
        assert_eq!(promoted_spec(json!({"package": 3, "env": 1}), tried), Err("spec.package".into()));
    }

    #[test]
    fn a_withdrawal_leaves_other_functions_their_shares() {
        let after = |weights: Value| {
            let trigger =
                json!({"spec": {"functionref": {"type": "function-weights", "functionweights": weights}}});
            withdrawal(&trigger, "f", "c").map(|patch| patch["spec"]["functionref"].clone())
        };
        assert_eq!(after(json!({"f": 9, "c": 1})).unwrap()["name"], "f");
        assert_eq!(
            after(json!({"f": 5, "c": 1, "g": 4})),
            Some(json!({"functionweights": {"f": 6, "c": null}}))
        );
        assert_eq!(after(json!({"f": 5, "g": 5})), None);
    }
}
