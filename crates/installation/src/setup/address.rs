//! Tells the installer where the public side is.

use hearth_dialects::knative::Settings;
use serde_json::Value;

use crate::Values;
use crate::api::{Name, items, text};

pub fn directions(service: &Value, nodes: &[Value], values: &Values, domain: Option<&str>) -> Vec<String> {
    let Name { namespace, name, .. } = Name::of(service);
    let mut lines = vec![format!("hearth is serving in namespace {namespace}")];
    lines.push(match (text(service, "/spec/type"), url(service, nodes)) {
        (_, Some(url)) => format!("routes are at {url}"),
        ("LoadBalancer", None) => {
            format!("the load balancer has no address yet: kubectl -n {namespace} get service {name} --watch")
        }
        _ => format!(
            "routes are at http://{name}.{namespace} within the cluster; from here: \
             kubectl -n {namespace} port-forward service/{name} 8080:80"
        ),
    });
    if values.dialects.contains("knative") {
        let node_port = service
            .pointer("/spec/ports/0/nodePort")
            .filter(|port| text(service, "/spec/type") == "NodePort" && **port != values.public_port.get());
        lines.push(match (domain, node_port) {
            (None, _) => "Knative's Routes are private until --domain or config-domain names a domain".to_owned(),
            (Some(domain), None) => format!("for Knative's hosts, point *.{domain} there"),
            (Some(domain), Some(port)) => format!(
                "for Knative's hosts, point *.{domain} there; --public-port {port} puts that port in their URLs"
            ),
        });
    }
    lines
}

/// Of the domains that select every Route, the first in the alphabet gets them all.
pub fn general_domain(config_domain: &Value) -> Option<String> {
    let general = Settings::of([config_domain]).domains.into_iter().filter(|it| it.selector.is_empty());
    general.map(|it| it.name).filter(|name| config_domain["data"].get(name).is_some()).min()
}

pub fn outranked(domain: &str, general: Option<&str>) -> Option<String> {
    let first = general.filter(|first| !domain.is_empty() && *first != domain)?;
    Some(format!(
        "Routes get {first} and not {domain}, until you remove it from knative-serving/config-domain"
    ))
}

fn url(service: &Value, nodes: &[Value]) -> Option<String> {
    let host = |text: &str| if text.contains(':') { format!("[{text}]") } else { text.to_owned() };
    match text(service, "/spec/type") {
        "LoadBalancer" => {
            let entry = service.pointer("/status/loadBalancer/ingress/0")?;
            Some(format!("http://{}", host(entry["hostname"].as_str().or(entry["ip"].as_str())?)))
        }
        "NodePort" => {
            let of_type = |wanted: &str| {
                nodes.iter().flat_map(|it| items(it, "/status/addresses")).find(|it| it["type"] == wanted)
            };
            let node =
                of_type("ExternalIP").or(of_type("InternalIP")).map_or("NODE", |it| text(it, "/address"));
            Some(format!("http://{}:{}", host(node), service.pointer("/spec/ports/0/nodePort")?))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_domain_that_loses_to_one_already_there_is_told() {
        let map = json!({
            "metadata": {"namespace": "knative-serving", "name": "config-domain"},
            "data": {"_example": "", "a.test": "selector: {app: a}", "b.test": "", "c.test": ""},
        });
        assert_eq!(general_domain(&json!({"metadata": map["metadata"]})), None);
        let general = general_domain(&map);
        let outranked = |domain| outranked(domain, general.as_deref());
        assert_eq!([outranked("b.test"), outranked("")], [None, None]);
        assert!(outranked("c.test").unwrap().starts_with("Routes get b.test and not c.test"));
    }
}
