use std::collections::BTreeSet;

use hearth_model::ObjectRef;
use serde_json::Value;

use crate::access::named_secrets;
use crate::kubernetes::{CONFIG_MAPS, SECRETS, is_dns_subdomain};

/// At least the Secrets and ConfigMaps that are read for an object of any dialect, or for a stored version.
/// It goes by the names of fields, in any letter case, and so needs no object to be valid.
pub fn mentioned_configs(namespace: &str, object: &Value) -> Vec<ObjectRef> {
    let mut found = BTreeSet::new();
    ["spec", "data"].into_iter().for_each(|part| collect(&object[part], None, &mut found));
    collect(&object["metadata"]["annotations"], None, &mut found);
    let spec = &object["spec"];
    let certificates = [&spec["tls"]["secretName"], &spec["tls-secret"], &spec["ingressconfig"]["tls"]];
    let certificates = certificates.into_iter().filter_map(Value::as_str).filter(|it| is_dns_subdomain(it));
    found.extend(certificates.chain(named_secrets(object).map(|(_, name)| name)).map(|name| (SECRETS, name)));
    found.into_iter().map(|(resource, name)| ObjectRef::new(resource, namespace, name)).collect()
}

/// `resource` is what a name in `value` would be the name of.
fn collect<'a>(
    value: &'a Value,
    resource: Option<&'static str>,
    found: &mut BTreeSet<(&'static str, &'a str)>,
) {
    for item in value.as_array().into_iter().flatten() {
        collect(item, resource, found);
    }
    for (key, value) in value.as_object().into_iter().flatten() {
        let key = key.to_ascii_lowercase();
        match value.as_str() {
            Some(name) if ["name", "secretname"].contains(&key.as_str()) && is_dns_subdomain(name) => {
                found.extend(resource.map(|resource| (resource, name)));
            }
            Some(named)
                if key == "secret" || key.ends_with("auth-secret") || key.ends_with("broker-secret") =>
            {
                found.extend(
                    named.rsplit('/').next().filter(|it| is_dns_subdomain(it)).map(|it| (SECRETS, it)),
                );
            }
            Some(_) => {}
            None if key.starts_with("secret") => collect(value, Some(SECRETS), found),
            None => collect(value, key.starts_with("configmap").then_some(CONFIG_MAPS), found),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_way_of_naming_one_counts_and_no_other_name_does() {
        let container = json!({
            "name": "app",
            "env": [{"name": "x", "valueFrom": {"secretKeyRef": {"name": "a", "key": "k"}}}],
            "envFrom": [{"configMapRef": {"name": "b"}}, {"secretRef": {"name": "../other"}}],
        });
        let volumes = json!([{"name": "v", "secret": {"secretName": "c"}}, {"projected": {"sources": [{"configMap": {"name": "d"}}]}}]);
        let pod =
            json!({"containers": [container], "volumes": volumes, "imagePullSecrets": [{"name": "login"}]});
        let object =
            json!({"spec": {"Secrets": [{"Name": "e"}], "configmaps": [{"name": "b"}], "podspec": pod}});
        let found = mentioned_configs("default", &object);
        let found = Vec::from_iter(found.iter().map(|it| format!("{}/{}", it.resource, it.name)));
        assert_eq!(found, ["configmaps/b", "configmaps/d", "secrets/a", "secrets/c", "secrets/e"]);
    }
}
