//! What the standard `OTEL_*` variables ask for.

mod destination;
#[cfg(test)]
mod tests;
mod variables;

use std::collections::BTreeMap;
use std::time::Duration;

use crate::propagation::Propagator;
use crate::sampler::Sampler;
pub use destination::{Destination, PemFile, Protocol, Signal};
use variables::{Variables, boolean, count, millis, one_of, pairs};

/// Each with whether it follows a parent, and its ratio unless the argument gives that.
const SAMPLERS: [(&str, (bool, Option<f64>)); 6] = [
    ("always_on", (false, Some(1.0))),
    ("always_off", (false, Some(0.0))),
    ("traceidratio", (false, None)),
    ("parentbased_always_on", (true, Some(1.0))),
    ("parentbased_always_off", (true, Some(0.0))),
    ("parentbased_traceidratio", (true, None)),
];
const PROPAGATORS: [(&str, Option<Propagator>); 6] = [
    ("tracecontext", Some(Propagator::TraceContext)),
    ("baggage", None),
    ("b3", Some(Propagator::B3)),
    ("b3multi", Some(Propagator::B3Multi)),
    ("jaeger", Some(Propagator::Jaeger)),
    ("none", None),
];
/// A request's spans queue together.
const MIN_QUEUE_SIZE: usize = 8;
const MAX_QUEUE_SIZE: usize = 1 << 20;

#[derive(Debug, Default)]
pub struct Settings {
    pub traces: Option<Tracing>,
    pub logs: Option<Logging>,
    pub(crate) resource: BTreeMap<String, String>,
}

#[derive(Debug)]
pub struct Tracing {
    pub(crate) destination: Destination,
    pub(crate) batching: Batching,
    pub(crate) queue_size: usize,
    pub(crate) sampler: Sampler,
    pub(crate) propagators: Vec<Propagator>,
}

#[derive(Debug)]
pub struct Logging {
    pub(crate) destination: Destination,
    pub(crate) batching: Batching,
}

#[derive(Clone, Copy, Debug)]
pub struct Batching {
    pub size: usize,
    /// How long the first item waits for others.
    pub delay: Duration,
}

impl Settings {
    /// With a sentence for each variable that is bad or has no effect. With no endpoint, none is looked at.
    pub fn read(variables: impl IntoIterator<Item = (String, String)>) -> (Self, Vec<String>) {
        let mut all = Variables::new(variables);
        let has_endpoint = [Signal::Traces, Signal::Logs].iter().any(|it| it.has_endpoint(&mut all));
        if !has_endpoint || all.read("OTEL_SDK_DISABLED", boolean) == Some(true) {
            return (Self::default(), Vec::new());
        }
        let settings =
            Self { traces: tracing(&mut all), logs: logging(&mut all), resource: resource(&mut all) };
        all.read("OTEL_METRICS_EXPORTER", one_of(&[("none", ()), ("prometheus", ())]));
        all.complain_of_unasked();
        (settings, all.into_complaints())
    }

    /// Adds to what is said of this process, unless the variables say otherwise.
    pub fn describe(&mut self, key: &str, value: &str) {
        self.resource.entry(key.to_owned()).or_insert_with(|| value.to_owned());
    }
}

fn tracing(variables: &mut Variables) -> Option<Tracing> {
    let queue_size =
        variables.read("OTEL_BSP_MAX_QUEUE_SIZE", count(MIN_QUEUE_SIZE..=MAX_QUEUE_SIZE)).unwrap_or(2048);
    let mut batching = batching(variables, "BSP", Duration::from_secs(5));
    // A batch must be due well before the queue is full.
    batching.size = batching.size.min(queue_size / 2);
    let propagators = match variables.list("OTEL_PROPAGATORS", &PROPAGATORS) {
        Some(chosen) => chosen.into_iter().flatten().collect(),
        None => vec![Propagator::TraceContext],
    };
    let sampler = sampler(variables);
    let destination = Destination::read(Signal::Traces, variables)?;
    Some(Tracing { destination, batching, queue_size, sampler, propagators })
}

fn logging(variables: &mut Variables) -> Option<Logging> {
    let batching = batching(variables, "BLRP", Duration::from_secs(1));
    Some(Logging { destination: Destination::read(Signal::Logs, variables)?, batching })
}

fn batching(variables: &mut Variables, processor: &str, delay: Duration) -> Batching {
    let size = variables.read(&format!("OTEL_{processor}_MAX_EXPORT_BATCH_SIZE"), count(1..=MAX_QUEUE_SIZE));
    let delay = variables.read(&format!("OTEL_{processor}_SCHEDULE_DELAY"), millis).unwrap_or(delay);
    Batching { size: size.unwrap_or(512), delay }
}

fn sampler(variables: &mut Variables) -> Sampler {
    let (follows_parent, fixed) =
        variables.read("OTEL_TRACES_SAMPLER", one_of(&SAMPLERS)).unwrap_or((true, Some(1.0)));
    let given = variables.read("OTEL_TRACES_SAMPLER_ARG", |text| {
        if fixed.is_some() {
            return Err("needs OTEL_TRACES_SAMPLER to be traceidratio or parentbased_traceidratio".to_owned());
        }
        let ratio = text.parse().ok().filter(|ratio| (0.0..=1.0).contains(ratio));
        ratio.ok_or_else(|| format!("is {text:?}; give a number from 0 to 1"))
    });
    Sampler { follows_parent, ratio: fixed.or(given).unwrap_or(1.0) }
}

fn resource(variables: &mut Variables) -> BTreeMap<String, String> {
    let own = [("service.name", "hearth"), ("service.version", env!("CARGO_PKG_VERSION"))];
    let mut resource = BTreeMap::from(own.map(|(key, value)| (key.to_owned(), value.to_owned())));
    resource.extend(variables.read("OTEL_RESOURCE_ATTRIBUTES", pairs).unwrap_or_default());
    resource.extend(variables.get("OTEL_SERVICE_NAME").map(|name| ("service.name".to_owned(), name)));
    resource
}
