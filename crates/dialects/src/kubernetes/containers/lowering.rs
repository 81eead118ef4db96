//! Turns containers and volumes into the model's pod.

use std::collections::BTreeMap;

use hearth_model::{
    self as model, Limits, Mount, ObjectRef, Pod, PodVolume, Protocol, Sensitive, VolumeFile, VolumeSource,
};

use super::container::Identity;
use super::volume::Volume;
use super::{Container, PinnedImages, PodFacts, probes};
use crate::kubernetes::variables::{self, Resolver};
use crate::kubernetes::volumes::{Projection, USUAL_MODE, VolumeMount, tidy};
use crate::kubernetes::{CONFIG_MAPS, Configs, Quantity, SECRETS};
use crate::status::{Reason, Verdict};

const DEFAULT_TERMINATION_MESSAGE_PATH: &str = "/dev/termination-log";

/// A pod as it was declared, and all that it refers to.
pub(crate) struct PodPlan<'a> {
    pub init: &'a [Container],
    pub containers: &'a [Container],
    /// An index into `containers`.
    pub serving: usize,
    pub port: u16,
    pub volumes: &'a [Volume],
    /// For the containers that do not say.
    pub identity: &'a Identity,
    pub facts: &'a PodFacts,
    pub images: &'a PinnedImages,
    pub configs: &'a Configs,
}

impl PodPlan<'_> {
    /// It speaks HTTP/1 and collects no files, until the caller says otherwise.
    pub fn lower(&self) -> Result<Pod, Verdict> {
        let all =
            |list: &[Container]| list.iter().map(|it| self.container(it)).collect::<Result<Vec<_>, _>>();
        let mut sidecars = all(self.containers)?;
        if self.serving >= sidecars.len() {
            return Err(Verdict::new(Reason::InvalidSpec, "there is no container to serve requests"));
        }
        Ok(Pod {
            init: all(self.init)?,
            serving: sidecars.remove(self.serving),
            sidecars,
            port: self.port,
            protocol: Protocol::Http1,
            volumes: self.volumes.iter().map(|it| self.volume(it)).collect::<Result<_, _>>()?,
            collects_var_log: false,
            specialization: None,
        })
    }

    fn container(&self, container: &Container) -> Result<model::Container, Verdict> {
        let name = &container.name;
        let unpinned =
            || Verdict::new(Reason::ReferenceMissing, format!("container {name} has no image yet"));
        let mut resolver = Resolver::new(self.configs, &self.facts.namespace, Some(&self.facts.name));
        container.env_from.iter().try_for_each(|source| resolver.import(source))?;
        for variable in &container.env {
            let fact = self.facts.variable(variable, container, self.init.iter().chain(self.containers));
            resolver.define(fact.as_ref().unwrap_or(variable))?;
        }
        let expand = |words: &[String]| words.iter().map(|word| Sensitive(resolver.expand(word))).collect();
        let (own, shared) = (&container.security_context.identity, self.identity);
        let id = |id: Option<u64>| id.and_then(|id| u32::try_from(id).ok());
        let mut mounts: Vec<_> = container.volume_mounts.iter().map(mount).collect();
        mounts.sort_by(|a, b| a.path.cmp(&b.path));
        let message_path = unless_empty(container.termination_message_path.clone());
        Ok(model::Container {
            name: name.clone(),
            image: self.images.get(name).ok_or_else(unpinned)?.clone(),
            command: expand(&container.command),
            args: expand(&container.args),
            env: resolver.finish(),
            working_dir: unless_empty(container.working_dir.clone()),
            user: id(own.run_as_user.or(shared.run_as_user)),
            group: id(own.run_as_group.or(shared.run_as_group)),
            refuses_root: own.run_as_non_root.or(shared.run_as_non_root).unwrap_or_default(),
            capabilities: container.security_context.capabilities.kept(),
            read_only_root: container.security_context.read_only_root_filesystem,
            limits: container.resources.over(Limits::default()),
            mounts,
            probes: probes::lower(container, self.port),
            termination_message_path: message_path.or_else(|| Some(DEFAULT_TERMINATION_MESSAGE_PATH.into())),
        })
    }

    fn volume(&self, volume: &Volume) -> Result<PodVolume, Verdict> {
        let source = match (&volume.empty_dir, &volume.persistent_volume_claim) {
            (Some(folder), _) => VolumeSource::Scratch {
                in_memory: folder.medium == "Memory",
                max_bytes: folder.size_limit.map(Quantity::units).filter(|bytes| *bytes > 0),
            },
            (_, Some(claim)) => VolumeSource::Claim { name: claim.claim_name.clone() },
            _ => VolumeSource::Files(self.files(volume)?),
        };
        Ok(PodVolume { name: volume.name.clone(), source })
    }

    /// In the order of their paths.
    fn files(&self, volume: &Volume) -> Result<Vec<VolumeFile>, Verdict> {
        let default_mode = volume.projected.as_ref().and_then(|projected| projected.default_mode);
        let mut files = BTreeMap::new();
        let mut add = |path: &str, mode: Option<u64>, content| {
            let (path, mode) = (tidy(path), (mode.or(default_mode).unwrap_or(USUAL_MODE) & 0o777) as u32);
            files.insert(path.clone(), VolumeFile { path, mode, content });
        };
        for (resource, projection) in projections(volume) {
            for file in projection.files(resource, &self.facts.namespace, self.configs)? {
                add(file.path, file.mode, file.content.clone());
            }
        }
        for source in volume.projected.iter().flat_map(|projected| &projected.sources) {
            if let Some(token) = &source.service_account_token {
                add(&token.path, None, Sensitive(self.facts.token(token).into()));
            }
            for fact in source.downward_api.iter().flat_map(|facts| &facts.items) {
                let text = self.facts.file(fact, self.init.iter().chain(self.containers));
                add(&fact.path, fact.mode, Sensitive(text.into()));
            }
        }
        let mut folders = files.keys().flat_map(|path| path.match_indices('/').map(|(end, _)| &path[..end]));
        if let Some(path) = folders.find(|folder| files.contains_key(*folder)) {
            let message =
                format!("volume {} needs {path} as a file and as a folder; rename one", volume.name);
            return Err(Verdict::new(Reason::ReferenceInvalid, message));
        }
        Ok(files.into_values().collect())
    }
}

