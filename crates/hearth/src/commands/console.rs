use std::net::Ipv4Addr;
use std::sync::Arc;

use anyhow::{Context, bail};
use hearth_console::{CODE_LIFETIME, Login, Source};
use tokio::net::TcpListener;

use super::connect;
use crate::{Globals, output};

#[derive(clap::Args)]
pub struct Args {
    /// For a cluster, the loopback port to serve it on [default: any free one]
    #[arg(long)]
    port: Option<u16>,
}

pub async fn run(args: Args, globals: &Globals) -> anyhow::Result<()> {
    if args.port.is_some() && !globals.names_cluster() {
        bail!("--port is for a cluster; here the console has the address of `hearth up --internal-listen`");
    }
    let server = connect(globals).await?;
    if !globals.names_cluster() {
        let (url, token) = server.operator().await?;
        return print_link(&Login::new(token.as_bytes()), url, globals);
    }
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, args.port.unwrap_or_default())).await;
    let listener = listener.context("cannot listen on that port (choose another with --port)")?;
    let login = Arc::new(Login::random()?);
    print_link(&login, &format!("http://{}", listener.local_addr()?), globals)?;
    output::say("serving the console with your credentials, until you interrupt it");
    Ok(axum::serve(listener, hearth_console::router(source(globals)?, login)).await?)
}

pub fn source(globals: &Globals) -> anyhow::Result<Source> {
    let (data_dir, cluster) = (globals.data_dir()?, globals.chosen_cluster()?);
    Ok(Source { data_dir, cluster, namespace: globals.namespace.clone() })
}

fn print_link(login: &Login, base_url: &str, globals: &Globals) -> anyhow::Result<()> {
    let filter = globals.chosen_namespace().map(|it| format!("&namespace={it}")).unwrap_or_default();
    output::print_lines([login.link(base_url) + &filter])?;
    output::say(&format!("this link logs one browser in, within {} minutes", CODE_LIFETIME.as_secs() / 60));
    Ok(())
}
