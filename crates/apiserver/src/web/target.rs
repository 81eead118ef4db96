//! What a URL's path points at.

use std::sync::Arc;

use percent_encoding::percent_decode_str;

use crate::registry::{Registry, Resource};
use crate::rules::write::Part;

pub struct Target {
    pub resource: Arc<Resource>,
    /// `None` for kinds without namespaces, and for a collection across all of them.
    pub namespace: Option<String>,
    /// `None` for a collection.
    pub object: Option<(String, Part)>,
    /// Terms of a field selector that a collection must match besides, each followed by a comma.
    pub only: String,
}

pub fn segments(path: &str) -> Vec<String> {
    let decode = |segment| percent_decode_str(segment).decode_utf8_lossy().into_owned();
    path.trim_matches('/').split('/').map(decode).collect()
}

impl Target {
    pub fn parse(registry: &Registry, path: &[&str]) -> Option<Self> {
        if path.contains(&"") {
            return None;
        }
        let (group, version, rest) = match path {
            ["api", version, rest @ ..] => ("", *version, rest),
            ["apis", group, version, rest @ ..] => (*group, *version, rest),
            _ => return None,
        };
        let (namespace, plural, rest) = match rest {
            ["namespaces", namespace, plural, rest @ ..] if *plural != "status" => {
                (Some(*namespace), plural, rest)
            }
            [plural, rest @ ..] => (None, plural, rest),
            [] => return None,
        };
        let resource = registry.in_version(group, version).find(|it| it.kind.plural == *plural)?.clone();
        let object = match *rest {
            [] => None,
            [name] => Some((name.to_owned(), Part::Main)),
            [name, "status"] if resource.kind.status_subresource => Some((name.to_owned(), Part::Status)),
            _ => return None,
        };
        let in_scope = match namespace {
            Some(_) => resource.kind.namespaced,
            None => !resource.kind.namespaced || object.is_none(),
        };
        in_scope.then(|| Self {
            resource,
            namespace: namespace.map(str::to_owned),
            object,
            only: String::new(),
        })
    }

    /// For a path such as `pods/NAME/log`: the live kind in its namespace, the name, and the last segment.
    pub fn parse_beneath_view<'a>(registry: &Registry, path: &[&'a str]) -> Option<(Self, &'a str, &'a str)> {
        let [collection @ .., name, part] = path else { return None };
        let target = Self::parse(registry, collection)?;
        let is_view = target.resource.live_kind().is_some();
        (is_view && target.namespace.is_some() && target.object.is_none()).then_some((target, name, part))
    }

    pub fn spans_namespaces(&self) -> bool {
        self.resource.kind.namespaced && self.namespace.is_none()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(path: &str) -> Option<String> {
        let segments = segments(path);
        let segments: Vec<&str> = segments.iter().map(String::as_str).collect();
        let target = Target::parse(&Registry::new(Vec::new(), &[]).unwrap(), &segments)?;
        Some(format!("{} {:?} {:?}", target.resource.kind.plural, target.namespace, target.object))
    }

    #[test]
    fn a_namespace_is_both_an_object_and_a_scope() {
        assert_eq!(parse("/api/v1/namespaces/a/status").unwrap(), r#"namespaces None Some(("a", Status))"#);
        assert_eq!(parse("/api/v1/namespaces/a/secrets/").unwrap(), r#"secrets Some("a") None"#);
        assert_eq!(
            parse("/api/v1/namespaces/a/secrets/b%2Ec").unwrap(),
            r#"secrets Some("a") Some(("b.c", Main))"#
        );
    }

    #[test]
    fn paths_outside_a_kinds_scope_lead_nowhere() {
        for rest in
            ["secrets/a", "namespaces/a/namespaces", "namespaces/a/secrets/b/status", "namespaces//secrets"]
        {
            assert_eq!(parse(&format!("/api/v1/{rest}")), None, "{rest}");
        }
    }
}
