//! Finds out how much of the sandbox this machine allows, and starts it.

use std::path::PathBuf;
use std::sync::Arc;

use hearth_sandbox::{Cgroups, Controller, Isolation, Keeper};
use tokio::net::TcpStream;
use tokio::sync::{Semaphore, mpsc};

use crate::memory::Budget;
use crate::network::{IsPrivateHost, Networks};
use crate::runtime::system_paths;

const NAMESPACE_REMEDY: &str = "Run hearth as root, or allow user namespaces (on Ubuntu: sysctl \
    kernel.apparmor_restrict_unprivileged_userns=0; in a container: give it CAP_SYS_ADMIN)";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IsolationChoice {
    /// The most that the machine allows, but never less than Landlock.
    Auto,
    /// Namespaces, a private network, Landlock and cgroups, or a refusal.
    Full,
    Landlock,
    None,
}

#[derive(Clone, Copy, Debug)]
pub struct Allowance {
    /// For all sandboxes together. By default, most of what the server can have.
    pub memory_bytes: Option<u64>,
    /// For each temporary folder on disk that has no limit of its own.
    pub scratch_bytes: u64,
}

impl Allowance {
    pub const DEFAULT: Self = Self { memory_bytes: None, scratch_bytes: 8 << 30 };
}

pub struct Settings {
    pub isolation: IsolationChoice,
    /// Absolute, with no symbolic link in it.
    pub data_dir: PathBuf,
    /// Emptied at the start. On the same file system as the artifacts.
    pub scratch_dir: PathBuf,
    /// Holds the volumes that last.
    pub claims_dir: PathBuf,
    /// Holds builds' dependency caches.
    pub build_caches_dir: PathBuf,
    pub cache_dir: PathBuf,
    pub allowance: Allowance,
    /// Ports of the host that instances reach as `localhost`.
    pub host_ports: Vec<u16>,
    /// Ports that instances must not reach on any address of the host.
    pub operator_ports: Vec<u16>,
    /// Takes the connections that instances make to the workload side, each with its caller's namespace.
    pub workload_side: mpsc::Sender<(TcpStream, Option<Arc<str>>)>,
    /// Which names lead there.
    pub is_private_host: IsPrivateHost,
}

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("--isolation full is not possible here: {0}")]
    NotFull(String),
    #[error("functions could read the data folder, since {0}. To run them anyway, pass --isolation none")]
    CannotHideData(String),
    #[error(transparent)]
    Sandbox(#[from] hearth_sandbox::Error),
}

pub struct Host {
    pub keeper: Keeper,
    pub cgroups: Cgroups,
    pub memory: Arc<Budget>,
    pub max_scratch_bytes: u64,
    /// `None` if instances share the host's network.
    pub networks: Option<Networks>,
    pub data_dir: PathBuf,
    pub cache_dir: PathBuf,
    /// hearth's own, as it was named at the start.
    pub executable: PathBuf,
    /// Holds each instance's files where there is no mount namespace to do so.
    pub scratch: PathBuf,
    pub cores: u32,
    /// Starting a worker is all computing, so more at once would only make each one later.
    pub starts: Semaphore,
    pub warnings: Vec<String>,
}

impl Host {
    pub async fn start(settings: Settings) -> Result<Self, StartError> {
        let mut warnings = Vec::new();
        let scratch = settings.scratch_dir.join(std::process::id().to_string());
        _ = std::fs::remove_dir_all(&settings.scratch_dir);
        let cgroups = Cgroups::claim();
        let keeper = start_keeper(&settings, &cgroups, &scratch, &mut warnings).await?;

        let mut networks = None;
        if keeper.isolation() == Isolation::Namespaces {
            match Networks::probe(&keeper, &settings).await {
                Ok(working) => networks = Some(working),
                Err(error) => warnings.push(format!(
                    "functions share this machine's network and cannot call router.fission, since hearth {error}"
                )),
            }
        }
        warnings.extend(missing_limits(&cgroups));
        let allowance = settings.allowance;
        let memory = Arc::new(Budget::impose(&cgroups, allowance.memory_bytes, &mut warnings));
        if settings.isolation == IsolationChoice::Full {
            warnings.extend(
                (!hearth_sandbox::landlock_is_available()).then(|| "this kernel has no Landlock".into()),
            );
            if !warnings.is_empty() {
                keeper.shut_down().await;
                return Err(StartError::NotFull(warnings.join("; ")));
            }
        }

        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let Settings { data_dir, cache_dir, .. } = settings;
        let starts = Semaphore::new(cores + 1);
        Ok(Self {
            keeper,
            cgroups,
            memory,
            max_scratch_bytes: allowance.scratch_bytes,
            networks,
            data_dir,
            cache_dir,
            executable: std::env::current_exe().unwrap_or_default(),
            scratch,
            cores: cores as u32,
            starts,
            warnings,
        })
    }
}

async fn start_keeper(
    settings: &Settings,
    cgroups: &Cgroups,
    scratch: &std::path::Path,
    warnings: &mut Vec<String>,
) -> Result<Keeper, StartError> {
    const REDUCED: &str = "They share this machine's network, and cannot have Secrets or ConfigMaps as files";
    let start = |isolation| Keeper::start(isolation, cgroups.folders(), Some(scratch.to_owned()));
    let why_no_namespaces = match settings.isolation {
        IsolationChoice::None => {
            warnings
                .push(format!("functions run with no sandbox, and can do all that this user can. {REDUCED}"));
            return Ok(start(Isolation::None).await?);
        }
        IsolationChoice::Landlock => "--isolation landlock was given".to_owned(),
        IsolationChoice::Auto | IsolationChoice::Full => match start(Isolation::Namespaces).await {
            Ok(keeper) => return Ok(keeper),
            Err(error) => format!("hearth {error}. {NAMESPACE_REMEDY}"),
        },
    };
    if settings.isolation == IsolationChoice::Full {
        return Err(StartError::NotFull(why_no_namespaces));
    }
    if !hearth_sandbox::landlock_is_available() {
        return Err(StartError::CannotHideData(format!(
            "this kernel has no Landlock and {why_no_namespaces}"
        )));
    }
    if let Some(shown) = system_paths().iter().find(|shown| settings.data_dir.starts_with(shown)) {
        let cause =
            format!("it lies in {}, which they need; choose another with --data-dir", shown.display());
        return Err(StartError::CannotHideData(cause));
    }
    warnings.push(format!(
        "functions run under Landlock and seccomp alone, since {why_no_namespaces}. {REDUCED}"
    ));
    Ok(start(Isolation::Landlock).await?)
}

fn missing_limits(cgroups: &Cgroups) -> Option<String> {
    let effect = |controller| match controller {
        Controller::Memory => "memory limits are checked only now and then",
        Controller::Cpu => "CPU limits have no effect",
        Controller::Pids => "processes are not limited",
    };
    let effects: Vec<_> = Controller::ALL.into_iter().filter(|it| !cgroups.has(*it)).map(effect).collect();
    let manager = if rustix::process::geteuid().is_root() { "" } else { "--user " };
    (!effects.is_empty()).then(|| {
        format!(
            "hearth has no cgroup of its own, so {}. To give it one: systemd-run {manager}--scope -p Delegate=yes hearth up",
            effects.join(", ")
        )
    })
}
