//! Trace context in HTTP headers. Baggage needs no code, as hearth adds none and its headers pass anyway.

use http::{HeaderMap, HeaderName, HeaderValue};

use crate::context::{Context, SpanId, TraceId, hexadecimal};

const TRACEPARENT: HeaderName = HeaderName::from_static("traceparent");
const TRACESTATE: HeaderName = HeaderName::from_static("tracestate");
const B3_SINGLE: HeaderName = HeaderName::from_static("b3");
const B3_TRACE: HeaderName = HeaderName::from_static("x-b3-traceid");
const B3_SPAN: HeaderName = HeaderName::from_static("x-b3-spanid");
const B3_PARENT: HeaderName = HeaderName::from_static("x-b3-parentspanid");
const B3_SAMPLED: HeaderName = HeaderName::from_static("x-b3-sampled");
const B3_FLAGS: HeaderName = HeaderName::from_static("x-b3-flags");
const JAEGER: HeaderName = HeaderName::from_static("uber-trace-id");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Propagator {
    TraceContext,
    B3,
    B3Multi,
    Jaeger,
}

/// What a caller says. In B3 it may give either part alone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Incoming {
    pub parent: Option<(TraceId, SpanId)>,
    pub is_sampled: Option<bool>,
}

/// Of those that find a parent, the last wins.
pub fn extract(propagators: &[Propagator], headers: &HeaderMap) -> Incoming {
    let found = propagators.iter().filter_map(|propagator| match propagator {
        Propagator::TraceContext => trace_context(headers),
        Propagator::B3 | Propagator::B3Multi => b3(headers).or_else(|| b3_multi(headers)),
        Propagator::Jaeger => jaeger(headers),
    });
    found.max_by_key(|it| it.parent.is_some()).unwrap_or_default()
}

/// Replaces the caller's context.
pub fn inject(propagators: &[Propagator], context: Context, headers: &mut HeaderMap) {
    let (Context { trace, span, .. }, flag) = (context, u8::from(context.is_sampled));
    // Readers of B3 take either form, so the caller's must not stay in the other.
    if propagators.iter().any(|it| matches!(it, Propagator::B3 | Propagator::B3Multi)) {
        [B3_SINGLE, B3_TRACE, B3_SPAN, B3_PARENT, B3_SAMPLED, B3_FLAGS]
            .iter()
            .for_each(|it| _ = headers.remove(it));
    }
    if propagators.contains(&Propagator::TraceContext) && trace_state(headers, trace).is_none() {
        headers.remove(TRACESTATE);
    }
    let mut set = |name, text: String| _ = HeaderValue::try_from(text).map(|it| headers.try_insert(name, it));
    for propagator in propagators {
        match propagator {
            Propagator::TraceContext => set(TRACEPARENT, format!("00-{trace}-{span}-0{flag}")),
            Propagator::B3 => set(B3_SINGLE, format!("{trace}-{span}-{flag}")),
            Propagator::B3Multi => {
                set(B3_TRACE, trace.to_string());
                set(B3_SPAN, span.to_string());
                set(B3_SAMPLED, flag.to_string());
            }
            Propagator::Jaeger => set(JAEGER, format!("{trace}:{span}:0:{flag}")),
        }
    }
}

/// The caller's `tracestate`, if it is about this trace.
pub fn trace_state(headers: &HeaderMap, trace: TraceId) -> Option<String> {
    headers.get(TRACESTATE)?;
    trace_context(headers)?.parent.filter(|(its, _)| *its == trace)?;
    let parts = headers.get_all(TRACESTATE).iter().filter_map(|part| part.to_str().ok());
    Some(Vec::from_iter(parts).join(","))
}

