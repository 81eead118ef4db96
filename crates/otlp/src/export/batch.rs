//! Spans or log lines, encoded and grouped by where they are from.

use std::collections::BTreeMap;
use std::time::{SystemTime, UNIX_EPOCH};

use hearth_model::ObjectRef;
use hearth_telemetry::LogLine;
use prost::Message;

use super::messages::{self, AnyValue, KeyValue, Scalar};
use crate::context::{Context, SpanId};
use crate::span::{Attributes, Span, Value};

/// gRPC servers take 4 MiB unless they are told otherwise.
const FULL_BYTES: usize = 1 << 20;
const SAMPLED: u32 = 1;
const ERROR: i32 = 2;

#[derive(Default)]
pub struct Batch {
    /// With no owner, they are hearth's own.
    items: BTreeMap<Option<ObjectRef>, Vec<Vec<u8>>>,
    count: usize,
    bytes: usize,
}

impl Batch {
    pub fn count(&self) -> usize {
        self.count
    }

    pub fn is_full(&self, size: usize) -> bool {
        self.count >= size || self.bytes >= FULL_BYTES
    }

    pub fn add_span(&mut self, span: Span) {
        let encoded = messages::Span {
            trace_id: span.trace.to_bytes(),
            span_id: span.id.to_bytes(),
            trace_state: span.state.as_deref().unwrap_or_default().to_owned(),
            parent_span_id: span.parent.map(SpanId::to_bytes).unwrap_or_default(),
            name: span.name.into_owned(),
            kind: span.kind as i32,
            start_time_unix_nano: nanos(span.time.start),
            end_time_unix_nano: nanos(span.time.end),
            attributes: key_values(span.attributes),
            status: span.error.map(|message| messages::Status { message, code: ERROR }),
            flags: SAMPLED,
        };
        self.add(None, &encoded);
    }

    pub fn add_line(&mut self, owner: &ObjectRef, line: LogLine) {
        let context = line.request.as_deref().and_then(Context::of_request_id);
        let mut attributes = Attributes::default();
        attributes.add("faas.instance", line.instance);
        attributes.add_any("k8s.container.name", line.container);
        attributes.add_any("faas.invocation_id", line.request);
        let time = nanos(line.time.into());
        let encoded = messages::LogRecord {
            time_unix_nano: time,
            observed_time_unix_nano: time,
            body: AnyValue { value: Some(Scalar::Text(line.text)) },
            attributes: key_values(attributes),
            flags: context.map_or(0, |_| SAMPLED),
            trace_id: context.map(|it| it.trace.to_bytes()).unwrap_or_default(),
            span_id: context.map(|it| it.span.to_bytes()).unwrap_or_default(),
        };
        self.add(Some(owner.clone()), &encoded);
    }

    /// `resource` describes hearth.
    pub fn encode(self, resource: &BTreeMap<String, String>) -> Vec<u8> {
        let group = |(owner, items): (Option<ObjectRef>, _)| {
            let attributes = match owner {
                Some(owner) => function_resource(&owner, resource),
                None => resource.iter().map(|(key, value)| text_pair(key, value)).collect(),
            };
            let scope = messages::Scope { name: "hearth".into(), version: env!("CARGO_PKG_VERSION").into() };
            let (resource, scoped) =
                (messages::Resource { attributes }, messages::ScopeGroup { scope, items });
            messages::ResourceGroup { resource, scoped }
        };
        messages::Export { groups: self.items.into_iter().map(group).collect() }.encode_to_vec()
    }

    fn add(&mut self, owner: Option<ObjectRef>, item: &impl Message) {
        let item = item.encode_to_vec();
        (self.count, self.bytes) = (self.count + 1, self.bytes + item.len());
        self.items.entry(owner).or_default().push(item);
    }
}

/// A function is a service of its own, in the place that hearth's attributes describe.
fn function_resource(owner: &ObjectRef, hearth: &BTreeMap<String, String>) -> Vec<KeyValue> {
    let mut own = Attributes::of(owner);
    own.add("service.name", owner.name.clone());
    own.add("service.namespace", owner.namespace.clone());
    let is_shared = |key: &str| !key.starts_with("service.") && own.0.iter().all(|(it, _)| *it != key);
    let shared = hearth.iter().filter(|(key, _)| is_shared(key)).map(|(key, value)| text_pair(key, value));
    let mut all = Vec::from_iter(shared);
    all.extend(key_values(own));
    all
}

fn text_pair(key: &str, text: &str) -> KeyValue {
    KeyValue { key: key.to_owned(), value: AnyValue { value: Some(Scalar::Text(text.to_owned())) } }
}

fn key_values(attributes: Attributes) -> Vec<KeyValue> {
    let pair = |(key, value): (&str, Value)| {
        let value = match value {
            Value::Text(text) => Scalar::Text(text.as_ref().to_owned()),
            Value::Number(number) => Scalar::Number(number),
            Value::Flag(flag) => Scalar::Flag(flag),
        };
        KeyValue { key: key.to_owned(), value: AnyValue { value: Some(value) } }
    };
    attributes.0.into_iter().map(pair).collect()
}

fn nanos(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos() as u64)
}
