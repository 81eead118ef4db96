use std::sync::Arc;

use hearth_model::{
    Code, Convention, Digest, Handler, Language, ObjectRef, Program, Target, Workload, WorkloadSpec,
};
use serde::{Deserialize, Serialize};

use super::files::mounted_files;
use super::pool::add_shared_variables;
use super::scaling::{limits, policy};
use super::target::target;
use crate::fission::{Environment, Function};
use crate::kubernetes::variables::{Resolver, Variables};
use crate::kubernetes::{Config, Configs, Metadata, volumes};
use crate::status::{Reason, Verdict};

/// All that makes one version of a Function, apart from the content of Secrets and ConfigMaps. It is
/// stored, so what one release of hearth wrote the next must read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Version {
    pub function: Arc<Function>,
    pub environment: Arc<Environment>,
    pub artifact: Digest,
}

impl Version {
    /// The target of the Function that `metadata` describes, and the id of its workload.
    pub fn lower(
        &self,
        metadata: &Metadata,
        configs: &Configs,
        languages: &[Language],
    ) -> Result<(Target, Digest), Verdict> {
        let name = &metadata.name;
        let env = self.variables(name, configs)?;
        let mounts = self.environment.mounts();
        let in_volumes = volumes::files(&mounts, &name.namespace, configs)?;
        let workload = Workload::new(WorkloadSpec {
            owner: name.clone(),
            program: Program::Handler(self.handler(metadata, languages)?),
            env,
            volumes: volumes::lower(&mounts, &name.namespace, configs)?,
            files: mounted_files(self.function.mounts(name), configs, in_volumes)?,
            limits: limits(&self.function, Some(&self.environment)),
        });
        let id = workload.id();
        let policy = policy(&self.function, Some(&self.environment));
        Ok((target(metadata, policy, Ok(Arc::new(workload))), id))
    }

    /// What has no effect in this combination of objects, which admission sees only one at a time.
    pub fn notes(&self) -> Vec<String> {
        let loses_entrypoint = self.is_version_1() && !self.function.package.function_name.is_empty();
        let note = "spec.package.functionName has no effect, because the Environment's version is 1";
        loses_entrypoint.then(|| note.to_owned()).into_iter().collect()
    }

    fn is_version_1(&self) -> bool {
        self.environment.spec.version == 1
    }

    fn handler(&self, metadata: &Metadata, languages: &[Language]) -> Result<Handler, Verdict> {
        let entrypoint = self.function.package.function_name.as_str();
        let is_named_by_uid = self.environment.keeps_one_instance() && !self.function.is_newdeploy();
        let (file_name, entrypoint) = match self.is_version_1() {
            true => ("user", ""),
            false if is_named_by_uid => (metadata.uid.as_str(), entrypoint),
            false => ("deployarchive", entrypoint),
        };
        Ok(Handler {
            runtime: self.environment.runtime(languages)?,
            convention: Convention::Fission,
            code: Code {
                artifact: self.artifact,
                unpack: self.environment.unpacks_archives(),
                path: format!("/userfunc/{file_name}"),
            },
            entrypoint: entrypoint.to_owned(),
            pool: Some(self.function.environment(&metadata.name)),
        })
    }

    fn variables(&self, name: &ObjectRef, configs: &Configs) -> Result<Variables, Verdict> {
        let environment = self.function.environment(name);
        if environment.namespace != name.namespace
            && let Some(config) = self.environment.configs(&environment).first()
        {
            let message = format!(
                "Environment {environment} reads {}, which a Function in another namespace may not see; \
                 make an Environment in {}",
                Config::title(config),
                name.namespace
            );
            return Err(Verdict::new(Reason::ReferenceForbidden, message));
        }
        let mut resolver = Resolver::new(configs, &name.namespace, Some(&name.name));
        add_shared_variables(&self.environment, &mut resolver)?;
        self.function.env_from.iter().try_for_each(|source| resolver.import(source))?;
        self.function.env.iter().try_for_each(|variable| resolver.define(variable))?;
        Ok(resolver.finish())
    }
}
