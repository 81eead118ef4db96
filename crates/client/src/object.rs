//! The kinds that a server holds, and what all of their objects have in common. Objects stay JSON,
//! so that a field that this client does not know survives an update.

use std::fmt;
use std::hash::{Hash, Hasher};

use hearth_dialects::{knative, kubeless};
use hearth_model::{KindInfo, ObjectRef};
use serde_json::Value;

const fn kind(group: &'static str, kind: &'static str, plural: &'static str) -> KindInfo {
    KindInfo { group, version: "v1", kind, plural, short_names: &[], categories: &[] }
}

const fn of_kubeless(name: &'static str, plural: &'static str) -> KindInfo {
    KindInfo { version: "v1beta1", ..kind(kubeless::GROUP, name, plural) }
}

pub const NAMESPACE: KindInfo = kind("", "Namespace", "namespaces");
pub const SECRET: KindInfo = kind("", "Secret", "secrets");
pub const CONFIG_MAP: KindInfo = kind("", "ConfigMap", "configmaps");
pub const CLAIM: KindInfo = kind("", "PersistentVolumeClaim", "persistentvolumeclaims");
pub const SERVICE_ACCOUNT: KindInfo = kind("", "ServiceAccount", "serviceaccounts");
pub const POD: KindInfo = kind("", "Pod", "pods");
pub const CORE_SERVICE: KindInfo = kind("", "Service", "services");
pub const ENVIRONMENT: KindInfo = kind("fission.io", "Environment", "environments");
pub const PACKAGE: KindInfo = kind("fission.io", "Package", "packages");
pub const FUNCTION: KindInfo = kind("fission.io", "Function", "functions");
pub const HTTP_TRIGGER: KindInfo = kind("fission.io", "HTTPTrigger", "httptriggers");
pub const TIME_TRIGGER: KindInfo = kind("fission.io", "TimeTrigger", "timetriggers");
pub const CANARY_CONFIG: KindInfo = kind("fission.io", "CanaryConfig", "canaryconfigs");
pub const CONTROLLER_REVISION: KindInfo = kind("apps", "ControllerRevision", "controllerrevisions");
pub const SERVICE: KindInfo = kind(knative::GROUP, "Service", "services");
pub const CONFIGURATION: KindInfo = kind(knative::GROUP, "Configuration", "configurations");
pub const REVISION: KindInfo = kind(knative::GROUP, "Revision", "revisions");
pub const DOMAIN_MAPPING: KindInfo =
    KindInfo { version: "v1beta1", ..kind(knative::GROUP, "DomainMapping", "domainmappings") };
pub const KUBELESS_FUNCTION: KindInfo = of_kubeless("Function", "functions");
pub const KUBELESS_HTTP_TRIGGER: KindInfo = of_kubeless("HTTPTrigger", "httptriggers");
pub const CRON_TRIGGER: KindInfo = of_kubeless("CronJobTrigger", "cronjobtriggers");
pub const KAFKA_TRIGGER: KindInfo = of_kubeless("KafkaTrigger", "kafkatriggers");
pub const NATS_TRIGGER: KindInfo = of_kubeless("NATSTrigger", "natstriggers");

pub const FUNCTIONS: [KindInfo; 2] = [FUNCTION, KUBELESS_FUNCTION];
pub const HTTP_TRIGGERS: [KindInfo; 2] = [HTTP_TRIGGER, KUBELESS_HTTP_TRIGGER];

pub const DEFAULT_NAMESPACE: &str = "default";

/// Each comes after the kinds that its objects may refer to.
pub fn kinds() -> impl Iterator<Item = KindInfo> {
    // Without their aliases, so that they equal the constants above.
    let plain = |kind: &KindInfo| KindInfo { short_names: &[], categories: &[], ..*kind };
    [NAMESPACE, SECRET, CONFIG_MAP, SERVICE_ACCOUNT, CLAIM]
        .into_iter()
        .chain(hearth_dialects::kinds().iter().map(plain))
}

/// A kind's place in [`kinds`].
pub fn rank(kind: KindInfo) -> usize {
    kinds().take_while(|other| *other != kind).count()
}

pub fn api_version(kind: KindInfo) -> String {
    if kind.group.is_empty() { kind.version.to_owned() } else { format!("{}/{}", kind.group, kind.version) }
}

