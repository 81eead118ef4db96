use hearth_model::{Build, DEFAULT_BUILD, Digest, Language, Limits, ObjectRef, Sensitive};

use super::files::mounted_files;
use crate::fission::images::builder_image;
use crate::fission::{Environment, Package};
use crate::kubernetes::variables::Resolver;
use crate::kubernetes::{Config, Configs, SECRETS, volumes};
use crate::status::{Reason, Verdict};

/// Where the official builder images have their default script.
const DEFAULT_BUILD_PATHS: [&str; 2] = ["/build", "/usr/local/bin/build"];

impl Package {
    /// The Secrets and ConfigMaps that its build reads. None is ever in another namespace.
    pub fn configs(&self, name: &ObjectRef, environment: Option<&Environment>) -> Vec<ObjectRef> {
        let environment = environment.filter(|_| self.environment(name).namespace == name.namespace);
        let of_builder = environment.into_iter().flat_map(|it| it.spec.builder.configs(&name.namespace));
        self.mounts(name).map(|(config, _)| config).chain(of_builder).collect()
    }

    /// The build of `source`, or why it cannot start.
    pub fn build(
        &self,
        name: &ObjectRef,
        source: Digest,
        environment: &Environment,
        configs: &Configs,
        languages: &[Language],
    ) -> Result<Build, Verdict> {
        check_builder(name, &self.environment(name), environment)?;
        let builder = &environment.spec.builder;
        let mut resolver = Resolver::new(configs, &name.namespace, Some(&name.name));
        builder.containers().flat_map(|it| &it.env_from).try_for_each(|from| resolver.import(from))?;
        builder.containers().flat_map(|it| &it.env).try_for_each(|variable| resolver.define(variable))?;
        let mounts = builder.mounts();
        let in_volumes = volumes::files(&mounts, &name.namespace, configs)?;
        Ok(Build {
            runtime: environment.runtime(languages)?,
            source,
            command: command([&self.buildcmd, &builder.command]),
            env: resolver.finish(),
            volumes: volumes::lower(&mounts, &name.namespace, configs)?,
            files: mounted_files(self.mounts(name), configs, in_volumes)?,
            packs_result: environment.unpacks_archives(),
            secrets: secret_values(builder.configs(&name.namespace), configs),
            limits: builder.containers().fold(Limits::default(), |limits, it| it.resources.over(limits)),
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
    } else if let Some(config) = builder.configs(&name.namespace).first()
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

/// The first of `choices` that is set.
fn command(choices: [&str; 2]) -> Vec<String> {
    let text = choices.into_iter().find(|text| !text.trim().is_empty()).unwrap_or(DEFAULT_BUILD);
    let mut words = text.split_whitespace();
    let program = words.next().filter(|it| !DEFAULT_BUILD_PATHS.contains(it)).unwrap_or(DEFAULT_BUILD);
    [program].into_iter().chain(words).map(str::to_owned).collect()
}

fn secret_values(names: Vec<ObjectRef>, configs: &Configs) -> Vec<Sensitive<String>> {
    let secrets = names.iter().filter(|name| &*name.resource == SECRETS).filter_map(|name| configs.get(name));
    let values = secrets.flat_map(|secret| secret.data.values());
    values.filter_map(|value| Some(Sensitive(str::from_utf8(&value.0).ok()?.trim().to_owned()))).collect()
}
