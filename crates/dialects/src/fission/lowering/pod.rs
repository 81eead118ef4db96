//! The pods of container Functions, of Environments with an image of their own, and of their builds.

use hearth_model::{
    Code, Mount, MountedFile, ObjectRef, Pod, PodVolume, Specialization, VolumeFile, VolumeSource,
};
use serde_json::json;

use crate::fission::kinds::cluster::RUNTIME_PORT;
use crate::fission::kinds::pod::{CODE_VOLUME, IDENTITY_VOLUME, OF_RUNTIME, Provided};
use crate::fission::{Function, ImagePod};
use crate::kubernetes::containers::PinnedImages;
use crate::kubernetes::views::time;
use crate::kubernetes::volumes::USUAL_MODE;
use crate::kubernetes::{Configs, Metadata};
use crate::status::Verdict;

/// All that a pod refers to.
pub(super) struct Context<'a> {
    pub owner: &'a ObjectRef,
    pub uid: &'a str,
    pub images: &'a PinnedImages,
    pub configs: &'a Configs,
}

impl Context<'_> {
    pub fn of_container(&self, function: &Function, pod: &ImagePod) -> Result<Pod, Verdict> {
        let (mut pod, mut port) = (pod.clone(), None);
        if let Some(main) = pod.containers.first_mut() {
            main.env_from.splice(..0, function.mounts_as_variables(self.owner));
            main.env_from.extend(function.env_from.iter().cloned());
            main.env.extend(function.env.iter().cloned());
            port = main.ports.first().and_then(|port| u16::try_from(port.container_port).ok());
        }
        self.lower(&pod, port.unwrap_or(RUNTIME_PORT))
    }

    /// `pod`, with the volumes that Fission adds. All but the first are filled by hearth alone.
    pub fn furnished(&self, pod: &ImagePod, provided: Provided) -> Result<Pod, Verdict> {
        let mut pod = self.lower(pod, RUNTIME_PORT)?;
        for (index, (name, place)) in provided.iter().enumerate() {
            let mount =
                Mount { volume: name.to_string(), path: place.to_string(), sub_path: None, read_only: false };
            pod.serving.mounts.push(mount);
            let containers = pod.init.iter_mut().chain([&mut pod.serving]).chain(&mut pod.sidecars);
            let mounts = containers.flat_map(|it| &mut it.mounts).filter(|mount| mount.volume == *name);
            mounts.for_each(|mount| mount.read_only |= index > 0);
            let source = VolumeSource::Scratch { in_memory: index > 0, max_bytes: None };
            pod.volumes.push(PodVolume { name: name.to_string(), source });
        }
        pod.serving.mounts.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(pod)
    }

    fn lower(&self, pod: &ImagePod, port: u16) -> Result<Pod, Verdict> {
        pod.lower((self.owner, self.uid), port, self.images, self.configs)
    }
}

/// Each of `files` that lies in a volume which Fission adds, with that volume.
pub(super) fn by_volume(files: &[MountedFile], provided: Provided) -> Vec<(String, VolumeFile)> {
    let within = |file: &MountedFile, place: &str| {
        let path = file.path.strip_prefix(place)?.strip_prefix('/')?.to_owned();
        Some(VolumeFile { path, mode: USUAL_MODE as u32, content: file.content.clone() })
    };
    let place =
        |file| provided.iter().find_map(|(name, place)| Some((name.to_string(), within(file, place)?)));
    files.iter().filter_map(place).collect()
}

/// What Fission's fetcher sends. Of the Function's metadata, only what never changes is in it.
pub(super) fn specialization(
    version: u64,
    code: Code,
    entrypoint: &str,
    function: &Metadata,
    files: &[MountedFile],
    pool: ObjectRef,
) -> Specialization {
    let request = json!({
        "filepath": code.path,
        "functionName": entrypoint,
        "url": "",
        "FunctionMetadata": {
            "name": function.name.name,
            "namespace": function.name.namespace,
            "uid": function.uid,
            "creationTimestamp": time(function.created),
        },
        "envVersion": version,
    });
    let (path, content_type, body) = match version {
        1 => ("/specialize", "text/plain", String::new()),
        _ => ("/v2/specialize", "application/json", request.to_string()),
    };
    let name = code.path.rsplit('/').next().unwrap_or_default().to_owned();
    Specialization {
        code: Code { path: name, ..code },
        pool,
        files: by_volume(files, OF_RUNTIME),
        code_volume: CODE_VOLUME.to_owned(),
        identity_volume: IDENTITY_VOLUME.to_owned(),
        path: path.to_owned(),
        content_type: content_type.to_owned(),
        body,
    }
}
