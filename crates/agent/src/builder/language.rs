//! Runs a build's command through the starter, with the language's default build on its `PATH`.

use std::collections::BTreeMap;
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::Duration;

use hearth_builds::disk::{make_executable, write_file};
use hearth_builds::limits::{MAX_OUTPUT_BYTES, too_much_output};
use hearth_builds::scripts::LAUNCH;
use hearth_builds::{CACHE, HOME, MOUNT_POINT, RESULT, TEMPORARY};
use hearth_model::{Build, Failure, Runtime, RuntimeReport};
use hearth_shim::Start;
use hearth_telemetry::LineWriter;
use hearth_wire::pod::WORKER_VOLUME;
use tokio::time::timeout;

use super::cache::Cache;
use super::workspace::Workspace;
use crate::site::Site;
use crate::worker::language::{Language, make_once, unavailable, unreachable};
use crate::worker::starter::{Child, Event};

/// Long enough for the kubelet to restart a container that a build has brought down.
const PATIENCE: Duration = Duration::from_secs(60);
const DEFAULT_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

pub struct Toolchain {
    language: Language,
    tools: PathBuf,
    cache: Cache,
}

impl Toolchain {
    pub async fn connect(site: &Site, runtime: &Runtime) -> Result<Self, Failure> {
        let (mut language, tools) =
            (Language::connect(site, runtime).await?, site.path(WORKER_VOLUME.1).join("tools"));
        language.find_toolchain().await?;
        make_once(&tools, |folder| write_tools(&language, folder))
            .map_err(|error| unavailable(format!("cannot write {}: {error}", tools.display())))?;
        if let Some(name) = language.worker.builder.libraries {
            language.install_libraries(site, name).await?;
        }
        Ok(Self { language, tools, cache: Cache::new(site.path(MOUNT_POINT).join(CACHE)) })
    }

    pub fn report(&self) -> RuntimeReport {
        self.language.report.clone()
    }

    pub fn is_compiled(&self) -> bool {
        self.language.worker.language.is_compiled
    }

    /// The starter comes back only once it has killed all of the last build's processes.
    pub async fn wait_until_idle(&mut self) -> Result<(), String> {
        let waited = timeout(PATIENCE, self.language.wait_for_starter()).await;
        let away = || format!("the builder's container has been away for {} s", PATIENCE.as_secs());
        waited.map_err(|_| away())?.map_err(|failure| failure.detail)
    }

    /// Returns where the result is.
    pub async fn build(
        &mut self,
        build: &Build,
        workspace: &Workspace,
        command: Vec<String>,
        mut lines: LineWriter,
    ) -> Result<PathBuf, String> {
        self.cache.open(&build.namespace).await?;
        let source = workspace.source();
        let directory = if source.is_dir() { source } else { workspace.top().to_owned() };
        // The shell says in the log if there is no such program, and runs a script that has no `#!` line.
        let command = ["sh", "-c", LAUNCH, "build"].map(str::to_owned).into_iter().chain(command).collect();
        let mut child = self.start(command, self.env(build, workspace), directory).await?;
        let mut total = 0;
        let end = loop {
            match child.next().await {
                Event::End(end) => break end,
                Event::Output(_) if total > MAX_OUTPUT_BYTES => return Err(too_much_output()),
                Event::Output(output) => {
                    total += output.len();
                    lines.write(&output);
                    // A build that floods its log gets one read per turn.
                    tokio::task::yield_now().await;
                }
            }
        };
        match end {
            _ if end.is_success() => Ok(workspace.top().join(RESULT)),
            _ if end.out_of_memory => {
                Err("it passed its memory limit; raise the builder's resources".to_owned())
            }
            _ => Err(format!("`{}` {end}", build.command.join(" "))),
        }
    }

    /// After a build. The agent can then measure and remove all that the build's user has put there.
    pub async fn tend_cache(&mut self) -> Result<(), String> {
        if !self.cache.take_use() {
            return Ok(());
        }
        let folder = self.cache.folder().to_string_lossy().into_owned();
        self.run_quietly(["chmod", "-R", "a+rwX", &folder].map(str::to_owned).into()).await?;
        self.cache.trim().await
    }

    pub async fn run_quietly(&mut self, command: Vec<String>) -> Result<(), String> {
        let mut child = self.start(command, self.language.env(), "/".into()).await?;
        let run = async { while let Event::Output(_) = child.next().await {} };
        timeout(PATIENCE, run).await.map_err(|error| error.to_string())
    }

    async fn start(
        &mut self,
        command: Vec<String>,
        env: BTreeMap<String, String>,
        directory: PathBuf,
    ) -> Result<Child, String> {
        self.wait_until_idle().await?;
        let starter = self.language.starter().await.map_err(|failure| failure.detail)?;
        let started = starter.start(Start { command, env, directory, is_worker: false }).await;
        started.map_err(|error| unreachable(error).detail)
    }

    /// Later layers win.
    fn env(&self, build: &Build, workspace: &Workspace) -> BTreeMap<String, String> {
        let text = |path: PathBuf| path.to_string_lossy().into_owned();
        let of_language = self.language.worker.builder.variables(&self.language.paths, self.cache.folder());
        let mut env: BTreeMap<_, _> = of_language.map(|(name, it)| (name.to_owned(), it)).collect();
        env.extend(self.language.env());
        env.insert("HOME".into(), text(workspace.top().join(HOME)));
        env.insert("TMPDIR".into(), text(workspace.top().join(TEMPORARY)));
        env.insert("CONFIGS_DIR".into(), "/configs".into());
        env.extend(build.env.iter().map(|(name, value)| (name.clone(), value.0.clone())));
        let path =
            format!("{}:{}", self.tools.display(), env.get("PATH").map_or(DEFAULT_PATH, String::as_str));
        env.insert("PATH".into(), path);
        env.insert("SRC_PKG".into(), text(workspace.source()));
        env.insert("DEPLOY_PKG".into(), text(workspace.top().join(RESULT)));
        env
    }
}

fn write_tools(language: &Language, folder: &Path) -> io::Result<()> {
    let builder = &language.worker.builder;
    for (name, script) in language.worker.build_scripts() {
        write_file(&folder.join(name), &script)?;
        make_executable(&folder.join(name))?;
    }
    builder.aliases.iter().try_for_each(|name| symlink(&language.paths.toolchain, folder.join(name)))
}
