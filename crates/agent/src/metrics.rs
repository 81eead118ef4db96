//! The pod's requests, in Prometheus's text format.

use std::collections::BTreeMap;
use std::time::Duration;

use http::StatusCode;

/// In seconds.
const BOUNDS: [f64; 14] =
    [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 60.0, 300.0];
const REQUESTS: &str = "hearth_agent_requests_total";
const IN_FLIGHT: &str = "hearth_agent_requests_in_flight";
const DURATION: &str = "hearth_agent_request_duration_seconds";

#[derive(Default)]
pub struct Metrics {
    by_status: BTreeMap<u16, u64>,
    /// Each counts only those above the bound before it.
    by_duration: [u64; BOUNDS.len()],
    total_duration: Duration,
}

impl Metrics {
    pub fn record(&mut self, status: StatusCode, duration: Duration) {
        *self.by_status.entry(status.as_u16()).or_default() += 1;
        self.total_duration += duration;
        let bucket = BOUNDS.iter().position(|bound| duration.as_secs_f64() <= *bound);
        bucket.into_iter().for_each(|bucket| self.by_duration[bucket] += 1);
    }

    pub fn text(&self, in_flight: u32) -> String {
        let heading = |name, kind, help| format!("# HELP {name} {help}\n# TYPE {name} {kind}\n");
        let mut text = heading(REQUESTS, "counter", "Requests that have ended.");
        text.extend(
            self.by_status.iter().map(|(code, count)| format!("{REQUESTS}{{code=\"{code}\"}} {count}\n")),
        );
        text += &heading(IN_FLIGHT, "gauge", "Requests that are being served.");
        text += &format!("{IN_FLIGHT} {in_flight}\n");
        text +=
            &heading(DURATION, "histogram", "From a request's arrival at the pod to the end of its reply.");
        let mut within = 0;
        for (bound, count) in BOUNDS.iter().zip(self.by_duration) {
            within += count;
            text += &format!("{DURATION}_bucket{{le=\"{bound}\"}} {within}\n");
        }
        let (all, sum) = (self.by_status.values().sum::<u64>(), self.total_duration.as_secs_f64());
        text + &format!(
            "{DURATION}_bucket{{le=\"+Inf\"}} {all}\n{DURATION}_sum {sum}\n{DURATION}_count {all}\n"
        )
    }
}
