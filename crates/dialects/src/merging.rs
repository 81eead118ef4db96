//! How server-side apply divides the kinds' lists and maps between managers, as upstream's CRDs do.
//!
//! A path that starts with a dot is from the top of an object. Any other matches at every depth, which
//! serves wherever a container or a pod's spec is embedded. `*` is an item of a list.

const NAME: &[&str] = &["name"];
const SET: &[&str] = &[];

/// Lists whose items have owners of their own, with the fields that identify an item.
pub const MERGED_LISTS: &[(&str, &[&str])] = &[
    (".status.conditions", &["type"]),
    (".spec.secrets", NAME),
    (".spec.configmaps", NAME),
    (".spec.methods", SET),
    (".spec.routeConfig.hostnames", SET),
    (".spec.corsConfig.allowHeaders", SET),
    (".spec.corsConfig.allowMethods", SET),
    (".spec.corsConfig.allowOrigins", SET),
    (".spec.corsConfig.exposeHeaders", SET),
    ("resources.claims", NAME),
    ("container.env", NAME),
    ("containers.*.env", NAME),
    ("initContainers.*.env", NAME),
    ("ports", &["containerPort", "protocol"]),
    ("volumeDevices", &["devicePath"]),
    ("volumeMounts", &["mountPath"]),
    ("podspec.containers", NAME),
    ("podspec.initContainers", NAME),
    ("podspec.hostAliases", &["ip"]),
    ("podspec.imagePullSecrets", NAME),
    ("podspec.resourceClaims", NAME),
    ("podspec.schedulingGates", NAME),
    ("podspec.topologySpreadConstraints", &["topologyKey", "whenUnsatisfiable"]),
    ("podspec.volumes", NAME),
];

/// Maps that have one owner.
pub const ATOMIC_MAPS: &[&str] = &[
    "labelSelector",
    "nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution",
    "podspec.imagePullSecrets.*",
    "podspec.nodeSelector",
    "valueFrom.configMapKeyRef",
    "valueFrom.fieldRef",
    "valueFrom.fileKeyRef",
    "valueFrom.resourceFieldRef",
    "valueFrom.secretKeyRef",
];
