//! Keeps a status write from failing `fission fn update` and `pkg update` on a cluster.
//!
//! Those read a Function, write its Package, and then write the Function as they read it, with no retry.
//! So its status waits for that last write. What it serves does not.

use std::collections::HashSet;
use std::time::Duration;

use hearth_model::ObjectRef;
use serde_json::Value;

use crate::jobs::{Jobs, Lane, Pace};

/// The CLI makes up to three calls meanwhile.
const PATIENCE: Duration = Duration::from_secs(2);

pub struct CliUpdates {
    /// The Functions that name their Package's version, as the CLI's do.
    its_functions: HashSet<ObjectRef>,
    waits: Lane<(), (), ()>,
}

impl CliUpdates {
    pub fn new() -> Self {
        Self { its_functions: HashSet::new(), waits: Lane::new(Pace::WAITS) }
    }

    /// After any change to it, the CLI's write has come or is bound to fail.
    pub fn observe(&mut self, function: &ObjectRef, object: &Value) {
        self.forget(function);
        if object["spec"]["package"]["packageref"]["resourceversion"]
            .as_str()
            .is_some_and(|it| !it.is_empty())
        {
            self.its_functions.insert(function.clone());
        }
    }

    pub fn forget(&mut self, function: &ObjectRef) {
        self.its_functions.remove(function);
        self.waits.cancel(function);
    }

    pub fn package_changed(&mut self, jobs: &mut Jobs, dependant: &ObjectRef) {
        if self.its_functions.contains(dependant) {
            self.waits.cancel(dependant);
            self.waits.ensure(jobs, dependant, (), || async {
                tokio::time::sleep(PATIENCE).await;
                Ok(())
            });
        }
    }

    pub fn is_awaited(&self, function: &ObjectRef) -> bool {
        !self.waits.is_idle(function) && self.waits.outcome(function).is_none()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[tokio::test]
    async fn only_the_cli_s_function_waits_and_only_until_it_is_written_or_time_is_up() {
        let (mut updates, mut jobs) = (CliUpdates::new(), Jobs::default());
        let name = ObjectRef::new("functions", "a", "f");
        let function = |version| json!({"spec": {"package": {"packageref": {"resourceversion": version}}}});
        for (version, waits) in [("", false), ("7", true), ("8", true)] {
            updates.observe(&name, &function(version));
            assert!(!updates.is_awaited(&name));
            updates.package_changed(&mut jobs, &name);
            assert_eq!(updates.is_awaited(&name), waits);
        }
        assert_eq!(jobs.next().await, name);
        assert!(!updates.is_awaited(&name));
    }
}
