//! `enable-build-step`: the image that a Function is also pushed as, and what its status says of that.

use std::collections::BTreeMap;

use hearth_model::{Digest, ImageReference, ObjectRef};

use super::{Runner, Settings, Setup};
use crate::fission::package_status::text;
use crate::kubernetes::variables::Resolver;
use crate::kubernetes::{Configs, SECRETS};
use crate::status::{Reason, Report, Status, Verdict};

/// In each Function's namespace.
pub const CREDENTIALS: &str = "kubeless-registry-credentials";
/// Of the files in the image. Kubeless's runtimes run as this user.
pub const OWNER: u32 = 1000;

const IMAGE_PUSHED: &str = "ImagePushed";
const IMAGE: &str = "image";
const PUSHED_BY: &str = "pushedBy";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Export {
    tag: Digest,
    pub base: Result<Base, Verdict>,
    pub verifies_tls: bool,
}

/// The catalogue's image of the phase `runtime`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Base {
    pub image: ImageReference,
    /// Those that Kubeless adds. The user's may come from Secrets, and stay out.
    pub env: BTreeMap<String, String>,
    pub pull_secrets: Vec<String>,
}

/// An image in a registry, by its tag and its digest, and the key of what went into it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pushed {
    pub image: String,
    pub key: Digest,
}

impl Export {
    /// Kubeless's, from the fields as they are written.
    pub(super) fn tag(function: &str, deps: &str) -> Digest {
        Digest::of([function, deps].concat().as_bytes())
    }

    pub(super) fn new(tag: Digest, setup: &Setup, settings: &Settings) -> Self {
        Self { tag, base: base_of(setup, settings), verifies_tls: settings.registry_tls_verify }
    }

    /// `homes` has `<registry>/<user or path>` for each login among the [`CREDENTIALS`].
    pub fn name(&self, function: &ObjectRef, homes: &[String]) -> Result<ImageReference, Verdict> {
        let secret = credentials(function);
        let [home] = homes else {
            return Err(failed(format!(
                "Secret {secret} has logins for {} registries; keep one",
                homes.len()
            )));
        };
        // The first part of a name is a registry only if it looks like a host.
        let is_of_home = |name: &ImageReference| home.starts_with(&format!("{}/", name.registry()));
        let name =
            ImageReference::parse(&format!("{home}/{}:{}", function.name, self.tag)).ok().filter(is_of_home);
        name.ok_or_else(|| {
            failed(format!(
                "the server and the user name in Secret {secret} make no image's name; write the server with a \
                 path, such as registry.example.com/team"
            ))
        })
    }
}

fn base_of(setup: &Setup, settings: &Settings) -> Result<Base, Verdict> {
    let release =
        settings.catalogue.find(&setup.runtime).and_then(|(entry, version)| entry.release(&version));
    let found = release.and_then(|release| {
        let phase = release.phase("runtime")?;
        Some((ImageReference::parse(&phase.image).ok()?, phase, release))
    });
    let (image, phase, release) = found.ok_or_else(|| {
        failed(format!(
            "the catalogue has no image of phase runtime for {} to put the code in; add one to runtime-images in \
             kubeless-config",
            setup.runtime
        ))
    })?;
    let mut variables = setup.added_variables();
    if !matches!(setup.runner, Runner::Phases(_)) {
        variables.extend(phase.variables());
    }
    let no_configs = Configs::new();
    let mut resolver = Resolver::new(&no_configs, "", None);
    variables.iter().try_for_each(|variable| resolver.define(variable))?;
    let of_catalogue = release.image_pull_secrets.iter().map(|it| &it.image_secret);
    let of_pod = setup.pod.image_pull_secrets.iter().map(|it| &it.name);
    Ok(Base {
        image,
        env: resolver.finish().into_iter().map(|(name, value)| (name, value.0)).collect(),
        pull_secrets: of_pod.chain(of_catalogue).cloned().collect(),
    })
}

pub fn credentials(function: &ObjectRef) -> ObjectRef {
    ObjectRef::new(SECRETS, &function.namespace, CREDENTIALS)
}

impl Pushed {
    pub fn of(status: &Status) -> Option<Self> {
        Some(Self { image: text(status, IMAGE).to_owned(), key: text(status, PUSHED_BY).parse().ok()? })
    }
}

pub fn pushing(name: &ImageReference) -> Verdict {
    Verdict::new(Reason::Pushing, format!("pushing {name}"))
}

pub fn unbuilt() -> Verdict {
    Verdict::new(Reason::BuildPending, "the image is pushed once the code is ready")
}

pub fn failed(cause: impl Into<String>) -> Verdict {
    Verdict::new(Reason::PushFailed, cause)
}

/// `None` if no image is wanted.
pub fn add_outcome(report: &mut Report, outcome: Option<Result<Pushed, Verdict>>, stored: &Status) {
    let pushed = outcome.clone().and_then(Result::ok);
    if pushed.is_some() || stored.fields.contains_key(IMAGE) {
        let (image, key) = pushed.map(|it| (it.image, String::from(it.key))).unwrap_or_default();
        report.fields.extend([(IMAGE, image.into()), (PUSHED_BY, key.into())]);
    }
    let verdict =
        outcome.map(|it| it.map_or_else(|obstacle| obstacle, |it| Verdict::new(Reason::Pushed, it.image)));
    report.conditions.extend(verdict.map(|verdict| (IMAGE_PUSHED, verdict)));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_image_is_named_after_the_one_login_and_the_function() {
        let export = Export { tag: Export::tag("code", "deps"), base: Err(unbuilt()), verifies_tls: true };
        let name = |homes: &[&str]| {
            let homes = Vec::from_iter(homes.iter().map(|it| it.to_string()));
            export.name(&ObjectRef::new("functions", "team", "hello"), &homes).map(String::from).ok()
        };
        let tag = Digest::of(b"codedeps");
        assert_eq!(name(&["docker.io/ada"]), Some(format!("docker.io/ada/hello:{tag}")));
        for homes in [&["a.io/ada", "b.io/ada"][..], &["a.io/_json_key"], &["registry/ada"]] {
            assert_eq!(name(homes), None, "{homes:?}");
        }
    }
}
