//! Keeps users' text from changing the shape of a URL.

use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, utf8_percent_encode};

const SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
const PRINTED_PATH: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'#').add(b'<').add(b'>').add(b'`');
const TARGET: &AsciiSet = &PRINTED_PATH.add(b'{').add(b'}').add(b'\\').add(b'^').add(b'|');

/// One path segment or query value.
pub fn segment(text: &str) -> String {
    utf8_percent_encode(text, SEGMENT).to_string()
}

/// A path and query as a user typed them: `/`, `?` and escapes keep their meaning.
pub fn target(text: &str) -> String {
    utf8_percent_encode(text, TARGET).to_string()
}

/// A route's path, with its `{parameters}` left for the reader to fill in.
pub fn route(text: &str) -> String {
    utf8_percent_encode(text, PRINTED_PATH).to_string()
}

/// The listener at `base`, as one who knows it by the name `host` would write it.
pub fn at_host(base: &str, host: &str) -> String {
    let base = base.parse::<http::Uri>().unwrap_or_default();
    match (base.scheme_str().unwrap_or("http"), base.port_u16()) {
        (scheme, None) | (scheme @ "http", Some(80)) | (scheme @ "https", Some(443)) => {
            format!("{scheme}://{host}")
        }
        (scheme, Some(port)) => format!("{scheme}://{host}:{port}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text() {
        assert_eq!(segment("a/b?c#d é"), "a%2Fb%3Fc%23d%20%C3%A9");
        assert_eq!(target("/a b/%41?q=#1&r=\n"), "/a%20b/%41?q=%231&r=%0A");
        assert_eq!(route("/my users/{id}"), "/my%20users/{id}");
    }
}
