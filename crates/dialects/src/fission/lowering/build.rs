use hearth_model::{
    Build, BuilderImage, DEFAULT_BUILD, Digest, Language, Limits, ObjectRef, Toolchain, VolumeSource,
};

use super::files::mounted_files;
use super::pod::{Context, by_volume};
use crate::fission::images::builder_image;
use crate::fission::kinds::builder::CONTAINER_NAME;
use crate::fission::kinds::pod::{BUILD_VOLUME, CONFIGS_VOLUME, OF_BUILDER};
use crate::fission::{Environment, Package};
use crate::kubernetes::containers::PinnedImages;
use crate::kubernetes::variables::{Resolver, Variables};
use crate::kubernetes::{Config, Configs, secret_values, volumes};
use crate::status::{Reason, Verdict};

/// Where the official builder images have their default script.
const DEFAULT_BUILD_PATHS: [&str; 2] = ["/build", "/usr/local/bin/build"];

impl Package {
    /// The Secrets and ConfigMaps that its build reads. None is ever in another namespace.
    pub fn configs(&self, name: &ObjectRef, environment: Option<&Environment>) -> Vec<ObjectRef> {
        let environment = environment.filter(|_| self.environment(name).namespace == name.namespace);
        let of_builder = environment.into_iter().flat_map(|it| it.builder_configs(&name.namespace));
        self.mounts(name).map(|(config, _)| config).chain(of_builder).collect()
    }

    /// The build of `source`, or why it cannot start. `images` are those of the Environment's `builder_pod`.
    pub fn build(
        &self,
        name: &ObjectRef,
        source: Digest,
        environment: &Environment,
        images: &PinnedImages,
        configs: &Configs,
        languages: &[Language],
    ) -> Result<Build, Verdict> {
        check_builder(name, &self.environment(name), environment)?;
        let builder = &environment.spec.builder;
        let limits = builder.containers().fold(Limits::default(), |limits, it| it.resources.over(limits));
        let (toolchain, command, env, volumes, files) = if let Some(pod) = &environment.builder_pod {
            // With no name of the Package's in it, equal builds have one key.
            let owner = ObjectRef::new(&name.resource, &name.namespace, CONTAINER_NAME);
            let files = mounted_files(self.mounts(name), configs, Vec::new())?;
            let mut pod = Context { owner: &owner, uid: "", images, configs }.furnished(pod, OF_BUILDER)?;
            let in_volume = by_volume(&files, OF_BUILDER).into_iter().map(|(_, file)| file).collect();
            if let Some(volume) = pod.volumes.iter_mut().find(|volume| volume.name == CONFIGS_VOLUME) {
                volume.source = VolumeSource::Files(in_volume);
            }
            pod.serving.limits = Limits::default();
            let image = BuilderImage {
                namespace: name.namespace.to_string(),
                pod,
                workspace: BUILD_VOLUME.to_owned(),
            };
            let command = words([&self.buildcmd, &builder.command], DEFAULT_BUILD_PATHS[0]);
            // On a cluster the builder's pod is there already, and is given them for each build.
            let files = if environment.pods.is_some() { files } else { Vec::new() };
            (Toolchain::Image(Box::new(image)), command, Variables::new(), Vec::new(), files)
        } else {
            let mut resolver = Resolver::new(configs, &name.namespace, Some(&name.name));
            builder.containers().flat_map(|it| &it.env_from).try_for_each(|from| resolver.import(from))?;
            builder.containers().flat_map(|it| &it.env).try_for_each(|variable| resolver.define(variable))?;
            let mounts = builder.mounts();
            let in_volumes = volumes::files(&mounts, &name.namespace, configs)?;
            (
                Toolchain::Language(environment.runtime(languages)?),
                command_on_host([&self.buildcmd, &builder.command]),
                resolver.finish(),
                volumes::lower(&mounts, &name.namespace, configs)?,
                mounted_files(self.mounts(name), configs, in_volumes)?,
            )
        };
        let secrets = secret_values(environment.builder_configs(&name.namespace), configs);
        let packs_result = environment.unpacks_archives();
        Ok(Build {
            toolchain,
            namespace: name.namespace.to_string(),
            source,
            command,
            env,
            volumes,
            files,
            packs_result,
            secrets,
            limits,
            pool: Some(self.environment(name)),
        })
    }
}

/// Whether the Environment `name` can build this Package at all.
pub fn check_builder(
    package: &ObjectRef,
    name: &ObjectRef,
    environment: &Environment,
) -> Result<(), Verdict> {
    let builder = &environment.spec.builder;
    let (reason, problem) = if environment.spec.version < 2 {
        (Reason::NoBuilder, "has version 1, and so no builder; use one of version 3 that has one".to_owned())
    } else if builder.image.is_empty() {
        let image = builder_image(environment.image());
        (Reason::NoBuilder, format!("has no builder; set its spec.builder.image, as to {image}"))
    } else if let Some(config) = environment.builder_configs(&name.namespace).first()
        && name.namespace != package.namespace
    {
        let (title, namespace) = (Config::title(config), &package.namespace);
        let problem = format!("gives its builds {title}, so it builds no Package in namespace {namespace}");
        (Reason::ReferenceForbidden, problem)
    } else {
        return Ok(());
    };
    Err(Verdict::new(reason, format!("the source cannot be built: Environment {name} {problem}")))
}

/// Of the first of `choices` that is set.
fn words(choices: [&str; 2], default: &str) -> Vec<String> {
    let text = choices.into_iter().find(|text| !text.trim().is_empty()).unwrap_or(default);
    text.split_whitespace().map(str::to_owned).collect()
}

fn command_on_host(choices: [&str; 2]) -> Vec<String> {
    let mut command = words(choices, DEFAULT_BUILD);
    if let Some(program) = command.first_mut().filter(|it| DEFAULT_BUILD_PATHS.contains(&it.as_str())) {
        DEFAULT_BUILD.clone_into(program);
    }
    command
}
