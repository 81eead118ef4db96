use hearth_model::{Language, ObjectRef, Pool};

use crate::fission::Environment;
use crate::fission::kinds::environment::{DEFAULT_POOL_SIZE, MAX_POOL_SIZE};
use crate::kubernetes::Configs;
use crate::kubernetes::variables::Resolver;
use crate::kubernetes::volumes;
use crate::status::Verdict;

pub fn pool(
    name: &ObjectRef,
    environment: &Environment,
    configs: &Configs,
    languages: &[Language],
) -> Result<Pool, Verdict> {
    let spec = &environment.spec;
    let size = if spec.version < 3 { DEFAULT_POOL_SIZE } else { spec.poolsize.min(MAX_POOL_SIZE) };
    let size = if environment.keeps_one_instance() { 1 } else { size };
    let mut resolver = Resolver::new(configs, &name.namespace, None);
    add_shared_variables(environment, &mut resolver)?;
    Ok(Pool {
        name: name.clone(),
        runtime: environment.runtime(languages)?,
        size: size as u32,
        env: resolver.finish(),
        volumes: volumes::lower(&environment.mounts(), &name.namespace, configs)?,
    })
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
