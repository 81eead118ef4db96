//! Which of the operator's calls are open to a token. Pure. Whatever is not named here is refused.

use axum::http::Method;
use hearth_model::ImageReference;

/// No registry has this name. Beneath it each namespace has a folder for the images that it imports.
const OWN_REGISTRY: &str = "hearth.local";

/// What remains to be done with a call that is open.
#[derive(Debug, PartialEq, Eq)]
pub enum Call {
    Pass,
    ListTargets,
    ListImages,
    Pull,
    Import,
    Download,
}

/// `namespace` is the token's, if it has one. The error says why not.
pub fn judge(namespace: Option<&str>, method: &Method, path: &str) -> Result<Call, String> {
    let segments = Vec::from_iter(path.split('/').skip(1));
    let is_read = method == Method::GET;
    let confined = |own| format!("this token is confined to namespace {own}");
    let narrowed = match segments[..] {
        // A name needs no escape, so one that has any is not the token's.
        ["hearth", "v1", "logs", _, of, _] | ["hearth", "v1", "triggers", _, of, _, _] => {
            return namespace.filter(|own| *own != of).map_or(Ok(Call::Pass), |own| Err(confined(own)));
        }
        ["v1", "archive"] if method == Method::POST => Some(Call::Pass),
        ["v1", "archive"] => is_read.then_some(Call::Download),
        ["hearth", "v1", "targets"] => is_read.then_some(Call::ListTargets),
        ["hearth", "v1", "images"] => is_read.then_some(Call::ListImages),
        ["hearth", "v1", "images", "pull"] => Some(Call::Pull),
        ["hearth", "v1", "images", "import"] => Some(Call::Import),
        ["hearth", "v1", "images", "prune"] | ["hearth", "v1", "metrics" | "series", ..] => None,
        _ => return Err("no token may do this; run it on the server".into()),
    };
    let Some(own) = namespace else { return Ok(Call::Pass) };
    narrowed.ok_or_else(|| confined(own) + ", and this concerns all of them")
}

/// The namespace whose folder holds the image.
pub fn holder(image: &ImageReference) -> Option<&str> {
    let (namespace, _) = image.repository().split_once('/')?;
    (image.registry() == OWN_REGISTRY).then_some(namespace)
}

pub fn how_to_import(namespace: &str) -> String {
    format!("`hearth image import FILE --name {OWN_REGISTRY}/{namespace}/NAME:TAG`")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_call_is_open_to_these_tokens() {
        for (call, expected) in [
            ("GET /hearth/v1/logs/functions.fission.io/own/f", [true, true]),
            ("GET /hearth/v1/logs/functions.fission.io/other/own", [false, true]),
            ("GET /hearth/v1/logs/r/own/../other/f", [false, false]),
            ("POST /hearth/v1/triggers/r/own/t/fire", [true, true]),
            ("POST /hearth/v1/triggers/r/own%2F../t/fire", [false, true]),
            ("HEAD /hearth/v1/targets", [false, true]),
            ("GET /hearth/v1/series/targets", [false, true]),
            ("POST /hearth/v1/images/prune", [false, true]),
            ("DELETE /v1/archive", [false, true]),
            ("GET /hearth/v1/something-new", [false, false]),
        ] {
            let (method, path) = call.split_once(' ').unwrap();
            let is_open = |namespace| judge(namespace, &method.parse().unwrap(), path).is_ok();
            assert_eq!([Some("own"), None].map(is_open), expected, "{call}");
        }
    }
}
