//! The work of a builder's pod: runs the controller's orders, and passes on their output and results.

use std::collections::HashMap;
use std::sync::Arc;

use hearth_model::{Runtime, Toolchain};
use hearth_telemetry::{Log, LogLine};
use hearth_wire::agent::{BuildOrder, FromAgent};
use parking_lot::Mutex;
use tokio::sync::OnceCell;
use tokio_util::task::AbortOnDropHandle;

use crate::builder::Builder;
use crate::desk::Desk;
use crate::journal::LINES_PER_MESSAGE;
use crate::life::Backoff;
use crate::packer;
use crate::site::Site;

pub struct Builds {
    site: Arc<Site>,
    builder: OnceCell<Arc<Builder>>,
    running: Mutex<HashMap<u64, AbortOnDropHandle<()>>>,
}

impl Builds {
    pub fn new(site: Arc<Site>) -> Self {
        Self { site, builder: OnceCell::new(), running: Mutex::default() }
    }

    /// Returns once the pod is of no more use.
    pub async fn keep_builder(&self, runtime: Option<&Runtime>, desk: &Desk) {
        let mut backoff = Backoff::default();
        loop {
            match Builder::connect(&self.site, runtime).await {
                Ok(builder) => {
                    let builder = Arc::new(builder);
                    _ = self.builder.set(builder.clone());
                    self.site.sidecars_ready().await;
                    desk.spare(builder.report());
                    builder.spoiled().await;
                    return desk.leave();
                }
                Err(failure) => self.site.hub.cannot_start(failure),
            }
            backoff.wait().await;
        }
    }

    pub fn start(&self, order: BuildOrder) {
        let (id, task) = (order.id, tokio::spawn(run(self.site.clone(), self.builder.get().cloned(), order)));
        let mut running = self.running.lock();
        running.retain(|_, task| !task.is_finished());
        running.insert(id, AbortOnDropHandle::new(task));
    }

    pub fn cancel(&self, id: u64) {
        self.running.lock().remove(&id);
    }

    pub fn cancel_all(&self) {
        self.running.lock().clear();
    }
}

async fn run(site: Arc<Site>, builder: Option<Arc<Builder>>, order: BuildOrder) {
    let (id, log) = (order.id, Log::default());
    let mut reader = log.reader(None);
    let build = async {
        if matches!(order.build.toolchain, Toolchain::Steps(_)) {
            return packer::upload_result(&site, order.build, log.clone()).await;
        }
        let builder = builder.ok_or("this pod has no builder that is ready")?;
        builder.build(&site, order, log.clone()).await
    };
    let ended = tokio_util::sync::CancellationToken::new();
    let output = async {
        while let Some(Some(lines)) = ended.run_until_cancelled(reader.follow()).await {
            send_output(&site, id, lines).await;
        }
        send_output(&site, id, reader.take()).await;
    };
    let build = async {
        let _ending = ended.drop_guard_ref();
        build.await
    };
    let (result, ()) = tokio::join!(build, output);
    site.hub.send(FromAgent::Built { id, result }).await;
}

async fn send_output(site: &Site, id: u64, lines: Vec<LogLine>) {
    for some in lines.chunks(LINES_PER_MESSAGE) {
        let lines = some.iter().map(|line| line.text.clone()).collect();
        site.hub.send(FromAgent::BuildOutput { id, lines }).await;
    }
}
