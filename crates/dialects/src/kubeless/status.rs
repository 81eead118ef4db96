//! What the status of an event trigger says.

use super::EventTrigger;
use crate::status::{Report, Verdict};

pub fn event_trigger_report(trigger: Result<&EventTrigger, &Verdict>) -> Report {
    crate::events::report(trigger.map(|it| &it.source))
}
