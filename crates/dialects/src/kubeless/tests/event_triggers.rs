use super::*;

#[test]
fn a_trigger_that_could_never_fire_is_refused() {
    let table = r#"
        CronJobTrigger null => spec: is required; its fields are function-name, schedule
        CronJobTrigger {"function-name": ""} => spec.function-name: must be the name of a Function
        CronJobTrigger {"schedule": ""} => spec.schedule: is required
        CronJobTrigger {"schedule": "61 * * * *"} => spec.schedule:
        CronJobTrigger {"schedule": "0 0 6 * * *"} => spec.schedule: must have five fields
        KafkaTrigger {"topic": ""} => spec.topic: is required
        KafkaTrigger {"topic": "a b"} => spec.topic: must be at most 249
        NATSTrigger {"topic": "a..b"} => spec.topic: must be a subject
        NATSTrigger {"functionSelector": {"matchLabels": {"a": "b c"}}} => spec.functionSelector.matchLabels[a]:
        KafkaTrigger {"functionSelector": {"matchExpressions": [{"key": "a", "operator": "In"}]}} => spec.functionSelector.matchExpressions[0].operator:
    "#;
    check_table(table, |findings| findings.errors);
}

#[test]
fn a_payload_is_sent_as_it_was_written() {
    let spec = json!({"function-name": "f", "schedule": "@hourly", "payload": {"any": [1, null]}});
    let mut object = json!({"metadata": {"name": "it"}, "spec": spec});
    let firing =
        crate::kubeless::read_event_trigger(crate::kubeless::CRON_TRIGGERS, &mut object).unwrap().firing;
    assert!(
        matches!(firing.origin, crate::events::Origin::Clock { payload, .. } if payload == r#"{"any":[1,null]}"#)
    );
}

#[test]
fn a_misspelt_annotation_is_warned_about() {
    let metadata = json!({"name": "it", "annotations": {"hearth/max-retry": "1", "hearth/concurrency": "2"}});
    let spec = json!({"topic": "in", "functionSelector": {"matchLabels": {"a": "b"}}});
    let kind = crate::kinds().iter().find(|it| it.kind == "NATSTrigger").unwrap();
    let mut object = json!({"metadata": metadata, "spec": spec});
    let warnings = crate::admit(kind, &mut object, None, &[], &crate::Place::Machine).warnings;
    let said = Vec::from_iter(warnings.iter().map(|it| it.message.as_str()));
    assert_eq!(said, ["has no effect; did you mean hearth/max-retries?"]);
}
