//! How a Service's requests get to the Revision that a deploy makes, when they do not simply follow the latest.
//! They move only once it is Ready: "the latest that is Ready" may be the very one that was rolled back.

use hearth_dialects::status::Truth;
use serde_json::Value;

use super::routing::{self, Routing};
use crate::object::Key;
use crate::releases::shares::ALL;
use crate::releases::{CanaryReport, Work, canary};
use crate::service::status::newest_revision;
use crate::{Error, Result, verdict};

pub struct Handover {
    key: Key,
    stable: String,
    /// The canary that this deploy ends.
    earlier: Option<String>,
    /// The share of the new Revision, if it is to be a canary.
    percent: Option<u32>,
}

impl Handover {
    pub fn plan(
        work: Work<'_>,
        key: &Key,
        live: Option<&Value>,
        percent: Option<u32>,
    ) -> Result<Option<Self>> {
        percent.map(|_| canary::require_short_name(key)).transpose()?;
        let Some((live, stable)) = live.and_then(|live| Some((live, routing::stable(live)?))) else {
            percent
                .inspect(|_| work.progress.note(&format!("{key} serves nothing yet, so this is no canary")));
            return Ok(None);
        };
        let (key, stable, earlier) =
            (key.clone(), stable.to_owned(), routing::canary(live).map(str::to_owned));
        let is_needed = percent.is_some() || routing::is_pinned_by_command(live);
        Ok(is_needed.then_some(Self { key, stable, earlier, percent }))
    }

    /// For the write that makes the Revision.
    pub fn holding(&self, service: Value) -> Value {
        let withdrawn = Vec::from_iter(self.earlier.clone());
        Routing { withdrawn, is_pinned: true, ..Routing::all_to(&self.stable) }.onto(service)
    }

    /// `loaded` is the outcome of the wait for the Service.
    pub async fn finish(&self, work: Work<'_>, loaded: Result<()>) -> Result<()> {
        let (Self { key, stable, .. }, progress) = (self, work.progress);
        let service = work.server.api.get(key).await?.unwrap_or_default();
        match loaded {
            // The trouble is then with the Revision that is about to be replaced.
            Err(Error::NotReady { .. }) if verdict::unchecked(&service).status == Truth::True => {}
            other => {
                other.inspect_err(|_| progress.note(&format!("Revision {stable} keeps all requests")))?
            }
        }
        let newest = newest_revision(&service).map(|key| key.name).unwrap_or_default();
        let Some(percent) = self.percent.filter(|_| newest != *stable) else {
            super::route(work, key, &Routing::all_to(&newest)).await?;
            progress.note(&match self.percent {
                Some(_) => format!("Revision {newest} is the current one, so there is no canary"),
                None => format!("Revision {newest} gets all requests, and so will the next"),
            });
            return Ok(());
        };
        let shares = vec![(stable.clone(), ALL.saturating_sub(percent)), (newest.clone(), percent)];
        super::route(work, key, &Routing { shares, canary: Some(newest.clone()), ..Routing::default() })
            .await?;
        let service = work.server.api.get(key).await?.unwrap_or_default();
        let url = routing::targets(&service, &newest).find_map(|target| target["url"].as_str());
        let url = url.map(|url| format!(", and all at {url}")).unwrap_or_default();
        progress.note(&format!("Revision {newest} is the canary, and gets {percent}% of the requests{url}"));
        progress.note(&CanaryReport::held(key).message);
        Ok(())
    }
}
