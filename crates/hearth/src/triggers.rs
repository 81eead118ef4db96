//! Wires the trigger engine to the operator's settings and to the gateway.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use axum::body::Bytes;
use axum::http::{Request, Response};
use futures::FutureExt;
use futures::future::BoxFuture;
use hearth_dialects::events::{BrokerSettings, BrokerType, TriggerSettings};
use hearth_gateway::OwnCalls;
use hearth_triggers::{CallError, Caller, ReplyBody};
use http_body_util::{BodyExt, Full};
use tokio::sync::watch;

pub const RECORD_FILE: &str = hearth_backup::layout::FAILURES;
const HEADING: &str = "Triggers";
const REREAD_PERIOD: Duration = Duration::from_secs(5);
const MAX_CREDENTIAL_BYTES: u64 = 1 << 20;

#[derive(Clone, clap::Args)]
#[group(id = "triggers")]
pub struct Args {
    /// Kafka, for triggers that name no broker
    #[arg(long, value_name = "HOST:PORT,...", help_heading = HEADING)]
    pub kafka_brokers: Option<String>,
    /// A folder with a file for each of username, password, sasl, tls, ca, cert and key that it needs
    #[arg(long, value_name = "DIR", requires = "kafka_brokers", help_heading = HEADING)]
    pub kafka_credentials: Option<PathBuf>,
    /// NATS, for triggers that name no broker
    #[arg(long, value_name = "URL", help_heading = HEADING)]
    pub nats_url: Option<String>,
    /// A folder with a file for each of username, password, token, tls, ca, cert and key that it needs
    #[arg(long, value_name = "DIR", requires = "nats_url", help_heading = HEADING)]
    pub nats_credentials: Option<PathBuf>,
    /// Let a KubernetesWatchTrigger watch other namespaces than its own
    #[arg(long, help_heading = HEADING)]
    pub watch_any_namespace: bool,
    #[arg(skip)]
    pub loses_record: bool,
}

impl Args {
    /// Credentials are read again and again, so that a new password needs no restart.
    pub fn follow(self) -> anyhow::Result<watch::Receiver<Arc<TriggerSettings>>> {
        let (sender, settings) = watch::channel(Arc::new(self.read()?));
        if self.kafka_credentials.is_some() || self.nats_credentials.is_some() {
            std::thread::Builder::new().name("credentials".into()).spawn(move || {
                loop {
                    std::thread::sleep(REREAD_PERIOD);
                    match self.read().map(Arc::new) {
                        Ok(new) => {
                            _ = sender.send_if_modified(|old| std::mem::replace(old, new.clone()) != new)
                        }
                        Err(error) => tracing::warn!("{error:#}"),
                    }
                }
            })?;
        }
        Ok(settings)
    }

    fn read(&self) -> anyhow::Result<TriggerSettings> {
        let kafka =
            broker(BrokerType::Kafka, "--kafka-brokers", &self.kafka_brokers, &self.kafka_credentials)?;
        let nats = broker(BrokerType::Nats, "--nats-url", &self.nats_url, &self.nats_credentials)?;
        Ok(TriggerSettings {
            kafka,
            nats,
            watches_any_namespace: self.watch_any_namespace,
            loses_record: self.loses_record,
        })
    }
}

fn broker(
    kind: BrokerType,
    flag: &str,
    address: &Option<String>,
    credentials: &Option<PathBuf>,
) -> anyhow::Result<BrokerSettings> {
    let mut settings = BrokerSettings::default();
    if let Some(folder) = credentials {
        read_folder(folder, &mut settings)
            .with_context(|| format!("cannot read the credentials in {}", folder.display()))?;
    }
    if let Some(address) = address {
        kind.check_address(address).map_err(|why| anyhow::anyhow!("{flag} {why}"))?;
        settings.set(kind.address_key(), address);
    }
    Ok(settings)
}

fn read_folder(folder: &Path, settings: &mut BrokerSettings) -> std::io::Result<()> {
    for entry in std::fs::read_dir(folder)? {
        let path = entry?.path();
        // A mounted Secret has links to its files, and hidden folders.
        let is_small_file = path.metadata().is_ok_and(|it| it.is_file() && it.len() <= MAX_CREDENTIAL_BYTES);
        if let Some(key) = path.file_name().filter(|_| is_small_file) {
            settings.set(&key.to_string_lossy(), &String::from_utf8_lossy(&std::fs::read(&path)?));
        }
    }
    Ok(())
}

/// The gateway of this process.
pub struct OwnGateway(pub OwnCalls);

impl Caller for OwnGateway {
    fn call(&self, request: Request<Full<Bytes>>) -> BoxFuture<'_, Result<Response<ReplyBody>, CallError>> {
        let reply = self.0.call(request);
        reply.map(|reply| Ok(reply.map(|body| body.map_err(|failure| failure.detail).boxed_unsync()))).boxed()
    }
}
