//! What is installed or compiled before a Function first runs.

use hearth_model::{Build, BuilderPool, DEFAULT_BUILD, ObjectRef, Toolchain};

use super::pool::pool_name;
use super::{phases, templates};
use crate::kubeless::{Prepared, Runner, Setup};
use crate::kubernetes::variables::{self, EnvVar, Resolver, Variables};
use crate::kubernetes::{Configs, Metadata, PinnedImages, secret_values};
use crate::status::Verdict;

impl Setup {
    /// `None` if the prepared code runs as it is. `images` are those of its [`Self::build_pod`].
    pub fn build(
        &self,
        function: &Metadata,
        prepared: &Prepared,
        images: &PinnedImages,
        configs: &Configs,
    ) -> Result<Option<Build>, Verdict> {
        let worker = match &self.runner {
            Runner::Phases(phases) => {
                return phases::build(self, phases, function, prepared, images, configs);
            }
            Runner::Worker(worker) => worker,
            Runner::Image => return Ok(None),
        };
        let is_bundled = prepared.is_typescript && worker.family == "node";
        if !worker.is_compiled && !prepared.has_dependencies && !is_bundled {
            return Ok(None);
        }
        let name = &function.name;
        let sources = variables::references(self.own_variables(), &self.main().env_from, &name.namespace);
        Ok(Some(Build {
            toolchain: Toolchain::Language(worker.runtime.clone()),
            namespace: name.namespace.to_string(),
            source: prepared.artifact,
            command: vec![DEFAULT_BUILD.to_owned()],
            env: self.variables(name, &[EnvVar::literal("MOD_NAME", &self.handler.module)], configs)?,
            volumes: Vec::new(),
            files: Vec::new(),
            packs_result: true,
            secrets: secret_values(sources, configs),
            limits: self.build_limits,
            pool: Some(pool_name(&name.namespace, worker)),
        }))
    }

    /// Where a worker's builds run on a cluster. The Functions of a namespace share it.
    pub fn builder_pool(&self, function: &Metadata) -> Option<BuilderPool> {
        let worker = self.on_cluster.as_ref().and(self.runner.as_worker())?;
        Some(BuilderPool {
            name: pool_name(&function.name.namespace, worker),
            runtime: Some(worker.runtime.clone()),
            template: templates::of_builder(worker),
        })
    }

    /// On a cluster, the image that a worker's builds depend on.
    pub fn builder_toolchain(&self) -> Option<String> {
        self.on_cluster.as_ref().and(self.runner.as_worker()).map(|worker| worker.builder_image.clone())
    }

    /// The user's, and then `added`.
    pub(super) fn variables(
        &self,
        name: &ObjectRef,
        added: &[EnvVar],
        configs: &Configs,
    ) -> Result<Variables, Verdict> {
        let mut resolver = Resolver::new(configs, &name.namespace, Some(&name.name));
        self.main().env_from.iter().try_for_each(|source| resolver.import(source))?;
        self.own_variables().iter().chain(added).try_for_each(|variable| resolver.define(variable))?;
        Ok(resolver.finish())
    }
}
