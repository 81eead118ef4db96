//! Follows a Function's references to the version that its spec asks for.

use std::collections::HashMap;
use std::sync::Arc;

use hearth_dialects::fission::{Environment, Function, Version, status};
use hearth_dialects::kubernetes::Metadata;
use hearth_dialects::status::{Truth, Verdict};
use hearth_model::ObjectRef;

use crate::fission::objects::Objects;
use crate::objects::Object;
use crate::rollouts::Release;

pub struct Wanted {
    pub release: Result<Release<Version>, Verdict>,
    /// Why the Environment or the Package cannot be used yet. A failure comes before a wait.
    pub obstacle: Option<Verdict>,
    pub package: Verdict,
    /// Every object that was looked for.
    pub sources: Vec<ObjectRef>,
}

pub fn wanted(objects: &Objects, function: &Object<Arc<Function>>) -> Wanted {
    let name = &function.metadata.name;
    let paused = function.spec.as_ref().is_ok_and(|spec| spec.is_paused).then(status::paused);
    let spec = match paused.as_ref().map_or(function.spec.as_ref(), Err) {
        Ok(spec) => spec,
        Err(cause) => {
            return Wanted {
                release: Err(cause.clone()),
                obstacle: None,
                package: cause.clone(),
                sources: Vec::new(),
            };
        }
    };
    if spec.pod.is_some() {
        let release = objects.images_of(name).and_then(|images| {
            let version = Version { function: spec.clone(), environment: None, artifact: None, images };
            lower(objects, &function.metadata, version)
        });
        return Wanted {
            release,
            obstacle: None,
            package: status::no_package(),
            sources: spec.configs(name),
        };
    }
    let (environment_name, package_name) = (spec.environment(name), spec.package(name));
    let environment = follow(objects, &objects.environments, name, &environment_name);
    let package = follow(objects, &objects.packages, name, &package_name);

    let mut sources = vec![environment_name.clone(), package_name.clone()];
    // What the Package is built from decides the code as much as the Package itself does.
    sources.extend(objects.offers.get(&package_name).iter().flat_map(|it| &it.inputs).map(|it| it.object()));
    sources.retain(|source| objects.may_refer(name, source));
    sources.extend(configs(name, spec, environment.as_deref().ok().map(Arc::as_ref)));

    let offer = |to: &ObjectRef| {
        objects
            .offers
            .get(to)
            .map_or_else(|| status::missing(to), |offer| status::inherited(to, &offer.verdict))
    };
    let package_verdict = package.as_ref().map_or_else(Clone::clone, |_| offer(&package_name));
    let obstacles = [offer(&environment_name), package_verdict.clone()].into_iter();
    let release = environment.and_then(|environment| {
        let artifact =
            package.and(objects.artifacts.get(&package_name).copied().ok_or(package_verdict.clone()))?;
        let images = objects.images_of(&environment_name).map_err(|_| offer(&environment_name))?;
        let (environment, artifact) = (Some(environment.clone()), Some(artifact));
        let version = Version { function: spec.clone(), environment, artifact, images };
        lower(objects, &function.metadata, version)
    });
    Wanted {
        release,
        obstacle: obstacles.filter(|it| it.status != Truth::True).min_by_key(|it| it.status != Truth::False),
        package: package_verdict,
        sources,
    }
}

pub fn lower(objects: &Objects, metadata: &Metadata, version: Version) -> Result<Release<Version>, Verdict> {
    let lowered = version.lower(metadata, &objects.configs, &objects.languages)?;
    Release::admit(version, lowered, &objects.restrictions, &objects.seal)
}

/// The Secrets and ConfigMaps that a version reads. None is ever in another namespace.
pub fn configs(name: &ObjectRef, function: &Function, environment: Option<&Environment>) -> Vec<ObjectRef> {
    let mut configs = function.configs(name);
    configs.extend(environment.into_iter().flat_map(|it| it.configs(&function.environment(name))));
    configs.retain(|config| config.namespace == name.namespace);
    configs
}

fn follow<'a, S>(
    objects: &Objects,
    kind: &'a HashMap<ObjectRef, Object<S>>,
    from: &ObjectRef,
    to: &ObjectRef,
) -> Result<&'a S, Verdict> {
    if !objects.may_refer(from, to) {
        return Err(status::forbidden(to, from));
    }
    let object = kind.get(to).ok_or_else(|| status::missing(to))?;
    object.spec.as_ref().map_err(|cause| status::inherited(to, cause))
}
