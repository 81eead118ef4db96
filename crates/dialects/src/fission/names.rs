//! The paths and URLs that Fission's clients and functions know.

use hearth_model::Digest;

pub(super) const INVOCATION_ROOT: &str = "/fission-function";

/// Where a function answers without a trigger. Never on the public side.
pub fn invocation_path(namespace: &str, name: &str) -> String {
    match namespace {
        "default" => format!("{INVOCATION_ROOT}/{name}"),
        _ => format!("{INVOCATION_ROOT}/{namespace}/{name}"),
    }
}

/// How a Package names an uploaded archive. Nothing ever connects to this address.
pub fn archive_url(digest: Digest) -> String {
    format!("http://storagesvc.fission/v1/archive?id={digest}")
}

/// `user:password` for the storage API. In a URL, it is the one credential that every release of the CLI
/// sends. The CLI also prints that URL, so this opens the archives alone and does not reveal the token.
pub fn storage_login(token: &str) -> String {
    format!("storage:{}", Digest::of(format!("hearth storage login\n{token}").as_bytes()))
}

/// The URL also says which build made the archive. Unlike an annotation or a status field, that
/// survives every client's reading and writing of the Package, and an export.
pub(super) fn built_archive_url(digest: Digest, build: Digest) -> String {
    format!("{}&build={build}", archive_url(digest))
}

pub(crate) struct StorageUrl {
    /// `None` if the id is not one of hearth's.
    pub archive: Option<Digest>,
    pub build: Option<Digest>,
}

/// Reads a URL of the storage service, in any namespace.
pub(crate) fn storage_url(url: &str) -> Option<StorageUrl> {
    let (host, query) = url.strip_prefix("http://")?.split_once("/v1/archive?id=")?;
    let host = host.strip_suffix(".svc.cluster.local").or(host.strip_suffix(".svc")).unwrap_or(host);
    let (service, namespace) = host.split_once('.').unwrap_or((host, ""));
    let (id, build) = query.split_once("&build=").unwrap_or((query, ""));
    (service == "storagesvc" && !namespace.contains(['.', '/']))
        .then(|| StorageUrl { archive: id.parse().ok(), build: build.parse().ok() })
}
