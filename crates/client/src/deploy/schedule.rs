//! The TimeTrigger of `--cron`. Like a variable of `--env`, it lasts until a deployment leaves it out.

use std::time::Duration;

use hearth_dialects::Place;
use http::StatusCode;
use serde_json::{Value, json};

use super::plan::FUNCTION_LABEL;
use crate::leaving::Leaving;
use crate::object::{Key, TIME_TRIGGER, patched, text};
use crate::server::Mode;
use crate::{Error, Progress, Result, Server, routes, wait};

pub struct Schedule {
    trigger: Key,
    function: Key,
    cron: Option<String>,
    live: Option<Value>,
}

impl Schedule {
    /// Refuses, before anything is written, what the server would.
    pub async fn plan(server: &Server, function: Key, cron: Option<String>) -> Result<Self> {
        let trigger = Key { kind: TIME_TRIGGER, ..function.clone() };
        let live = match server.api.get(&trigger).await {
            // One who uses no schedule need not be allowed to look for it.
            Err(error) if cron.is_none() && error.has_status(StatusCode::FORBIDDEN) => None,
            result => result?,
        };
        let schedule = Self { trigger, function, cron, live };
        schedule.check(&server.place())?;
        Ok(schedule)
    }

    fn check(&self, place: &Place) -> Result<()> {
        let (Some(cron), live) = (&self.cron, self.live.as_ref()) else { return Ok(()) };
        Leaving::refuse(&self.trigger, live)?;
        if let Some(other) = self.other_function() {
            let message = format!("{} exists already, and leads to {other}", self.trigger);
            return Err(Error::input(message, "choose another --name"));
        }
        let languages = hearth_runtimes::languages();
        match hearth_dialects::admit(&TIME_TRIGGER, &mut self.object(live), live, &languages, place)
            .errors
            .first()
        {
            None => Ok(()),
            Some(issue) if issue.field == "spec.cron" => Err(Error::input(
                format!("schedule {cron:?}: {}", issue.message),
                "write it as --cron '0 6 * * *' or --cron '@every 5m'; leave the flag out for no schedule",
            )),
            Some(issue) => Err(Error::input(
                format!("{}: {issue}", self.trigger),
                "correct or delete that object, or choose another --name",
            )),
        }
    }

    /// A schedule calls the function itself, and so would be changed for the code that is not on trial.
    pub fn require_unchanged(&self) -> Result<()> {
        if self.cron.as_deref().is_none_or(|cron| self.deployed_before() == Some(cron)) {
            return Ok(());
        }
        let hint = "leave out --cron, and change it with a deploy that has no --canary";
        Err(Error::input("a canary cannot have a schedule of its own", hint))
    }

    /// For when the new code serves, so that a deployment that fails leaves the schedule as it was.
    pub async fn carry_out(&self, server: &Server, timeout: Duration, progress: &dyn Progress) -> Result<()> {
        let trigger = &self.trigger;
        let Some(cron) = &self.cron else {
            if let Some(dropped) = self.deployed_before()
                && server.api.delete(trigger).await?
            {
                progress.warn(&format!("{trigger} ({dropped}) deleted, since this deploy has no --cron"));
            }
            return Ok(());
        };
        let written = server.api.put(trigger, Mode::Store, |live| self.object(live)).await?;
        super::warn(trigger, &written, progress);
        wait::until_ready(server, vec![trigger.clone()], timeout, progress).await?;
        let ready = server.api.get(trigger).await?.unwrap_or_default();
        let next = ready["status"]["nextRunTime"].as_str().map(|time| format!(", next run {time}"));
        progress.note(&format!("{trigger} {} ({cron}{})", written.change, next.unwrap_or_default()));
        Ok(())
    }

    /// Whatever else `live` has been given stays.
    fn object(&self, live: Option<&Value>) -> Value {
        let own = json!({
            "metadata": {"labels": {FUNCTION_LABEL: self.function.name}},
            "spec": {"functionref": {"type": "name", "name": self.function.name}, "cron": self.cron},
        });
        patched(live.cloned().unwrap_or_else(|| self.trigger.blank()), &own)
    }

    fn other_function(&self) -> Option<Key> {
        self.live.iter().flat_map(routes::functions).find(|other| *other != self.function)
    }

    /// The expression of an earlier `--cron`. A trigger from elsewhere is not this command's to delete.
    fn deployed_before(&self) -> Option<&str> {
        let is_own = |live: &&Value| live["metadata"]["labels"][FUNCTION_LABEL] == *self.function.name;
        let live = self.live.as_ref().filter(is_own).filter(|_| self.other_function().is_none())?;
        Some(text(live, "/spec/cron"))
    }
}
