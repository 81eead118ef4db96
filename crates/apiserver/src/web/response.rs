//! Building responses.

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use http::{HeaderValue, StatusCode, header};

use crate::status::ApiError;

/// Clients refuse responses with too many or too long headers.
const MOST_WARNINGS: usize = 32;
const LONGEST_WARNING: usize = 512;

pub fn json(code: StatusCode, body: impl Into<Body>, warnings: &[String]) -> Response {
    let mut response = (code, [(header::CONTENT_TYPE, "application/json")], body.into()).into_response();
    let (shown, left_out) = warnings.split_at(warnings.len().min(MOST_WARNINGS));
    let summary = (!left_out.is_empty()).then(|| format!("and {} more warnings", left_out.len()));
    for value in shown.iter().chain(&summary).filter_map(|text| warning(text)) {
        response.headers_mut().append(header::WARNING, value);
    }
    response
}

/// A `Status` that is about no object.
pub fn refusal(code: StatusCode, reason: &str, message: impl ToString) -> Response {
    let mut status = ApiError::bad_request(message.to_string()).to_status();
    (status["code"], status["reason"]) = (code.as_u16().into(), reason.into());
    json(code, status.to_string(), &[])
}

fn warning(text: &str) -> Option<HeaderValue> {
    let text: String =
        text.chars().take(LONGEST_WARNING).map(|c| if c.is_control() { ' ' } else { c }).collect();
    let quoted = text.replace('\\', r"\\").replace('"', r#"\""#);
    HeaderValue::from_bytes(format!("299 - \"{quoted}\"").as_bytes()).ok()
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        if self.code == StatusCode::INTERNAL_SERVER_ERROR {
            tracing::error!(error = %self, "an API request failed");
        }
        let mut response = json(self.code, self.to_status().to_string(), &self.warnings);
        if self.code == StatusCode::TOO_MANY_REQUESTS {
            response.headers_mut().insert(header::RETRY_AFTER, HeaderValue::from_static("1"));
        }
        response
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn warnings_are_quoted_and_their_number_is_bounded() {
        let response = json(StatusCode::OK, "{}", &vec!["a \"b\"\r\n\\".to_owned(); 40]);
        let headers: Vec<_> = response.headers().get_all(header::WARNING).iter().collect();
        assert_eq!(headers[0], r#"299 - "a \"b\"  \\""#);
        assert_eq!(headers[32..], [r#"299 - "and 8 more warnings""#]);
    }
}
