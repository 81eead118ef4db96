use hearth_model::{Failure, FleetState, ImageProgress, Reason};
use jiff::Timestamp;

use super::lowering::{pins, runnable};
use super::*;
use crate::knative::revision_status::{Obstacle, Running, pinned_images, report};
use crate::knative::status::Status;
use crate::kubernetes::Supply;

fn status(outcome: Result<Running, Obstacle>) -> Status {
    let revision = runnable(with_pod(json!({"initContainers": [{"image": "setup"}]})));
    let report = report(&revision, &pins(&revision), &outcome, &Settings::default());
    let status = report.status(&Status::default(), 1, Timestamp::UNIX_EPOCH);
    assert_eq!(pinned_images(&status), pins(&revision));
    status
}

fn said(status: &Status, kind: &str) -> String {
    let state = status.condition(kind).unwrap();
    format!("{:?} {}: {}", state.status, state.reason, state.message)
}

fn running(fleet: FleetState, has_started: bool) -> Status {
    status(Ok(Running { fleet: &fleet, has_started, outdated: None }))
}

#[test]
fn a_failed_first_start_has_upstreams_reason_and_the_cause() {
    for (reason, exit_code, kind, expected) in [
        (Reason::InstanceExited, Some(5), "ContainerHealthy", "False ExitCode5: Container failed with: why"),
        (Reason::SpecializationFailed, None, "ContainerHealthy", "False RunContainerError: why"),
        (Reason::RuntimeUnavailable, None, "ResourcesAvailable", "False Unschedulable: why"),
        (
            Reason::SpecializationTimeout,
            None,
            "ResourcesAvailable",
            "False ProgressDeadlineExceeded: Initial scale was never achieved: why",
        ),
    ] {
        let failure = Some(Failure { exit_code, ..Failure::new(reason, "why") });
        let status = running(FleetState { failure, ..FleetState::default() }, false);
        assert_eq!([said(&status, kind), said(&status, "Ready")], [expected; 2]);
    }
}

#[test]
fn work_under_way_says_what_it_waits_for() {
    let progress = ImageProgress { layers: 3, layers_done: 1, bytes: 4 << 20, bytes_done: 1 << 19 };
    let pulling = status(Err(Obstacle::Images(Supply::Pulling { image: "app".into(), progress })));
    assert_eq!(said(&pulling, "Ready"), "Unknown Deploying: Pulling app: 1 of 3 layers, 0.5 of 4.0 MiB");
    let delayed = running(FleetState { delay: Some("no port".into()), ..FleetState::default() }, false);
    assert_eq!(said(&delayed, "Ready"), "Unknown Deploying: no port");
}

#[test]
fn once_started_only_active_changes() {
    let idle = FleetState::default;
    for (fleet, expected) in [
        (idle(), "False NoTraffic"),
        (FleetState { desired: 1, is_active: true, ..idle() }, "Unknown Queued"),
        (FleetState { desired: 1, ready: 1, is_active: true, ..idle() }, "True"),
        (FleetState { failure: Some(Reason::InstanceExited.into()), ..idle() }, "False TimedOut"),
    ] {
        let status = running(fleet, true);
        assert!(status.ready_at(1).unwrap().is_true() && said(&status, "Active").starts_with(expected));
    }
}
