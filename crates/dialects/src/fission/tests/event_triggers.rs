use super::*;

fn trigger(kind: &str, changes: &str) -> Value {
    let mut spec = match kind {
        "TimeTrigger" => json!({"cron": "@hourly"}),
        "MessageQueueTrigger" => json!({"messageQueueType": "kafka", "topic": "in"}),
        _ => json!({"namespace": "default", "type": "POD"}),
    };
    spec["functionref"] = json!({"type": "name", "name": "it", "functionweights": null});
    overlay(&mut spec, serde_json::from_str(changes).unwrap());
    json!({"apiVersion": "fission.io/v1", "kind": kind, "metadata": {"name": "it"}, "spec": spec})
}

#[test]
fn a_sound_trigger_gets_only_the_warning_that_it_is_not_fired() {
    let table = r#"
        TimeTrigger {"cron": "CRON_TZ=Europe/Oslo 0 6 * * MON-FRI", "method": "GET", "subpath": "/a"}
        MessageQueueTrigger {"mqtkind": "fission", "respTopic": "a.b", "errorTopic": "", "maxRetries": 3, "metadata": {}}
        MessageQueueTrigger {"mqtkind": "keda", "messageQueueType": "aws-sqs-queue", "topic": "https://q/1", "secret": "s"}
        MessageQueueTrigger {"pollingInterval": 5, "cooldownPeriod": 30, "minReplicaCount": 1, "maxReplicaCount": 1}
        KubernetesWatchTrigger {"type": "job", "labelselector": {"example.com/app": "a_b", "empty": ""}}"#;
    for line in table.trim().lines() {
        let (kind, changes) = line.trim().split_once(' ').unwrap();
        let Findings { errors, warnings, unknown_fields } = judge(&mut trigger(kind, changes), None);
        assert_eq!((errors, unknown_fields, warnings.len()), (vec![], vec![], 1), "{line}");
        assert!(warnings[0].message.contains("never fires"), "{line}");
    }
}

#[test]
fn each_mistake_is_refused_by_its_field() {
    let table = r#"
        TimeTrigger {"cron": ""} => spec.cron
        TimeTrigger {"cron": "61 * * * *"} => spec.cron
        TimeTrigger {"method": "FETCH"} => spec.method
        TimeTrigger {"subpath": "/../other"} => spec.subpath
        TimeTrigger {"functionref": null} => spec.functionref.name
        TimeTrigger {"functionref": {"type": "function-weights"}} => spec.functionref.type
        MessageQueueTrigger {"topic": null} => spec.topic
        MessageQueueTrigger {"respTopic": "a b"} => spec.respTopic
        MessageQueueTrigger {"messageQueueType": "redis"} => spec.messageQueueType
        MessageQueueTrigger {"messageQueueType": "smoke", "mqtkind": "keda"} => spec.messageQueueType
        MessageQueueTrigger {"mqtkind": "other"} => spec.mqtkind
        MessageQueueTrigger {"maxRetries": -1} => spec.maxRetries
        MessageQueueTrigger {"metadata": {"lag": 5}} => spec.metadata.lag
        MessageQueueTrigger {"contentType": "a\nb"} => spec.contentType
        MessageQueueTrigger {"secret": "No"} => spec.secret
        MessageQueueTrigger {"minReplicaCount": 3, "maxReplicaCount": 2} => spec.minReplicaCount
        KubernetesWatchTrigger {"type": "node"} => spec.type
        KubernetesWatchTrigger {"namespace": "A"} => spec.namespace
        KubernetesWatchTrigger {"labelselector": {"a": "b c"}} => spec.labelselector[a]"#;
    for line in table.trim().lines() {
        let (kind, rest) = line.trim().split_once(' ').unwrap();
        let (changes, field) = rest.split_once(" => ").unwrap();
        let errors = judge(&mut trigger(kind, changes), None).errors;
        assert_eq!(errors.iter().map(|error| &error.field).collect::<Vec<_>>(), [field], "{line}");
    }
}

#[test]
fn what_could_not_work_upstream_either_is_warned_about() {
    for (kind, changes, expected) in [
        ("TimeTrigger", r#"{"cron": "0 0 31 4 *"}"#, "never comes"),
        ("MessageQueueTrigger", r#"{"messageQueueType": "nats-streaming"}"#, "retired"),
    ] {
        let findings = judge(&mut trigger(kind, changes), None);
        assert!(
            findings.errors.is_empty() && findings.warnings[0].message.contains(expected),
            "{findings:?}"
        );
    }
}
