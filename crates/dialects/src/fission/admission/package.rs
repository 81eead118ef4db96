use hearth_model::Digest;
use serde_json::Value;

use super::check_reference;
use crate::fission::kinds::package::{Archive, Checksum, PackageSpec, SPEC};
use crate::fission::names::archive_of_url;
use crate::fission::{MAX_LITERAL_BYTES, Package};
use crate::kubernetes::decode_base64;
use crate::review::Review;

const SUM: &str = "spec.deployment.checksum.sum";

pub(super) fn check(object: &mut Value, review: &mut Review) -> Option<Package> {
    let PackageSpec { environment, source, deployment } = review.read_spec(object, SPEC)?;
    check_reference(&environment, "spec.environment", review);
    match (source.is_empty(), deployment.is_empty()) {
        (true, false) => {}
        (false, false) => review.warn("spec.source", "is not built: spec.deployment is what runs"),
        (true, true) => {
            review.refuse("spec.deployment", "needs a literal or a url");
            return None;
        }
        (false, true) => {
            review.refuse(
                "spec.source",
                "needs a build, and hearth does not build packages; give the code, with its dependencies, \
                 as spec.deployment",
            );
            return None;
        }
    }
    if !["", "literal", "url"].contains(&deployment.kind.as_str()) {
        review.refuse("spec.deployment.type", "must be literal or url");
    }
    let sum = check_sum(&deployment.checksum, review);
    let is_literal = !deployment.literal.is_empty();
    let artifact = if is_literal {
        check_literal(&deployment, sum, review)
    } else {
        check_url(&deployment, sum, review)
    };
    Some(Package { environment, artifact: artifact?, is_literal })
}

fn check_sum(checksum: &Checksum, review: &mut Review) -> Option<Digest> {
    if !["", "sha256"].contains(&checksum.kind.as_str()) {
        review.refuse("spec.deployment.checksum.type", "must be sha256");
    }
    if checksum.sum.is_empty() {
        return None;
    }
    checksum.sum.parse().map_err(|error| review.refuse(SUM, error)).ok()
}

fn check_literal(archive: &Archive, sum: Option<Digest>, review: &mut Review) -> Option<Digest> {
    let field = "spec.deployment.literal";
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
        review.warn("spec.deployment.url", "has no effect beside a literal");
    }
    let digest = Digest::of(&code);
    // Upstream never checks a literal, so manifests that work there may carry an outdated sum.
    if sum.is_some_and(|sum| sum != digest) {
        review.warn(SUM, format_args!("is not the literal's checksum, {digest}; the literal is used anyway"));
    }
    Some(digest)
}

fn check_url(archive: &Archive, sum: Option<Digest>, review: &mut Review) -> Option<Digest> {
    let Some(digest) = archive_of_url(&archive.url) else {
        let cause = match archive.url.starts_with("archive://") {
            true => "names an ArchiveUploadSpec, which only a client can resolve",
            false => "is not an archive uploaded to hearth, and hearth fetches no others",
        };
        review.refuse("spec.deployment.url", format_args!("{cause}; use `hearth deploy`, or a literal"));
        return None;
    };
    // An upload's id is its checksum.
    if sum.is_some_and(|sum| sum != digest) {
        review.refuse(SUM, format_args!("does not match the archive, whose checksum is {digest}"));
    }
    Some(digest)
}
