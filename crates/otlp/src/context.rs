//! What ties a span to its trace.

use std::fmt;
use std::num::{NonZeroU64, NonZeroU128};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TraceId(pub(crate) NonZeroU128);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SpanId(pub(crate) NonZeroU64);

/// One span's place in a trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Context {
    pub trace: TraceId,
    pub span: SpanId,
    pub is_sampled: bool,
}

impl TraceId {
    pub(crate) fn random() -> Self {
        Self(NonZeroU128::new(fastrand::u128(..)).unwrap_or(NonZeroU128::MIN))
    }

    pub(crate) fn parse(digits: &str) -> Option<Self> {
        NonZeroU128::new(hexadecimal(digits, 32)?).map(Self)
    }

    pub(crate) fn to_bytes(self) -> Vec<u8> {
        self.0.get().to_be_bytes().into()
    }
}

impl SpanId {
    pub fn random() -> Self {
        Self(NonZeroU64::new(fastrand::u64(..)).unwrap_or(NonZeroU64::MIN))
    }

    pub(crate) fn parse(digits: &str) -> Option<Self> {
        NonZeroU64::new(hexadecimal(digits, 16)?.try_into().ok()?).map(Self)
    }

    pub(crate) fn to_bytes(self) -> Vec<u8> {
        self.0.get().to_be_bytes().into()
    }
}

impl Context {
    /// A log line has only its request's id. With this one, it finds its span in any process, with no table.
    pub fn to_request_id(self) -> String {
        format!("{}-{}", self.trace, self.span)
    }

    pub(crate) fn of_request_id(id: &str) -> Option<Self> {
        let (trace, span) =
            id.split_once('-').filter(|(trace, span)| (trace.len(), span.len()) == (32, 16))?;
        Some(Self { trace: TraceId::parse(trace)?, span: SpanId::parse(span)?, is_sampled: true })
    }
}

/// Of at most so many digits, and with no sign.
pub fn hexadecimal(digits: &str, most: usize) -> Option<u128> {
    let is_plain = digits.len() <= most && digits.bytes().all(|digit| digit.is_ascii_hexdigit());
    u128::from_str_radix(digits, 16).ok().filter(|_| is_plain)
}

impl fmt::Display for TraceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

impl fmt::Display for SpanId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}
