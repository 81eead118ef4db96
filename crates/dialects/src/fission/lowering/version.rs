use std::sync::Arc;

use hearth_model::{
    Code, Convention, Digest, Handler, Language, ObjectRef, Program, Target, Workload, WorkloadSpec,
};
use serde::{Deserialize, Serialize};

use super::files::mounted_files;
use super::pod::{Context, specialization};
use super::pool::add_shared_variables;
use super::scaling::{limits, policy};
use super::target::target;
use super::templates;
use crate::fission::kinds::pod::OF_RUNTIME;
use crate::fission::{Environment, Function};
use crate::kubernetes::containers::PinnedImages;
use crate::kubernetes::variables::{Resolver, Variables};
use crate::kubernetes::{Config, Configs, Metadata, volumes};
use crate::status::{Reason, Verdict};

/// All that makes one version of a Function, apart from the content of Secrets and ConfigMaps. It is
/// stored, so what one release of hearth wrote the next must read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Version {
    pub function: Arc<Function>,
    /// `None` for a container Function, as is `artifact`.
    pub environment: Option<Arc<Environment>>,
    pub artifact: Option<Digest>,
    /// Empty where a worker runs it.
    #[serde(default, skip_serializing_if = "PinnedImages::is_empty")]
    pub images: PinnedImages,
}

impl Version {
    /// The target of the Function that `metadata` describes, and the id of its workload.
    pub fn lower(
        &self,
        metadata: &Metadata,
        configs: &Configs,
        languages: &[Language],
    ) -> Result<(Target, Digest), Verdict> {
        let (name, environment) = (&metadata.name, self.environment.as_deref());
        let context = Context { owner: name, uid: &metadata.uid, images: &self.images, configs };
        let workload = match (&self.function.pod, environment.zip(self.artifact)) {
            (Some(pod), _) => {
                let mut pod = context.of_container(&self.function, pod)?;
                pod.serving.limits = limits(&self.function, None);
                Workload::of_pod(name.clone(), pod, templates::of_function(metadata, &self.function, None))
            }
            (None, Some((environment, artifact))) => {
                Packaged { function: &self.function, metadata, environment, artifact }
                    .lower(&context, languages)?
            }
            (None, None) => {
                return Err(Verdict::new(Reason::InvalidSpec, "it has neither code nor an image"));
            }
        };
        let id = workload.id();
        Ok((target(metadata, policy(&self.function, environment), Ok(Arc::new(workload))), id))
    }

    /// What has no effect in this combination of objects, which admission sees only one at a time.
    pub fn notes(&self) -> Vec<String> {
        let is_version_1 = self.environment.as_ref().is_some_and(|it| it.spec.version == 1);
        let loses_entrypoint = is_version_1 && !self.function.package.function_name.is_empty();
        let note = "spec.package.functionName has no effect, because the Environment's version is 1";
        loses_entrypoint.then(|| note.to_owned()).into_iter().collect()
    }
}

/// A Function whose code an Environment loads.
struct Packaged<'a> {
    function: &'a Function,
    metadata: &'a Metadata,
    environment: &'a Environment,
    artifact: Digest,
}

impl Packaged<'_> {
    fn lower(&self, context: &Context, languages: &[Language]) -> Result<Workload, Verdict> {
        let (&Self { function, metadata, environment, .. }, configs) = (self, context.configs);
        let (name, (code, entrypoint)) = (&metadata.name, self.code());
        let (env, limits) = (self.variables(name, configs)?, limits(function, Some(environment)));
        let template = templates::of_function(metadata, function, Some(environment));
        if let Some(pod) = &environment.runtime_pod {
            let files = mounted_files(function.mounts(name), configs, Vec::new())?;
            let mut pod = context.furnished(pod, OF_RUNTIME)?;
            (pod.serving.env, pod.serving.limits) = (env, limits);
            pod.specialization = Some(specialization(
                environment.spec.version,
                code,
                entrypoint,
                metadata,
                &files,
                function.environment(name),
            ));
            return Ok(Workload::of_pod(name.clone(), pod, template));
        }
        let mounts = environment.mounts();
        let in_volumes = volumes::files(&mounts, &name.namespace, configs)?;
        Ok(Workload::new(WorkloadSpec {
            owner: name.clone(),
            program: Program::Handler(Handler {
                runtime: environment.runtime(languages)?,
                convention: Convention::Fission,
                code,
                entrypoint: entrypoint.to_owned(),
                pool: Some(function.environment(name)),
            }),
            env,
            volumes: volumes::lower(&mounts, &name.namespace, configs)?,
            files: mounted_files(function.mounts(name), configs, in_volumes)?,
            limits,
            template,
        }))
    }

    /// With its entrypoint.
    fn code(&self) -> (Code, &str) {
        let entrypoint = self.function.package.function_name.as_str();
        let is_named_by_uid = self.environment.keeps_one_instance() && !self.function.is_deployment();
        let (file_name, entrypoint) = match self.environment.spec.version {
            1 => ("user", ""),
            _ if is_named_by_uid => (self.metadata.uid.as_str(), entrypoint),
            _ => ("deployarchive", entrypoint),
        };
        let (unpack, path) = (self.environment.unpacks_archives(), format!("/userfunc/{file_name}"));
        (Code { artifact: self.artifact, unpack, path }, entrypoint)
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
        add_shared_variables(self.environment, &mut resolver)?;
        self.function.env_from.iter().try_for_each(|source| resolver.import(source))?;
        self.function.env.iter().try_for_each(|variable| resolver.define(variable))?;
        Ok(resolver.finish())
    }
}
