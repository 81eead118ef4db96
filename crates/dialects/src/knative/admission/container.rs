//! A Revision's containers: their names, images, variables, port and users.

use std::collections::HashSet;

use super::probe;
use crate::knative::wording::{MISSING, check_bounds, check_choice, invalid};
use crate::knative::{Container, Port, RevisionSpec};
use crate::kubernetes::containers::check::{MAX_ID, check_container, check_identity, check_name};
use crate::review::Review;

/// On a cluster, a Revision's pod has a sidecar of this name that listens on these ports.
const SIDECAR_NAME: &str = "queue-proxy";
const SIDECAR_PORTS: [u64; 6] = [8008, 8012, 8013, 8022, 9090, 9091];

const RESERVED_VARIABLES: [&str; 3] = ["K_SERVICE", "K_CONFIGURATION", "K_REVISION"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Serving,
    Sidecar,
    Init,
}

/// Each container with its role and its path.
pub(super) fn all<'a>(
    spec: &'a RevisionSpec,
    path: &'a str,
) -> impl Iterator<Item = (&'a Container, Role, String)> {
    let serving = spec.serving_index();
    let main = spec.containers.iter().enumerate().map(move |(index, container)| {
        let role = if index == serving { Role::Serving } else { Role::Sidecar };
        (container, role, format!("{path}.containers[{index}]"))
    });
    let init = spec.init_containers.iter().enumerate();
    main.chain(init.map(move |(index, it)| (it, Role::Init, format!("{path}.initContainers[{index}]"))))
}

pub(super) fn check_all(spec: &RevisionSpec, path: &str, review: &mut Review) {
    let ports: usize = spec.containers.iter().map(|container| container.ports.len()).sum();
    let ports_path = format_args!("{path}.containers[*].ports");
    match (spec.containers.len(), ports) {
        (0, _) => review.refuse(format_args!("{path}.containers"), MISSING),
        (2.., 0) => review.refuse(ports_path, format_args!("{MISSING}; give a port to the one that serves")),
        (_, 2..) => {
            review.refuse(ports_path, "more than one container port is set; keep the one that serves")
        }
        _ => {}
    }
    let mut names = HashSet::new();
    for (container, role, path) in all(spec, path) {
        if !names.insert(&container.name) {
            review.refuse(
                format_args!("{path}.name"),
                format_args!("duplicate container name {:?}", container.name),
            );
        }
        check(container, role, &path, review);
    }

    let (security, path) = (&spec.security_context, format!("{path}.securityContext"));
    check_identity(&security.identity, &path, review);
    check_bounds(security.fs_group.unwrap_or_default(), 0, MAX_ID, format_args!("{path}.fsGroup"), review);
    for (index, group) in security.supplemental_groups.iter().enumerate() {
        check_bounds(*group, 0, MAX_ID, format_args!("{path}.supplementalGroups[{index}]"), review);
    }
}

fn check(container: &Container, role: Role, path: &str, review: &mut Review) {
    let Container { name, image, .. } = container;
    let at = |field: &str| format!("{path}.{field}");
    if name == SIDECAR_NAME {
        review.refuse(at("name"), format_args!("{name:?} is a reserved container name"));
    } else {
        check_name(name, &at("name"), review);
    }
    if image.is_empty() {
        review.refuse(at("image"), MISSING);
    }
    check_container(container, path, review);
    for (index, name) in container.env.iter().map(|variable| variable.name.as_str()).enumerate() {
        let path = format_args!("{path}.env[{index}].name");
        if RESERVED_VARIABLES.contains(&name) {
            review.refuse(path, format_args!("{name:?} is a reserved environment variable"));
        } else if name == "PORT" && role == Role::Serving {
            review.refuse(path, "\"PORT\" is a reserved environment variable; set ports[0].containerPort");
        }
    }
    for (index, port) in container.ports.iter().enumerate() {
        check_port(port, &format!("{path}.ports[{index}]"), review);
    }
    probe::check_all(container, role, path, review);
}

fn check_port(port: &Port, path: &str, review: &mut Review) {
    let (number, number_path) = (port.container_port, format_args!("{path}.containerPort"));
    if SIDECAR_PORTS.contains(&number) {
        review.refuse(number_path, invalid(format_args!("{number} is a reserved port"), "choose another"));
    }
    check_bounds(number, 0, u16::MAX.into(), number_path, review);
    check_choice(&port.protocol, &["TCP"], format_args!("{path}.protocol"), review);
    check_choice(&port.name, &["http1", "h2c"], format_args!("{path}.name"), review);
}
