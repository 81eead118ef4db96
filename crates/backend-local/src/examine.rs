//! What a server would find on this machine, found out by trying, and without starting one.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use hearth_runtimes::Worker;
use hearth_sandbox::Isolation;

use crate::host::Host;
use crate::runtime::{Toolchain, is_on_path, run};
use crate::{IsolationChoice, Settings, StartError};

const PROBE_TIMEOUT: Duration = Duration::from_secs(30);

pub struct SandboxReport {
    /// The means that keep functions apart.
    pub means: Vec<&'static str>,
    /// Each with its remedy.
    pub warnings: Vec<String>,
}

pub struct ToolchainReport {
    /// Its version and executable.
    pub found: String,
    /// The package manager that is missing, and the remedy.
    pub lack: Option<(&'static str, &'static str)>,
}

/// Touches nothing in `data_dir`, where a server may be running.
pub async fn examine_sandbox(
    isolation: IsolationChoice,
    data_dir: &Path,
) -> Result<SandboxReport, StartError> {
    let scratch = std::env::temp_dir().join(format!("hearth-doctor-{}", crate::random_name()));
    let started = Host::start(Settings {
        isolation,
        data_dir: data_dir.canonicalize().unwrap_or_else(|_| data_dir.to_owned()),
        scratch_dir: scratch.clone(),
        claims_dir: scratch.clone(),
        build_caches_dir: scratch.clone(),
        cache_dir: scratch.clone(),
        allowance: crate::Allowance::DEFAULT,
        host_ports: Vec::new(),
        operator_ports: Vec::new(),
        workload_side: tokio::sync::mpsc::channel(1).0,
        is_private_host: Arc::new(|_| false),
    });
    let started = started.await;
    if let Ok(host) = &started {
        host.keeper.shut_down().await;
    }
    _ = std::fs::remove_dir_all(scratch);
    let host = started?;
    let is_confined = host.keeper.isolation() != Isolation::None;
    let means = [
        ("namespaces", host.keeper.isolation() == Isolation::Namespaces),
        ("a private network", host.networks.is_some()),
        ("Landlock", is_confined && hearth_sandbox::landlock_is_available()),
        ("seccomp", is_confined),
        ("cgroups", is_confined && !host.cgroups.folders().is_empty()),
    ];
    let means = means.into_iter().filter_map(|(name, is_used)| is_used.then_some(name)).collect();
    Ok(SandboxReport { means, warnings: host.warnings.clone() })
}

/// The error says what is there instead, and then after a semicolon what to do.
pub async fn examine_toolchain(worker: &Worker) -> Result<ToolchainReport, String> {
    let toolchain = Toolchain::find(worker, None).await.map_err(|failure| failure.detail)?;
    let found = format!("{} at {}", toolchain.version, toolchain.executable.display());
    let Some(installer) = &worker.installer else { return Ok(ToolchainReport { found, lack: None }) };
    let mut missing = None;
    for command in &installer.commands {
        let (program, is_there) = match command[..] {
            ["{toolchain}", "-m", module, ..] => {
                let words = [&toolchain.executable.to_string_lossy(), "-m", module, "--version"];
                (module, run(&words.map(str::to_owned), Path::new("/"), PROBE_TIMEOUT).await.is_ok())
            }
            [program, ..] => (program, program.starts_with('{') || is_on_path(program)),
            [] => continue,
        };
        if is_there {
            return Ok(ToolchainReport { found, lack: None });
        }
        missing.get_or_insert(program);
    }
    Ok(ToolchainReport { found, lack: missing.map(|program| (program, installer.remedy)) })
}
