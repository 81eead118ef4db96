//! What is asked of a pod whose main container a dialect makes, and its user adds to.

use std::collections::HashSet;

use super::{
    check_container, check_identity, check_mount, check_name, check_probe, check_volume, check_volume_name,
};
use crate::kubernetes::containers::container::PROBES;
use crate::kubernetes::containers::volume::Volume;
use crate::kubernetes::containers::{Container, ProbePort};
use crate::kubernetes::volumes::VolumeMount;
use crate::kubernetes::wording::{MISSING, check_bounds, check_choice};
use crate::kubernetes::{ImagePod, is_dns_subdomain};
use crate::review::Review;

/// The volumes that a dialect adds, each with its place in the main container.
pub(crate) type Provided = &'static [(&'static str, &'static str)];

/// The container that the dialect makes, before any overlay.
pub(crate) struct Main<'a> {
    pub name: &'a str,
    pub image: &'a str,
    pub volumes: Provided,
}

impl Main<'_> {
    pub fn is_named(&self, name: &str) -> bool {
        name.is_empty() || name == self.name
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Overlay,
    Sidecar,
    Init,
}

/// `overlay` is one on the main container from outside the pod, with its path.
pub(crate) fn check_pod(
    main: &Main,
    pod: &ImagePod,
    overlay: Option<(&Container, String)>,
    path: &str,
    review: &mut Review,
) {
    let volumes = check_volumes(pod, main.volumes, path, review);
    check_identity(&pod.security_context, &format!("{path}.securityContext"), review);

    let mut listed = Vec::from_iter(overlay.map(|(container, path)| (container, Role::Overlay, path)));
    for (index, container) in pod.containers.iter().enumerate() {
        let role = if main.is_named(&container.name) { Role::Overlay } else { Role::Sidecar };
        listed.push((container, role, format!("{path}.containers[{index}]")));
    }
    let init = pod.init_containers.iter().enumerate();
    listed.extend(init.map(|(index, it)| (it, Role::Init, format!("{path}.initContainers[{index}]"))));
    check_containers(main, &listed, &volumes, review);
    for (index, secret) in pod.image_pull_secrets.iter().enumerate() {
        check_pull_secret(&secret.name, &format!("{path}.imagePullSecrets[{index}].name"), review);
    }
}

pub(crate) fn check_pull_secret(name: &str, path: &str, review: &mut Review) {
    if !name.is_empty() && !is_dns_subdomain(name) {
        review.refuse(path, "must be the name of a Secret");
    }
}

/// Returns all that can be mounted.
fn check_volumes(pod: &ImagePod, provided: Provided, path: &str, review: &mut Review) -> Vec<Volume> {
    for (index, volume) in pod.volumes.iter().enumerate() {
        let path = format!("{path}.volumes[{index}]");
        check_volume_name(volume, &pod.volumes[..index], &path, review);
        check_volume(volume, &path, review);
        if let Some((_, place)) = provided.iter().find(|(name, _)| *name == volume.name) {
            review.refuse(format_args!("{path}.name"), format_args!("is taken by {place}; choose another"));
        }
    }
    let provided = provided.iter().map(|(name, _)| Volume { name: name.to_string(), ..Volume::default() });
    provided.chain(pod.volumes.iter().cloned()).collect()
}

fn check_containers(
    main: &Main,
    listed: &[(&Container, Role, String)],
    volumes: &[Volume],
    review: &mut Review,
) {
    let mut names = HashSet::from([main.name]);
    let place =
        |(_, path): &(&str, &str)| VolumeMount { mount_path: path.to_string(), ..VolumeMount::default() };
    let mut of_main = Vec::from_iter(main.volumes.iter().map(place));
    for (container, role, path) in listed {
        let mut own = Vec::new();
        let earlier = if *role == Role::Overlay { &mut of_main } else { &mut own };
        for (index, mount) in container.volume_mounts.iter().enumerate() {
            check_mount(mount, earlier, volumes, &format!("{path}.volumeMounts[{index}]"), review);
            earlier.push(mount.clone());
        }
        check_container(container, path, review);
        check_ports(container, *role, path, review);
        if *role == Role::Overlay {
            continue;
        }
        let name_path = format!("{path}.name");
        if check_name(&container.name, &name_path, review) && !names.insert(&container.name) {
            review.refuse(name_path, format_args!("duplicate container name {:?}", container.name));
        }
        if container.image.is_empty() {
            let advice = format_args!("set it, or name the container {:?} to change the main one", main.name);
            review.refuse(format_args!("{path}.image"), format_args!("{MISSING}; {advice}"));
        }
    }
}

/// Those that it declares, and those that its probes name.
fn check_ports(container: &Container, role: Role, path: &str, review: &mut Review) {
    let check_number =
        |number, path: &str, review: &mut Review| check_bounds(number, 1, u16::MAX.into(), path, review);
    for (index, port) in container.ports.iter().enumerate() {
        check_number(port.container_port, &format!("{path}.ports[{index}].containerPort"), review);
        check_choice(&port.protocol, &["TCP", "UDP"], format_args!("{path}.ports[{index}].protocol"), review);
    }
    let check_port = |port: &ProbePort, path: &str, review: &mut Review| match port {
        ProbePort::Number(number) => check_number(*number, path, review),
        ProbePort::Name(name) if container.ports.iter().any(|port| port.name == *name) => {}
        // Fission's name for a runtime's port.
        ProbePort::Name(name) if role == Role::Overlay && name == "http-env" => {}
        ProbePort::Name(_) => {
            review.refuse(path, "must be a number, or the name of one of the container's ports")
        }
    };
    let probes = [&container.readiness_probe, &container.liveness_probe, &container.startup_probe];
    for (field, probe) in PROBES.into_iter().zip(probes) {
        let path = format!("{path}.{field}");
        match probe {
            // On a cluster, one with a restartPolicy is a sidecar.
            Some(_) if role == Role::Init && !review.place.is_cluster() => {
                review.refuse(path, "an init container is not probed; remove it")
            }
            Some(probe) => check_probe(probe, &path, review, check_port),
            None => {}
        }
    }
}
