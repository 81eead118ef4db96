//! The part of a cluster that hearth serves.

use hearth_dialects::{fission, knative, kubeless};
use kube::{Api, Client};

use crate::api::Kind;

/// An empty list stands for all.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    /// Each is `fission`, `knative` or `kubeless`.
    pub dialects: Vec<String>,
    pub namespaces: Vec<String>,
}

impl Scope {
    pub(crate) fn serves(&self, group: &str) -> bool {
        let dialect = match group {
            fission::GROUP => "fission",
            knative::GROUP => "knative",
            kubeless::GROUP => "kubeless",
            // Only a ClusterRole could allow them to be read.
            _ if group == knative::domain_claim::KIND.group && !self.namespaces.is_empty() => return false,
            _ if group == knative::domain_claim::KIND.group => "knative",
            _ => return true,
        };
        self.dialects.is_empty() || self.dialects.iter().any(|it| it == dialect)
    }

    /// Between them they reach all objects of the kind that are served.
    pub(crate) fn apis<K>(&self, client: &Client, kind: &Kind) -> Vec<Api<K>>
    where
        K: kube::Resource<DynamicType = kube::api::ApiResource, Scope = kube::core::DynamicResourceScope>,
    {
        let within = |namespace: &String| Api::namespaced_with(client.clone(), namespace, &kind.api);
        match &self.namespaces[..] {
            _ if !self.serves(&kind.api.group) => Vec::new(),
            [] => vec![Api::all_with(client.clone(), &kind.api)],
            namespaces => namespaces.iter().map(within).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_kind_is_asked_for_that_may_be_absent_or_forbidden() {
        let groups =
            [fission::GROUP, knative::GROUP, knative::domain_claim::KIND.group, "apps", kubeless::GROUP];
        let served = |dialects: &[&str], namespaces: &[&str]| {
            let owned = |names: &[&str]| names.iter().map(ToString::to_string).collect();
            let scope = Scope { dialects: owned(dialects), namespaces: owned(namespaces) };
            groups.map(|group| scope.serves(group))
        };
        assert_eq!(served(&[], &[]), [true; 5]);
        assert_eq!(served(&["fission"], &[]), [true, false, false, true, false]);
        assert_eq!(served(&["knative"], &["shop"]), [false, true, false, true, false]);
    }
}
