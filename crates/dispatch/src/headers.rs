//! What every proxy does to headers, in both directions.

use http::header::{CONNECTION, PROXY_AUTHENTICATE, PROXY_AUTHORIZATION, TE, TRANSFER_ENCODING, UPGRADE};
use http::{HeaderMap, HeaderName};

static HOP_BY_HOP: [HeaderName; 6] =
    [CONNECTION, TE, TRANSFER_ENCODING, UPGRADE, PROXY_AUTHENTICATE, PROXY_AUTHORIZATION];

/// Removes what belongs to one connection only, and in the same pass whatever else is unwanted.
pub fn remove_hop_by_hop(headers: &mut HeaderMap, is_unwanted: impl Fn(&HeaderName) -> bool) {
    let names_others = headers.contains_key(CONNECTION);
    let goes = |name: &&HeaderName| {
        HOP_BY_HOP.contains(name)
            || matches!(name.as_str(), "keep-alive" | "proxy-connection")
            || is_unwanted(name)
            || (names_others && lists(headers, &CONNECTION, name.as_str()))
    };
    let names: Vec<_> = headers.keys().filter(goes).cloned().collect();
    names.into_iter().for_each(|name| _ = headers.remove(name));
}

/// The members of a header that is a list.
pub fn members<'a>(headers: &'a HeaderMap, name: &HeaderName) -> impl Iterator<Item = &'a [u8]> + use<'a> {
    let parts = headers.get_all(name).into_iter().flat_map(|value| value.as_bytes().split(|it| *it == b','));
    parts.map(<[u8]>::trim_ascii).filter(|member| !member.is_empty())
}

/// Whether a header that is a list has this member.
pub fn lists(headers: &HeaderMap, name: &HeaderName, wanted: &str) -> bool {
    members(headers, name).any(|member| member.eq_ignore_ascii_case(wanted.as_bytes()))
}
