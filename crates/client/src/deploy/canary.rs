//! `--canary`: the new code goes into a copy of the Function, and the Function stays as it is.

use hearth_dialects::status::Truth;
use serde_json::Value;

use super::exposure::Exposure;
use super::packages;
use super::plan::Plan;
use crate::releases::canary::{Start, Trial, key_of, route_of};
use crate::releases::{Canary, Work};
use crate::{Error, Result, routes, verdict};

pub struct Beside<'a> {
    plan: &'a Plan,
    live: &'a Value,
    route: Value,
    start: Start,
    canary: Canary,
}

impl<'a> Beside<'a> {
    /// `None` if nothing serves that a canary could spare. `asked` has the path of `--route`.
    pub async fn plan(
        work: Work<'_>,
        plan: &'a Plan,
        live: Option<&'a Value>,
        (asked, exposure): (Option<&str>, &Exposure),
        canary: Canary,
    ) -> Result<Option<Self>> {
        let (route, count) = route_of(work.server, &plan.function).await?;
        let is_down = |route: &Value| {
            let verdict = verdict::unchecked(route);
            verdict.status == Truth::False
                && verdict::blames_function(&verdict)
                && routes::functions(route).len() == 1
        };
        let Some(live) = live.filter(|_| !route.as_ref().is_some_and(is_down)) else {
            work.progress.note(&format!("{} serves nothing yet, so this is no canary", plan.function));
            return Ok(None);
        };
        if count == 0 {
            let message = format!("{} has no route, whose requests a canary would share", plan.function);
            return Err(Error::input(message, "deploy without --canary"));
        }
        let (start, route) = (Start::plan(work, &plan.function).await?, route.unwrap_or_default());
        if asked.is_some_and(|asked| asked != routes::path(&route)) {
            let message = format!("a canary shares the route {}, and cannot move it", routes::path(&route));
            return Err(Error::input(
                message,
                "leave out --route, and change it with a deploy that has no --canary",
            ));
        }
        if exposure.moves(&route) {
            return Err(Error::input(
                format!("a canary shares the route of {}, and cannot change who reaches it", plan.function),
                "do that with a deploy that has no --canary",
            ));
        }
        Ok(Some(Self { plan, live, route, start, canary }))
    }

    /// Returns the function's URL.
    pub async fn carry_out(self, work: Work<'_>) -> Result<String> {
        let (Self { plan, live, route, start, canary }, Work { server, progress, .. }) = (self, work);
        let (function, wanted) = (&plan.function, plan.function_object(Some(live)));
        let url = routes::url(server, &route);
        if wanted["spec"] == live["spec"] && verdict::unchecked(live).status == Truth::True {
            if let Some(earlier) = Trial::find(server, function).await? {
                earlier.end(work).await?;
            }
            progress.note(&format!("{function} runs this already, so there is no canary"));
            return Ok(url);
        }
        packages::store(server, plan, progress).await?;
        plan.warn_of_dropped(Some(live), progress);
        start.carry_out(work, live, &wanted, &canary).await?;
        let (percent, own) = (canary.percent, key_of(function).arguments());
        progress.note(&format!(
            "the canary gets {percent}% of the requests; `hearth logs {own}` shows its output"
        ));
        if let Some(trial) = Trial::find(server, function).await? {
            progress.note(&trial.report().message);
        }
        Ok(url)
    }
}
