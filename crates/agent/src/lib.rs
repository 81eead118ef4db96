//! The one sidecar of a cluster's pods: fetcher, queue proxy, prober and log collector.
//!
//! The `desk` decides whose pod this is, from what the `hub` and the `control` port are told. `life` loads
//! that into a `worker` or into `containers`, and hands the instance to the `queue`. A builder's pod runs
//! `builds` instead. The same program is also the init container that fills a volume, by `prefetch`.

mod builder;
mod builds;
mod containers;
mod control;
mod desk;
mod fetch;
mod hub;
mod journal;
mod kubelet;
mod life;
mod listen;
mod metrics;
mod packer;
mod prefetch;
mod queue;
mod site;
mod worker;

use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use hearth_model::RequestFormat;
use hearth_wire::agent::{Contact, ToAgent};
use hearth_wire::pod::{ENDED_FILE, Post, Settings};
use hearth_wire::tls::Acceptor;
use hearth_wire::{Badge, PodName, Token};
use tokio::net::TcpListener;
use tokio::sync::watch;

use builds::Builds;
use desk::Desk;
use hub::{Heard, Hub};
use kubelet::Stage;
use life::Life;
pub use prefetch::prefetch;
use queue::Queue;
use site::Site;

/// For the answers to the other containers' hooks, and the last lines of the log, to get out.
const LAST_WORDS: Duration = Duration::from_millis(250);

/// Makes the request log's format from a [`RequestLog::identity`](hearth_model::RequestLog::identity).
pub type RequestFormats = Box<dyn Fn(&str) -> Option<RequestFormat> + Send + Sync>;

pub struct Config {
    pub settings: Settings,
    pub pod: PodName,
    pub ticket: Token,
    /// What the paths of the pod's volumes start from.
    pub root: PathBuf,
    pub request_formats: RequestFormats,
}

/// Each is on the pod's own address.
pub struct Ports {
    pub data: TcpListener,
    pub control: TcpListener,
    pub kubelet: TcpListener,
}

impl Ports {
    pub async fn bind(address: IpAddr, data: u16, control: u16, kubelet: u16) -> io::Result<Self> {
        let bind = async |port| {
            let address = SocketAddr::new(address, port);
            TcpListener::bind(address).await.map_err(|error| {
                io::Error::other(format!(
                    "cannot listen on {address}, which the agent needs to itself: {error}"
                ))
            })
        };
        Ok(Self { data: bind(data).await?, control: bind(control).await?, kubelet: bind(kubelet).await? })
    }
}

/// Serves until `stop` ends, and then until the requests in flight have. It needs a runtime of one thread.
pub async fn run(config: Config, ports: Ports, stop: impl Future<Output = ()>) -> io::Result<()> {
    let Config { settings, pod, ticket, root, request_formats } = config;
    let Settings { controller, authority, deployment, post, probed_sidecars, repeats_output } = settings;
    let (acceptor, fingerprint) = Acceptor::of_agent(&authority)?;
    let (control, data) = (ports.control.local_addr()?, ports.data.local_addr()?);
    let contact = Contact { control, fingerprint, data, key: Token::random()? };
    let (hub, line) = Hub::new(controller, &authority, Badge { pod: pod.clone(), deployment, ticket })?;
    let site = Arc::new(Site::new(pod, root, hub, probed_sidecars));
    let desk = Arc::new(Desk::new(site.clone(), matches!(post, Post::Worker(_) | Post::Server { .. })));
    let queue = Arc::new(Queue::new(&contact.key, request_formats));
    let (builds, stage) = (Builds::new(site.clone()), watch::Sender::new(Stage::Running));

    let hear = |heard| match heard {
        Heard::Said(ToAgent::Assign(assignment)) => desk.assign(*assignment),
        Heard::Said(ToAgent::Refused(why)) => desk.refuse(why),
        Heard::Said(ToAgent::Containers(states)) => _ = site.kubelet_view.send_replace(states),
        Heard::Said(ToAgent::Build(order)) => builds.start(*order),
        Heard::Said(ToAgent::CancelBuild(id)) => builds.cancel(id),
        Heard::LineLost => builds.cancel_all(),
    };
    let work = async {
        match &post {
            Post::Builder(runtime) => builds.keep_builder(runtime.as_ref(), &desk).await,
            Post::Packer => desk.spare(None),
            post => Life { site: &site, desk: &desk, queue: &queue, post }.live().await,
        }
        std::future::pending().await
    };
    let drain = async {
        stop.await;
        desk.leave();
        stage.send_replace(Stage::Draining);
        queue.drain().await;
        stage.send_replace(Stage::Drained);
        site.ended.cancel();
        // A pod with no starter has no such folder.
        _ = fs::write(site.path(ENDED_FILE), "");
        tokio::time::sleep(LAST_WORDS).await;
    };
    _ = fs::remove_file(site.path(ENDED_FILE));
    journal::forward(&site, {
        let (desk, queue) = (desk.clone(), queue.clone());
        async move { queue.log(&desk.assigned().await.target.name) }
    });
    if repeats_output {
        journal::print(&site.log);
    }
    tokio::spawn(queue.clone().serve(ports.data));
    tokio::spawn(control::serve(ports.control, acceptor, desk.clone()));
    tokio::spawn(kubelet::serve(ports.kubelet, desk.clone(), queue.clone(), stage.subscribe()));
    tokio::select! {
        biased;
        () = drain => Ok(()),
        // Before the line, whose first message says whether an earlier agent has used this pod.
        never = work => never,
        never = line.keep(&site.hub, contact, hear) => never,
    }
}
