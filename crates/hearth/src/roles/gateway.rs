//! `hearth gateway`: serves a cluster's requests.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, bail};
use hearth_follower::{Follower, Settings};
use hearth_gateway::{Front, Gateway, Side};
use tokio::net::{TcpListener, TcpSocket};
use tokio::runtime::{Builder, Handle};
use tokio::signal::unix::{SignalKind, signal};

use crate::log::Log;

const PUBLIC_PORT: u16 = 8080;
const WORKLOAD_PORT: u16 = 8081;
/// On loopback only, since it shows the detail of failures to any caller.
const INTERNAL_PORT: u16 = 8082;
const PEER_PORT: u16 = 8083;
const HEALTH_PORT: u16 = 8084;
const HTTPS_PORT: u16 = 8443;
const BACKLOG: u32 = 4096;
const MAX_THREADS: usize = 8;
/// With no new connection for this long, the Services are taken to have dropped this pod.
const LULL: Duration = Duration::from_secs(5);
/// A load balancer's health checks may never stop. With the drain, this fits the pod's grace period.
const LONGEST_UNLISTING: Duration = Duration::from_secs(25);
const DRAIN_TIMEOUT: Duration = Duration::from_secs(300);

#[derive(clap::Args)]
pub struct Args {
    /// The controller's hub
    #[arg(long, value_name = "HOST:PORT")]
    controller: String,
    /// The folder with ca.crt, tls.crt and tls.key
    #[arg(long, value_name = "DIR")]
    tls_dir: PathBuf,
    /// This pod's name
    #[arg(long, env = "HEARTH_POD_NAME")]
    name: String,
    /// This pod's address
    #[arg(long, env = "HEARTH_POD_IP")]
    address: IpAddr,
    /// The port that callers reach HTTPS at
    #[arg(long, value_name = "PORT", default_value_t = 443)]
    public_https_port: u16,
    #[command(flatten)]
    callers: crate::up::front::Callers,
    #[command(flatten)]
    house_rules: crate::up::house_rules::Args,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    crate::up::prepare_process();
    let _log = Log::start();
    // Requests have threads of their own, so that no snapshot is ever in their way.
    let threads =
        std::thread::available_parallelism().map_or(1, |cores| (cores.get() / 2).clamp(1, MAX_THREADS));
    let requests = super::threads::batch_when_busy(&mut Builder::new_multi_thread())
        .worker_threads(threads)
        .thread_name("requests")
        .enable_all()
        .build()?;
    let control = Builder::new_current_thread().enable_all().build()?;
    let outcome = control.block_on(serve(args, requests.handle()));
    requests.shutdown_background();
    control.shutdown_background();
    outcome
}

async fn serve(args: Args, requests: &Handle) -> anyhow::Result<()> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let mut stop = async || tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} };

    let Args { controller, tls_dir, name, address, public_https_port, callers, house_rules } = args;
    let exporter = crate::otel::in_gateway(&name)?;
    let settings = Settings { name: name.into(), address: (address, PEER_PORT).into(), controller, tls_dir };
    let (follower, following) = Follower::new(settings, requests.clone())?;
    follower.routes.enforce(house_rules.read()?);
    let gateway = Gateway::without_operator_api(follower.routes.clone(), follower.dispatcher.clone())
        .fronted(Front { https_port: Some(public_https_port), ..callers.settings() })
        .traced(exporter.tracer());

    let any =
        if address.is_ipv4() { IpAddr::from(Ipv4Addr::UNSPECIFIED) } else { Ipv6Addr::UNSPECIFIED.into() };
    let health = listen((any, HEALTH_PORT).into(), &Handle::current())?;
    let public = listen((any, PUBLIC_PORT).into(), requests)?;
    let https = listen((any, HTTPS_PORT).into(), requests)?;
    let workloads = listen((any, WORKLOAD_PORT).into(), requests)?;
    let internal = listen((Ipv4Addr::LOCALHOST, INTERNAL_PORT).into(), requests)?;
    let peers = follower.peer_listener.clone().traced(exporter.tracer());
    requests.spawn(peers.serve(listen((any, PEER_PORT).into(), requests)?));

    let life = async {
        tokio::select! {
            () = follower.ready() => {}
            () = stop() => return,
        }
        let pods = follower.clone();
        requests.spawn(gateway.clone().serve(public, Side::Public));
        requests.spawn(gateway.clone().serve_https(https));
        requests.spawn(gateway.clone().serve(internal, Side::Internal));
        requests.spawn(gateway.clone().serve_pods(workloads, move |address| pods.namespace_of(address)));
        let listen_on = move |port| listen((any, port).into(), &Handle::current()).map_err(io::Error::other);
        requests.spawn(gateway.clone().serve_ports(listen_on));
        stop().await;
        tokio::select! {
            () = wind_down(&follower, &gateway) => {}
            () = tokio::time::sleep(LONGEST_UNLISTING + DRAIN_TIMEOUT) => tracing::warn!("stopping with requests in flight"),
            () = stop() => {}
        }
    };
    let outcome = tokio::select! {
        () = life => Ok(()),
        () = following => bail!("the gateway stopped following the controller"),
        end = follower.clone().serve_health(health) => end.context("cannot answer the kubelet"),
    };
    exporter.finish().await;
    outcome
}

async fn wind_down(follower: &Follower, gateway: &Gateway) {
    tracing::info!("handing over to the other gateways");
    gateway.wind_down();
    let own_requests = async {
        _ = tokio::time::timeout(LONGEST_UNLISTING, gateway.lull(LULL)).await;
        gateway.drain().await;
    };
    tokio::join!(follower.leave(), own_requests);
}

fn listen(address: SocketAddr, runtime: &Handle) -> anyhow::Result<TcpListener> {
    let _driven_there = runtime.enter();
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket
        .bind(address)
        .and_then(|()| socket.listen(BACKLOG))
        .with_context(|| format!("cannot listen on {address}"))
}
