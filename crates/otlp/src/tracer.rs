//! What a request's thread needs to take part in a trace. Nothing here waits.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use http::HeaderMap;
use tokio::sync::{Notify, mpsc};

use crate::context::{Context, SpanId, TraceId};
use crate::propagation::{self, Propagator};
use crate::sampler::Sampler;
use crate::settings::Tracing;
use crate::span::Span;

/// W3C asks that at least so much is passed on. The function gets all of it.
const MAX_STATE_BYTES: usize = 512;

#[derive(Clone)]
pub struct Tracer(Arc<Inner>);

struct Inner {
    sampler: Sampler,
    propagators: Vec<Propagator>,
    queue: mpsc::Sender<Span>,
    batch_size: usize,
    /// The exporter sleeps until this or its delay, so that a span does not cost a wake-up.
    has_batch: Notify,
    dropped: AtomicU64,
}

impl Tracer {
    /// With the spans that it records.
    pub fn new(settings: &Tracing) -> (Self, mpsc::Receiver<Span>) {
        let (queue, spans) = mpsc::channel(settings.queue_size);
        let (has_batch, dropped) = Default::default();
        let (sampler, propagators) = (settings.sampler, settings.propagators.clone());
        let batch_size = settings.batching.size;
        (Self(Arc::new(Inner { sampler, propagators, queue, batch_size, has_batch, dropped })), spans)
    }

    /// The context of a request's first span here, and the caller's span.
    pub fn begin(&self, headers: &HeaderMap) -> (Context, Option<SpanId>) {
        let incoming = propagation::extract(&self.0.propagators, headers);
        let (trace, parent) = incoming.parent.unzip();
        let trace = trace.unwrap_or_else(TraceId::random);
        let is_sampled = self.0.sampler.samples(trace, incoming.is_sampled);
        (Context { trace, span: SpanId::random(), is_sampled }, parent)
    }

    /// As [`Self::begin`], for a request that another gateway has decided on. `None` unless that records it.
    pub fn resume(&self, headers: &HeaderMap) -> Option<(Context, Option<SpanId>)> {
        let incoming = propagation::extract(&self.0.propagators, headers);
        let (trace, parent) = incoming.parent.filter(|_| incoming.is_sampled == Some(true))?;
        Some((Context { trace, span: SpanId::random(), is_sampled: true }, Some(parent)))
    }

    /// The caller's `tracestate`.
    pub fn state(&self, headers: &HeaderMap, trace: TraceId) -> Option<Arc<str>> {
        propagation::trace_state(headers, trace).filter(|it| it.len() <= MAX_STATE_BYTES).map(Arc::from)
    }

    /// Makes `context` the parent of what the receiver of these headers does.
    pub fn pass_on(&self, context: Context, headers: &mut HeaderMap) {
        propagation::inject(&self.0.propagators, context, headers);
    }

    /// Queues all of a request's spans, or none.
    pub fn record(&self, spans: Vec<Span>) {
        let Inner { queue, batch_size, has_batch, dropped, .. } = &*self.0;
        match queue.try_reserve_many(spans.len()) {
            Ok(places) => places.zip(spans).for_each(|(place, span)| place.send(span)),
            Err(_) => _ = dropped.fetch_add(spans.len() as u64, Relaxed),
        }
        if queue.max_capacity() - queue.capacity() >= *batch_size {
            has_batch.notify_one();
        }
    }

    /// May also return for a batch that has gone already.
    pub(crate) async fn has_batch(&self) {
        self.0.has_batch.notified().await;
    }

    /// How many spans found no room since the last call.
    pub(crate) fn take_dropped(&self) -> u64 {
        self.0.dropped.swap(0, Relaxed)
    }
}