/// The Secrets and ConfigMaps that variables and files are read from.
pub(crate) fn configs_of<'a>(
    containers: impl Iterator<Item = &'a Container>,
    volumes: &[Volume],
    namespace: &str,
) -> Vec<ObjectRef> {
    let of_variables = containers.flat_map(|it| variables::references(&it.env, &it.env_from, namespace));
    let of_volumes = volumes.iter().flat_map(projections);
    of_variables.chain(of_volumes.map(|(resource, it)| it.source(resource, namespace))).collect()
}

fn projections(volume: &Volume) -> impl Iterator<Item = (&'static str, &Projection)> {
    let sources = volume.projected.iter().flat_map(|projected| &projected.sources);
    let pairs = sources.map(|source| [&source.secret, &source.config_map]);
    let all = [[&volume.secret, &volume.config_map]].into_iter().chain(pairs);
    all.flat_map(|pair| [SECRETS, CONFIG_MAPS].into_iter().zip(pair))
        .filter_map(|(resource, projection)| Some((resource, projection.as_ref()?)))
}

fn mount(mount: &VolumeMount) -> Mount {
    Mount {
        volume: mount.name.clone(),
        path: mount.path(),
        sub_path: unless_empty(tidy(&mount.sub_path)),
        read_only: mount.read_only,
    }
}

fn unless_empty(text: String) -> Option<String> {
    Some(text).filter(|text| !text.is_empty())
}
