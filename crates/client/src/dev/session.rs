//! Deploys or applies a project at the start, and again after each save.

use std::collections::{BTreeSet, HashSet};
use std::convert::Infallible;
use std::future::pending;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep};

use super::echoes::Echoes;
use super::scan::Scope;
use super::sweep::sweep;
use super::watcher::{News, Watcher};
use super::{DevEvent, DevObserver, Mark, Project, output};
use crate::object::{FUNCTION, FUNCTIONS, HTTP_TRIGGER, Key, SERVICE};
use crate::source::{check_name, default_name};
use crate::{
    ApplyOptions, Deployment, Error, Input, Manifests, Progress, Result, Server, ServerSettings, apply,
    deploy,
};

/// Files that cannot be read may be in the middle of a save, or of a checkout.
const SECOND_LOOK: Duration = Duration::from_millis(100);
const RECONNECT: Duration = Duration::from_secs(1);
const NEWS_BACKLOG: usize = 16;

pub enum Subject {
    Source(Box<Deployment>),
    Manifests(Input),
}

#[derive(Clone, Copy, Debug)]
pub struct DevOptions {
    /// For each change to serve.
    pub timeout: Duration,
    /// Change objects that the session has not made.
    pub may_replace: bool,
    /// Look at the files now and then, for a file system that tells of no change.
    pub polls: bool,
}

enum Work {
    /// With its Function.
    Deploy(Box<Deployment>, Key),
    Apply(Arc<Input>),
}

pub struct Session<'a> {
    server: Server,
    project: &'a Project,
    work: Work,
    options: DevOptions,
    mark: Mark,
    observer: &'a dyn DevObserver,
    echoes: Echoes<'a>,
    scope: watch::Sender<Scope>,
    /// The functions and Services whose output is shown.
    followed: watch::Sender<Vec<Key>>,
    /// All in which it may have made something.
    namespaces: watch::Sender<BTreeSet<String>>,
    wanted: watch::Sender<HashSet<Key>>,
}

impl<'a> Session<'a> {
    /// Fails for what no save could mend.
    pub async fn open(
        mut server: Server,
        project: &'a Project,
        subject: Subject,
        options: DevOptions,
        observer: &'a dyn DevObserver,
    ) -> Result<Self> {
        let mark = Mark { id: project.id.clone(), may_replace: options.may_replace };
        server.api.mark = Some(mark.clone());
        // It holds the project's own, and neither is ever packed.
        server.data_dir = project.data_dir.clone();
        let work = match subject {
            Subject::Manifests(input) => Work::Apply(input.into()),
            Subject::Source(deployment) => {
                let name = deployment.name.clone().map_or_else(|| default_name(&deployment.path), Ok)?;
                check_name("--name", &name)?;
                let function = Key::new(FUNCTION, &deployment.namespace, &name);
                server.api.require(FUNCTION, &function.namespace)?;
                for key in [&function, &Key { kind: HTTP_TRIGGER, ..function.clone() }] {
                    if server.api.get(key).await?.is_some_and(|live| !mark.may_change(&live)) {
                        return Err(Mark::refusal(key));
                    }
                }
                Work::Deploy(deployment, function)
            }
        };
        let scope = watch::Sender::new(Scope {
            roots: [project.path.clone()].into(),
            is_source: matches!(work, Work::Deploy(..)),
            data_dir: project.data_dir.root().to_owned(),
        });
        let (followed, namespaces, wanted) = Default::default();
        let echoes = Echoes::new(observer);
        Ok(Self {
            server,
            project,
            work,
            options,
            mark,
            observer,
            echoes,
            scope,
            followed,
            namespaces,
            wanted,
        })
    }

    pub async fn run(&self) -> Infallible {
        let (sender, news) = mpsc::channel(NEWS_BACKLOG);
        let watcher = Watcher::start(self.scope.subscribe(), sender, self.options.polls).await;
        if watcher.sees_folder(&self.project.path.join("node_modules")) {
            self.observer.warn(
                "node_modules is packed at every save, which is slow; list it in .gitignore or .hearthignore, and the server installs it once",
            );
        }
        let output = output::follow(&self.server, self.followed.subscribe(), &self.echoes);
        tokio::join!(self.keep_up(news), watcher.run(), output).0
    }

    /// Deletes all that it has made.
    pub async fn clear(&self) -> Result<()> {
        let namespaces = self.namespaces.borrow().clone();
        sweep(&self.server, &self.mark, &namespaces, &HashSet::new(), self.observer).await
    }

