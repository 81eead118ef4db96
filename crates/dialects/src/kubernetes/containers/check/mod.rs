//! What every dialect asks of containers and their volumes.

mod pod;
mod volumes;

use hearth_model::ImageReference;
pub(crate) use pod::{Main, Provided, check_pod, check_pull_secret};
pub(crate) use volumes::{check_mount, check_volume, check_volume_name};

use super::container::Identity;
use super::{Container, Probe, ProbePort};
use crate::kubernetes::wording::{MISSING, check_bounds, check_choice, check_one_of, invalid};
use crate::kubernetes::{is_dns_label, variables};
use crate::review::Review;

pub(crate) const MAX_ID: u64 = (1 << 31) - 1;

/// All but its name, ports, probes and mounts, and whether it names an image.
pub(crate) fn check_container(container: &Container, path: &str, review: &mut Review) {
    let at = |field: &str| format!("{path}.{field}");
    check_image(&container.image, &at("image"), review);
    let policy = &container.image_pull_policy;
    check_choice(policy, &["Always", "IfNotPresent", "Never"], at("imagePullPolicy"), review);
    let policy = &container.termination_message_policy;
    check_choice(policy, &["File", "FallbackToLogsOnError"], at("terminationMessagePolicy"), review);
    variables::check_in_pod(&container.env, &container.env_from, path, review);
    container.resources.check(&at("resources"), review);
    check_identity(&container.security_context.identity, &at("securityContext"), review);
    if !review.place.is_cluster() {
        container.security_context.capabilities.check(path, None, review);
    }
}

/// Of a container or a volume. Returns whether it is sound.
pub(crate) fn check_name(name: &str, path: &str, review: &mut Review) -> bool {
    let is_sound = is_dns_label(name);
    if !is_sound {
        review.refuse(path, invalid(name, "use at most 63 lower-case letters, digits and \"-\""));
    }
    is_sound
}

/// It may be empty.
pub(crate) fn check_image(image: &str, path: &str, review: &mut Review) {
    if image.starts_with("ko://") {
        review.refuse(path, invalid(image, "this names Go source, so apply the output of `ko resolve`"));
    } else if let Err(error) = ImageReference::parse(image)
        && !image.is_empty()
    {
        review.refuse(path, format_args!("Failed to parse image reference; {error}"));
    }
}

pub(crate) fn check_identity(identity: &Identity, path: &str, review: &mut Review) {
    for (field, id) in [("runAsUser", identity.run_as_user), ("runAsGroup", identity.run_as_group)] {
        check_bounds(id.unwrap_or_default(), 0, MAX_ID, format_args!("{path}.{field}"), review);
    }
}

pub(crate) fn check_probe(
    probe: &Probe,
    path: &str,
    review: &mut Review,
    check_port: impl Fn(&ProbePort, &str, &mut Review),
) {
    let Probe { http_get, tcp_socket, exec, grpc, .. } = probe;
    let handlers = [
        ("httpGet", http_get.is_some()),
        ("tcpSocket", tcp_socket.is_some()),
        ("exec", exec.is_some()),
        ("grpc", grpc.is_some()),
    ];
    check_one_of(&handlers, path, review);
    if let Some(get) = http_get {
        check_port(&get.port, &format!("{path}.httpGet.port"), review);
        check_choice(&get.scheme, &["HTTP", "HTTPS"], format_args!("{path}.httpGet.scheme"), review);
    }
    if let Some(socket) = tcp_socket {
        check_port(&socket.port, &format!("{path}.tcpSocket.port"), review);
    }
    if let Some(grpc) = grpc {
        check_port(&ProbePort::Number(grpc.port), &format!("{path}.grpc.port"), review);
    }
    if exec.as_ref().is_some_and(|exec| exec.command.is_empty()) {
        review.refuse(format_args!("{path}.exec.command"), MISSING);
    }
}
