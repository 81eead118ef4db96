//! `hearth up`: wires the server together.

mod args;
mod capacity;
pub mod config;
mod domain;
mod doors;
mod folder;
pub mod front;
pub mod house_rules;
mod listeners;
mod remote;
mod systemd;
mod views;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use hearth_apiserver::{ApiServer, Credentials};
use hearth_artifacts::Store;
use hearth_artifacts::images::Images;
use hearth_backend_local::{LocalBackend, Settings};
use hearth_backup::layout;
use hearth_control::{Builds, Control, Health, OPERATOR_PATHS, Scope, TriggerApi, Views};
use hearth_dialects::Place;
use hearth_dispatch::{Dispatcher, Engine};
use hearth_gateway::{Gateway, OwnCalls, RouteTable, Side};
use hearth_telemetry::Logs;
use hearth_triggers::Triggers;
use rustix::process::{Resource, Rlimit};
use tokio::net::TcpListener;
use tokio::runtime::{Builder, Handle};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{mpsc, oneshot};

use crate::log::Log;
use crate::settings::LiveSettings;
use crate::triggers::OwnGateway;
use crate::{Globals, commands, kinds, output};
pub use args::{Args, Isolation, address};
use doors::Doors;
use folder::Folder;
use listeners::Listeners;

const STOP_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_OPEN_FILES: u64 = 1 << 20;
const WORKLOAD_BACKLOG: usize = 256;

pub fn run(args: Args, globals: &Globals) -> anyhow::Result<()> {
    if let Some(missing) = args.paths.iter().find(|path| !path.exists()) {
        bail!("{} does not exist", missing.display());
    }
    prepare_process();
    // Requests have threads of their own, so that no work of the control plane is ever in their way.
    // Half the cores are left to the functions.
    let threads = std::thread::available_parallelism().map_or(1, |cores| (cores.get() / 2).max(1));
    let requests =
        Builder::new_multi_thread().worker_threads(threads).thread_name("requests").enable_all().build()?;
    let control = Builder::new_current_thread().enable_all().build()?;
    let outcome = control.block_on(serve(args, globals, requests.handle()));
    requests.shutdown_background();
    control.shutdown_background();
    outcome
}

pub fn prepare_process() {
    // Sandboxes run as another user and must read what is installed for them. What is private says so itself.
    rustix::process::umask(rustix::fs::Mode::from_raw_mode(0o022));
    // An instance takes about ten descriptors, and the usual soft limit is 1,024.
    let maximum = rustix::process::getrlimit(Resource::Nofile).maximum;
    let current = Some(maximum.unwrap_or(u64::MAX).min(MAX_OPEN_FILES));
    _ = rustix::process::setrlimit(Resource::Nofile, Rlimit { current, maximum });
}

