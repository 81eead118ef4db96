//! Writes a request's line when it ends, however it ends.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use hearth_dispatch::{Endpoint, SentTo};
use hearth_model::RequestRecord;
use hearth_telemetry::LineWriter;
use http::StatusCode;
use http::request::Parts;

/// nginx's status for a caller that left before the reply began.
pub const CALLER_LEFT: u16 = 499;

pub struct LogEntry {
    endpoint: Arc<Endpoint>,
    arrived: Instant,
    sent_to: SentTo,
    pub record: RequestRecord,
    /// The request was handed back, and has its line where it is served.
    pub is_void: bool,
}

impl LogEntry {
    /// `None` unless the target's requests are logged.
    pub fn begin(
        endpoint: &Arc<Endpoint>,
        head: &mut Parts,
        length: Option<u64>,
        caller: SocketAddr,
        is_probe: bool,
    ) -> Option<Box<Self>> {
        endpoint.target.conventions.request_log.as_ref().filter(|log| log.includes_probes || !is_probe)?;
        let record = RequestRecord {
            head: head.clone(),
            length,
            caller,
            status: StatusCode::from_u16(CALLER_LEFT).ok()?,
            bytes_sent: 0,
            latency: Duration::ZERO,
            instance: None,
        };
        let sent_to = SentTo::default();
        head.extensions.insert(sent_to.clone());
        Some(Box::new(Self {
            endpoint: endpoint.clone(),
            arrived: Instant::now(),
            sent_to,
            record,
            is_void: false,
        }))
    }
}

impl Drop for LogEntry {
    fn drop(&mut self) {
        let (Some(request_log), false) = (&self.endpoint.target.conventions.request_log, self.is_void) else {
            return;
        };
        (self.record.latency, self.record.instance) = (self.arrived.elapsed(), self.sent_to.instance());
        let line = (request_log.format)(&self.record);
        let instance = self.record.instance.as_deref().unwrap_or("hearth");
        let id = self.record.head.headers.get(&self.endpoint.target.conventions.request_id_header);
        let id = id.and_then(|id| id.to_str().ok());
        LineWriter::new(self.endpoint.log().clone(), instance).of_request(id).write(line.as_bytes());
    }
}