/// As in an [`ObjectRef`].
pub fn resource(kind: KindInfo) -> String {
    if kind.group.is_empty() { kind.plural.to_owned() } else { format!("{}.{}", kind.plural, kind.group) }
}

/// Built-in kinds hold data and have no verdict to wait for.
pub fn has_verdict(kind: KindInfo) -> bool {
    !kind.group.is_empty()
}

/// Names one object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Key {
    pub kind: KindInfo,
    /// Empty for a Namespace.
    pub namespace: String,
    pub name: String,
}

impl Key {
    pub fn new(kind: KindInfo, namespace: &str, name: &str) -> Self {
        let namespace = if kind == NAMESPACE { "" } else { namespace };
        Self { kind, namespace: namespace.to_owned(), name: name.to_owned() }
    }

    pub fn of(kind: KindInfo, object: &Value) -> Self {
        Self::new(kind, text(object, "/metadata/namespace"), text(object, "/metadata/name"))
    }

    /// The object that the `{name, namespace}` at `pointer` in `object` names.
    pub fn referenced(kind: KindInfo, object: &Value, pointer: &str) -> Self {
        let reference = object.pointer(pointer).unwrap_or(&Value::Null);
        let namespace = match text(reference, "/namespace") {
            "" => text(object, "/metadata/namespace"),
            namespace => namespace,
        };
        Self::new(kind, namespace, text(reference, "/name"))
    }

    /// `None` for a kind that this client does not know.
    pub fn of_ref(object: &ObjectRef) -> Option<Self> {
        let (plural, group) = object.resource.split_once('.').unwrap_or((&object.resource, ""));
        let kind = kinds().find(|kind| (kind.plural, kind.group) == (plural, group))?;
        Some(Self::new(kind, &object.namespace, &object.name))
    }

    /// The name by which the server's live state and logs know it.
    pub fn to_ref(&self) -> ObjectRef {
        ObjectRef::new(&resource(self.kind), &self.namespace, &self.name)
    }

    pub fn is_knatives(&self) -> bool {
        self.kind.group == knative::GROUP
    }

    pub fn is_of_kubeless(&self) -> bool {
        self.kind.group == kubeless::GROUP
    }

    /// As a user names it: `fission`, `knative` or `kubeless`.
    pub fn dialect(&self) -> &'static str {
        self.kind.group.rsplit('.').nth(1).unwrap_or_default()
    }

    /// An object with this name and nothing else.
    pub fn blank(&self) -> Value {
        let mut object = serde_json::json!({
            "apiVersion": api_version(self.kind),
            "kind": self.kind.kind,
            "metadata": { "name": self.name },
        });
        if !self.namespace.is_empty() {
            object["metadata"]["namespace"] = self.namespace.as_str().into();
        }
        object
    }

    /// How to name it in a command.
    pub fn arguments(&self) -> String {
        match self.namespace.as_str() {
            DEFAULT_NAMESPACE => self.name.clone(),
            namespace => format!("{} -n {namespace}", self.name),
        }
    }
}

impl Hash for Key {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.kind.plural, &self.namespace, &self.name).hash(state);
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace.as_str() {
            "" | DEFAULT_NAMESPACE => write!(f, "{} {}", self.kind.kind, self.name),
            namespace => write!(f, "{} {namespace}/{}", self.kind.kind, self.name),
        }
    }
}

/// The string at a JSON pointer, or `""`.
pub fn text<'a>(object: &'a Value, pointer: &str) -> &'a str {
    object.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

/// The list at a JSON pointer, or an empty one.
pub fn items<'a>(object: &'a Value, pointer: &str) -> &'a [Value] {
    object.pointer(pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

pub fn annotation<'a>(object: &'a Value, name: &str) -> Option<&'a str> {
    object["metadata"]["annotations"][name].as_str()
}

/// Whether a Package has a `source`, or a `deployment`.
pub fn has_archive(package: &Value, field: &str) -> bool {
    ["/url", "/literal"].iter().any(|key| !text(&package["spec"][field], key).is_empty())
}

/// A JSON merge patch: maps are merged, null removes, and anything else replaces.
pub fn patched(mut object: Value, patch: &Value) -> Value {
    json_patch::merge(&mut object, patch);
    object
}
