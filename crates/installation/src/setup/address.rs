//! Tells the installer where the public side is.

use serde_json::Value;

use crate::Values;
use crate::api::{Name, items, text};

pub fn directions(service: &Value, nodes: &[Value], values: &Values) -> Vec<String> {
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
        lines.push(match values.domain.as_str() {
            "" => "Knative's Routes are private until --domain or config-domain names a domain".to_owned(),
            domain => format!("for Knative's hosts, point *.{domain} there"),
        });
    }
    lines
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
