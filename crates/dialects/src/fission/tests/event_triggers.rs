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
fn a_sound_trigger_passes_without_a_word() {
    let table = r#"
        TimeTrigger {"cron": "CRON_TZ=Europe/Oslo 0 6 * * MON-FRI", "method": "GET", "subpath": "/a"}
        MessageQueueTrigger {"mqtkind": "fission", "respTopic": "a.b", "errorTopic": "", "maxRetries": 3, "metadata": {}}
        MessageQueueTrigger {"mqtkind": "keda", "messageQueueType": "redis", "topic": "a:b", "secret": "s", "metadata": {"listName": "a:b"}}
        MessageQueueTrigger {"pollingInterval": 30, "cooldownPeriod": 300, "minReplicaCount": 0, "maxReplicaCount": 1}
        KubernetesWatchTrigger {"type": "job", "labelselector": {"example.com/app": "a_b", "empty": ""}}"#;
    for line in table.trim().lines() {
        let (kind, changes) = line.trim().split_once(' ').unwrap();
        let Findings { errors, warnings, unknown_fields } = judge(&mut trigger(kind, changes), None);
        assert_eq!([errors, warnings, unknown_fields].concat(), [], "{line}");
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
        MessageQueueTrigger {"messageQueueType": "nats-streaming"} => spec.messageQueueType
        MessageQueueTrigger {"messageQueueType": "nats-jetstream", "mqtkind": "keda", "respTopic": "a.*"} => spec.respTopic
        MessageQueueTrigger {"metadata": {"bootstrapServers": "a:b"}} => spec.metadata[bootstrapServers]
        MessageQueueTrigger {"metadata": {"concurrent": "0"}} => spec.metadata[concurrent]
        MessageQueueTrigger {"metadata": {"offsetResetPolicy": "first"}} => spec.metadata[offsetResetPolicy]
        MessageQueueTrigger {"mqtkind": "keda", "messageQueueType": "redis"} => spec.metadata[address]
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
fn what_has_no_effect_or_a_surprising_one_is_warned_about() {
    for (kind, changes, expected) in [
        ("TimeTrigger", r#"{"cron": "0 0 31 4 *"}"#, "never comes"),
        ("MessageQueueTrigger", r#"{"pollingInterval": 5}"#, "no effect"),
        ("MessageQueueTrigger", r#"{"metadata": {"lagThreshold": "5"}}"#, "no effect"),
        ("MessageQueueTrigger", r#"{"errorTopic": "in"}"#, "comes back"),
        ("MessageQueueTrigger", r#"{"metadata": {"consumergrup": "a"}}"#, "did you mean consumerGroup?"),
        ("TimeTrigger", r#"{"cron": "@every 1500ms"}"#, "every 1s"),
    ] {
        let findings = judge(&mut trigger(kind, changes), None);
        assert!(
            findings.errors.is_empty() && findings.warnings[0].message.contains(expected),
            "{findings:?}"
        );
    }
}
