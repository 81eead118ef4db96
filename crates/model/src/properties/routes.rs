use crate::PathTemplate;

/// The route table looks a path up by the template's fixed segments, and the gateway cuts it at the match's length.
pub fn check(text: &str, path: &str) {
    let Ok(template) = PathTemplate::parse(text) else { return };
    assert_eq!(template.as_str(), text);
    let (whole, prefix) = (template.match_whole(path), template.match_prefix(path));
    if let Some(whole) = &whole {
        assert_eq!(whole.length, path.len());
        assert!(prefix.is_some());
    }
    let Some(prefix) = prefix else { return };
    let below_fixed = path.strip_prefix(template.fixed_segments()).unwrap();
    assert!(below_fixed.is_empty() || below_fixed.starts_with('/'));
    let (matched, rest) = path.split_at(prefix.length);
    assert!(rest.is_empty() || rest.starts_with('/') || text.ends_with('/'));
    assert!(prefix.parameters.iter().all(|(name, value)| text.contains(name) && matched.contains(value)));
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// A segment of a path, and the pattern of the parameter that stands for it, if one does.
    fn segment() -> impl Strategy<Value = (String, Option<&'static str>)> {
        prop_oneof![
            "[a-zé.+*()|$]{1,4}".prop_map(|text| (text, None)),
            "[^/]{1,4}".prop_map(|text| (text, Some(""))),
            "[0-9]{2}".prop_map(|text| (text, Some(r":\d{2}"))),
            "(ab|c)d?".prop_map(|text| (text, Some(":(ab|c)(d)?"))),
        ]
    }

    proptest! {
        #[test]
        fn whatever_matches_can_be_looked_up_and_cut(
            text in r"(/[ab]{0,2}|/?\{p(:[ab.*+?|()/\\^$]{0,4})?\}|[{}é]){1,4}",
            path in "(/[abé]{0,2}){1,4}",
        ) {
            check(&text, &path);
        }

        #[test]
        fn a_path_gives_back_the_values_that_it_was_made_of(segments in prop::collection::vec(segment(), 1..5)) {
            let (mut text, mut path, mut values) = (String::new(), String::new(), Vec::new());
            for (value, pattern) in &segments {
                path += &format!("/{value}");
                text += &pattern.map_or(format!("/{value}"), |it| format!("/{{p{}{it}}}", values.len()));
                values.extend(pattern.map(|_| value.as_str()));
            }
            let (template, longer) = (PathTemplate::parse(&text).unwrap(), format!("{path}/more"));
            for found in [template.match_whole(&path).unwrap(), template.match_prefix(&longer).unwrap()] {
                prop_assert_eq!(found.length, path.len());
                prop_assert_eq!(&Vec::from_iter(found.parameters.iter().map(|it| it.1)), &values);
            }
            prop_assert!(template.match_whole(&longer).is_none());
            check(&text, &longer);
        }
    }
}
