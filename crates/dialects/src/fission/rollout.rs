//! A CanaryConfig's decisions: when traffic moves to the new function, and when it moves back.

use hearth_model::{ObjectRef, Replies};
use serde_json::{Value, json};

use super::{Canary, HttpTrigger};
use crate::status::{Input, READY, Reason, Report, Status, Truth, Verdict};

const PROGRESSING: &str = "Progressing";
const STATUS_FIELD: &str = "status";
const ALL: u64 = 100;

/// New weights for the trigger.
#[derive(Clone, Debug, PartialEq)]
pub struct Shift {
    /// A merge patch, which leaves other functions' weights alone.
    pub patch: Value,
    /// How the rollout has ended once the weights are in place.
    pub conclusion: Option<Verdict>,
}

/// What to do after one interval, in which the new function gave `replies`. `None` is to wait for more.
pub fn shift(canary: &Canary, trigger: &HttpTrigger, replies: Replies) -> Option<Shift> {
    let Canary { new_function: new, old_function: old, increment, threshold, .. } = canary;
    let to = |new_weight: u64, old_weight: u64, conclusion| Shift {
        patch: json!({"spec": {"functionref": {"functionweights": {new: new_weight, old: old_weight}}}}),
        conclusion,
    };
    let (weight, total) = (trigger.weight(new), replies.good + replies.failed);
    if !trigger.is_weighted || (weight > 0 && total == 0 && !takes_all(canary, trigger)) {
        return None;
    }
    if weight > 0 && replies.failed.saturating_mul(100) > total.saturating_mul(*threshold) {
        let message = format!(
            "{} of {total} replies of {new} had a status of 400 or more, over the threshold of {threshold}%; \
             all traffic was moved back to {old}",
            replies.failed
        );
        return Some(to(0, ALL, Some(Verdict::new(Reason::RolledBack, message))));
    }
    Some(match weight + increment {
        ALL.. => to(ALL, 0, Some(Verdict::new(Reason::RolledOut, format!("all traffic was moved to {new}")))),
        next => to(next, trigger.weight(old).saturating_sub(*increment), None),
    })
}

/// With one destination nothing is counted, and there is nothing left to move.
fn takes_all(canary: &Canary, trigger: &HttpTrigger) -> bool {
    trigger.functions.keys().eq([&canary.new_function])
}

pub fn has_begun(canary: &Canary, trigger: &HttpTrigger) -> bool {
    trigger.weight(&canary.new_function) > 0
}

/// False if the trigger cannot be used for a rollout.
pub fn progress(name: &ObjectRef, canary: &Canary, trigger: &HttpTrigger) -> Verdict {
    if !trigger.is_weighted {
        let message = format!(
            "HTTPTrigger {} names one function; give it spec.functionref.type function-weights",
            canary.trigger(name)
        );
        return Verdict::new(Reason::ReferenceInvalid, message);
    }
    let Canary { new_function: new, old_function: old, .. } = canary;
    let (new_weight, old_weight) = (trigger.weight(new), trigger.weight(old));
    Verdict::new(
        Reason::InProgress,
        format!("the weights are {new_weight} for {new} and {old_weight} for {old}"),
    )
}

/// How the stored status says that the rollout ended. A change of the spec begins another, as does a
/// `status.status` that is set back to `pending`.
pub fn conclusion(stored: &Status, generation: i64) -> Option<Verdict> {
    let said = stored.ready_at(generation).map(|ready| ready.message.as_str());
    match stored.fields.get(STATUS_FIELD)?.as_str()? {
        "succeeded" => Some(Verdict::new(Reason::RolledOut, said?)),
        "failed" => Some(Verdict::new(Reason::RolledBack, said?)),
        "aborted" => {
            Some(Verdict::new(Reason::Aborted, "the rollout was stopped, and the weights stay as they are"))
        }
        _ => None,
    }
}

pub fn report(ready: Verdict, inputs: Vec<Input>) -> Report {
    let status = match ready.reason {
        Reason::RolledOut => "succeeded",
        Reason::RolledBack => "failed",
        Reason::Aborted => "aborted",
        _ => "pending",
    };
    let truth = if ready.status == Truth::Unknown { Truth::True } else { Truth::False };
    let progressing = Verdict { status: truth, ..ready.clone() };
    let conditions = vec![(READY, ready), (PROGRESSING, progressing)];
    Report { conditions, inputs, fields: vec![(STATUS_FIELD, status.into())] }
}
