//! The claim that stores code. It outlives an installation, and most of it cannot change.

use hearth_dialects::kubernetes::thousandths;
use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::{OWN, POLL_PERIOD, Progress};
use crate::api::{Api, CLAIM, Name, text};
use crate::error::{Error, Result};

const CLASS: &str = "/spec/storageClassName";
const SIZE: &str = "/spec/resources/requests/storage";

/// Has `claim` ask for what the present one can become, or says why there is no such thing.
pub async fn settle(api: &Api, claim: &mut Value, progress: &dyn Progress) -> Result<()> {
    let all = api.list(CLAIM, "", OWN).await?;
    let (own, others): (Vec<_>, Vec<_>) = all
        .iter()
        .filter(|it| is_bound(it) && Name::of(it).name == Name::of(claim).name)
        .partition(|it| Name::of(it) == Name::of(claim));
    let Some(present) = own.first() else {
        for other in others.into_iter().map(Name::of) {
            let namespace = other.namespace;
            progress
                .warn(&format!("the code in {other} is not moved; to keep it, install with -n {namespace}"));
        }
        return Ok(());
    };
    *claim = successor(claim, present)?;
    api.rehearse_apply(claim).await.map(drop).map_err(|error| {
        Error::new(format!(
            "{error}\nto keep the claim as it is, give --storage-size {}",
            text(present, SIZE)
        ))
    })
}

/// A claim keeps its class, and never shrinks.
fn successor(wanted: &Value, present: &Value) -> Result<Value> {
    let (class, present_class) = (text(wanted, CLASS), text(present, CLASS));
    if !class.is_empty() && class != present_class {
        return Err(Error::new(format!(
            "{} holds code in the class {present_class:?}, which cannot change; give --storage-class ''",
            Name::of(present)
        )));
    }
    let mut claim = wanted.clone();
    if let Some(class) = present.pointer(CLASS) {
        claim["spec"]["storageClassName"] = class.clone();
    }
    let sizes = [wanted, present].into_iter().filter_map(|it| it.pointer(SIZE));
    if let Some(size) = sizes.max_by_key(|it| thousandths(it)) {
        claim["spec"]["resources"]["requests"]["storage"] = size.clone();
    }
    Ok(claim)
}

/// One that never got a volume holds nothing, and can be made again with another class.
pub async fn apply(api: &Api, claim: &Value, deadline: Instant) -> Result<()> {
    loop {
        let Err(error) = api.apply(claim).await else { return Ok(()) };
        let is_unbound = api.get(Name::of(claim)).await?.is_some_and(|it| !is_bound(&it));
        if error.code != Some(422) || !is_unbound || Instant::now() > deadline {
            return Err(error);
        }
        api.delete(Name::of(claim)).await?;
        while api.get(Name::of(claim)).await?.is_some() && Instant::now() < deadline {
            sleep(POLL_PERIOD).await;
        }
    }
}

fn is_bound(claim: &Value) -> bool {
    claim["spec"]["volumeName"].is_string()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn claim(class: Option<&str>, size: &str) -> Value {
        json!({"spec": {"storageClassName": class, "resources": {"requests": {"storage": size}}}})
    }

    #[test]
    fn a_claim_keeps_its_class_and_only_grows() {
        let present = claim(Some("local"), "10Gi");
        assert_eq!(successor(&claim(None, "5Gi"), &present).unwrap(), present);
        assert_eq!(successor(&claim(None, "1Ti"), &present).unwrap(), claim(Some("local"), "1Ti"));
        let refusal = successor(&claim(Some("fast"), "10Gi"), &present).unwrap_err();
        assert!(refusal.to_string().contains("--storage-class"));
    }
}
