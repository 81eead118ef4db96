//! Where a cluster's routes answer, as far as its public Service tells.

use std::net::Ipv6Addr;

use hearth_dialects::Cluster;
use serde_json::Value;

use super::{Forward, Installation, Part};
use crate::Result;
use crate::object::{CORE_SERVICE, Key, text};

const SERVICE: &str = "hearth-gateway";

#[derive(Debug, PartialEq, Eq)]
pub struct PublicUrl {
    pub base: String,
    /// If it works only inside the cluster, how to get there.
    pub caveat: Option<String>,
}

impl PublicUrl {
    pub async fn find(forward: &Forward, installation: &Installation) -> Result<Self> {
        let service = forward.api.get(&Key::new(CORE_SERVICE, &installation.namespace, SERVICE)).await?;
        let service = service.unwrap_or_default();
        let pod = match service["spec"]["type"] == "NodePort" {
            true => forward.ready_pod(Part::Gateway).await?.unwrap_or_default(),
            false => Value::Null,
        };
        Ok(Self::of(&service, text(&pod, "/status/hostIP"), installation))
    }

    /// `node` is empty unless the Service is reached on a node's port.
    fn of(service: &Value, node: &str, installation: &Installation) -> Self {
        let ports = &service["spec"]["ports"][0];
        let port = ports["port"].as_u64().unwrap_or(80);
        let outer = [
            "/status/loadBalancer/ingress/0/hostname",
            "/status/loadBalancer/ingress/0/ip",
            "/spec/externalIPs/0",
        ];
        let outer = outer.into_iter().map(|pointer| (text(service, pointer), port));
        let mut candidates = outer.chain(ports["nodePort"].as_u64().map(|port| (node, port)));
        if let Some((host, port)) = candidates.find(|(host, _)| !host.is_empty()) {
            return Self { base: base(host, port), caveat: None };
        }
        let Cluster { namespace, cluster_domain, .. } = installation.rules();
        let caveat = format!(
            "Service {namespace}/{SERVICE} has no address outside the cluster; to get there, run \
             `kubectl port-forward -n {namespace} service/{SERVICE} 8080:{port}`"
        );
        let host = format!("{SERVICE}.{namespace}.svc.{cluster_domain}");
        Self { base: base(&host, port), caveat: Some(caveat) }
    }
}

fn base(host: &str, port: u64) -> String {
    let host = if host.parse::<Ipv6Addr>().is_ok() { format!("[{host}]") } else { host.to_owned() };
    if port == 80 { format!("http://{host}") } else { format!("http://{host}:{port}") }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_outermost_address_is_taken() {
        let mut installation = Installation::default();
        installation.namespace = "h".into();
        let url = |ingress: Value, node| {
            let spec = json!({"ports": [{"port": 80, "nodePort": 30080}]});
            let service = json!({"spec": spec, "status": {"loadBalancer": {"ingress": [ingress]}}});
            let PublicUrl { base, caveat } = PublicUrl::of(&service, node, &installation);
            (base, caveat.is_some())
        };
        assert_eq!(url(json!({"hostname": "lb.example"}), ""), ("http://lb.example".into(), false));
        assert_eq!(url(json!({}), "2001:db8::1"), ("http://[2001:db8::1]:30080".into(), false));
        assert_eq!(url(json!({}), ""), ("http://hearth-gateway.h.svc.cluster.local".into(), true));
    }
}
