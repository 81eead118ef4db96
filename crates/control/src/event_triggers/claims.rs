//! Lets one controller alone fire a tick. The lease is not enough: for a moment after it changes hands two
//! may be running, and their clocks may differ.

use hearth_dialects::events::CLAIMED_TICK;
use hearth_model::ObjectRef;
use jiff::Timestamp;
use kube::Client;
use serde_json::{Value, json};

use crate::api::{self, Call, CallError};

const MAX_CONFLICTS: usize = 5;

pub async fn claim(client: Client, owner: ObjectRef, tick: Timestamp) -> Result<bool, String> {
    let attempt = async || {
        let object = api::call(client.clone(), owner.clone(), Call::Get).await?;
        let Some(patch) = claiming(&object, tick) else { return Ok(false) };
        api::call(client.clone(), owner.clone(), Call::PatchStatus(patch)).await.map(|_| true)
    };
    for _ in 0..MAX_CONFLICTS {
        match attempt().await {
            Err(CallError::Conflict) => {}
            Err(CallError::NotFound) => return Ok(false),
            outcome => return outcome.map_err(|error| error.to_string()),
        }
    }
    Err("the object kept changing".to_owned())
}

/// `None` if this tick or a later one is claimed already.
fn claiming(object: &Value, tick: Timestamp) -> Option<Value> {
    let claimed = object["status"][CLAIMED_TICK].as_str().and_then(|it| it.parse::<Timestamp>().ok());
    let version = &object["metadata"]["resourceVersion"];
    let patch = || json!({"metadata": {"resourceVersion": version}, "status": {CLAIMED_TICK: tick}});
    claimed.is_none_or(|claimed| claimed < tick).then(patch)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tick_is_claimed_once_and_never_after_a_later_one() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let claimed = claiming(&json!({"metadata": {"resourceVersion": "7"}}), at(10)).unwrap();
        assert_eq!(claimed["metadata"]["resourceVersion"], "7");
        assert_eq!([9, 10, 11].map(|tick| claiming(&claimed, at(tick)).is_some()), [false, false, true]);
    }
}
