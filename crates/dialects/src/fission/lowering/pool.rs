use hearth_model::{Language, ObjectRef, PodPool, Pool};

use super::pod::Context;
use super::scaling::limits;
use super::templates;
use crate::fission::kinds::environment::{DEFAULT_POOL_SIZE, MAX_POOL_SIZE};
use crate::fission::kinds::pod::OF_RUNTIME;
use crate::fission::{Environment, Function, ImagePod};
use crate::kubernetes::variables::Resolver;
use crate::kubernetes::volumes;
use crate::kubernetes::{Configs, Metadata, PinnedImages};
use crate::status::Verdict;

pub fn pool(
    name: &ObjectRef,
    environment: &Environment,
    configs: &Configs,
    languages: &[Language],
) -> Result<Pool, Verdict> {
    let mut resolver = Resolver::new(configs, &name.namespace, None);
    add_shared_variables(environment, &mut resolver)?;
    Ok(Pool {
        name: name.clone(),
        runtime: environment.runtime(languages)?,
        size: size(environment),
        env: resolver.finish(),
        volumes: volumes::lower(&environment.mounts(), &name.namespace, configs)?,
        template: templates::of_pool(name, environment),
    })
}

/// Of an Environment whose `runtime_pod` has these images.
pub fn pod_pool(
    metadata: &Metadata,
    environment: &Environment,
    pod: &ImagePod,
    images: &PinnedImages,
    configs: &Configs,
) -> Result<PodPool, Verdict> {
    let context = Context { owner: &metadata.name, uid: &metadata.uid, images, configs };
    let mut pod = context.furnished(pod, OF_RUNTIME)?;
    pod.serving.limits = limits(&Function::default(), Some(environment));
    Ok(PodPool {
        name: metadata.name.clone(),
        pod,
        size: size(environment),
        template: templates::of_pool(&metadata.name, environment),
    })
}

fn size(environment: &Environment) -> u32 {
    let spec = &environment.spec;
    let size = if spec.version < 3 { DEFAULT_POOL_SIZE } else { spec.poolsize.min(MAX_POOL_SIZE) };
    if environment.keeps_one_instance() { 1 } else { size as u32 }
}

/// The overlays make up one container, in which every `env` beats every `envFrom`.
pub(super) fn add_shared_variables(
    environment: &Environment,
    resolver: &mut Resolver,
) -> Result<(), Verdict> {
    environment
        .containers()
        .flat_map(|overlay| &overlay.env_from)
        .try_for_each(|from| resolver.import(from))?;
    environment.containers().flat_map(|overlay| &overlay.env).try_for_each(|env| resolver.define(env))
}
