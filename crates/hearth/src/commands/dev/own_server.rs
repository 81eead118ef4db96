//! A server for one project, in this process, so that neither can outlive the other.

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::ops::Range;
use std::thread::JoinHandle;
use std::time::Duration;

use hearth_client::{DataDir, Server};
use rustix::process::{Signal, getpid, kill_process};
use tokio::sync::watch;

use crate::{Globals, up};

const HEADING: &str = "A server of its own, which each of these asks for";
/// Not those of `hearth up`, which may be started later.
const PORTS: Range<u16> = 8090..8100;
/// Each save stores the project anew.
const KEEP_UNUSED: Duration = Duration::from_secs(120);
const POLL: Duration = Duration::from_millis(5);
const STOP_INTERVAL: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
#[group(id = "own_server")]
pub struct Args {
    /// Start one even if a server is running
    #[arg(long, help_heading = HEADING)]
    standalone: bool,
    /// Where routes are served [default: the first free port from 8090, on loopback]
    #[arg(long, value_name = "ADDR", value_parser = up::address, help_heading = HEADING)]
    listen: Option<SocketAddr>,
    /// A port of this machine that functions may reach as localhost (repeatable)
    #[arg(long, value_name = "PORT", value_delimiter = ',', value_parser = clap::value_parser!(u16).range(1..))]
    #[arg(help_heading = HEADING)]
    host_port: Vec<u16>,
    /// How functions are kept apart [default: auto]
    #[arg(long, value_enum, help_heading = HEADING)]
    isolation: Option<up::Isolation>,
}

impl Args {
    pub fn asked_by(&self) -> Option<&'static str> {
        let flags = [
            ("--standalone", self.standalone),
            ("--listen", self.listen.is_some()),
            ("--host-port", !self.host_port.is_empty()),
            ("--isolation", self.isolation.is_some()),
        ];
        flags.into_iter().find_map(|(flag, is_given)| is_given.then_some(flag))
    }
}

pub struct OwnServer {
    data_dir: DataDir,
    thread: JoinHandle<anyhow::Result<()>>,
    /// Closed when the thread ends.
    alive: watch::Sender<()>,
}

impl OwnServer {
    /// SIGTERM must have a handler already.
    pub fn start(args: &Args, data_dir: &DataDir, globals: &Globals) -> anyhow::Result<Self> {
        let local = |port| SocketAddr::from((Ipv4Addr::LOCALHOST, port));
        let free = || PORTS.map(local).find(|it| TcpListener::bind(it).is_ok()).unwrap_or(local(0));
        let mut settings = up::Args::defaults()?;
        settings.listen = Some(args.listen.unwrap_or_else(free));
        (settings.internal_listen, settings.api_listen) = (local(0), local(0));
        settings.host_port.clone_from(&args.host_port);
        settings.isolation = args.isolation.unwrap_or(settings.isolation);
        (settings.keep_unused, settings.is_quiet) = (KEEP_UNUSED, true);
        let (globals, (alive, living)) = (globals.with_data_dir(data_dir), watch::channel(()));
        let thread = std::thread::Builder::new().name("server".into()).stack_size(8 << 20).spawn(move || {
            let _living = living;
            up::run(settings, &globals)
        });
        Ok(Self { data_dir: data_dir.clone(), thread: thread?, alive })
    }

    pub async fn connect(&self) -> Server {
        loop {
            match Server::connect(&self.data_dir).await {
                Ok(server) => return server,
                Err(_) => tokio::time::sleep(POLL).await,
            }
        }
    }

    pub async fn ended(&self) {
        self.alive.closed().await;
    }

    /// The signal is repeated, since the server may not listen yet, and a second one ends its wait for requests.
    pub async fn stop(self) -> anyhow::Result<()> {
        while !self.alive.is_closed() {
            kill_process(getpid(), Signal::TERM)?;
            _ = tokio::time::timeout(STOP_INTERVAL, self.ended()).await;
        }
        self.thread.join().unwrap_or_else(|_| Err(anyhow::anyhow!("the server has crashed")))
    }
}
