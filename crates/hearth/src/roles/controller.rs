//! `hearth controller`: wires the control plane of a cluster together.

use std::net::{Ipv4Addr, Ipv6Addr};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use futures::FutureExt;
use hearth_artifacts::{BucketSettings, Store};
use hearth_backend_kube::{AgentSettings, Cluster};
use hearth_control::{Builds, Control, Scope, Seal, TriggerApi};
use hearth_dialects::Place;
use hearth_installation::controller::{
    Admission, Keys, Lease, Renewer, follow_settings, serve_health, serve_webhook,
};
use hearth_installation::{InstalledDefinitions, Values};
use hearth_model::Sensitive;
use hearth_otlp::Exporter;
use hearth_telemetry::Logs;
use hearth_triggers::{RemoteGateways, Triggers};
use hearth_wire::Signer;
use hearth_wire::pod::{NAME_VARIABLE, NAMESPACE_VARIABLE};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{oneshot, watch};

use crate::log::Log;
use crate::settings::LiveSettings;
use crate::{kinds, triggers};

const HEALTH_PORT: u16 = 8080;
const OPERATOR_PORT: u16 = 8081;
const HUB_PORT: u16 = 8443;
const WEBHOOK_PORT: u16 = 9443;
/// For the events that are with their functions. The next controller waits meanwhile.
const TRIGGER_GRACE: Duration = Duration::from_secs(5);
/// Where the chart mounts the brokers' Secrets.
const CREDENTIALS_DIR: &str = "/etc/hearth";

#[derive(clap::Args)]
pub struct Args {
    #[arg(long, env = NAME_VARIABLE)]
    pod_name: String,
    #[arg(long, env = NAMESPACE_VARIABLE)]
    pod_namespace: String,
    /// The chart's values, as JSON
    #[arg(long, env = "HEARTH_VALUES")]
    values: String,
    /// Holds the artifacts, or with S3 a cache of them
    #[arg(long, default_value = "/var/lib/hearth")]
    storage_dir: PathBuf,
}

/// What has work to finish when the controller stops.
struct Parts {
    triggers: Option<Triggers>,
    logs: Logs,
    exporter: Exporter,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    crate::up::prepare_process();
    // `Control` has the main thread. The hub and the webhook have these, and so answer while it is busy.
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
    let outcome = runtime.block_on(lead(args));
    runtime.shutdown_background();
    outcome
}

async fn lead(args: &Args) -> anyhow::Result<()> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let values = Values::of(&[Values::parse_layer(&args.values)?])?;
    let settings = LiveSettings::new(place(args, &values), values.public_port.get(), Log::start());
    let settings = Arc::new(settings.with_https(Some(values.public_https_port.get()), None));
    let config = kube::Config::incluster().context("a controller runs in a pod; see hearth install")?;
    let client = kube::Client::try_from(config)?;
    let (ready, is_ready) = watch::channel(false);
    tokio::spawn(serve_health(listen(HEALTH_PORT).await?, is_ready));

    let lease = Lease::new(client.clone(), &args.pod_namespace, &args.pod_name);
    let logs = Logs::stored_in(args.storage_dir.join("logs"), hearth_control::STORED_LOGS)?;
    let mut parts = Parts { triggers: None, logs, exporter: Exporter::default() };
    let leading = async {
        lease.acquire().await;
        tokio::select! {
            holder = lease.hold() => bail!("{holder} has taken the lease"),
            failed = serve(args, &values, client, settings, ready, &mut parts) => failed,
        }
    };
    let outcome = tokio::select! {
        failed = leading => failed,
        _ = interrupt.recv() => Ok(()),
        _ = terminate.recv() => Ok(()),
    };
    if let Some(triggers) = &parts.triggers {
        _ = tokio::time::timeout(TRIGGER_GRACE, triggers.stop_all()).await;
    }
    parts.logs.flush().await;
    lease.release().await;
    parts.exporter.finish().await;
    outcome
}

