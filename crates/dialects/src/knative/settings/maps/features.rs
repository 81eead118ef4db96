//! `config-features`.

use super::keys::{Keys, one_of};
use crate::Place;
use crate::knative::admission::gates::GATES;
use crate::knative::wording::AGENT;
use crate::knative::{SecureDefaults, Settings};

const NO_SIDECAR: &str = "an instance has no sidecar of hearth's";
const REFUSED: &str = "hearth refuses the field all the same";

/// Features that are off on one machine whatever the ConfigMap says.
const ABSENT: [(&str, &str); 12] = [
    ("autodetect-http2", "name the container's port h2c instead"),
    ("kubernetes.podspec-hostipc", REFUSED),
    ("kubernetes.podspec-hostnetwork", REFUSED),
    ("kubernetes.podspec-hostpid", REFUSED),
    ("kubernetes.podspec-runtimeclassname", REFUSED),
    ("kubernetes.podspec-volumes-csi", REFUSED),
    ("kubernetes.podspec-volumes-ephemeral", REFUSED),
    ("kubernetes.podspec-volumes-hostpath", REFUSED),
    ("kubernetes.podspec-volumes-image", REFUSED),
    ("kubernetes.podspec-volumes-mount-propagation", REFUSED),
    ("queueproxy.mount-podinfo", NO_SIDECAR),
    ("queueproxy.resource-defaults", NO_SIDECAR),
];

pub(super) fn read(keys: &mut Keys, settings: &mut Settings) {
    let is_on = one_of(&[("enabled", true), ("allowed", true), ("disabled", false)]);
    for gate in GATES {
        if keys.read(gate.key, &is_on) == Some(false) {
            settings.disabled_features.push(gate.key);
        }
    }
    for (key, why) in ABSENT {
        match (keys.read(key, &is_on), &settings.place) {
            (Some(false), Place::Cluster(_)) if why == REFUSED => settings.disabled_features.push(key),
            (Some(true), Place::Cluster(cluster)) if key.contains("host") && !cluster.allows_host_access => {
                keys.warn(key, "the field is refused unless hearth is installed with --allow-host-access");
            }
            (Some(true), Place::Cluster(_)) if why == REFUSED => {}
            (Some(true), Place::Cluster(_)) if why == NO_SIDECAR => keys.warn(key, AGENT),
            (Some(true), _) => keys.warn(key, why),
            _ => {}
        }
    }
    keys.set("tag-header-based-routing", &mut settings.tag_header_based_routing, &is_on);
    let levels = one_of(&[
        ("enabled", SecureDefaults::NonRoot),
        ("AllowRootBounded", SecureDefaults::Bounded),
        ("disabled", SecureDefaults::Off),
    ]);
    keys.set("secure-pod-defaults", &mut settings.secure_pod_defaults, levels);
}
