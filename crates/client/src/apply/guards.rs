//! Keeps `apply` from opening a route that was closed by other means, such as `kubectl annotate`.
//!
//! An annotation notes the rules that came from the manifest. Only those leave with it.

use hearth_dialects::access::{APPLIED, NAMES};
use serde_json::{Map, Value, json};

use crate::deploy::exposure::{TLS_ANNOTATION, annotated};
use crate::object::{annotation, patched, text};
use crate::routes;
use crate::service::VISIBILITY_LABELS;

/// `desired`, with the rules of `live` that no manifest gave it.
pub fn keeping(desired: Value, live: Option<&Value>) -> Value {
    if !routes::KINDS.contains(&text(&desired, "/kind")) {
        return desired;
    }
    let own: Map<_, _> = rules(&desired).map(|(_, name, value)| (name.to_owned(), value.into())).collect();
    let note = (!own.is_empty()).then(|| json!(own).to_string());
    let mut desired = annotated(desired, APPLIED, note.as_deref());
    let Some(live) = live else { return desired };
    let applied = applied(live);
    for (map, name, value) in rules(live) {
        let is_foreign = !own.contains_key(name) && applied[name] != value;
        if is_foreign && (name != TLS_ANNOTATION || can_keep_order(&desired, live)) {
            desired = patched(desired, &json!({"metadata": {map: {name: value}}}));
        }
    }
    desired
}

/// What is said of a write, after the object's name.
#[derive(Debug, Default, PartialEq)]
pub struct Remarks {
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
}

pub fn remarks(live: &Value, desired: &Value) -> Remarks {
    let (before, now, mut remarks) = (applied(live), applied(desired), Remarks::default());
    for (map, name, value) in rules(live) {
        match desired["metadata"][map][name].as_str() {
            None => remarks.warnings.push(format!("no longer has {name}: {value}, as its manifest has none")),
            Some(new) if new != value && before[name] != value => {
                remarks.warnings.push(format!("had {name}: {value}, which its manifest replaces with {new}"));
            }
            Some(_) if now[name].is_null() => {
                let verb = if map == "labels" { "label" } else { "annotate" };
                remarks.notes.push(format!(
                    "keeps {name}: {value}, which apply did not set; `kubectl {verb} ... {name}-` removes it"
                ));
            }
            Some(_) => {}
        }
    }
    remarks
}

/// Each with the map of the metadata that it is in, its name and its value.
fn rules(object: &Value) -> impl Iterator<Item = (&'static str, &'static str, &str)> {
    let labels = VISIBILITY_LABELS.map(|name| ("labels", name));
    let places = NAMES.map(|name| ("annotations", name)).into_iter().chain(labels);
    places.filter_map(|(map, name)| Some((map, name, object["metadata"][map][name].as_str()?)))
}

fn applied(object: &Value) -> Value {
    annotation(object, APPLIED).and_then(|note| serde_json::from_str(note).ok()).unwrap_or_default()
}

/// A certificate was asked for one host, and gives way to one that the manifest names.
fn can_keep_order(desired: &Value, live: &Value) -> bool {
    let is_same = |field: &&str| text(desired, field) == text(live, field);
    let hosts = ["/spec/host", "/spec/host-name"];
    let secrets = ["/spec/ingressconfig/tls", "/spec/tls-secret", "/spec/tls/secretName"];
    hosts.iter().chain(&secrets).all(is_same) && !routes::is_private(desired)
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEYS: &str = "hearth/auth-keys";

    fn plain() -> Value {
        json!({"kind": "HTTPTrigger", "metadata": {"name": "t"}, "spec": {"host": "a.example"}})
    }

    #[test]
    fn a_rule_from_elsewhere_stays() {
        let private = json!({"metadata": {"labels": {VISIBILITY_LABELS[0]: "cluster-local"}}});
        for live in [annotated(plain(), KEYS, Some("keys")), patched(plain(), &private)] {
            assert_eq!(keeping(plain(), Some(&live)), live);
            let Remarks { notes, warnings } = remarks(&live, &live);
            assert_eq!((notes.len(), warnings.len()), (1, 0));
        }
    }

    #[test]
    fn a_manifests_own_rule_leaves_with_a_warning_unless_it_was_changed_since() {
        let live = keeping(annotated(plain(), KEYS, Some("keys")), None);
        assert_eq!(remarks(&live, &live), Remarks::default());
        assert_eq!(keeping(plain(), Some(&live)), plain());
        assert!(remarks(&live, &plain()).warnings[0].contains("no longer has hearth/auth-keys"));
        let changed = annotated(live.clone(), KEYS, Some("other"));
        assert_eq!(annotation(&keeping(plain(), Some(&changed)), KEYS), Some("other"));
        assert!(remarks(&changed, &live).warnings[0].contains("replaces with keys"));
    }

    #[test]
    fn an_order_gives_way_to_another_host_or_a_named_certificate() {
        let live = annotated(plain(), TLS_ANNOTATION, Some("acme"));
        assert_eq!(keeping(plain(), Some(&live)), live);
        for spec in [json!({"host": null}), json!({"ingressconfig": {"tls": "mine"}})] {
            let manifest = patched(plain(), &json!({ "spec": spec }));
            assert_eq!(keeping(manifest.clone(), Some(&live)), manifest);
        }
    }
}
