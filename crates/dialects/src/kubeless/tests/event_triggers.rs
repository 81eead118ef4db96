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
fn a_sound_one_is_stored_with_a_warning_that_it_does_not_fire() {
    let table = r#"
        CronJobTrigger {"schedule": "@hourly", "payload": {"any": [1, null]}} => spec.schedule: the trigger is stored but never fires
        KafkaTrigger {} => spec.topic: the trigger is stored but never fires
        NATSTrigger {"topic": "orders.*.>"} => spec.topic: the trigger is stored but never fires
    "#;
    check_table(table, |findings| [findings.errors, findings.warnings].concat());
}