async fn serve(args: Args, globals: &Globals, requests: &Handle) -> anyhow::Result<()> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let mut stop = async || tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} };

    let trigger_settings = args.triggers.clone().follow()?;
    let house_rules = args.house_rules.read()?;
    let folder = Folder::claim(globals.data_dir()?, &args.folder)?;
    let listeners = Listeners::bind(&args)?;
    let endpoints = listeners.endpoints()?;
    let mut doors = Doors::new(&listeners, requests)?;
    let log = if args.is_quiet { Log::start_quietly() } else { Log::start() };
    let https_port = listeners.https.as_ref().map(|it| it.local_addr()).transpose()?.map(|it| it.port());
    let knative = LiveSettings::new(Place::Machine, listeners.public.local_addr()?.port(), log);
    let knative = Arc::new(knative.with_https(https_port, args.domain.name()));
    let kinds = kinds::all(&knative.subscribe(), &knative.kubeless());
    let api = ApiServer::open(
        &folder.state(layout::OBJECTS),
        folder.secrets_key.clone(),
        kinds,
        knative.listeners().map(|it| it.1),
    )?;
    let credentials = Credentials::load_or_create(&folder.state(""), &listeners.api_addresses()?)?;
    let artifacts = Store::open_within(&folder.state(layout::ARTIFACTS), folder.room.clone())?;
    let images =
        Images::open_within(&folder.state(layout::IMAGES), args.image_settings(), folder.room.clone())?;

    let routes = Arc::new(RouteTable::default());
    routes.enforce(house_rules);
    let (workload_side, workload_streams) = mpsc::channel(WORKLOAD_BACKLOG);
    let settings = Settings {
        isolation: args.isolation.into(),
        data_dir: folder.real_path()?,
        scratch_dir: folder.state(layout::INSTANCES),
        claims_dir: folder.state(layout::CLAIMS),
        build_caches_dir: folder.state(layout::BUILD_CACHES),
        cache_dir: args.cache_dir()?,
        allowance: args.capacity.allowance(),
        host_ports: args.host_ports(),
        operator_ports: listeners.operator_ports()?,
        workload_side,
        is_private_host: Arc::new({
            let routes = routes.clone();
            move |host| routes.has_private_host(host)
        }),
    };
    let backend =
        Arc::new(requests.spawn(LocalBackend::start(settings, artifacts.clone(), images.clone())).await??);
    backend.warnings().iter().for_each(|warning| output::say(&output::labelled("warning", warning)));

    let logs = Logs::stored_in(folder.state(layout::LOGS), hearth_control::STORED_LOGS)?;
    let exporter = crate::otel::on_machine(&logs)?;
    let bounds = args.capacity.bounds(&backend);
    let dispatcher = Dispatcher::bounded(backend.clone(), logs.clone(), requests.clone(), bounds);
    let engine: Arc<dyn Engine> = Arc::new(dispatcher.clone());
    let views = Views::new(engine.clone());
    let api =
        api.showing(Arc::new(views::Shown { views: views.clone(), gateway: listeners.internal_address()? }));
    let client = kube::Client::new(api.router(), "default");
    let triggers = Triggers::new(
        Arc::new(OwnGateway(OwnCalls::new(routes.clone(), dispatcher.clone()).traced(exporter.tracer()))),
        Arc::new(TriggerApi { client: client.clone(), place: Place::Machine }),
        folder.state(layout::FAILURES),
        requests.clone(),
    )?;
    let languages = hearth_runtimes::languages();
    let health = Health::new(client.clone());
    let acme = args.domain.start_issuer(&endpoints, client.clone(), routes.clone()).await?;
    let control = Control {
        acme,
        client,
        engine,
        routes: routes.clone(),
        triggers: triggers.clone(),
        views: Some(views),
        scope: Scope::default(),
        builds: Builds::new(backend.clone(), artifacts.clone(), args.parallel_builds(), args.build_timeout),
        seal: hearth_control::Seal::new(credentials.token()),
        keep_unused: args.keep_unused,
        artifacts,
        images: Some(images),
        logs: logs.clone(),
        languages,
        cross_namespace_references: true,
        settings: knative.subscribe(),
        kubeless_settings: knative.kubeless(),
        trigger_settings,
    };
    let login = Arc::new(hearth_console::Login::new(credentials.token().as_bytes()));
    let console = hearth_console::router(commands::console::source(globals)?, login.clone());
    let operator = control.operator_api(credentials.token());
    let front = remote::front(&control, &operator, credentials.token(), &listeners, &endpoints)?;
    let operator = operator.merge(console).merge(health.routes());
    let gateway =
        Gateway::new(routes, dispatcher.clone(), operator, OPERATOR_PATHS).traced(exporter.tracer());
    let gateway = gateway.fronted(args.domain.redirecting(args.front.callers.settings()));
    let (restored, is_restored) = oneshot::channel();
    let run_control = async {
        if !args.api_only {
            return control.run(restored).await;
        }
        _ = restored.send(());
        std::future::pending().await
    };

    let open_doors = async {
        is_restored.await.context("the control plane stopped")?;
        for (listener, side) in [(listeners.public, Side::Public), (listeners.internal, Side::Internal)] {
            doors.open(listener, |it| gateway.clone().serve(it, side))?;
        }
        if let Some(listener) = listeners.https {
            doors.open(listener, |it| gateway.clone().serve_https(it))?;
        }
        requests.spawn(gateway.clone().serve_workloads(workload_streams));
        folder.advertise(&credentials.kubeconfig(&endpoints.api), &endpoints)?;
        output::say(&format!(
            "hearth is serving on {}, with its data in {}",
            endpoints.public(),
            folder.path().display()
        ));
        output::say(&match systemd::output_is_kept() {
            true => "`hearth console` prints a link to its console".to_owned(),
            false => format!("its console is at {}", login.link(&endpoints.internal)),
        });
        systemd::ready(folder.path());
        requests.spawn(systemd::feed_watchdog(health.clone()));
        for path in &args.paths {
            // The server may hold other functions, so it stays up.
            commands::deploy_or_apply(globals, path)
                .await
                .unwrap_or_else(|error| output::print_error(&error));
        }
        std::future::pending().await
    };
    let outcome = tokio::select! {
        failed = open_doors => failed,
        served = api.serve(TcpListener::from_std(listeners.api)?, &credentials, front) => Ok(served?),
        () = run_control => Err(anyhow::anyhow!("the control plane stopped")),
        () = backend.lost() => Err(anyhow::anyhow!("the process that keeps the sandboxes was killed; start hearth again")),
        () = stop() => Ok(()),
    };
    systemd::stopping(args.doors.drain_timeout + 3 * STOP_TIMEOUT);
    tokio::select! {
        () = wind_down(doors.drain(&gateway, &health), args.doors.drain_timeout, &triggers, &dispatcher) => {}
        () = stop() => {}
    }
    logs.flush().await;
    backend.shut_down().await;
    exporter.finish().await;
    outcome
}

/// Lets the requests end, and then the instances.
async fn wind_down(drain: impl Future, limit: Duration, triggers: &Triggers, dispatcher: &Dispatcher) {
    let requests = async { _ = tokio::join!(drain, triggers.stop_all()) };
    wait_aloud("requests to finish", limit, requests).await;
    wait_aloud("instances to stop", STOP_TIMEOUT, dispatcher.stop_all()).await;
}

async fn wait_aloud(what: &str, limit: Duration, end: impl Future<Output = ()>) {
    let patience = async {
        tokio::time::sleep(Duration::from_millis(500)).await;
        output::say(&format!("waiting for {what}; interrupt again to stop now"));
        tokio::time::sleep(limit).await;
    };
    tokio::select! {
        () = end => {}
        () = patience => {}
    }
}
