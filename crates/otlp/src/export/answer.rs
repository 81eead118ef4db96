//! What a collector's reply means for a batch.

use std::time::Duration;

use http::header::RETRY_AFTER;
use http::response::Parts;
use http::{HeaderMap, StatusCode};
use prost::Message;

use super::messages::Receipt;
use crate::settings::Signal;

/// A byte that says whether the message is compressed, and four of length.
const GRPC_PREFIX_BYTES: usize = 5;
const MAX_QUOTED_BYTES: usize = 256;

#[derive(Debug, PartialEq, Eq)]
pub enum Answer {
    Taken,
    PartlyTaken { rejected: u64, cause: String },
    Later { cause: String, wait: Option<Duration> },
    Refused { cause: String },
}

pub fn of_http(signal: Signal, head: &Parts, body: &[u8]) -> Answer {
    let cause = format!("it answered {}", head.status);
    match head.status.as_u16() {
        200..=299 => receipt(body),
        429 | 502..=504 => {
            let seconds = head.headers.get(RETRY_AFTER).and_then(|it| it.to_str().ok()?.parse().ok());
            Answer::Later { cause, wait: seconds.map(Duration::from_secs) }
        }
        401 | 403 => unauthorized(&cause),
        404 => unwanted(signal, &cause),
        _ => Answer::Refused { cause },
    }
}

pub fn of_grpc(signal: Signal, head: &Parts, trailers: Option<&HeaderMap>, body: &[u8]) -> Answer {
    // A call that fails at once has its status among the headers.
    let text = |name| trailers.unwrap_or(&head.headers).get(name).and_then(|value| value.to_str().ok());
    let Some(status) = text("grpc-status").and_then(|it| it.parse::<u8>().ok()) else {
        return match head.status {
            status if status >= StatusCode::MULTIPLE_CHOICES => of_http(signal, head, &[]),
            _ => Answer::Refused { cause: "its answer is not gRPC; see OTEL_EXPORTER_OTLP_PROTOCOL".into() },
        };
    };
    let message = percent_encoding::percent_decode_str(text("grpc-message").unwrap_or_default());
    let cause = format!("it answered with gRPC status {status}: {}", quoted(&message.decode_utf8_lossy()));
    match status {
        0 => receipt(body.get(GRPC_PREFIX_BYTES..).unwrap_or_default()),
        // Cancelled, deadline exceeded, aborted, out of range, unavailable, data loss.
        1 | 4 | 10 | 11 | 14 | 15 => Answer::Later { cause, wait: None },
        // Resource exhausted is for good, unless it comes with advice on when to try again.
        8 if text("grpc-status-details-bin").is_some() => Answer::Later { cause, wait: None },
        7 | 16 => unauthorized(&cause),
        12 => unwanted(signal, &cause),
        _ => Answer::Refused { cause },
    }
}

fn receipt(message: &[u8]) -> Answer {
    match Receipt::decode(message).ok().and_then(|it| it.partial_success).filter(|it| it.rejected > 0) {
        Some(part) => Answer::PartlyTaken {
            rejected: part.rejected.unsigned_abs(),
            cause: format!("it rejected some: {}", quoted(&part.error_message)),
        },
        None => Answer::Taken,
    }
}

fn unauthorized(cause: &str) -> Answer {
    Answer::Refused { cause: format!("{cause}; see OTEL_EXPORTER_OTLP_HEADERS") }
}

fn unwanted(signal: Signal, cause: &str) -> Answer {
    let advice = format!("check the endpoint, or set OTEL_{}_EXPORTER=none if it takes none", signal.word());
    Answer::Refused { cause: format!("{cause}; {advice}") }
}

fn quoted(text: &str) -> String {
    format!("{:?}", &text[..text.floor_char_boundary(MAX_QUOTED_BYTES)])
}
