use hearth_model::Replies;

use super::*;
use crate::status::{Reason, Status, Verdict};

/// The new and the old function's weights after one interval, and how the rollout has ended.
fn after(weights: Value, good: u64, failed: u64) -> Option<(u64, u64, Option<Reason>)> {
    let spec = json!({"weightincrement": 30, "failurethreshold": 10});
    let canary = read_canary(&mut object("CanaryConfig", spec)).unwrap();
    let reference =
        json!({"functionref": {"type": "function-weights", "name": "", "functionweights": weights}});
    let trigger = read_trigger(&mut object("HTTPTrigger", reference), MACHINE).unwrap();
    let shift = crate::fission::rollout::shift(&canary, &trigger, Replies { good, failed })?;
    let weight = |name: &str| shift.patch["spec"]["functionref"]["functionweights"][name].as_u64().unwrap();
    Some((weight("new"), weight("old"), shift.conclusion.map(|verdict| verdict.reason)))
}

#[test]
fn traffic_moves_on_evidence_and_moves_back_past_the_threshold() {
    let weights = |new: u64, old: u64| json!({"new": new, "old": old});
    assert_eq!(after(weights(0, 100), 0, 0), Some((30, 70, None)));
    assert_eq!(after(json!({"old": 10}), 0, 0), Some((30, 0, None)));
    assert_eq!(after(weights(30, 70), 0, 0), None);
    assert_eq!(after(weights(30, 70), 90, 10), Some((60, 40, None)));
    assert_eq!(after(weights(30, 70), 89, 10), Some((0, 100, Some(Reason::RolledBack))));
    assert_eq!(after(weights(90, 10), 1, 0), Some((100, 0, Some(Reason::RolledOut))));
    assert_eq!(after(weights(100, 0), 0, 1), Some((0, 100, Some(Reason::RolledBack))));
}

#[test]
fn an_ended_rollout_stays_so_until_its_spec_changes() {
    use crate::fission::rollout::{conclusion, report};
    let failed = Verdict::new(Reason::RolledBack, "why");
    let stored =
        report(failed.clone(), Vec::new()).update(&Status::default(), 1, Default::default()).unwrap();
    assert_eq!(stored.fields["status"], "failed");
    assert_eq!((conclusion(&stored, 1), conclusion(&stored, 2)), (Some(failed), None));
}
