//! A finished span, as it waits to be sent.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;
use std::time::SystemTime;

use hearth_model::ObjectRef;

use crate::context::{SpanId, TraceId};

/// Callers choose some of the texts, and the queue is bounded by a count.
const MAX_TEXT_BYTES: usize = 512;

#[derive(Debug)]
pub struct Span {
    pub trace: TraceId,
    pub id: SpanId,
    pub parent: Option<SpanId>,
    /// The caller's `tracestate`.
    pub state: Option<Arc<str>>,
    pub name: Cow<'static, str>,
    pub kind: Kind,
    pub time: Range<SystemTime>,
    pub attributes: Attributes,
    /// What went wrong, if anything did. It may be empty.
    pub error: Option<String>,
}

/// With OTLP's numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Internal = 1,
    Server = 2,
    Client = 3,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value {
    Text(Arc<str>),
    Number(i64),
    Flag(bool),
}

#[derive(Clone, Debug, Default)]
pub struct Attributes(pub Vec<(&'static str, Value)>);

impl Attributes {
    /// Those that name a function, on its spans and on its log lines.
    pub fn of(target: &ObjectRef) -> Self {
        let mut attributes = Self(Vec::with_capacity(8));
        attributes.add("faas.name", target.name.clone());
        attributes.add("k8s.namespace.name", target.namespace.clone());
        attributes.add("hearth.resource", target.resource.clone());
        attributes
    }

    pub fn add(&mut self, key: &'static str, value: impl Into<Value>) {
        self.0.push((key, value.into()));
    }

    pub fn add_any(&mut self, key: &'static str, value: Option<impl Into<Value>>) {
        self.0.extend(value.map(|value| (key, value.into())));
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text[..text.floor_char_boundary(MAX_TEXT_BYTES)].into())
    }
}

impl From<Arc<str>> for Value {
    fn from(text: Arc<str>) -> Self {
        Self::Text(text)
    }
}

impl From<u16> for Value {
    fn from(number: u16) -> Self {
        Self::Number(number.into())
    }
}

impl From<bool> for Value {
    fn from(flag: bool) -> Self {
        Self::Flag(flag)
    }
}
