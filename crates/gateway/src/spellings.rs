//! What the server behind the gateway may take a path for.
//!
//! Servers differ in which of these steps they take, how often, and in what order. So every order is tried.

use std::borrow::Cow;

use hearth_model::Reason;
use percent_encoding::percent_decode_str;

const MAX_READINGS: usize = 64;
const MAX_BYTES: usize = 256 << 10;

const STEPS: [fn(&str) -> String; 7] = [
    |path| decoded(path).into_owned(),
    |path| path.replace('\\', "/"),
    without_parameters,
    with_single_slashes,
    without_dots,
    without_authority,
    without_tail,
];

/// Each with its escapes undone, as routes are matched. There are none for a path that can be read in
/// one way only, and one that can be read in too many is a bad request.
pub fn readings(written: &str) -> Result<Vec<String>, Reason> {
    let bytes = written.as_bytes();
    let is_odd = |(index, byte): (usize, &u8)| match byte {
        b'%' | b'\\' | b';' => true,
        b'/' => matches!(bytes.get(index + 1), Some(b'/' | b'.')),
        _ => !byte.is_ascii(),
    };
    if !bytes.iter().enumerate().any(is_odd) {
        return Ok(Vec::new());
    }
    let (mut all, mut size, mut done) = (vec![written.to_owned()], written.len(), 0);
    while let Some(path) = all.get(done) {
        for next in STEPS.map(|step| step(path)) {
            if !all.contains(&next) {
                size += next.len();
                all.push(next);
            }
        }
        if all.len() > MAX_READINGS || size > MAX_BYTES {
            return Err(Reason::BadRequest);
        }
        done += 1;
    }
    // To many routers an escaped slash is part of a segment.
    all.push(written.replace("%2F", "%252F").replace("%2f", "%252f"));
    let mut all = Vec::from_iter(all.iter().map(|path| decoded(path).into_owned()));
    all.sort();
    all.dedup();
    Ok(all)
}

/// Whether some server could take the path for one of `reserved`, or for what is beneath it.
pub fn names_any(written: &str, reserved: &[String]) -> Result<bool, Reason> {
    let names = |path: &str, reserved: &String| {
        path.split_at_checked(reserved.len()).is_some_and(|(start, rest)| {
            start.eq_ignore_ascii_case(reserved) && matches!(rest.as_bytes(), [] | [b'/' | b'.', ..])
        })
    };
    let names_one = |path: &str| reserved.iter().any(|it| names(path, it));
    Ok(!reserved.is_empty() && (names_one(written) || readings(written)?.iter().any(|it| names_one(it))))
}

fn decoded(path: &str) -> Cow<'_, str> {
    percent_decode_str(path).decode_utf8_lossy()
}

/// As servlet containers read `/a;b/c`.
fn without_parameters(path: &str) -> String {
    Vec::from_iter(path.split('/').map(|it| it.split_once(';').map_or(it, |(name, _)| name))).join("/")
}

fn with_single_slashes(path: &str) -> String {
    let mut last = None;
    path.chars().filter(|it| last.replace(*it) != Some('/') || *it != '/').collect()
}

/// As a browser's URL parser does, to which `%2e` is a dot.
fn without_dots(path: &str) -> String {
    let is_any = |segment: &str, forms: &[&str]| forms.iter().any(|it| segment.eq_ignore_ascii_case(it));
    let (mut kept, mut ends_in_dots) = (Vec::new(), false);
    for segment in path.split('/').skip(1) {
        let goes_up = is_any(segment, &["..", ".%2e", "%2e.", "%2e%2e"]);
        ends_in_dots = goes_up || is_any(segment, &[".", "%2e"]);
        if goes_up {
            kept.pop();
        } else if !ends_in_dots {
            kept.push(segment);
        }
    }
    kept.extend(ends_in_dots.then_some(""));
    format!("/{}", kept.join("/"))
}

/// To a URL parser, `//a/b` is the path `/b` of the host `a`.
fn without_authority(path: &str) -> String {
    let Some(rest) = path.strip_prefix("//") else { return path.to_owned() };
    format!("/{}", rest.trim_start_matches('/').split_once('/').map_or("", |(_, path)| path))
}

/// What is left of a decoded path that is parsed once more, or handed to C.
fn without_tail(path: &str) -> String {
    path.split(['?', '#', '\0'])
        .next()
        .unwrap_or_default()
        .trim_end()
        .replace(['\t', '\r', '\n', '\u{feff}'], "")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn every_kind_of_spelling_is_seen_through() {
        let reserved = ["/v2/admin".to_owned()];
        for path in [
            "/v2/admin",
            "/V2/Admin/",
            "/v2/admin.json",
            "/v2/%61dmin",
            "/v2%2fadmin",
            "/v2/%2561dmin",
            "/v2/%61dmin/%ff",
            "/v2//admin",
            "//host/v2/admin",
            "/v2\\admin",
            "/v2%5Cadmin",
            "/v2;a/admin;b",
            "/x/..;/v2/admin",
            "/x/%2e%2E/v2/./admin",
            "/x%2Fy/../v2/admin",
            "/x//../../v2/admin",
            "/v2/x//../admin",
            "/v2/admin%3Fx",
            "/v2/admin%00x",
            "/v2/ad%09min%20",
            "/v2/admin\u{a0}",
        ] {
            assert_eq!(names_any(path, &reserved), Ok(true), "{path}");
        }
        for path in ["/", "/v2/administer", "/x/v2/admin", "/v2/.admin", "/v2/%C3%A9%C3%A9%C3%A9", "/é/é/é/é"]
        {
            assert_eq!(names_any(path, &reserved), Ok(false), "{path}");
        }
    }

    #[test]
    fn an_ordinary_path_has_no_other_reading_and_an_endless_one_is_refused() {
        assert_eq!(readings("/a/b.c/"), Ok(Vec::new()));
        assert_eq!(readings("/caf%C3%A9"), Ok(vec!["/café".to_owned()]));
        assert!(readings("/to/https%3A%2F%2Fa.example%2Fb%3Bc%2F..%2Fd%3Fq%3D%2520%23e").is_ok());
        let nested = |depth| readings(&format!("/%{}41", "25".repeat(depth)));
        assert!(nested(MAX_READINGS - 2).is_ok());
        assert_eq!(nested(MAX_READINGS - 1), Err(Reason::BadRequest));
    }

    proptest! {
        #[test]
        fn readings_are_paths_and_few(path in r"/(a|é|/|\.|;|\\|%2[5eEfF]|%5c|%3f|%ff|%){0,12}") {
            let all = readings(&path).unwrap_or_default();
            prop_assert!(all.len() <= MAX_READINGS + 1 && all.iter().all(|it| it.starts_with('/')));
        }
    }
}
