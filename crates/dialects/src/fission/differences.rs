//! Where hearth differs from Fission on purpose, for the objects that it concerns. Unlike a warning,
//! none of this asks for a change.

use hearth_model::Language;
use serde_json::Value;

use super::kinds::event_trigger::TIME_TRIGGERS;
use super::{EventSource, read_environment, read_event_trigger, read_function};
use crate::Place;
use crate::cron::Schedule;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    /// A few words, as for a heading.
    pub subject: &'static str,
    /// Empty if it is about the whole object.
    pub field: &'static str,
    pub message: String,
}

struct Rule {
    kinds: &'static [&'static str],
    field: &'static str,
    /// Given the field's value and the object.
    applies: fn(&Value, &Value) -> bool,
    subject: &'static str,
    message: &'static str,
}

const VARIABLES: &str = "spec.env and spec.envFrom work with every executor; no release of Fission has them.";
const OTHER_NAMESPACES: &str = "An Environment or a Package of another namespace can be used on one machine. \
                                Fission refuses that from 1.24.";
const URLS: &str = "A link-local address is refused, also after a redirect.";

const OF_ONE_MACHINE: [&str; 2] = ["Builds", "Other namespaces"];

const RULES: &[Rule] = &[
    Rule {
        kinds: &["Environment"],
        field: "spec.poolsize",
        applies: |size, object| object["spec"]["version"] == 3 && size.as_u64().unwrap_or_default() == 0,
        subject: "Empty pools",
        message: "With no pool, poolmgr functions start on demand. In Fission they cannot start.",
    },
    Rule {
        kinds: &["Environment"],
        field: "spec.allowedFunctionsPerContainer",
        applies: |value, _| value == "multiple",
        subject: "Shared containers",
        message: "\"multiple\" counts as \"infinite\".",
    },
    Rule {
        kinds: &["Package"],
        field: "spec.source",
        applies: |source, _| is_set(&source["url"]) || is_set(&source["literal"]),
        subject: "Builds",
        message: "Where hearth's worker runs the functions, a build runs on this machine's toolchain, not in the \
                  builder image. A changed source is built without buildstatus being set, and the same source \
                  is not built twice.",
    },
    Rule {
        kinds: &["Package"],
        field: "spec.source.url",
        applies: is_fetched,
        subject: "Archive URLs",
        message: URLS,
    },
    Rule {
        kinds: &["Package"],
        field: "spec.deployment.url",
        applies: is_fetched,
        subject: "Archive URLs",
        message: URLS,
    },
    Rule {
        kinds: &["Function"],
        field: "",
        applies: |_, _| true,
        subject: "Bursts",
        message: "Requests wait in a bounded queue, within their timeout, and instances are added only while \
                  they shorten the wait. Fission's poolmgr takes a pod for each, and answers 429 at its limit.",
    },
    Rule {
        kinds: &["Function"],
        field: "",
        applies: |_, _| true,
        subject: "Calls by name",
        message: "/fission-function/... answers running code and the internal listener, never the public \
                  one. Callers outside need an HTTPTrigger, as from Fission 1.23.",
    },
    Rule {
        kinds: &["Function"],
        field: "spec.onceOnly",
        applies: |value, _| value == true,
        subject: "onceOnly",
        message: "An instance is removed as soon as its one request ends.",
    },
    Rule {
        kinds: &["Function"],
        field: "spec.requestsPerPod",
        applies: |_, object| {
            let function = read_function(&mut object.clone(), &Place::Machine);
            function.is_ok_and(|it| it.is_deployment() && it.chosen_requests_per_pod().is_some())
        },
        subject: "newdeploy",
        message: "requestsPerPod limits each instance. Fission's newdeploy and container executors have \
                  no limit.",
    },
    Rule {
        kinds: &["CanaryConfig"],
        field: "",
        applies: |_, _| true,
        subject: "Canaries",
        message: "They are always on, and count the trigger's replies themselves, with no Prometheus.",
    },
    Rule {
        kinds: &["Function"],
        field: "spec.env",
        applies: |it, _| is_set(it),
        subject: "Variables",
        message: VARIABLES,
    },
    Rule {
        kinds: &["Function"],
        field: "spec.envFrom",
        applies: |it, _| is_set(it),
        subject: "Variables",
        message: VARIABLES,
    },
    Rule {
        kinds: &["Function"],
        field: "spec.resources",
        applies: |resources, object| {
            let executor = &object["spec"]["InvokeStrategy"]["ExecutionStrategy"]["ExecutorType"];
            is_set(resources) && (!is_set(executor) || executor == "poolmgr")
        },
        subject: "Resources",
        message: "A poolmgr function gets the resources that it names. In Fission it keeps its Environment's.",
    },
    Rule {
        kinds: &["Function", "Package"],
        field: "spec.environment.namespace",
        applies: is_elsewhere,
        subject: "Other namespaces",
        message: OTHER_NAMESPACES,
    },
    Rule {
        kinds: &["Function"],
        field: "spec.package.packageref.namespace",
        applies: is_elsewhere,
        subject: "Other namespaces",
        message: OTHER_NAMESPACES,
    },
    Rule {
        kinds: &["HTTPTrigger"],
        field: "",
        applies: |_, _| true,
        subject: "Platform errors",
        message: "They have Fission's status codes, and a JSON body with a reason and a request id. Stack \
                  traces go to the status and the logs, never to a public caller.",
    },
    Rule {
        kinds: &["TimeTrigger"],
        field: "spec.cron",
        applies: has_five_fields,
        subject: "Five-field cron",
        message: "The first field is the minute. Fission up to 1.17 takes it for the second.",
    },
    Rule {
        kinds: &["MessageQueueTrigger"],
        field: "spec.mqtkind",
        applies: |kind, _| kind != "keda",
        subject: "Kafka's address",
        message: "It is hearth's --kafka-brokers, unless spec.metadata has bootstrapServers.",
    },
];

