//! Finds the trigger that a command names.

use futures::future::try_join_all;
use hearth_model::KindInfo;
use serde_json::Value;

use super::trigger_kinds;
use crate::named::nearest;
use crate::object::{Key, TIME_TRIGGER, resource};
use crate::{Error, Result, Server, routes};

/// `name` may start with its kind, as in `timetrigger/report`, and must if several kinds have it.
pub async fn find(server: &Server, namespace: &str, name: &str) -> Result<(Key, Value)> {
    let (kinds, name) = match name.split_once('/') {
        Some((kind, name)) => (vec![kind_named(kind)?], name),
        None => (trigger_kinds(), name),
    };
    let look = async |kind: &KindInfo| {
        let key = Key::new(*kind, namespace, name);
        Ok::<_, Error>(server.api.look_for(&key).await?.map(|object| (key, object)))
    };
    let mut found: Vec<_> = try_join_all(kinds.iter().map(look)).await?.into_iter().flatten().collect();
    if found.len() > 1 {
        let spellings: Vec<_> = found.iter().map(|(key, _)| spelling(key)).collect();
        return Err(Error::input(
            format!("{} triggers in namespace {namespace} are called {name:?}", found.len()),
            format!("name it as {}", spellings.join(" or as ")),
        ));
    }
    if let Some(only) = found.pop() {
        return Ok(only);
    }
    // It is only for a hint, and the user may not be allowed to look everywhere.
    let known = server.api.list_all(&trigger_kinds(), None).await.unwrap_or_default();
    let what = if let [kind] = kinds.as_slice() { kind.kind } else { "event trigger" };
    Err(Error::input(
        format!("there is no {what} {name:?} in namespace {namespace}"),
        suggestion(&Key::new(TIME_TRIGGER, namespace, name), &known),
    ))
}

/// As kubectl takes it, or without the word "trigger".
fn kind_named(word: &str) -> Result<KindInfo> {
    let (kinds, lower) = (trigger_kinds(), word.to_ascii_lowercase());
    let is_meant = |kind: &&KindInfo| {
        let singular = kind.kind.to_ascii_lowercase();
        [&singular, singular.trim_end_matches("trigger"), kind.plural, &resource(**kind)]
            .contains(&lower.as_str())
    };
    kinds.iter().find(is_meant).copied().ok_or_else(|| {
        let names: Vec<_> = kinds.iter().map(|it| it.kind).collect();
        Error::input(
            format!("{word:?} is not a kind of event trigger"),
            format!("use one of {}", names.join(", ")),
        )
    })
}

fn spelling(key: &Key) -> String {
    format!("{}/{}", key.kind.kind.to_ascii_lowercase(), key.name)
}

fn suggestion(wanted: &Key, known: &[(Key, Value)]) -> String {
    let is_function = |it: &Key| (&it.namespace, &it.name) == (&wanted.namespace, &wanted.name);
    let of_function = known.iter().filter(|(_, trigger)| routes::functions(trigger).iter().any(is_function));
    let of_function: Vec<_> = of_function.map(|(key, _)| spelling(key)).collect();
    if !of_function.is_empty() {
        return format!("the function of that name has {}", of_function.join(" and "));
    }
    match nearest(wanted, &Vec::from_iter(known.iter().map(|(key, _)| key.clone()))) {
        Some(other) if other.namespace != wanted.namespace => {
            format!("did you mean {} -n {}?", other.name, other.namespace)
        }
        Some(other) if other.name == wanted.name => format!("did you mean {}?", spelling(other)),
        Some(other) => format!("did you mean {}?", other.name),
        None => "`hearth trigger list -A` shows them all".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::object::{NATS_TRIGGER, patched};

    #[test]
    fn a_kind_has_several_spellings() {
        for word in ["NATSTrigger", "natstriggers", "natstriggers.kubeless.io", "nats"] {
            assert_eq!(kind_named(word).unwrap(), NATS_TRIGGER);
        }
        assert!(kind_named("httptrigger").unwrap_err().hint().unwrap().contains("TimeTrigger"));
    }

    #[test]
    fn a_function_s_name_or_a_slip_leads_to_the_trigger() {
        let key = |namespace, name| Key::new(TIME_TRIGGER, namespace, name);
        let nightly =
            patched(key("a", "nightly").blank(), &json!({"spec": {"functionref": {"name": "report"}}}));
        let known = [(key("a", "nightly"), nightly)];
        assert_eq!(
            suggestion(&key("a", "report"), &known),
            "the function of that name has timetrigger/nightly"
        );
        assert_eq!(suggestion(&key("a", "nigthly"), &known), "did you mean nightly?");
        assert_eq!(suggestion(&key("b", "nightly"), &known), "did you mean nightly -n a?");
    }
}
