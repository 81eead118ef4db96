//! Whether a server can do its work now.

use crate::cluster::Part;
use crate::{Result, Server};

pub struct Health {
    /// The base URL of routes.
    pub gateway: String,
    /// On a cluster, hearth's own namespace.
    pub namespace: Option<String>,
    /// Those of a cluster's roles that have no ready pod.
    pub absent: Vec<&'static str>,
}

pub async fn health(server: &Server) -> Result<Health> {
    let (forward, mut absent) = (server.on_cluster.as_ref().map(|it| &it.forward), Vec::new());
    for (part, name) in [(Part::Controller, "controller"), (Part::Gateway, "gateway")] {
        if let Some(forward) = forward
            && forward.ready_pod(part).await?.is_none()
        {
            absent.push(name);
        }
    }
    if absent.is_empty() {
        server.internal.observations().await?;
    }
    Ok(Health { gateway: server.gateway.clone(), namespace: forward.map(|it| it.namespace.clone()), absent })
}