/// `object` has passed admission.
pub fn differences(object: &Value, languages: &[Language], place: &Place) -> Vec<Difference> {
    let applies = |rule: &&Rule| {
        let value = rule.field.split('.').fold(object, |value, key| &value[key]);
        let holds_here = !place.is_cluster() || !OF_ONE_MACHINE.contains(&rule.subject);
        holds_here && rule.kinds.iter().any(|kind| object["kind"] == *kind) && (rule.applies)(value, object)
    };
    let listed = RULES.iter().filter(applies).map(|rule| Difference {
        subject: rule.subject,
        field: rule.field,
        message: rule.message.to_owned(),
    });
    let is_environment = object["kind"] == "Environment";
    is_environment.then(|| worker(object, languages, place)).flatten().into_iter().chain(listed).collect()
}

fn worker(object: &Value, languages: &[Language], place: &Place) -> Option<Difference> {
    let environment =
        read_environment(&mut object.clone(), languages, place).ok().filter(|it| it.runtime_pod.is_none())?;
    let runtime = environment.runtime(languages).ok()?;
    let title = languages.iter().find(|language| language.name == runtime.language)?.title;
    let version = runtime.version.map(|version| format!(", in version {version} or the closest to it"));
    let (image, version) = (environment.image(), version.unwrap_or_default());
    let message = match place {
        Place::Machine => format!(
            "{image} is not pulled. hearth's own {title} worker runs the functions on this machine's toolchain{version}."
        ),
        Place::Cluster(_) => format!("hearth's own {title} worker runs in {image}, in place of its server."),
    };
    Some(Difference { subject: "Worker", field: "spec.runtime.image", message })
}

fn is_set(value: &Value) -> bool {
    crate::shape::Shape::Any.is_set(value)
}

fn is_elsewhere(namespace: &Value, object: &Value) -> bool {
    is_set(namespace) && *namespace != object["metadata"]["namespace"]
}

fn is_fetched(url: &Value, _: &Value) -> bool {
    url.as_str().is_some_and(|url| url.starts_with("http") && super::names::storage_url(url).is_none())
}

fn has_five_fields(_: &Value, object: &Value) -> bool {
    let source = read_event_trigger(TIME_TRIGGERS, &mut object.clone()).map(|trigger| trigger.source);
    matches!(source, Ok(EventSource::Time { schedule: Schedule::Calendar(it), .. }) if !it.names_seconds)
}
