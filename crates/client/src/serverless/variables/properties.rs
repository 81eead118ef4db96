//! What holds for variables, whatever the input. Property tests and a fuzz target both check it.

use std::path::Path;

use serde_json::Value;

use super::syntax::{self, Part};
use super::{MAX_WORK, Options, Resolver};
use crate::manifest::document::Node;
use crate::manifest::parser::{self, Schema};

/// The document, and the keys that failed.
fn resolve(root: &Node) -> (Value, Vec<String>) {
    let options = Options::new();
    let mut resolver = Resolver::new(root, Path::new(""), &options, |_| None);
    let keys = Vec::from_iter(root.entries().iter().map(|(key, _)| key.as_str()));
    let document = resolver.document(&keys);
    assert!(document.size() <= 2 * MAX_WORK + root.size());
    (document.to_json(), resolver.failures.into_iter().map(|(key, _)| key).collect())
}

/// Any text can be escaped. As a `serverless.yml` it resolves within bounds, and what has no variable stays as it is.
pub fn check(text: &str) {
    if !text.is_empty() {
        assert_eq!(syntax::parse(&text.replace("${", "\\${")), Ok(vec![Part::Text(text.to_owned())]));
    }
    for root in parser::parse("serverless.yml", text, Schema::Serverless).unwrap_or_default() {
        let written = root.to_json();
        // That source would read any file that the input names, and a repeated key hides a value from `written`.
        if written.to_string().contains("file") || !written.is_object() || !root.repeated_keys("").is_empty()
        {
            continue;
        }
        let (resolved, failures) = resolve(&root);
        if !written.to_string().contains("${") {
            assert_eq!((resolved, failures), (written, Vec::new()));
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    const VALUE: &str =
        r"(\$\{(self:[abc.]{0,3}|env:X|opt:|sls:stage|strToBool\()|[},')\\ 1]|\}|\$\{|\PC){0,7}";

    proptest! {
        #[test]
        fn any_variables_resolve_or_fail_within_bounds(a in VALUE, b in VALUE, c in VALUE) {
            check(&json!({"a": a, "b": {"a": b}, "c": [c]}).to_string());
        }

        /// Each key is a text, or refers to a key that may be absent or lead back.
        #[test]
        fn a_chain_of_references_ends_where_following_it_by_hand_does(
            links in prop::collection::vec(prop::option::of(0..6_usize), 5),
        ) {
            let value = |at: usize| links[at].map_or(format!("end{at}"), |to| format!("<${{self:k{to}, 'absent'}}>"));
            let written: Value = (0..links.len()).map(|at| (format!("k{at}"), value(at))).collect();
            let (resolved, failures) = resolve(&Node::from_json(written));
            for start in 0..links.len() {
                let steps = Vec::from_iter(std::iter::successors(Some(start), |at| *links.get(*at)?).take(9));
                let (key, hops, last) = (format!("k{start}"), steps.len() - 1, steps[steps.len() - 1]);
                prop_assert_eq!(failures.contains(&key), hops > links.len());
                if hops <= links.len() {
                    let end = if last < links.len() { value(last) } else { "absent".into() };
                    prop_assert_eq!(&resolved[&key], &format!("{}{end}{}", "<".repeat(hops), ">".repeat(hops)));
                }
            }
        }
    }
}
