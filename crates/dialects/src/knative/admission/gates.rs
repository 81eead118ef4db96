//! The fields that `config-features` can forbid. Unlike upstream, none is forbidden unless it says so.

use serde_json::Value;

use crate::knative::defaults::is_zero;
use crate::knative::wording::DISALLOWED;
use crate::knative::{SETTINGS_NAMESPACE, SecureDefaults, Settings};
use crate::review::Review;

pub(in crate::knative) struct Gate {
    pub key: &'static str,
    /// Paths in a Revision's spec, with `*` for each item of a list.
    fields: &'static [&'static str],
    /// Whether the field uses the feature, given the map that holds it.
    applies: fn(&Value, &Settings) -> bool,
}

const fn gate(key: &'static str, fields: &'static [&'static str]) -> Gate {
    Gate { key, fields, applies: |_, _| true }
}

pub(in crate::knative) const GATES: &[Gate] = &[
    Gate {
        applies: |spec, _| spec["containers"].get(1).is_some(),
        ..gate("multi-container", &["containers"])
    },
    Gate {
        applies: |container, _| is_zero(&container["ports"]),
        ..gate(
            "multi-container-probing",
            &["containers.*.readinessProbe", "containers.*.livenessProbe", "containers.*.startupProbe"],
        )
    },
    Gate {
        // The secure defaults add the only one that can be added.
        applies: |_, settings| settings.secure_pod_defaults == SecureDefaults::Off,
        ..gate(
            "kubernetes.containerspec-addcapabilities",
            &[
                "containers.*.securityContext.capabilities.add",
                "initContainers.*.securityContext.capabilities.add",
            ],
        )
    },
    gate("kubernetes.podspec-affinity", &["affinity"]),
    gate("kubernetes.podspec-dnsconfig", &["dnsConfig"]),
    gate("kubernetes.podspec-dnspolicy", &["dnsPolicy"]),
    gate(
        "kubernetes.podspec-fieldref",
        &[
            "containers.*.env.*.valueFrom.fieldRef",
            "containers.*.env.*.valueFrom.resourceFieldRef",
            "initContainers.*.env.*.valueFrom.fieldRef",
            "initContainers.*.env.*.valueFrom.resourceFieldRef",
        ],
    ),
    gate("kubernetes.podspec-hostaliases", &["hostAliases"]),
    gate("kubernetes.podspec-init-containers", &["initContainers"]),
    gate("kubernetes.podspec-nodeselector", &["nodeSelector"]),
    gate("kubernetes.podspec-persistent-volume-claim", &["volumes.*.persistentVolumeClaim"]),
    Gate {
        applies: |volume, _| volume["persistentVolumeClaim"]["readOnly"] != true,
        ..gate("kubernetes.podspec-persistent-volume-write", &["volumes.*.persistentVolumeClaim"])
    },
    gate("kubernetes.podspec-priorityclassname", &["priorityClassName"]),
    gate("kubernetes.podspec-schedulername", &["schedulerName"]),
    Gate {
        applies: |spec, _| spec["securityContext"].as_object().is_some_and(|it| !it.is_empty()),
        ..gate("kubernetes.podspec-securitycontext", &["securityContext"])
    },
    gate("kubernetes.podspec-shareprocessnamespace", &["shareProcessNamespace"]),
    gate("kubernetes.podspec-tolerations", &["tolerations"]),
    gate("kubernetes.podspec-topologyspreadconstraints", &["topologySpreadConstraints"]),
    gate("kubernetes.podspec-volumes-emptydir", &["volumes.*.emptyDir"]),
];

/// For fields that are refused on one machine in any case.
const CLUSTER_GATES: &[Gate] = &[
    gate("kubernetes.podspec-hostipc", &["hostIPC"]),
    gate("kubernetes.podspec-hostnetwork", &["hostNetwork"]),
    gate("kubernetes.podspec-hostpid", &["hostPID"]),
    gate("kubernetes.podspec-runtimeclassname", &["runtimeClassName"]),
    gate("kubernetes.podspec-volumes-csi", &["volumes.*.csi"]),
    gate("kubernetes.podspec-volumes-ephemeral", &["volumes.*.ephemeral"]),
    gate("kubernetes.podspec-volumes-hostpath", &["volumes.*.hostPath"]),
    gate("kubernetes.podspec-volumes-image", &["volumes.*.image"]),
    gate("kubernetes.podspec-volumes-mount-propagation", &["containers.*.volumeMounts.*.mountPropagation"]),
];

pub(super) fn check(spec: &Value, path: &str, settings: &Settings, review: &mut Review) {
    // An only container serves, whether or not it names a port.
    let has_sidecars = spec["containers"].get(1).is_some();
    let closed =
        GATES.iter().chain(CLUSTER_GATES).filter(|gate| settings.disabled_features.contains(&gate.key));
    for Gate { key, fields, applies } in
        closed.filter(|it| has_sidecars || it.key != "multi-container-probing")
    {
        for (path, holder) in fields.iter().flat_map(|field| find(spec, field, path)) {
            if applies(holder, settings) {
                let place = format_args!("the ConfigMap config-features of namespace {SETTINGS_NAMESPACE}");
                review.refuse(path, format_args!("{DISALLOWED}; set {key} to enabled in {place}"));
            }
        }
    }
}

/// Where `pattern` is set below `value`, each with the map that holds it.
fn find<'a>(value: &'a Value, pattern: &str, path: &str) -> Vec<(String, &'a Value)> {
    match pattern.split_once('.') {
        None if is_zero(&value[pattern]) => Vec::new(),
        None => vec![(format!("{path}.{pattern}"), value)],
        Some(("*", rest)) => {
            let items = value.as_array().into_iter().flatten().enumerate();
            items.flat_map(|(index, item)| find(item, rest, &format!("{path}[{index}]"))).collect()
        }
        Some((key, rest)) => find(&value[key], rest, &format!("{path}.{key}")),
    }
}
