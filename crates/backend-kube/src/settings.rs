use serde::Serialize;
use serde_json::Value;

#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// hearth's own. It also tells one installation's pods from another's.
    pub namespace: String,
    /// Those that are served. Empty for all.
    pub namespaces: Vec<String>,
    /// The host and port at which agents reach the controller.
    pub hub: String,
    /// How many the installation should have.
    pub gateways: usize,
    pub agent: AgentSettings,
    /// Whether pods get Istio's sidecar, unless they say otherwise.
    pub uses_istio: bool,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct AgentSettings {
    pub image: String,
    pub pull_policy: String,
    /// As in a container's spec.
    pub resources: Value,
    pub log_level: String,
}
