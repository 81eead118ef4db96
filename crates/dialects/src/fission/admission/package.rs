use hearth_model::{Digest, Sensitive};
use serde_json::Value;

use super::builder::check_command;
use super::check_reference;
use super::function::check_mount;
use crate::archive::is_web_url;
use crate::fission::kinds::package::{ArchiveSpec, Checksum, PackageSpec, SPEC};
use crate::fission::names::{StorageUrl, storage_url};
use crate::fission::{Archive, MAX_LITERAL_BYTES, PACKAGES, Package};
use crate::kubernetes::{Metadata, decode_base64};
use crate::review::Review;

pub(super) fn check(object: &mut Value, old: Option<&Value>, review: &mut Review) -> Option<Package> {
    let spec: PackageSpec = review.read_spec(object, SPEC)?;
    let PackageSpec { environment, source, deployment, buildcmd, configmaps } = spec;
    check_reference(&environment, "spec.environment", review);
    check_command(&buildcmd, "spec.buildcmd", review);
    if source.is_empty() && deployment.is_empty() {
        review.refuse("spec.deployment", "needs a literal or a url, unless spec.source has one to build");
        return None;
    }
    for (field, is_set) in
        [("spec.buildcmd", !buildcmd.is_empty()), ("spec.configmaps", !configmaps.is_empty())]
    {
        if is_set && source.is_empty() {
            review.warn(field, "has no effect without a spec.source to build");
        }
    }
    // A manifest has no deployment, and applying it again is not meant to take the built one away.
    if let Some(built) = old.map(|old| &old["spec"]["deployment"])
        && deployment.is_empty()
        && built["url"].as_str().and_then(build_of).is_some()
    {
        object["spec"]["deployment"] = built.clone();
    }

    let is_usable = |archive: &ArchiveSpec| !archive.is_empty() && !is_in_foreign_storage(archive);
    let package = Package {
        environment,
        built_by: build_of(&deployment.url).filter(|_| deployment.literal.is_empty() && is_usable(&source)),
        source: check_archive(&source, "spec.source", is_usable(&deployment), review),
        deployment: check_archive(&deployment, "spec.deployment", is_usable(&source), review),
        buildcmd,
        configmaps,
    };
    for (index, (config, mount)) in package.mounts(&Metadata::of(PACKAGES, object).name).enumerate() {
        check_mount(mount, &config, &format!("spec.configmaps[{index}]"), review);
    }
    Some(package)
}

fn build_of(url: &str) -> Option<Digest> {
    storage_url(url)?.build
}

/// As in an export from a cluster that runs Fission.
fn is_in_foreign_storage(archive: &ArchiveSpec) -> bool {
    archive.literal.is_empty() && storage_url(&archive.url).is_some_and(|url| url.archive.is_none())
}

/// `is_optional` says that the Package's other archive can stand in for it.
fn check_archive(
    archive: &ArchiveSpec,
    path: &str,
    is_optional: bool,
    review: &mut Review,
) -> Option<Archive> {
    if archive.is_empty() {
        return None;
    }
    if !["", "literal", "url"].contains(&archive.kind.as_str()) {
        review.refuse(format_args!("{path}.type"), "must be literal or url");
    }
    let sum = check_sum(&archive.checksum, path, review);
    if !archive.literal.is_empty() {
        return check_literal(archive, sum, path, review).map(Archive::Literal);
    }
    let field = format!("{path}.url");
    const FOREIGN: &str = "names an archive in the storage of another Fission";
    match storage_url(&archive.url) {
        // An upload's id is its checksum.
        Some(StorageUrl { archive: Some(digest), .. }) if sum.is_some_and(|sum| sum != digest) => review.refuse(
            format_args!("{path}.checksum.sum"),
            format_args!("does not match the archive, whose checksum is {digest}"),
        ),
        Some(StorageUrl { archive: Some(digest), .. }) => return Some(Archive::Stored(digest)),
        Some(_) if is_optional => review.warn(field, format_args!("{FOREIGN}, so the other archive is used")),
        Some(_) => review.refuse(
            field,
            format_args!("{FOREIGN}; download it there with `fission pkg getsrc` or `getdeploy`, and upload it"),
        ),
        None if archive.url.starts_with("archive://") => review.refuse(
            field,
            "names an ArchiveUploadSpec, which only a client can resolve; use `hearth apply` on the spec folder",
        ),
        None if is_web_url(&archive.url) => {
            return Some(Archive::Remote { url: Sensitive(archive.url.clone()), sum });
        }
        None => review.refuse(field, "must be an http:// or https:// URL"),
    }
    None
}

fn check_sum(checksum: &Checksum, path: &str, review: &mut Review) -> Option<Digest> {
    if !["", "sha256"].contains(&checksum.kind.as_str()) {
        review.refuse(format_args!("{path}.checksum.type"), "must be sha256");
    }
    if checksum.sum.is_empty() {
        return None;
    }
    checksum.sum.parse().map_err(|error| review.refuse(format_args!("{path}.checksum.sum"), error)).ok()
}

fn check_literal(
    archive: &ArchiveSpec,
    sum: Option<Digest>,
    path: &str,
    review: &mut Review,
) -> Option<Digest> {
    let field = format!("{path}.literal");
    let Some(code) = decode_base64(&archive.literal) else {
        review.refuse(field, "must be base64");
        return None;
    };
    if code.len() > MAX_LITERAL_BYTES {
        let size = code.len();
        review.refuse(
            field,
            format_args!("has {size} bytes and the limit is {MAX_LITERAL_BYTES}; upload the archive"),
        );
    }
    if !archive.url.is_empty() {
        review.warn(format_args!("{path}.url"), "has no effect beside a literal");
    }
    let digest = Digest::of(&code);
    // Upstream never checks a literal, so manifests that work there may carry an outdated sum.
    if sum.is_some_and(|sum| sum != digest) {
        review.warn(
            format_args!("{path}.checksum.sum"),
            format_args!("is not the literal's checksum, {digest}; the literal is used anyway"),
        );
    }
    Some(digest)
}
