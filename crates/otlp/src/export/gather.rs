//! Makes batches of what comes. With nothing to send, no timer runs.

use std::time::Duration;

use hearth_telemetry::Tap;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use super::batch::Batch;
use super::courier::Courier;
use crate::settings::Batching;
use crate::span::Span;
use crate::tracer::Tracer;

/// While a batch is open the tap is looked at this often, so that a line does not cost a wake-up.
const TAP_PERIOD: Duration = Duration::from_millis(25);

/// Returns once it is stopping and nothing is left.
pub async fn spans(
    (tracer, mut queue): (Tracer, mpsc::Receiver<Span>),
    batching: Batching,
    mut courier: Courier,
    stopping: &CancellationToken,
) {
    loop {
        let first = stopping.run_until_cancelled(queue.recv()).await.flatten();
        let Some(first) = first.or_else(|| queue.try_recv().ok()) else { return };
        let (mut batch, due) = (Batch::default(), Instant::now() + batching.delay);
        batch.add_span(first);
        loop {
            while !batch.is_full(batching.size)
                && let Ok(span) = queue.try_recv()
            {
                batch.add_span(span);
            }
            if batch.is_full(batching.size) || Instant::now() >= due || stopping.is_cancelled() {
                break;
            }
            tokio::select! {
                () = sleep_until(due) => {}
                () = tracer.has_batch() => {}
                () = stopping.cancelled() => {}
            }
        }
        courier.deliver(batch).await;
        courier.note_dropped(tracer.take_dropped());
    }
}

/// Returns as [`spans`] does.
pub async fn lines(mut tap: Tap, batching: Batching, mut courier: Courier, stopping: &CancellationToken) {
    let mut lost = 0;
    loop {
        let first = stopping.run_until_cancelled(tap.next()).await.flatten();
        let Some(first) = first.or_else(|| tap.try_next()) else { return };
        let (mut first, mut batch, due) = (Some(first), Batch::default(), Instant::now() + batching.delay);
        loop {
            let next = first.take().or_else(|| tap.try_next());
            if let Some((owner, lines)) = &next {
                for line in lines.iter() {
                    batch.add_line(owner, line.clone());
                    if batch.is_full(batching.size) {
                        courier.deliver(std::mem::take(&mut batch)).await;
                    }
                }
            }
            if Instant::now() >= due || (next.is_none() && stopping.is_cancelled()) {
                break;
            }
            if next.is_none() {
                sleep_until(due.min(Instant::now() + TAP_PERIOD)).await;
            }
        }
        if batch.count() > 0 {
            courier.deliver(batch).await;
        }
        let before = std::mem::replace(&mut lost, tap.lost());
        courier.note_dropped(lost.saturating_sub(before));
    }
}
