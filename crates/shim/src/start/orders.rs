//! What the agent and the starter say to each other, each as a line of JSON.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// The starter's first message on each connection.
#[derive(Serialize, Deserialize)]
pub struct Greeting {
    /// The container's variables.
    pub env: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Order {
    Start(Start),
    Signal(i32),
    /// A character for each byte.
    Print(String),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Start {
    pub command: Vec<String>,
    /// All of it.
    pub env: BTreeMap<String, String>,
    /// If there is no such folder, the container's own is used.
    pub directory: PathBuf,
    pub is_worker: bool,
}

/// The starter's last message. There is neither code nor signal if the whole container has gone.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct End {
    pub code: Option<i32>,
    pub signal: Option<i32>,
    pub out_of_memory: bool,
}

impl End {
    /// As in a shell.
    pub(super) const CANNOT_RUN: Self = Self { code: Some(127), signal: None, out_of_memory: false };

    pub fn is_success(self) -> bool {
        self.code == Some(0)
    }
}

impl fmt::Display for End {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.code, self.signal) {
            (Some(code), _) => write!(f, "exited with status {code}"),
            (None, Some(signal)) => write!(f, "was ended by signal {signal}"),
            // With cgroup v2 the kernel ends all of a container's processes for one that takes too much.
            (None, None) => f.write_str("was killed with its whole container, as when memory runs out"),
        }
    }
}
