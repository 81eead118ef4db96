use super::container::Role;
use crate::knative::wording::{DISALLOWED, MISSING, check_bounds, invalid};
use crate::knative::{Container, ProbePort};
use crate::kubernetes::containers::check::check_probe;
use crate::kubernetes::containers::container::PROBES;
use crate::review::Review;

pub(super) fn check_all(container: &Container, role: Role, path: &str, review: &mut Review) {
    let named = container.ports.first().map(|port| port.name.as_str()).filter(|name| !name.is_empty());
    let serving_port = (role == Role::Serving).then(|| named.unwrap_or("http"));
    let probes = [&container.readiness_probe, &container.liveness_probe, &container.startup_probe];
    for (field, probe) in PROBES.into_iter().zip(probes) {
        let path = format!("{path}.{field}");
        match probe {
            Some(_) if role == Role::Init => {
                review.refuse(path, format_args!("{DISALLOWED}; an init container is not probed"));
            }
            Some(probe) => check_probe(probe, &path, review, |port, path, review| {
                check_port(port, serving_port, path, review)
            }),
            None => {}
        }
    }
    if let Some(probe) = container.readiness_probe.as_ref().filter(|probe| probe.period_seconds == 0) {
        let tuning =
            [("failureThreshold", probe.failure_threshold), ("timeoutSeconds", probe.timeout_seconds)];
        for (field, _) in tuning.into_iter().filter(|(_, value)| *value > 0) {
            review.refuse(
                format_args!("{path}.readinessProbe.{field}"),
                format_args!("{field} is disallowed when periodSeconds is zero; set periodSeconds too"),
            );
        }
    }
}

/// `serving_port` is that port's name, if this container has it.
fn check_port(port: &ProbePort, serving_port: Option<&str>, path: &str, review: &mut Review) {
    match (port, serving_port) {
        (ProbePort::Number(0) | ProbePort::Name(_), None) => {
            review.refuse(path, format_args!("{MISSING}; a sidecar's probe needs the number of a port"));
        }
        (ProbePort::Number(number), _) => check_bounds(*number, 0, u16::MAX.into(), path, review),
        (ProbePort::Name(name), Some(own)) if !name.is_empty() && name != own => {
            review.refuse(path, invalid(name, format_args!("use a number, or the container's port, {own}")));
        }
        (ProbePort::Name(_), Some(_)) => {}
    }
}
