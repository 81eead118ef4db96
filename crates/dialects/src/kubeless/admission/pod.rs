//! The pod of a Function's Deployment, once the default one has been filled in.

use hearth_model::Limits;
use serde_json::{Value, json};

use super::scaling;
use crate::kubeless::kinds::deployment::{CODE_VOLUME, fill_in};
use crate::kubeless::{CODE_FOLDER, Runner, Worker};
use crate::kubernetes::cluster::check as on_cluster;
use crate::kubernetes::cluster::pod_spec::{items, retain};
use crate::kubernetes::containers::check::{Main, check_pod};
use crate::kubernetes::pod::PodSpec;
use crate::kubernetes::resources::Resources;
use crate::kubernetes::{ImagePod, variables, volumes};
use crate::review::{Review, remove_nulls};

/// JSON pointers into a Deployment.
pub(super) const POD: &str = "/spec/template/spec";
pub(super) const MAIN: &str = "/spec/template/spec/containers/0";
pub(super) const PATH: &str = "spec.deployment.spec.template.spec";

/// For a Function that has none yet.
const ANY_NAME: &str = "function";
const USUAL_USER: u64 = 1000;

/// Removes the init containers, of which only the first one's resources count.
pub(super) fn take_build_limits(pod: &mut Value, review: &mut Review) -> Limits {
    build_limits_at(pod, PATH, review)
}

fn build_limits_at(pod: &mut Value, path: &str, review: &mut Review) -> Limits {
    let path = format!("{path}.initContainers[0].resources");
    let given = pod.pointer("/initContainers/0/resources").cloned();
    retain(pod, |field, _| field != "initContainers");
    let resources: Resources = given.and_then(|it| review.read(it, &path)).unwrap_or_default();
    resources.check(&path, review);
    resources.over(Limits::default())
}

/// Gives it a main container, and all else that Kubeless would.
pub(super) fn complete(pod: &mut Value, name: &str, runner: &Runner, port: u16, review: &Review) {
    let usual_probe = json!({
        "httpGet": {"path": "/healthz", "port": port}, "initialDelaySeconds": 3, "periodSeconds": 30,
    });
    let server = |probe: &Value| json!({"livenessProbe": probe, "ports": [{"containerPort": port}]});
    let (main, pull_secrets) = match runner {
        Runner::Worker(worker) => (json!({"image": worker.image}), &[][..]),
        Runner::Image => (server(&usual_probe), &[][..]),
        Runner::Phases(phases) => {
            let mut main =
                server(Some(&phases.liveness_probe).filter(|it| !it.is_null()).unwrap_or(&usual_probe));
            main["image"] = phases.runtime.image.as_str().into();
            (main, &phases.pull_secrets[..])
        }
    };
    let pull_secrets = Vec::from_iter(pull_secrets.iter().map(|name| json!({"name": name})));
    fill_in(pod, &json!({"containers": [main], "imagePullSecrets": pull_secrets}));
    pod["containers"][0]["name"] = if name.is_empty() { ANY_NAME } else { name }.into();
    if runner.as_worker().is_none() && pod["securityContext"].is_null() {
        let group = review.place.is_cluster().then_some(USUAL_USER);
        pod["securityContext"] = json!({"runAsUser": USUAL_USER, "fsGroup": group});
    }
    remove_nulls(pod);
}

/// A worker is left with what it is told when it loads.
pub(super) fn check(spec: &Value, runner: &mut Runner, review: &mut Review) -> Option<ImagePod> {
    if !matches!(runner, Runner::Image) {
        check_code_folder(spec, PATH, review);
    }
    let Runner::Worker(worker) = runner else { return check_images(spec, PATH, review) };
    let given = &spec["containers"][0];
    let main = if review.place.is_cluster() {
        check_images(spec, PATH, review)?;
        json!({"env": given["env"], "envFrom": given["envFrom"], "resources": given["resources"]})
    } else {
        check_sandbox(spec, worker, review)?;
        let mut main = given.clone();
        retain(&mut main, |field, _| ["env", "envFrom", "resources", "volumeMounts"].contains(&field));
        main
    };
    let mut pod: ImagePod = review.read(json!({"containers": [main]}), PATH)?;
    if review.place.is_cluster() {
        variables::leave_to_kubelet(&mut pod.containers.first_mut()?.env, &mut Vec::new());
    }
    Some(pod)
}

