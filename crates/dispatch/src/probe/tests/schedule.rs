use std::time::{Duration, Instant};

use hearth_model::{Check, Probe};

use super::{get, probe};
use crate::probe::Role::{Liveness, Readiness, Startup};
use crate::probe::Verdict::{Failing, Passing};
use crate::probe::{Role, Schedule, Verdict};

const TCP: Check = Check::Tcp { port: 80 };

/// A minute of tries that take no time, in seconds from the start.
struct Minute {
    tries: Vec<f64>,
    verdicts: Vec<(f64, Verdict)>,
}

fn simulate(role: Role, probe: &Probe, is_well_at: impl Fn(f64) -> bool) -> Minute {
    let start = Instant::now();
    let mut schedule = Schedule::new(role, probe, start);
    let mut minute = Minute { tries: Vec::new(), verdicts: Vec::new() };
    while let Some(now) = schedule.next_try().filter(|due| *due <= start + Duration::from_secs(60)) {
        let at = (now - start).as_secs_f64();
        minute.tries.push(at);
        minute.verdicts.extend(schedule.record(is_well_at(at), now).map(|verdict| (at, verdict)));
    }
    minute
}

#[test]
fn a_start_is_noticed_within_a_small_share_of_its_time_whatever_the_period() {
    for period in [None, Some(10)] {
        for (ready, latest) in [(0.001, 0.00115), (0.004, 0.00425), (0.3, 0.32), (40.0, 40.1)] {
            let verdicts = simulate(Readiness, &probe(get(80, "/"), period), |at| at >= ready).verdicts;
            assert!(matches!(verdicts[..], [(at, Passing)] if at <= latest), "{ready}: {verdicts:?}");
        }
    }
}

#[test]
fn nothing_is_tried_within_the_initial_delay() {
    let late = Probe { initial_delay: Duration::from_secs(5), ..probe(TCP, Some(1)) };
    for role in [Startup, Readiness, Liveness] {
        assert_eq!(simulate(role, &late, |_| true).tries[0], 5.0);
    }
}

#[test]
fn a_probe_that_passes_goes_on_at_its_period_or_calmly_or_not_at_all() {
    let tries = |check, period| simulate(Readiness, &probe(check, period), |_| true).tries;
    assert_eq!(tries(TCP, Some(25)), [0.0, 25.0, 50.0]);
    assert_eq!(tries(get(80, "/"), None), [0.0, 10.0, 20.0, 30.0, 40.0, 50.0, 60.0]);
    assert_eq!(tries(TCP, None), [0.0]);
}

#[test]
fn readiness_goes_and_comes_back_by_its_thresholds() {
    let careful = Probe { success_threshold: 2, ..probe(TCP, Some(2)) };
    let is_well_at = |at| !(5.0..9.0).contains(&at) && !(19.0..29.0).contains(&at);
    let verdicts = simulate(Readiness, &careful, is_well_at).verdicts;
    assert_eq!(verdicts, [(2.0, Passing), (24.0, Failing), (32.0, Passing)]);
}

#[test]
fn without_a_period_a_failure_is_followed_up_each_second() {
    let verdicts = simulate(Readiness, &probe(get(80, "/"), None), |at| !(5.0..14.5).contains(&at)).verdicts;
    assert_eq!(verdicts, [(0.0, Passing), (12.0, Failing), (15.0, Passing)]);
}

#[test]
fn a_startup_probe_has_a_period_for_each_failure_and_gives_one_verdict() {
    let slow = simulate(Startup, &probe(TCP, Some(10)), |at| at >= 29.0);
    assert!(matches!(slow.verdicts[..], [(at, Passing)] if slow.tries.last() == Some(&at)));
    let dead = simulate(Startup, &probe(TCP, Some(10)), |_| false);
    assert!(matches!(dead.verdicts[..], [(30.0..30.2, Failing)]), "{:?}", dead.verdicts);
    assert!(dead.tries.iter().all(|at| *at < 30.2));
}

#[test]
fn a_liveness_probe_never_hurries() {
    let minute = simulate(Liveness, &probe(TCP, Some(15)), |_| false);
    assert_eq!(minute.tries, [15.0, 30.0, 45.0, 60.0]);
    assert_eq!(minute.verdicts, [(45.0, Failing)]);
}
