//! What holds for selectors, whatever the input. Property tests and a fuzz target both check it.

#![allow(clippy::unwrap_used)]

use serde_json::{Value, json};

use super::{fields, labels};

fn by_labels(text: &str, labels: &Value) -> Result<bool, String> {
    Ok(labels::parse(text)?.iter().all(|it| it.matches(labels)))
}

fn by_fields(text: &str, object: &Value) -> Result<bool, String> {
    Ok(fields::parse(text, &["type"])?.iter().all(|it| it.matches(object)))
}

/// A selector that is read can be narrowed by another term, and any value can be asked for once it is escaped.
pub fn check(text: &str) {
    let labels = json!({"a": "b", "n": "1"});
    if let Ok(is_selected) = by_labels(text, &labels)
        && !text.trim().is_empty()
    {
        assert_eq!(by_labels(&format!("{text},a=b"), &labels), Ok(is_selected));
        assert_eq!(by_labels(&format!("{text},!a"), &labels), Ok(false));
    }
    let object = json!({"metadata": {"name": "a"}, "type": text});
    if let Ok(is_selected) = by_fields(text, &object) {
        assert_eq!(by_fields(&format!("metadata.name=a,{text}"), &object), Ok(is_selected));
    }
    let escaped = text.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\=");
    assert!(by_fields(&format!("type={escaped},metadata.name=a"), &object).unwrap());
    assert!(!by_fields(&format!("type!={escaped}"), &object).unwrap());
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn any_text_is_a_sound_selector_or_is_refused(text in r"([abn1]|[,=!()<> \\]|in|notin|type|\PC){0,8}") {
            check(&text);
        }

        #[test]
        fn a_label_selector_selects_what_all_its_terms_allow(
            labels in prop::collection::btree_map("[a-c]", 0..3_u8, 0..3),
            terms in prop::collection::vec(("[a-c]", 0..8, 0..3_u8, " ?"), 1..3),
        ) {
            let term = |(key, form, n, gap): &(String, i32, u8, String)| {
                let label = labels.get(key);
                match form {
                    0 => (format!("{gap}{key}"), label.is_some()),
                    1 => (format!("!{gap}{key}"), label.is_none()),
                    2 => (format!("{key}{gap}={gap}{n}"), label == Some(n)),
                    3 => (format!("{key}{gap}!={n}"), label != Some(n)),
                    4 => (format!("{key} in{gap}(0,{gap}{n})"), label.is_some_and(|it| [0, *n].contains(it))),
                    5 => (format!("{key} notin ({n}{gap},9)"), label != Some(n)),
                    6 => (format!("{key}>{gap}{n}"), label.is_some_and(|it| it > n)),
                    _ => (format!("{key}{gap}<{n}"), label.is_some_and(|it| it < n)),
                }
            };
            let (texts, verdicts): (Vec<_>, Vec<_>) = terms.iter().map(term).unzip();
            let labels = labels.iter().map(|(key, n)| (key.clone(), n.to_string())).collect();
            prop_assert_eq!(by_labels(&texts.join(","), &labels), Ok(!verdicts.contains(&false)));
        }
    }
}