    /// A save ends the wait for the one before it, which may be for a build that the save has mended.
    async fn keep_up(&self, mut news: mpsc::Receiver<News>) -> Infallible {
        let mut remarks = Remarks { observer: self.observer, is_first: true, warned: Mutex::default() };
        let mut began = Instant::now();
        loop {
            let (changes, at) = tokio::select! {
                biased;
                next = next_change(&mut news, &remarks) => next,
                never = self.bring_up_to_date(began, &remarks) => match never {},
            };
            let changes: Vec<_> = changes.iter().map(|file| self.project.relative(file)).collect();
            self.observer.see(DevEvent::Changed(&changes));
            (began, remarks.is_first) = (at, false);
        }
    }

    async fn bring_up_to_date(&self, began: Instant, progress: &dyn Progress) -> Infallible {
        let (mut has_looked_twice, mut is_cut_off) = (false, false);
        loop {
            self.echoes.await_outcome();
            let outcome = self.attempt(progress).await;
            self.echoes.settle(outcome.as_ref().err());
            match outcome {
                Ok(urls) => {
                    self.server.caveat_about(&urls).inspect(|caveat| progress.warn(caveat));
                    self.observer.see(DevEvent::Serving { urls: &urls, took: began.elapsed() });
                }
                Err(error @ Error::Connection { .. }) => {
                    if !std::mem::replace(&mut is_cut_off, true) {
                        self.observer.see(DevEvent::Failed(&error));
                    }
                    sleep(RECONNECT).await;
                    continue;
                }
                Err(Error::Read { .. } | Error::Input { .. } | Error::Manifests(_)) if !has_looked_twice => {
                    has_looked_twice = true;
                    sleep(SECOND_LOOK).await;
                    continue;
                }
                Err(error) => self.observer.see(DevEvent::Failed(&error)),
            }
            return pending().await;
        }
    }

    async fn attempt(&self, progress: &dyn Progress) -> Result<Vec<String>> {
        let (server, timeout) = (&self.server, self.options.timeout);
        match &self.work {
            Work::Deploy(deployment, function) => {
                self.want(vec![function.clone(), Key { kind: HTTP_TRIGGER, ..function.clone() }]).await?;
                Ok(vec![deploy(server, (**deployment).clone(), timeout, progress).await?])
            }
            Work::Apply(input) => {
                let (input, settings) = (input.clone(), ServerSettings::of(server).await?);
                let judged = tokio::task::spawn_blocking(move || Manifests::judge(&input, settings)).await;
                let manifests = judged.map_err(Error::reading(&self.project.path))?;
                // They only grow, since a file that is broken for a moment names none.
                self.scope.send_if_modified(|scope| {
                    let count = scope.roots.len();
                    scope.roots.extend(manifests.code_folders());
                    scope.roots.len() > count
                });
                let manifests = manifests.unless_flawed()?;
                self.want(manifests.objects.iter().map(|it| it.key.clone()).collect()).await?;
                apply(server, &manifests, ApplyOptions { timeout, prune: false, adopt: false }, progress)
                    .await
            }
        }
    }

    /// What is no longer wanted goes first, as a renamed route needs the path of the old one.
    async fn want(&self, keys: Vec<Key>) -> Result<()> {
        let wanted: HashSet<_> = keys.iter().cloned().collect();
        if *self.wanted.borrow() == wanted {
            return Ok(());
        }
        keys.iter().try_for_each(|key| self.server.api.require(key.kind, &key.namespace))?;
        let named = keys.iter().map(|key| key.namespace.clone()).filter(|it| !it.is_empty());
        self.namespaces.send_modify(|all| all.extend(named));
        let namespaces = self.namespaces.borrow().clone();
        sweep(&self.server, &self.mark, &namespaces, &wanted, self.observer).await?;
        self.wanted.send_replace(wanted);
        let mut printers = keys;
        printers.retain(|key| FUNCTIONS.contains(&key.kind) || key.kind == SERVICE);
        printers.dedup();
        self.followed.send_replace(printers);
        Ok(())
    }
}

async fn next_change(
    news: &mut mpsc::Receiver<News>,
    progress: &dyn Progress,
) -> (BTreeSet<PathBuf>, Instant) {
    loop {
        match news.recv().await {
            Some(News::Changed(files, began)) => return (files, began),
            Some(News::Warning(text)) => progress.warn(&text),
            None => pending().await,
        }
    }
}

/// Leaves out what would be said again at every save.
struct Remarks<'a> {
    observer: &'a dyn DevObserver,
    is_first: bool,
    warned: Mutex<HashSet<String>>,
}

impl Progress for Remarks<'_> {
    fn step(&self, text: &str) {
        self.observer.step(text);
    }

    fn note(&self, text: &str) {
        if self.is_first {
            self.observer.note(text);
        }
    }

    fn warn(&self, text: &str) {
        if self.warned.lock().unwrap_or_else(PoisonError::into_inner).insert(text.to_owned()) {
            self.observer.warn(text);
        }
    }
}
