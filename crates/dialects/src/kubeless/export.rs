//! `enable-build-step`: the image that a Function is also pushed as, and what its status says of that.

use std::collections::BTreeMap;

use hearth_model::{Digest, ImageReference, ObjectRef};
use serde_json::{Value, json};

use super::runner::AS_IT_IS;
use super::{Runner, Settings, Setup};
use crate::fission::RUNTIME_ANNOTATION;
use crate::fission::package_status::text;
use crate::kubernetes::cluster::pod_spec::items;
use crate::kubernetes::variables::Resolver;
use crate::kubernetes::{Configs, SECRETS, is_dns_subdomain};
use crate::status::{Reason, Report, Status, Truth, Verdict};

/// In each Function's namespace.
const CREDENTIALS: &str = "kubeless-registry-credentials";
/// Of the files in the image. Kubeless's runtimes run as this user.
pub const OWNER: u32 = 1000;

pub const IMAGE_PUSHED: &str = "ImagePushed";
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
    pull_secrets: Vec<String>,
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

    /// The Secrets that a push reads.
    pub fn logins(&self, function: &ObjectRef) -> Vec<ObjectRef> {
        let of_base = self.base.iter().flat_map(|base| &base.pull_secrets).filter(|name| !name.is_empty());
        let of_base = of_base.map(|name| ObjectRef::new(SECRETS, &function.namespace, name));
        of_base.chain([credentials(function)]).collect()
    }

    /// `homes` has `<registry>/<user or path>` for each login in the Function's [`credentials`].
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

impl Base {
    /// Of all that goes into the image of this name.
    pub fn key(&self, name: &ImageReference, artifact: Digest) -> Digest {
        let parts = json!([name.to_string(), self.image.to_string(), self.env, artifact.to_string()]);
        Digest::of(parts.to_string().as_bytes())
    }
}

fn base_of(setup: &Setup, settings: &Settings) -> Result<Base, Verdict> {
    if setup.runner.as_worker().is_some_and(|worker| worker.is_compiled) {
        return Err(failed(format!(
            "Kubeless's image for {} cannot run what hearth's own build makes; annotate the Function with \
             `{RUNTIME_ANNOTATION}: {AS_IT_IS}` to build it with the catalogue's images",
            setup.runtime
        )));
    }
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

/// The pull secrets in a Deployment, which need not be valid.
pub fn pull_secrets_of(deployment: &Value) -> Vec<String> {
    let listed = items(&deployment["spec"]["template"]["spec"]["imagePullSecrets"]);
    listed.filter_map(|it| it["name"].as_str()).map(str::to_owned).collect()
}

/// At least the [`Export::logins`] of a Function whose own Deployment has these pull secrets.
pub fn mentioned_logins(function: &ObjectRef, own: &[String], settings: &Settings) -> Vec<ObjectRef> {
    if !settings.enable_build_step {
        return Vec::new();
    }
    let releases = settings.catalogue.0.iter().flat_map(|entry| &entry.versions);
    let of_catalogue = releases.flat_map(|it| &it.image_pull_secrets).map(|it| &it.image_secret);
    let inherited = pull_secrets_of(&settings.deployment);
    let names = own.iter().chain(&inherited).chain(of_catalogue).filter(|name| is_dns_subdomain(name));
    let secrets = names.map(|name| ObjectRef::new(SECRETS, &function.namespace, name));
    secrets.chain([credentials(function)]).collect()
}

impl Pushed {
    pub fn of(status: &Status) -> Option<Self> {
        Some(Self { image: text(status, IMAGE).to_owned(), key: text(status, PUSHED_BY).parse().ok()? })
    }
}

pub fn pushing(name: &ImageReference) -> Verdict {
    Verdict::new(Reason::Pushing, format!("pushing {name}"))
}

/// `code` says why there is none yet.
pub fn unbuilt(code: &Verdict) -> Verdict {
    match code.status {
        Truth::False => failed("there is no code to push; the condition CodeReady says why"),
        _ => Verdict::new(Reason::BuildPending, "the image is pushed once the code is ready"),
    }
}

pub fn failed(cause: impl Into<String>) -> Verdict {
    Verdict::new(Reason::PushFailed, cause)
}

/// `None` if no image is wanted. The last one that was pushed stays in the status until there is another.
pub fn add_outcome(report: &mut Report, outcome: Option<Result<Pushed, Verdict>>) {
    if let Some(Ok(Pushed { image, key })) = &outcome {
        report.fields.extend([(IMAGE, image.as_str().into()), (PUSHED_BY, String::from(*key).into())]);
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
        let export = Export { tag: Export::tag("code", "deps"), base: Err(failed("")), verifies_tls: true };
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
