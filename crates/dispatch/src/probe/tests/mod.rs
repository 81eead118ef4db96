mod checks;
mod schedule;

use std::time::Duration;

use hearth_model::{Check, Probe};

fn probe(check: Check, period: Option<u64>) -> Probe {
    Probe {
        check,
        initial_delay: Duration::ZERO,
        period: period.map(Duration::from_secs),
        timeout: Duration::from_secs(30),
        success_threshold: 1,
        failure_threshold: 3,
    }
}

fn get(port: u16, path: &str) -> Check {
    Check::Http { port, path: path.to_owned(), headers: Vec::new(), uses_tls: false }
}
