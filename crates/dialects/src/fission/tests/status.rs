use hearth_model::{Failure, ObjectRef};
use jiff::Timestamp;

use super::*;
use crate::fission::status as says;
use crate::kubernetes::{Metadata, SECRETS};
use crate::status::{Input, Reason, Status, Truth, Verdict, readiness};

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

#[test]
fn a_status_is_written_once_and_read_back_only_for_its_generation() {
    let input = Input::missing(&ObjectRef::new(ENVIRONMENTS, "default", "it"));
    let report =
        says::environment_report(says::archive(Some(Err("bad zip"))), None, None, vec![input.clone()]);
    let mut package = object("Package", json!({}));
    assert_eq!(readiness(&package), None);
    package["status"] = json!(report.update(&Status::of(&package), 2, at(60)).unwrap());
    let expected = json!({
        "observedGeneration": 2,
        "conditions": [{
            "type": "Ready", "status": "False", "reason": "ArchiveUnusable", "message": "bad zip",
            "observedGeneration": 2, "lastTransitionTime": "1970-01-01T00:01:00Z",
        }],
        "inputs": [{"resource": ENVIRONMENTS, "namespace": "default", "name": "it", "missing": true}],
    });
    assert_eq!(package["status"], expected);
    assert_eq!(report.update(&Status::of(&package), 2, at(99)), None);
    assert_eq!(readiness(&package).unwrap().inputs, [input]);
    package["metadata"]["generation"] = json!(3);
    assert_eq!(readiness(&package), None);
}

#[test]
fn the_transition_time_moves_only_with_the_truth() {
    let mut status = Status::default();
    for (now, outcome, since) in [(1, Err("a"), 1), (2, Err("b"), 1), (3, Ok(()), 3)] {
        let report = says::environment_report(says::archive(Some(outcome)), None, None, Vec::new());
        status = report.update(&status, 1, at(now)).unwrap();
        assert_eq!(status.conditions[0].last_transition_time, at(since));
    }
}

#[test]
fn an_input_is_current_until_its_object_changes() {
    let (name, live) = (ObjectRef::new(SECRETS, "default", "it"), object("Package", json!({})));
    for (input, if_present, if_absent) in [
        (Input::missing(&name), false, true),
        (Input::at_resource_version(&name, "7"), true, false),
        (Input::at_resource_version(&name, "6"), false, false),
        (Input::at_generation(&name, "u", 2), true, false),
        (Input::at_generation(&name, "u", 1), false, false),
        (Input::at_generation(&name, "earlier", 2), false, false),
    ] {
        assert_eq!(
            (input.is_current(Some(&live)), input.is_current(None)),
            (if_present, if_absent),
            "{input:?}"
        );
    }
}

#[test]
fn a_trigger_is_ready_when_its_route_is_in_force_and_its_function_serves() {
    let lost = Some(Verdict::new(Reason::RouteConflict, "lost"));
    let failed = says::trial(Some(&Failure::from(hearth_model::Reason::SpecializationFailed)));
    for (methods, lost, function, expected) in [
        (json!(["GET"]), None, says::serving(&[]), [Truth::True, Truth::True]),
        (json!(["GET"]), None, says::trial(None), [Truth::Unknown, Truth::True]),
        (json!(["GET"]), None, failed, [Truth::False, Truth::True]),
        (json!(["GET"]), lost, says::serving(&[]), [Truth::False, Truth::False]),
        (json!([]), None, says::serving(&[]), [Truth::False, Truth::False]),
    ] {
        let mut trigger = object("HTTPTrigger", json!({"methods": methods}));
        let route = trigger_route(
            &Metadata::of(HTTP_TRIGGERS, &trigger),
            &read_trigger(&mut trigger, MACHINE).unwrap(),
        );
        let report = crate::routes::trigger_report(&route, lost, function, &[], Vec::new());
        assert_eq!(report.conditions.iter().map(|(_, verdict)| verdict.status).collect::<Vec<_>>(), expected);
    }
}

#[test]
fn a_long_message_is_cut_between_characters() {
    let message = Verdict::new(Reason::LoadFailed, "€".repeat(100_000)).message;
    assert!(message.len() < 9000 && message.ends_with("€ [cut short]"));
}
