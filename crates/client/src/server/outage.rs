//! Waits out the time for which one of hearth's pods on a cluster is away, as in an upgrade.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::{Error, Result};

/// Long enough for a controller's volume to move to another node.
const PATIENCE: Duration = Duration::from_secs(60);
const PAUSE: Duration = Duration::from_millis(250);

pub struct Outage {
    /// `controller` or `gateway`.
    part: &'static str,
    /// hearth's own.
    namespace: String,
    began: Instant,
    /// Until it has been used.
    say: Option<fn(&str)>,
}

impl Outage {
    pub fn new(part: &'static str, namespace: &str, say: fn(&str)) -> Self {
        Self { part, namespace: namespace.to_owned(), began: Instant::now(), say: Some(say) }
    }

    /// Returns when it is time to try again.
    pub async fn pause(&mut self, evidence: Option<String>) -> Result<()> {
        let (part, seconds) = (self.part, PATIENCE.as_secs());
        if self.began.elapsed() >= PATIENCE {
            let summary = format!("no {part} of hearth has answered for {seconds} s");
            return Err(Error::NotReady {
                causes: [summary].into_iter().chain(evidence).collect(),
                hint: Some(format!("see `kubectl get pods -n {}`", self.namespace)),
            });
        }
        self.say.take().inspect(|say| say(&format!("waiting up to {seconds} s for hearth's {part}")));
        sleep(PAUSE).await;
        Ok(())
    }
}

/// Whether the API server could not ask hearth's webhook, and so has stored nothing.
pub fn is_webhook_away(error: &Error) -> bool {
    let Error::Refused(refusal) = error else { return false };
    let webhook =
        refusal.message.split_once("failed calling webhook \"").and_then(|it| it.1.split('"').next());
    refusal.status.is_server_error() && webhook.is_some_and(|name| name.ends_with(".hearth.internal"))
}
