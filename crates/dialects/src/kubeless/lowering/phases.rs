//! The catalogue's phases: a build, and a pod with its result at `/kubeless`.

use std::collections::BTreeSet;

use hearth_model::{Build, Digest, Mount, Pod, PodVolume, Steps, VolumeSource};
use serde::Deserialize;
use serde_json::{Value, json};

use super::templates;
use crate::kubeless::kinds::deployment::CODE_VOLUME;
use crate::kubeless::{CODE_FOLDER, Phase, Phases, Prepared, Runner, Setup};
use crate::kubernetes::cluster::pod_spec::{items_mut, overlay};
use crate::kubernetes::variables::EnvVar;
use crate::kubernetes::{Configs, ImagePod, Metadata, PinnedImages, secret_values};
use crate::review::remove_nulls;
use crate::status::Verdict;

const SECRETS_FOLDER: &str = "/var/run/secrets/kubeless.io";

impl Setup {
    /// The phases that build this code, as the containers of a pod. `None` if none does.
    pub fn build_pod(&self, prepared: &Prepared) -> Option<ImagePod> {
        let Runner::Phases(phases) = &self.runner else { return None };
        let steps = self.steps(phases, prepared, &json!(self.main()))?;
        let ImagePod { containers, volumes, .. } = ImagePod::deserialize(steps).ok()?;
        Some(ImagePod { containers, volumes, ..self.pod.clone() })
    }

    /// The `containers` and `volumes` of a PodSpec, less the code. The user's variables are those of `main`.
    fn steps(&self, phases: &Phases, prepared: &Prepared, main: &Value) -> Option<Value> {
        let dependencies = format!("{CODE_FOLDER}/{}", phases.dependency_file);
        let installation = phases.installation.as_ref().filter(|_| prepared.has_dependencies);
        let wanted = [
            ("installation", installation, EnvVar::literal("KUBELESS_DEPS_FILE", &dependencies)),
            (
                "compilation",
                phases.compilation.as_ref(),
                EnvVar::literal("KUBELESS_FUNC_NAME", &self.handler.function),
            ),
        ];
        let mut pod = json!({});
        for (name, phase, variable) in wanted {
            let Some(phase) = phase else { continue };
            let (volumes, mounts) = secrets_of(name, phase);
            let mut container = json!({"env": main["env"], "envFrom": main["envFrom"]});
            let own = [EnvVar::literal("KUBELESS_INSTALL_VOLUME", CODE_FOLDER), variable];
            let step = json!({
                "name": name,
                "image": phase.image,
                "imagePullPolicy": "IfNotPresent",
                "command": ["sh", "-c", phase.command],
                "workingDir": CODE_FOLDER,
                "env": Vec::from_iter(own.into_iter().chain(phase.variables())),
                "resources": phases.build_resources,
                "volumeMounts": mounts,
                // Its log is read, and masked.
                "terminationMessagePolicy": "File",
            });
            overlay(&mut container, &step);
            remove_nulls(&mut container);
            overlay(&mut pod, &json!({"containers": [container], "volumes": volumes}));
        }
        pod.get("containers").is_some().then_some(pod)
    }
}

/// Their volumes, and the mounts of those.
fn secrets_of(step: &str, phase: &Phase) -> (Vec<Value>, Vec<Value>) {
    let secrets = BTreeSet::from_iter(&phase.secrets);
    let mounted = |(index, secret)| {
        // Not every Secret's name can be a volume's.
        let name = format!("{step}-{index}");
        let mount =
            json!({"name": name, "mountPath": format!("{SECRETS_FOLDER}/{secret}"), "readOnly": true});
        (json!({"name": name, "secret": {"secretName": secret}}), mount)
    };
    secrets.into_iter().enumerate().map(mounted).unzip()
}

/// `images` are those of [`Setup::build_pod`].
pub(super) fn build(
    setup: &Setup,
    phases: &Phases,
    function: &Metadata,
    prepared: &Prepared,
    images: &PinnedImages,
    configs: &Configs,
) -> Result<Option<Build>, Verdict> {
    let Some(declared) = setup.build_pod(prepared) else { return Ok(None) };
    let namespace = function.name.namespace.to_string();
    let secrets = secret_values(declared.configs(&namespace), configs);
    let Pod { serving, sidecars, volumes, .. } =
        declared.lower((&function.name, &function.uid), 0, images, configs)?;
    let mut containers = Vec::from_iter([serving].into_iter().chain(sidecars));
    containers.iter_mut().for_each(|container| mount_code(&mut container.mounts));
    let template = setup.on_cluster.as_ref().and_then(|own| {
        let mut steps = setup.steps(phases, prepared, &own.spec["containers"][0])?;
        add_code_volume(&mut steps, containers.len());
        Some(Box::new(templates::of_steps(function, own, steps)))
    });
    let steps = Steps { namespace, containers, workspace: CODE_VOLUME.to_owned(), volumes, template };
    Ok(Some(Build::of_steps(prepared.artifact, steps, secrets)))
}

pub(super) fn with_code(mut pod: Pod, artifact: Digest) -> Pod {
    pod.volumes.push(PodVolume { name: CODE_VOLUME.to_owned(), source: VolumeSource::Artifact(artifact) });
    mount_code(&mut pod.serving.mounts);
    pod
}

/// To a PodSpec, and to that many of its first containers.
pub(super) fn add_code_volume(spec: &mut Value, containers: usize) {
    overlay(spec, &json!({"volumes": [{"name": CODE_VOLUME, "emptyDir": {}}]}));
    let mount = json!({"volumeMounts": [{"name": CODE_VOLUME, "mountPath": CODE_FOLDER}]});
    items_mut(spec, "containers").take(containers).for_each(|container| overlay(container, &mount));
}

fn mount_code(mounts: &mut Vec<Mount>) {
    let (volume, path) = (CODE_VOLUME.to_owned(), CODE_FOLDER.to_owned());
    mounts.push(Mount { volume, path, sub_path: None, read_only: false });
    mounts.sort_by(|a, b| a.path.cmp(&b.path));
}
