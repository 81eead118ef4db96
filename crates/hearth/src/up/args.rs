use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::num::{NonZeroU16, NonZeroU32};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use hearth_artifacts::images::ImageSettings;
use hearth_backend_local::IsolationChoice;

#[derive(clap::Args)]
pub struct Args {
    /// Source code to deploy, or manifests to apply
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Where routes are served [default: 127.0.0.1:8080, or [::]:80 with --domain]
    #[arg(long, value_name = "ADDR", value_parser = address)]
    pub listen: Option<SocketAddr>,
    /// Where functions are invoked by name, and logs and archives are served
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8081", value_parser = address)]
    pub internal_listen: SocketAddr,
    /// Where the Kubernetes API is served
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8443", value_parser = address)]
    pub api_listen: SocketAddr,
    /// A port of this machine that functions may reach as localhost (repeatable)
    #[arg(long, value_name = "PORT", value_delimiter = ',', value_parser = clap::value_parser!(u16).range(1..))]
    pub host_port: Vec<u16>,
    /// How functions are kept apart
    #[arg(long, value_enum, default_value_t = Isolation::Auto)]
    pub isolation: Isolation,
    /// How long one build may run
    #[arg(long, value_name = "SECONDS", default_value = "900", value_parser = seconds)]
    pub build_timeout: Duration,
    /// How many builds run at once [default: half the cores, and at least 2]
    #[arg(long, value_name = "COUNT")]
    parallel_builds: Option<NonZeroU16>,
    /// How long code stays stored after the last thing that needed it has gone
    #[arg(long, value_name = "SECONDS", default_value = "3600", value_parser = seconds)]
    pub keep_unused: Duration,
    /// How large one container image may be, packed or unpacked
    #[arg(long, value_name = "MIB", default_value = "16384", value_parser = super::capacity::mebibytes)]
    max_image_size: NonZeroU32,
    /// Where languages' libraries are installed [default: hearth in the XDG cache home]
    #[arg(long, value_name = "DIR", env = "HEARTH_CACHE_DIR")]
    cache_dir: Option<PathBuf>,
    /// Store objects, but run nothing and write no status. For comparing the API with a cluster's
    #[arg(long, hide = true, conflicts_with = "paths")]
    pub api_only: bool,
    /// For `hearth dev`, whose screen it shares.
    #[arg(skip)]
    pub is_quiet: bool,
    #[command(flatten)]
    config: super::config::Args,
    #[command(flatten)]
    pub doors: super::doors::Args,
    #[command(flatten)]
    pub front: super::front::Args,
    #[command(flatten)]
    pub house_rules: super::house_rules::Args,
    #[command(flatten)]
    pub domain: super::domain::Args,
    #[command(flatten)]
    pub capacity: super::capacity::Args,
    #[command(flatten)]
    pub triggers: crate::triggers::Args,
    #[command(flatten)]
    pub folder: super::folder::Args,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Isolation {
    /// As much as this machine allows, and at least Landlock
    Auto,
    /// Namespaces, a private network, Landlock and cgroups, or refuse to start
    Full,
    /// Landlock and seccomp, with no namespaces
    Landlock,
    /// No sandbox
    None,
}

impl From<Isolation> for IsolationChoice {
    fn from(isolation: Isolation) -> Self {
        match isolation {
            Isolation::Auto => Self::Auto,
            Isolation::Full => Self::Full,
            Isolation::Landlock => Self::Landlock,
            Isolation::None => Self::None,
        }
    }
}

impl Args {
    /// As with no flags.
    pub fn defaults() -> anyhow::Result<Self> {
        let matches =
            <Self as clap::Args>::augment_args(clap::Command::new("up")).try_get_matches_from(["up"])?;
        Ok(clap::FromArgMatches::from_arg_matches(&matches)?)
    }

    pub fn public_address(&self) -> SocketAddr {
        self.listen.unwrap_or_else(|| self.domain.public_address())
    }

    pub fn https_address(&self) -> Option<SocketAddr> {
        self.front.https_listen.or_else(|| self.domain.https_address())
    }

    pub fn host_ports(&self) -> Vec<u16> {
        self.host_port.iter().copied().collect::<std::collections::BTreeSet<_>>().into_iter().collect()
    }

    pub fn parallel_builds(&self) -> usize {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        self.parallel_builds.map_or((cores / 2).max(2), |count| count.get().into())
    }

    pub fn image_settings(&self) -> ImageSettings {
        ImageSettings {
            owner: hearth_sandbox::SANDBOX_ID,
            max_bytes: u64::from(self.max_image_size.get()) << 20,
        }
    }

    pub fn cache_dir(&self) -> anyhow::Result<PathBuf> {
        let xdg = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        let default =
            xdg.or_else(|| Some(std::env::home_dir()?.join(".cache"))).map(|home| home.join("hearth"));
        let folder = self.cache_dir.clone().or(default);
        Ok(std::path::absolute(
            folder.context("there is no home folder to install libraries in; pass --cache-dir")?,
        )?)
    }
}

pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds: NonZeroU32 = text.parse().map_err(|_| "write a whole number of seconds, 1 or more")?;
    Ok(Duration::from_secs(seconds.get().into()))
}

/// A bare port is on loopback.
pub fn address(text: &str) -> Result<SocketAddr, String> {
    if let Ok(port) = text.parse::<u16>() {
        return Ok((Ipv4Addr::LOCALHOST, port).into());
    }
    let resolved = text.to_socket_addrs().ok().and_then(|all| all.min_by_key(SocketAddr::is_ipv6));
    resolved.ok_or_else(|| "write a port or an address with one, such as 8080 or 0.0.0.0:8080".to_owned())
}
