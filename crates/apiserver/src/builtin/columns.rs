//! What `kubectl get` shows of the built-in kinds: the columns that a cluster has.

use jiff::Timestamp;
use serde_json::Value;

use crate::table::{Column, age, text};

pub fn of(kind: &str) -> Vec<Column> {
    match kind {
        "Namespace" => NAMESPACE,
        "Secret" => SECRET,
        "ConfigMap" => CONFIG_MAP,
        "ControllerRevision" => REVISION,
        "PersistentVolumeClaim" => CLAIM,
        "Pod" => POD,
        "Service" => SERVICE,
        "Deployment" => DEPLOYMENT,
        "Event" => EVENT,
        _ => &[Column::NAME, Column::AGE],
    }
    .to_vec()
}

const NAMESPACE: &[Column] =
    &[Column::NAME, Column::new("Status", |it| text(&it["status"]["phase"])), Column::AGE];

const DATA: Column = Column::new("Data", |it| {
    let keys = |field: &str| it[field].as_object().map_or(0, |keys| keys.len());
    (keys("data") + keys("binaryData")).to_string()
});
const TYPE: Column = Column::new("Type", |it| text(&it["type"]));
const SECRET: &[Column] = &[Column::NAME, TYPE, DATA, Column::AGE];
const CONFIG_MAP: &[Column] = &[Column::NAME, DATA, Column::AGE];

const REVISION: &[Column] = &[
    Column::NAME,
    Column::new("Controller", |it| reference(&it["metadata"]["ownerReferences"][0])),
    Column::new("Revision", |it| text(&it["revision"])),
    Column::AGE,
];

const CLAIM: &[Column] = &[
    Column::NAME,
    Column::new("Status", |it| match it["metadata"].get("deletionTimestamp") {
        Some(_) => "Terminating".to_owned(),
        None => text(&it["status"]["phase"]),
    }),
    Column::new("Capacity", |it| text(&it["status"]["capacity"]["storage"])),
    Column::new("Access Modes", |it| each(&it["status"]["accessModes"], text)),
    Column::AGE,
];

const POD: &[Column] = &[
    Column::NAME,
    Column::new("Ready", |it| {
        let ready = items(&it["status"]["containerStatuses"]).filter(|status| status["ready"] == true);
        format!("{}/{}", ready.count(), items(&it["spec"]["containers"]).count())
    }),
    Column::new("Status", |it| text(it["status"].get("reason").unwrap_or(&it["status"]["phase"]))),
    Column::new("Restarts", |it| {
        let counts = items(&it["status"]["containerStatuses"]).filter_map(|it| it["restartCount"].as_u64());
        counts.sum::<u64>().to_string()
    }),
    Column::AGE,
    Column::wide("IP", |it| text(&it["status"]["podIP"])),
    Column::wide("Node", |it| text(&it["spec"]["nodeName"])),
];

const SERVICE: &[Column] = &[
    Column::NAME,
    Column::new("Type", |it| text(&it["spec"]["type"])),
    Column::new("Cluster-IP", |it| text(&it["spec"]["clusterIP"])),
    Column::new("Port(s)", |it| {
        each(&it["spec"]["ports"], |port| format!("{}/{}", port["port"], text(&port["protocol"])))
    }),
    Column::AGE,
];

const DEPLOYMENT: &[Column] = &[
    Column::NAME,
    Column::new("Ready", |it| {
        format!("{}/{}", count(&it["status"]["readyReplicas"]), count(&it["spec"]["replicas"]))
    }),
    Column::new("Up-to-date", |it| count(&it["status"]["updatedReplicas"])),
    Column::new("Available", |it| count(&it["status"]["availableReplicas"])),
    Column::AGE,
    Column::wide("Containers", |it| template_containers(it, "name")),
    Column::wide("Images", |it| template_containers(it, "image")),
    Column::wide("Selector", |it| {
        let labels = it["spec"]["selector"]["matchLabels"].as_object().into_iter().flatten();
        labels.map(|(name, value)| format!("{name}={}", text(value))).collect::<Vec<_>>().join(",")
    }),
];

const EVENT: &[Column] = &[
    Column::new("Last Seen", |it| age(&it["lastTimestamp"], Timestamp::now())),
    TYPE,
    Column::new("Reason", |it| text(&it["reason"])),
    Column::new("Object", |it| reference(&it["involvedObject"])),
    Column::new("Message", |it| text(&it["message"])),
    Column::wide("First Seen", |it| age(&it["firstTimestamp"], Timestamp::now())),
    Column::wide("Count", |it| count(&it["count"])),
    Column { wide: true, ..Column::NAME },
];

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn each(list: &Value, show: impl Fn(&Value) -> String) -> String {
    items(list).map(show).collect::<Vec<_>>().join(",")
}

fn count(number: &Value) -> String {
    number.as_u64().unwrap_or(0).to_string()
}

fn template_containers(deployment: &Value, field: &str) -> String {
    each(&deployment["spec"]["template"]["spec"]["containers"], |container| text(&container[field]))
}

fn reference(to: &Value) -> String {
    let kind = to["kind"].as_str();
    kind.map(|kind| format!("{}/{}", kind.to_lowercase(), text(&to["name"]))).unwrap_or_default()
}
