//! Trace context, and the export of spans and log lines to an OpenTelemetry collector.
//!
//! `settings` reads the `OTEL_*` variables. A request's thread uses `propagation` and `sampler`, and leaves
//! its spans in the queue of the [`Tracer`]. All else happens in `export`, on a thread of its own.

mod context;
mod export;
mod propagation;
mod sampler;
mod settings;
mod span;
mod tracer;

pub use context::{Context, SpanId, TraceId};
pub use export::Exporter;
pub use settings::Settings;
pub use span::{Attributes, Kind, Span, Value};
pub use tracer::Tracer;
