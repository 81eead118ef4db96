//! Runs the client's calls on a thread of the console's own, so that reading a thousand objects is
//! never in the way of a function's request. The thread starts with the first call.

use std::rc::Rc;
use std::sync::{Arc, OnceLock};

use axum::http::StatusCode;
use futures::FutureExt;
use futures::future::LocalBoxFuture;
use hearth_client::{Cluster, DataDir, Server};
use tokio::sync::{OnceCell, Semaphore, mpsc, oneshot};
use tokio::task::LocalSet;

use crate::refusal::Refusal;

/// A followed log is one call for as long as it is shown.
const MAX_CALLS: usize = 64;

/// The server that the console shows.
#[derive(Clone)]
pub struct Source {
    pub data_dir: DataDir,
    /// In place of the data folder's server.
    pub cluster: Option<Cluster>,
    /// What is listed for a user who may not list all namespaces.
    pub namespace: String,
}

impl Source {
    async fn connect(&self) -> hearth_client::Result<Rc<Server>> {
        Ok(Rc::new(match &self.cluster {
            Some(cluster) => Server::on_cluster(cluster.clone(), &self.data_dir, |_| {}).await?,
            None => Server::connect(&self.data_dir).await?,
        }))
    }
}

type Job = Box<dyn FnOnce(hearth_client::Result<Rc<Server>>) -> LocalBoxFuture<'static, ()> + Send>;

pub struct Caller {
    pub source: Source,
    jobs: OnceLock<mpsc::Sender<Job>>,
    room: Arc<Semaphore>,
}

impl Caller {
    pub fn new(source: Source) -> Self {
        Self { source, jobs: OnceLock::new(), room: Arc::new(Semaphore::new(MAX_CALLS)) }
    }

    /// The call ends when the browser stops waiting for it.
    pub async fn call<T: Send + 'static>(
        &self,
        call: impl AsyncFnOnce(&Server) -> hearth_client::Result<T> + Send + 'static,
    ) -> Result<T, Refusal> {
        let (_waiting, abandoned) = oneshot::channel::<()>();
        let outcome = self.start(async |server| {
            tokio::select! {
                outcome = call(server) => outcome.map(Some),
                _ = abandoned => Ok(None),
            }
        })?;
        outcome.await?.ok_or_else(stopped)
    }

    /// The call goes on to its end, whether or not the outcome is awaited.
    pub fn start<T, F>(&self, call: F) -> Result<Outcome<T>, Refusal>
    where
        T: Send + 'static,
        F: AsyncFnOnce(&Server) -> hearth_client::Result<T> + Send + 'static,
    {
        let permit = self.room.clone().try_acquire_owned().map_err(|_| {
            Refusal::new(StatusCode::TOO_MANY_REQUESTS, "the console has too many calls under way")
                .with_hint("close some of its tabs")
        })?;
        let (done, outcome) = oneshot::channel();
        let job: Job = Box::new(move |server| {
            Box::pin(async move {
                let _permit = permit;
                _ = done.send(match server {
                    Ok(server) => call(&server).await,
                    Err(error) => Err(error),
                });
            })
        });
        self.jobs.get_or_init(|| start_thread(self.source.clone())).try_send(job).map_err(|_| stopped())?;
        Ok(outcome.map(|outcome| Ok(outcome.map_err(|_| stopped())??)).boxed())
    }
}

pub type Outcome<T> = futures::future::BoxFuture<'static, Result<T, Refusal>>;

fn stopped() -> Refusal {
    Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, "the console's thread is not running")
        .with_hint("start hearth again")
}

/// If it cannot start, the channel closes, and each call says so.
fn start_thread(source: Source) -> mpsc::Sender<Job> {
    let (sender, mut jobs) = mpsc::channel::<Job>(MAX_CALLS);
    let serve = || async move {
        let shared = Rc::new((source, OnceCell::new()));
        while let Some(job) = jobs.recv().await {
            let shared = shared.clone();
            tokio::task::spawn_local(async move {
                let (source, server) = &*shared;
                job(server.get_or_try_init(|| source.connect()).await.cloned()).await;
            });
        }
    };
    _ = std::thread::Builder::new().name("console".into()).spawn(move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        runtime.map(|runtime| LocalSet::new().block_on(&runtime, serve()))
    });
    sender
}
