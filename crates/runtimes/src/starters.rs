/// What a language's container runs in a pod: a small program of that language, which starts workers
/// and builds for the agent.
#[derive(Debug, serde::Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, bound = "'de: 'static")]
pub struct Starter {
    /// Waits until the agent has put the starter in `{worker}`, and runs it, or exits once there is an
    /// `{ended}`. Pods' specs hold this, so a later release must go on putting them there.
    pub command: Vec<&'static str>,
    /// Variables that are meant for the worker and could break the starter. In a pod's spec their names
    /// start with [`Starter::WITHHELD`].
    #[serde(default)]
    pub withheld_variables: Vec<&'static str>,
}

impl Starter {
    pub const WITHHELD: &str = "HEARTH_WORKER_";
}
