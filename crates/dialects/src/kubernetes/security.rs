//! A `securityContext`. The sandbox already does what most of them ask.

use hearth_model::Container;
use serde::{Deserialize, Serialize};

use crate::review::Review;
use crate::shape::Shape::{Any, Count, Flag, List, Object, Text};
use crate::shape::{Shape, field, refused_locally, warned_locally};

const FIXED_USER: &str = "has no effect: an instance runs as a user of its own, who is not root";
pub(crate) const NO_GAIN: &str = "has no effect: an instance can never gain privileges";
pub(crate) const NO_PRIVILEGE: &str = "is not allowed: an instance gets no privileges; remove it";
pub(crate) const FIXED_SANDBOX: &str =
    "cannot be enforced, as every instance gets the same sandbox; remove it";

/// Linux's capabilities that no container gets.
const NEVER_HELD: &str = "AUDIT_CONTROL AUDIT_READ AUDIT_WRITE BLOCK_SUSPEND BPF CHECKPOINT_RESTORE DAC_READ_SEARCH \
    IPC_LOCK IPC_OWNER LEASE LINUX_IMMUTABLE MAC_ADMIN MAC_OVERRIDE MKNOD NET_ADMIN NET_BROADCAST NET_RAW PERFMON \
    SETFCAP SYSLOG SYS_ADMIN SYS_BOOT SYS_CHROOT SYS_MODULE SYS_NICE SYS_PACCT SYS_PTRACE SYS_RAWIO SYS_RESOURCE \
    SYS_TIME SYS_TTY_CONFIG WAKE_ALARM";

/// Any `type` that needs no profile from the node is met by the sandbox's own rules.
pub(crate) const PROFILE: Shape =
    Object(&[field("type", Text), refused_locally("localhostProfile", Text, FIXED_SANDBOX)]);

pub(crate) const CAPABILITIES: Shape = Object(&[field("drop", List(&Text)), field("add", List(&Text))]);

pub(crate) const OF_CONTAINER: Shape = Object(&[
    field("runAsNonRoot", Flag),
    field("readOnlyRootFilesystem", Flag),
    field("seccompProfile", PROFILE),
    field("appArmorProfile", PROFILE),
    field("capabilities", CAPABILITIES),
    warned_locally("allowPrivilegeEscalation", Flag, NO_GAIN),
    warned_locally("runAsUser", Any, FIXED_USER),
    warned_locally("runAsGroup", Any, FIXED_USER),
    warned_locally("procMount", Text, "has no effect: an instance sees only its own processes"),
    warned_locally("windowsOptions", Any, "has no effect on Linux"),
    refused_locally("privileged", Flag, NO_PRIVILEGE),
    refused_locally("seLinuxOptions", Any, FIXED_SANDBOX),
]);

pub(crate) const OF_POD: Shape = Object(&[
    field("runAsNonRoot", Flag),
    field("seccompProfile", PROFILE),
    field("appArmorProfile", PROFILE),
    warned_locally("runAsUser", Any, FIXED_USER),
    warned_locally("runAsGroup", Any, FIXED_USER),
    warned_locally("fsGroup", Any, FIXED_USER),
    warned_locally("fsGroupChangePolicy", Text, FIXED_USER),
    warned_locally("supplementalGroups", List(&Count), FIXED_USER),
    warned_locally("supplementalGroupsPolicy", Text, FIXED_USER),
    warned_locally("seLinuxChangePolicy", Text, "has no effect: files get no labels"),
    warned_locally("windowsOptions", Any, "has no effect on Linux"),
    refused_locally("seLinuxOptions", Any, FIXED_SANDBOX),
    refused_locally("sysctls", Any, FIXED_SANDBOX),
]);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct SecurityContext {
    capabilities: Capabilities,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Capabilities {
    add: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    drop: Vec<String>,
}

impl SecurityContext {
    pub fn check(&self, path: &str, review: &mut Review) {
        self.capabilities.check(path, Some("has no effect: a function needs no port"), review);
    }
}

impl Capabilities {
    /// Only the one for low ports may be added. `of_ports` is the warning for that.
    pub fn check(&self, path: &str, of_ports: Option<&str>, review: &mut Review) {
        for (index, capability) in self.add.iter().enumerate() {
            let field = format_args!("{path}.securityContext.capabilities.add[{index}]");
            match capability.as_str() {
                "NET_BIND_SERVICE" => of_ports.into_iter().for_each(|warning| review.warn(field, warning)),
                _ => review.refuse(field, NO_PRIVILEGE),
            }
        }
        let known = || NEVER_HELD.split(' ').chain(Container::CAPABILITIES).chain(["ALL"]);
        for (index, dropped) in self.drop.iter().enumerate() {
            if !known().any(|capability| names(dropped, capability)) {
                let field = format_args!("{path}.securityContext.capabilities.drop[{index}]");
                review.warn(field, "has no effect: Linux has no such capability; check its spelling");
            }
        }
    }

    /// What a container's root is left with. To add one outweighs dropping `ALL`, but not dropping it by name.
    pub fn kept(&self) -> Vec<String> {
        let lists = |list: &[String], capability| list.iter().any(|word| names(word, capability));
        let is_kept = |it: &&'static str| {
            !lists(&self.drop, *it) && (!lists(&self.drop, "ALL") || lists(&self.add, *it))
        };
        Container::CAPABILITIES.into_iter().filter(is_kept).map(str::to_owned).collect()
    }
}

fn names(word: &str, capability: &str) -> bool {
    word.to_ascii_uppercase().trim_start_matches("CAP_") == capability
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_is_dropped_is_not_kept() {
        let kept = |value| serde_json::from_value::<Capabilities>(value).unwrap().kept();
        assert_eq!(kept(json!({})), Container::CAPABILITIES);
        assert_eq!(kept(json!({"drop": ["cap_chown", "NET_RAW"]})), Container::CAPABILITIES[1..]);
        assert_eq!(kept(json!({"drop": ["all"], "add": ["NET_BIND_SERVICE"]})), ["NET_BIND_SERVICE"]);
        assert!(kept(json!({"drop": ["ALL", "NET_BIND_SERVICE"], "add": ["NET_BIND_SERVICE"]})).is_empty());
    }
}