/// That of the settings, at `path`.
pub(crate) fn check_default_deployment(deployment: &Value, path: &str, review: &mut Review) {
    on_cluster::check_annotations(&deployment["spec"]["template"], &format!("{path}.spec.template."), review);
    scaling::count(&deployment["spec"]["replicas"], &format!("{path}.spec.replicas"), review);
    let Some(mut pod) = deployment.pointer(POD).filter(|it| it.is_object()).cloned() else { return };
    let path = format!("{path}.spec.template.spec");
    remove_nulls(&mut pod);
    build_limits_at(&mut pod, &path, review);
    check_code_folder(&pod, &path, review);
    fill_in(&mut pod, &json!({"containers": [{}]}));
    pod["containers"][0]["name"] = ANY_NAME.into();
    check_images(&pod, &path, review);
}

fn check_images(spec: &Value, path: &str, review: &mut Review) -> Option<ImagePod> {
    let pod: ImagePod = review.read(spec.clone(), path)?;
    let main = Main { name: &pod.containers.first()?.name, image: "", volumes: &[] };
    for (index, _) in pod.containers.iter().enumerate().skip(1).filter(|(_, it)| main.is_named(&it.name)) {
        let field = format_args!("{path}.containers[{index}].name");
        review.refuse(field, "needs a name of its own: the first container has the Function's");
    }
    check_pod(&main, &pod, None, path, review);
    on_cluster::check_pod(spec, main.name, path, review);
    Some(pod)
}

fn check_sandbox(spec: &Value, worker: &mut Worker, review: &mut Review) -> Option<()> {
    let pod: PodSpec = review.read(spec.clone(), PATH)?;
    let (main, main_path) = (pod.containers.first()?, format!("{PATH}.containers[0]"));
    main.check(&main_path, review);
    for index in 1..pod.containers.len() {
        let message = "a worker has no further containers on one machine; remove it, or annotate the Function \
                       with `hearth/runtime: image` to run the catalogue's images";
        review.refuse(format_args!("{PATH}.containers[{index}]"), message);
    }
    for (index, volume) in pod.volumes.iter().enumerate() {
        volumes::check_volume(volume, &pod.volumes[..index], &format!("{PATH}.volumes[{index}]"), review);
    }
    let mounts = Vec::from_iter(&main.volume_mounts);
    for (index, mount) in mounts.iter().enumerate() {
        let path = format!("{main_path}.volumeMounts[{index}]");
        volumes::check_mount(mount, &mounts[..index], &pod.volumes, &path, review);
    }
    worker.volumes = pod.volumes;
    Some(())
}

fn check_code_folder(spec: &Value, path: &str, review: &mut Review) {
    if let Some(index) = items(&spec["volumes"]).position(|volume| volume["name"] == CODE_VOLUME) {
        let field = format_args!("{path}.volumes[{index}].name");
        review.refuse(field, "is that of the volume which holds the code; choose another name");
    }
    for (index, mount) in items(&spec["containers"][0]["volumeMounts"]).enumerate() {
        let place = format!("/{}", volumes::tidy(mount["mountPath"].as_str().unwrap_or_default()));
        if std::path::Path::new(&place).starts_with(CODE_FOLDER) {
            let field = format_args!("{path}.containers[0].volumeMounts[{index}].mountPath");
            review.refuse(
                field,
                format_args!("overlaps {CODE_FOLDER}, which holds the code; choose another path"),
            );
        }
    }
}