fn text(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

fn ids(trace: &str, span: &str) -> Option<(TraceId, SpanId)> {
    TraceId::parse(trace).zip(SpanId::parse(span))
}

fn trace_context(headers: &HeaderMap) -> Option<Incoming> {
    let mut fields = text(headers, TRACEPARENT)?.split('-');
    let mut field = |length| {
        fields.next().filter(|it| it.len() == length && !it.bytes().any(|it| it.is_ascii_uppercase()))
    };
    let (version, parent) = (hexadecimal(field(2)?, 2)?, ids(field(32)?, field(16)?)?);
    let is_sampled = hexadecimal(field(2)?, 2)? & 1 == 1;
    // A later version may have more fields.
    let is_valid = version != 0xff
        && (version != 0 || fields.next().is_none())
        && headers.get_all(TRACEPARENT).iter().count() == 1;
    is_valid.then_some(Incoming { parent: Some(parent), is_sampled: Some(is_sampled) })
}

fn b3(headers: &HeaderMap) -> Option<Incoming> {
    let mut fields = text(headers, B3_SINGLE)?.split('-');
    Some(match (fields.next()?, fields.next()) {
        (decision, None) => Incoming { parent: None, is_sampled: Some(b3_decision(decision)?) },
        (trace, Some(span)) => {
            Incoming { parent: Some(ids(trace, span)?), is_sampled: fields.next().and_then(b3_decision) }
        }
    })
}

fn b3_multi(headers: &HeaderMap) -> Option<Incoming> {
    let parent = text(headers, B3_TRACE).and_then(|trace| ids(trace, text(headers, B3_SPAN)?));
    let is_sampled = match text(headers, B3_FLAGS) {
        Some("1") => Some(true),
        _ => text(headers, B3_SAMPLED).and_then(b3_decision),
    };
    Some(Incoming { parent, is_sampled }).filter(|it| *it != Incoming::default())
}

fn b3_decision(word: &str) -> Option<bool> {
    match word {
        "1" | "d" | "true" => Some(true),
        "0" | "false" => Some(false),
        _ => None,
    }
}

fn jaeger(headers: &HeaderMap) -> Option<Incoming> {
    let value = percent_encoding::percent_decode_str(text(headers, JAEGER)?).decode_utf8().ok()?;
    let mut fields = value.split(':');
    let parent = ids(fields.next()?, fields.next()?)?;
    // Sampled, or debug.
    let is_sampled = hexadecimal(fields.nth(1)?, 2)? & 3 != 0;
    Some(Incoming { parent: Some(parent), is_sampled: Some(is_sampled) })
}

#[cfg(test)]
mod tests {
    use super::Propagator::*;
    use super::*;

    const ALL: [Propagator; 4] = [TraceContext, B3, B3Multi, Jaeger];
    const TRACE: &str = "0000000000000000000000000000abc1";
    const SPAN: &str = "00000000000000d2";

    /// `T` and `S` stand for the ids.
    fn headers(lines: &str) -> HeaderMap {
        let lines = lines.replace('T', TRACE).replace('S', SPAN);
        let pairs = lines.split("; ").map(|line| line.split_once(": ").unwrap());
        pairs.map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect()
    }

    #[test]
    fn each_form_is_read() {
        for (lines, has_parent, is_sampled) in [
            ("traceparent: 00-T-S-03", true, Some(true)),
            ("traceparent: 01-T-S-00-more", true, Some(false)),
            ("b3: T-S-d-S", true, Some(true)),
            ("b3: 000000000000abc1-S", true, None),
            ("b3: 0", false, Some(false)),
            ("x-b3-traceid: T; x-b3-spanid: S; x-b3-flags: 1", true, Some(true)),
            ("x-b3-sampled: 0", false, Some(false)),
            ("uber-trace-id: abc1%3Ad2%3A0%3A1", true, Some(true)),
            ("traceparent: 00-T-S-01; b3: 0", true, Some(true)),
            ("b3: 1-2-1; uber-trace-id: T:S:0:0", true, Some(false)),
        ] {
            let parent = ids(TRACE, SPAN).filter(|_| has_parent);
            assert_eq!(extract(&ALL, &headers(lines)), Incoming { parent, is_sampled }, "{lines}");
        }
    }

    #[test]
    fn a_broken_context_is_none() {
        for lines in [
            "traceparent: 00-T-S",
            "traceparent: ff-T-S-01",
            "traceparent: 00-T-S-01-more",
            "traceparent: 00-T-0000000000000000-01",
            "traceparent: 00-T-+0000000000000d2-01",
            "traceparent: 00-T-00000000000000D2-01",
            "traceparent: 00-T-S-01; traceparent: 00-T-S-01",
            "b3: -",
            "b3: 0T-S",
            "x-b3-traceid: T",
            "uber-trace-id: T:S",
        ] {
            assert_eq!(extract(&ALL, &headers(lines)), Incoming::default(), "{lines}");
        }
    }

    #[test]
    fn what_is_written_replaces_all_that_would_contradict_it() {
        let (trace, span) = ids(TRACE, SPAN).unwrap();
        for (propagator, sent, expected) in [
            (TraceContext, "traceparent: bad; tracestate: a=1; b3: 1", "traceparent: 00-T-S-01; b3: 1"),
            (
                TraceContext,
                "traceparent: 00-T-S-00; tracestate: a=1",
                "traceparent: 00-T-S-01; tracestate: a=1",
            ),
            (B3, "x-b3-traceid: T; x-b3-parentspanid: S", "b3: T-S-1"),
            (B3Multi, "b3: 0", "x-b3-traceid: T; x-b3-spanid: S; x-b3-sampled: 1"),
            (Jaeger, "tracestate: a=1", "tracestate: a=1; uber-trace-id: T:S:0:1"),
        ] {
            let mut sent = headers(sent);
            inject(&[propagator], Context { trace, span, is_sampled: true }, &mut sent);
            assert_eq!(sent, headers(expected));
        }
    }
}
