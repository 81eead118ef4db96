//! A reply that is the receiver's own. It is all in one header, as a reply to HEAD has no body.

use bytes::Bytes;
use hearth_model::{Failure, Reason};
use http::{HeaderMap, HeaderValue, Response, StatusCode};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode, utf8_percent_encode};

use super::{HEADER, Refusal};

const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');
/// Even with every byte escaped, it fits in a reply's head.
const MAX_DETAIL: usize = 32 << 10;

#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    Refused(Refusal),
    Failed(Failure),
}

impl Verdict {
    pub fn into_reply(self) -> Response<Bytes> {
        let value = match self {
            Self::Refused(Refusal::Full) => "full".to_owned(),
            Self::Refused(Refusal::Draining) => "draining".to_owned(),
            Self::Refused(Refusal::Elsewhere | Refusal::Unreachable) => "elsewhere".to_owned(),
            Self::Failed(mut failure) => {
                failure.detail.truncate(failure.detail.floor_char_boundary(MAX_DETAIL));
                utf8_percent_encode(&serde_json::to_string(&failure).unwrap_or_default(), ESCAPED).to_string()
            }
        };
        let mut reply = Response::new(Bytes::new());
        *reply.status_mut() = StatusCode::MISDIRECTED_REQUEST;
        reply.headers_mut().insert(HEADER, HeaderValue::try_from(value).unwrap_or(HeaderValue::from(0)));
        reply
    }

    /// `None` for the workload's own reply.
    pub(crate) fn of(status: StatusCode, headers: &HeaderMap) -> Option<Self> {
        let value = (status == StatusCode::MISDIRECTED_REQUEST).then(|| headers.get(HEADER))??;
        Some(match value.as_bytes() {
            b"full" => Self::Refused(Refusal::Full),
            b"draining" => Self::Refused(Refusal::Draining),
            b"elsewhere" => Self::Refused(Refusal::Elsewhere),
            escaped => {
                let text = percent_decode(escaped).decode_utf8_lossy();
                // A later release may have more reasons.
                let unknown =
                    |_| Failure::new(Reason::ConnectionFailed, format!("the request failed: {text}"));
                Self::Failed(serde_json::from_str(&text).unwrap_or_else(unknown))
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_arrives_whatever_its_text() {
        let carried = |detail: &str| {
            let reply = Verdict::Failed(Failure::new(Reason::FunctionError, detail)).into_reply();
            Verdict::of(reply.status(), reply.headers()).unwrap()
        };
        let expected = |detail: &str| Verdict::Failed(Failure::new(Reason::FunctionError, detail));
        let odd = "100%41 \"é\"\r\n\0\x7f ";
        assert_eq!(carried(odd), expected(odd));
        assert_eq!(carried(&"€".repeat(MAX_DETAIL)), expected(&"€".repeat(MAX_DETAIL / 3)));
    }
}
