//! Why a client has no connection. librdkafka's calls only time out, and the cause comes by a callback.

use parking_lot::Mutex;
use rdkafka::ClientContext;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::ConsumerContext;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};

/// From the vaguest to the most telling.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Cause {
    Network,
    Tls,
    Login,
}

#[derive(Default)]
pub struct Complaints {
    connection: Mutex<Option<(Cause, String)>>,
    /// The text of the last error, of which a poll returns only the code.
    last_reason: Mutex<String>,
}

impl Complaints {
    pub fn about_connection(&self) -> Option<String> {
        self.connection.lock().as_ref().map(|(cause, detail)| match cause {
            Cause::Network => format!(
                "cannot reach Kafka: {detail}. Check the address, the listener that the broker advertises, \
                 and whether it needs TLS or a login"
            ),
            Cause::Tls => format!("TLS with Kafka failed: {detail}. Check `tls`, `ca`, `cert` and `key`"),
            Cause::Login => {
                format!("Kafka refused the login: {detail}. Check `username`, `password` and `sasl`")
            }
        })
    }

    pub fn last_reason(&self) -> String {
        self.last_reason.lock().clone()
    }

    pub fn forget(&self) {
        *self.connection.lock() = None;
    }

    /// Keeps the first of a kind, so that the status holds still while brokers are tried in turn.
    fn note(&self, cause: Cause, reason: &str) {
        let mut connection = self.connection.lock();
        if connection.as_ref().is_none_or(|(known, _)| cause > *known) {
            *connection = Some((cause, without_timing(reason).to_owned()));
        }
    }
}

impl ClientContext for Complaints {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, line: &str) {
        tracing::debug!(facility, "librdkafka: {line}");
        // Graver failures also come as errors. A bare hang-up says less than the next attempt will.
        let is_minor = matches!(level, RDKafkaLogLevel::Info | RDKafkaLogLevel::Warning);
        if facility == "FAIL" && is_minor && line.contains("security.protocol") {
            self.note(Cause::Network, line);
        }
    }

    fn error(&self, error: KafkaError, reason: &str) {
        reason.clone_into(&mut self.last_reason.lock());
        if let Some(cause) = error.rdkafka_error_code().and_then(cause_of) {
            self.note(cause, reason);
        }
    }
}

impl ConsumerContext for Complaints {}

fn cause_of(code: RDKafkaErrorCode) -> Option<Cause> {
    use RDKafkaErrorCode::{Authentication, BrokerTransportFailure, OperationTimedOut, Resolve, SSL};
    match code {
        Authentication => Some(Cause::Login),
        SSL => Some(Cause::Tls),
        BrokerTransportFailure | Resolve | OperationTimedOut => Some(Cause::Network),
        _ => None,
    }
}

/// Whether the library goes on trying by itself.
pub fn is_about_connection(code: RDKafkaErrorCode) -> bool {
    code == RDKafkaErrorCode::AllBrokersDown || cause_of(code).is_some()
}

fn without_timing(reason: &str) -> &str {
    reason.rsplit_once(" (after ").map_or(reason, |(what, _)| what)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_most_telling_complaint_is_kept_without_its_timing() {
        let complaints = Complaints::default();
        for (code, reason) in [
            (RDKafkaErrorCode::BrokerTransportFailure, "a:1: Connection refused"),
            (RDKafkaErrorCode::Authentication, "b:1: Invalid password (after 302ms in state AUTH_REQ)"),
            (RDKafkaErrorCode::BrokerTransportFailure, "b:1: Disconnected"),
            (RDKafkaErrorCode::AllBrokersDown, "2/2 brokers are down"),
        ] {
            complaints.error(KafkaError::Global(code), reason);
        }
        let said = complaints.about_connection().unwrap();
        assert!(said.starts_with("Kafka refused the login: b:1: Invalid password. Check"), "{said}");
    }
}