async fn serve(
    args: &Args,
    values: &Values,
    client: kube::Client,
    settings: Arc<LiveSettings>,
    ready: watch::Sender<bool>,
    parts: &mut Parts,
) -> anyhow::Result<()> {
    let artifacts = open_store(args, values)?;
    let keys = Keys::load_or_create(client.clone(), &args.pod_namespace).await?;
    let renewer = Renewer::start(client.clone(), &args.pod_namespace).await?;
    let identity = renewer.identity();
    tokio::spawn(renewer.run());
    for (_, settings) in settings.listeners().into_iter().filter(|it| values.dialects.contains(it.0)) {
        let ((listed, is_listed), client) = (oneshot::channel(), client.clone());
        tokio::spawn(async move { follow_settings(client, &*settings, listed).await });
        is_listed.await?;
    }
    let admission = Admission {
        kinds: kinds::all(&settings.subscribe(), &settings.kubeless()),
        admit: kinds::admit_by_user(settings.subscribe()),
        settings: settings.listeners().map(|it| it.1).into(),
    };
    let definitions = InstalledDefinitions::new(client.clone());
    definitions.report(&admission.kinds).await;
    let listener = listen(WEBHOOK_PORT).await?;
    let webhook = tokio::spawn(serve_webhook(listener, identity.clone(), admission, definitions));

    let signer = Signer::new(keys.signing_key.reveal().as_bytes());
    let logs = parts.logs.clone();
    parts.exporter = crate::otel::in_controller(&logs)?;
    let backend = backend_settings(args, values);
    let cluster = Cluster::new(client.clone(), backend, signer, identity, artifacts.clone(), logs.clone());
    let engine = Arc::new(cluster.clone());
    let scope = Scope {
        dialects: values.dialects.iter().cloned().collect(),
        namespaces: values.namespaces.iter().cloned().collect(),
    };
    let triggers = start_triggers(args, values, &client)?;
    parts.triggers = Some(triggers.clone());
    let seconds = |count: std::num::NonZeroU32| Duration::from_secs(count.get().into());
    let (parallel, build_timeout) =
        (values.builds.parallel.get().into(), seconds(values.builds.timeout_seconds));
    let control = Control {
        acme: None,
        client,
        engine: engine.clone(),
        routes: engine.clone(),
        builds: Builds::new(engine, artifacts.clone(), parallel, build_timeout),
        artifacts,
        images: None,
        views: None,
        keep_unused: seconds(values.storage.keep_unused_seconds),
        seal: Seal::new(keys.signing_key.reveal()),
        logs,
        languages: hearth_runtimes::languages(),
        cross_namespace_references: values.cross_namespace_references,
        settings: settings.subscribe(),
        kubeless_settings: settings.kubeless(),
        trigger_settings: trigger_args(values).follow()?,
        triggers,
        scope,
    };
    let operator = control.operator_api(keys.token.reveal());
    let operator = tokio::spawn(axum::serve(listen(OPERATOR_PORT).await?, operator).into_future());

    let ((restored, is_restored), listener, hub) =
        (oneshot::channel(), listen(HUB_PORT).await?, cluster.clone());
    // If `Control` goes before it has restored all, the hub stays shut.
    let is_restored = is_restored.then(async |outcome| {
        if outcome.is_err() {
            std::future::pending::<()>().await;
        }
    });
    let hub = tokio::spawn(async move { hub.run(listener, is_restored).await });
    tokio::spawn(async move {
        cluster.opened().await;
        tracing::info!("the controller is serving");
        ready.send_replace(true);
    });
    tokio::select! {
        () = control.run(restored) => bail!("the control plane stopped"),
        failure = hub => Err(anyhow!(failure?).context("the hub stopped")),
        ended = webhook => ended?.context("the webhook stopped"),
        ended = operator => ended?.context("the operator's API stopped"),
    }
}

fn start_triggers(args: &Args, values: &Values, client: &kube::Client) -> anyhow::Result<Triggers> {
    let gateways = RemoteGateways::new(format!("hearth-private.{}.svc", args.pod_namespace).parse()?);
    let api = TriggerApi { client: client.clone(), place: place(args, values) };
    let record = args.storage_dir.join(triggers::RECORD_FILE);
    Ok(Triggers::new(Arc::new(gateways), Arc::new(api), record, tokio::runtime::Handle::current())?)
}

fn trigger_args(Values { triggers: chosen, storage, .. }: &Values) -> triggers::Args {
    let given = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
    let mounted = |secret, name| given(secret).map(|_| PathBuf::from(CREDENTIALS_DIR).join(name));
    triggers::Args {
        kafka_brokers: given(&chosen.kafka_brokers),
        kafka_credentials: mounted(&chosen.kafka_secret, "kafka"),
        nats_url: given(&chosen.nats_url),
        nats_credentials: mounted(&chosen.nats_secret, "nats"),
        watch_any_namespace: chosen.watch_any_namespace,
        loses_record: !storage.s3.bucket.is_empty(),
    }
}

fn place(args: &Args, values: &Values) -> Place {
    Place::cluster(hearth_dialects::Cluster {
        allows_host_access: values.allow_host_access,
        uses_istio: values.istio,
        namespace: args.pod_namespace.clone(),
        cluster_domain: values.cluster_domain.clone(),
        images: values.images.clone(),
        builder_images: values.builder_images.clone(),
        own_container: serde_json::json!({
            "image": values.agent_image(),
            "imagePullPolicy": Some(&values.image_pull_policy).filter(|it| !it.is_empty()),
            "resources": values.agent.resources,
        }),
    })
}

fn backend_settings(args: &Args, values: &Values) -> hearth_backend_kube::Settings {
    hearth_backend_kube::Settings {
        namespace: args.pod_namespace.clone(),
        namespaces: values.namespaces.iter().cloned().collect(),
        hub: format!("hearth-controller.{}.svc:{HUB_PORT}", args.pod_namespace),
        gateways: values.gateways.get().into(),
        agent: AgentSettings {
            image: values.agent_image().to_owned(),
            pull_policy: values.image_pull_policy.clone(),
            resources: serde_json::json!(values.agent.resources),
            log_level: values.agent.log_level.clone(),
        },
        uses_istio: values.istio,
    }
}

fn open_store(args: &Args, values: &Values) -> anyhow::Result<Store> {
    let (folder, s3) = (args.storage_dir.join("artifacts"), values.storage.s3.clone());
    if s3.bucket.is_empty() {
        return Ok(Store::open(&folder)?);
    }
    let variable = |name: &str| std::env::var(name).with_context(|| format!("S3 needs {name}"));
    let bucket = BucketSettings {
        endpoint: s3.endpoint,
        bucket: s3.bucket,
        prefix: s3.prefix,
        region: s3.region,
        access_key_id: variable("AWS_ACCESS_KEY_ID")?,
        secret_access_key: Sensitive(variable("AWS_SECRET_ACCESS_KEY")?),
    };
    Ok(Store::open_with_bucket(&folder, bucket)?)
}

/// On both families of address, where the pod has both.
pub(super) async fn listen(port: u16) -> anyhow::Result<TcpListener> {
    let addresses = [(Ipv6Addr::UNSPECIFIED, port).into(), (Ipv4Addr::UNSPECIFIED, port).into()];
    TcpListener::bind::<&[std::net::SocketAddr]>(&addresses)
        .await
        .with_context(|| format!("cannot listen on port {port}"))
}
