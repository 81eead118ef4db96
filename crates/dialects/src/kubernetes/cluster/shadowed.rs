//! Variables that are defined again. Server-side apply takes each name only once.

use serde_json::Value;

/// Gives another name to each definition that a later one replaces, if a value in between refers to it.
pub(super) fn rename_those_in_use(env: &mut [Value]) {
    for index in 0..env.len() {
        let Some((variable, later)) = env[index..].split_first_mut() else { continue };
        let Some(next) = later.iter().position(|it| it["name"] == variable["name"]) else { continue };
        let name = variable["name"].as_str().unwrap_or_default().to_owned();
        let alias = format!("HEARTH_EARLIER_{index}_{name}");
        for user in &mut later[..=next] {
            if let Some(value) = user["value"].as_str().and_then(|text| redirected(text, &name, &alias)) {
                (user["value"], variable["name"]) = (value.into(), alias.as_str().into());
            }
        }
    }
}

/// `None` if the text does not refer to `name`.
fn redirected(text: &str, name: &str, alias: &str) -> Option<String> {
    let (from, to) = (format!("$({name})"), format!("$({alias})"));
    let changed = Vec::from_iter(text.split("$$").map(|part| part.replace(&from, &to))).join("$$");
    (changed != text).then_some(changed)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_reference_keeps_the_definition_that_it_meant() {
        let list = |pairs: [(&str, &str); 6]| pairs.map(|(name, it)| json!({"name": name, "value": it}));
        let mut env =
            list([("A", "1"), ("B", "$$(A)"), ("A", "2"), ("C", "$$$(A)"), ("A", "$(A)3"), ("D", "$(A)")]);
        rename_those_in_use(&mut env);
        let expected = list([
            ("A", "1"),
            ("B", "$$(A)"),
            ("HEARTH_EARLIER_2_A", "2"),
            ("C", "$$$(HEARTH_EARLIER_2_A)"),
            ("A", "$(HEARTH_EARLIER_2_A)3"),
            ("D", "$(A)"),
        ]);
        assert_eq!(env, expected);
    }
}
