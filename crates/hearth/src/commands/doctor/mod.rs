//! `hearth doctor`: what would keep hearth from working here, each with its remedy.

mod finding;
mod machine;
mod storage;

use std::net::SocketAddr;
use std::path::PathBuf;

use hearth_client::{Error, Health, Trouble};

use super::connect;
use super::list::Format;
use crate::output::{self, AlreadySaid};
use crate::{Globals, up};
use finding::{Finding, Level};

#[derive(clap::Args)]
pub struct Args {
    /// How to print the findings
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    output: Format,
    /// The address to check, as for `hearth up`
    #[arg(long, value_name = "ADDR", value_parser = up::address)]
    listen: Option<SocketAddr>,
    /// The address to check, as for `hearth up`
    #[arg(long, value_name = "ADDR", value_parser = up::address)]
    internal_listen: Option<SocketAddr>,
    /// The address to check, as for `hearth up`
    #[arg(long, value_name = "ADDR", value_parser = up::address)]
    api_listen: Option<SocketAddr>,
    /// The isolation to check, as for `hearth up`
    #[arg(long, value_enum, default_value_t = up::Isolation::Auto)]
    isolation: up::Isolation,
    /// The key to check while no server runs, as for `hearth up`
    #[arg(long, value_name = "FILE")]
    key_file: Option<PathBuf>,
}

pub async fn run(args: Args, globals: &Globals) -> anyhow::Result<()> {
    let mut troubles = Vec::new();
    let health = async {
        let server = connect(globals).await?;
        let health = hearth_client::health(&server).await?;
        troubles = hearth_client::troubles(&server, &globals.namespace).await?;
        Ok(health)
    };
    let health = health.await;
    let is_running = health.is_ok();
    let mut findings = of_server(health);
    findings.extend(troubles.into_iter().map(|Trouble { subject, message, remedy, is_minor }| {
        let level = if is_minor { Level::Note } else { Level::Warning };
        Finding::new(level, subject, hearth_client::printable(&message).to_string(), remedy)
    }));
    if !globals.names_cluster() {
        findings.extend(of_machine(&args, globals, is_running).await?);
    }
    match args.output {
        Format::Json => output::print_lines([serde_json::to_string_pretty(&findings)?])?,
        Format::Table => output::print_lines(finding::render(&findings))?,
    };
    if findings.iter().any(|it| it.level == Level::Error) { Err(AlreadySaid.into()) } else { Ok(()) }
}

async fn of_machine(args: &Args, globals: &Globals, is_running: bool) -> anyhow::Result<Vec<Finding>> {
    let (usual, data_dir) = (up::Args::defaults()?, globals.data_dir()?);
    let mut findings = machine::isolation(args.isolation, data_dir.root()).await;
    let ports = [
        ("--listen", args.listen, usual.public_address()),
        ("--internal-listen", args.internal_listen, usual.internal_listen),
        ("--api-listen", args.api_listen, usual.api_listen),
    ];
    // A running server has its ports already.
    let ports = ports.into_iter().filter(|(_, given, _)| given.is_some() || !is_running);
    findings.extend(ports.map(|(flag, given, usual)| machine::port(flag, given.unwrap_or(usual))));
    findings.push(storage::folder("data folder", data_dir.root(), "--data-dir"));
    findings.extend(storage::key(data_dir.root(), args.key_file.as_deref()));
    findings.push(storage::folder("cache folder", &usual.cache_dir()?, "HEARTH_CACHE_DIR"));
    findings.extend([machine::open_files(), machine::file_watching()]);
    findings.extend(machine::toolchains().await);
    Ok(findings)
}

fn of_server(health: anyhow::Result<Health>) -> Vec<Finding> {
    let error = match health {
        Ok(Health { gateway, absent, .. }) if absent.is_empty() => {
            return vec![Finding::ok("server", format!("serving on {gateway}"))];
        }
        Ok(Health { namespace, absent, .. }) => {
            let remedy = format!("`kubectl -n {} describe pods` says why", namespace.unwrap_or_default());
            let lack =
                |role| Finding::new(Level::Error, "server", format!("no {role} pod is ready"), &remedy);
            return absent.into_iter().map(lack).collect();
        }
        Err(error) => error,
    };
    let cause = error.downcast_ref::<Error>();
    let level = if matches!(cause, Some(Error::NoServer { .. })) { Level::Note } else { Level::Error };
    let remedy = cause.and_then(Error::hint).unwrap_or("check the server, or the kubeconfig and its context");
    vec![Finding::new(level, "server", format!("{error:#}"), remedy)]
}
