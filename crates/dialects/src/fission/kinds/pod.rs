//! The volumes that Fission adds to a pod whose images are run.

pub(crate) use crate::kubernetes::containers::check::Provided;

/// By the names under which other containers may mount them too.
pub(crate) const CODE_VOLUME: &str = "userfunc";
pub(crate) const SECRETS_VOLUME: &str = "secrets";
pub(crate) const CONFIGS_VOLUME: &str = "configmaps";
pub(crate) const IDENTITY_VOLUME: &str = "podinfo";
pub(crate) const BUILD_VOLUME: &str = "packages";

pub(crate) const OF_RUNTIME: Provided = &[
    (CODE_VOLUME, "/userfunc"),
    (SECRETS_VOLUME, "/secrets"),
    (CONFIGS_VOLUME, "/configs"),
    (IDENTITY_VOLUME, "/etc/podinfo"),
];
pub(crate) const OF_BUILDER: Provided = &[(BUILD_VOLUME, "/packages"), (CONFIGS_VOLUME, "/configs")];
