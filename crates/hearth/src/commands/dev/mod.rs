//! `hearth dev`: chooses a server, and runs a session on it until it is interrupted.

mod own_server;
mod screen;

use std::path::PathBuf;

use anyhow::{Context, bail};
use hearth_client::{Choices, Deployment, DevOptions, Error, Project, SecretUse, Server, Session, Subject};
use hearth_model::Language;
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::{Wait, connect, input};
use crate::{Globals, output};
use own_server::OwnServer;
use screen::Screen;

const FOR_SOURCE: &str = "For source code";
const FOR_SERVICES: &str = "For a serverless.yml";
const FOR_SHARED: &str = "On a running server or a cluster";

#[derive(clap::Args)]
pub struct Args {
    /// A source file or folder, manifests, a Fission spec folder, or a serverless.yml or its folder
    #[arg(default_value = ".")]
    path: PathBuf,
    /// Look for changes four times a second, for a network or shared folder that tells of none
    #[arg(long)]
    poll: bool,
    #[command(flatten)]
    wait: Wait,
    /// The function's name [default: that of the file or folder, with -dev unless the server is its own]
    #[arg(long, help_heading = FOR_SOURCE)]
    name: Option<String>,
    /// The path at and below which it answers [default: /NAME]
    #[arg(long, value_name = "/PATH", help_heading = FOR_SOURCE)]
    route: Option<String>,
    /// Its language, as for `hearth new` [default: told from the files]
    #[arg(long, value_parser = super::new::language, help_heading = FOR_SOURCE)]
    language: Option<Language>,
    /// What to call, as for `hearth deploy` [default: the only candidate]
    #[arg(long, help_heading = FOR_SOURCE)]
    entrypoint: Option<String>,
    /// Set an environment variable; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = input::option, help_heading = FOR_SOURCE)]
    env: Vec<(String, String)>,
    /// Mount a Secret, or put it in a variable, as for `hearth deploy`; may be repeated
    #[arg(long, value_name = "[VARIABLE=]NAME", help_heading = FOR_SOURCE)]
    secret: Vec<SecretUse>,
    /// What ${opt:stage} and ${sls:stage} are [default: its provider.stage, or dev]
    #[arg(short, long, value_name = "NAME", help_heading = FOR_SERVICES)]
    stage: Option<String>,
    /// What ${opt:KEY} and ${param:KEY} are; may be repeated
    #[arg(long = "opt", alias = "param", value_name = "KEY=VALUE", value_parser = input::option)]
    #[arg(help_heading = FOR_SERVICES)]
    options: Vec<(String, String)>,
    /// Overwrite what is deployed under the same names. It stays so afterwards
    #[arg(long, help_heading = FOR_SHARED)]
    replace: bool,
    /// Do not delete what it has made when it ends
    #[arg(long, help_heading = FOR_SHARED)]
    keep: bool,
    #[command(flatten)]
    own_server: own_server::Args,
}

impl Args {
    fn subject(&self, project: &Project, globals: &Globals, is_shared: bool) -> anyhow::Result<Subject> {
        let for_source = [
            ("--name", self.name.is_some()),
            ("--route", self.route.is_some()),
            ("--language", self.language.is_some()),
            ("--entrypoint", self.entrypoint.is_some()),
            ("--env", !self.env.is_empty()),
            ("--secret", !self.secret.is_empty()),
        ];
        let (path, namespace) = (self.path.clone(), globals.namespace.clone());
        if project.is_manifests() {
            if let Some((flag, _)) = for_source.iter().find(|(_, is_given)| *is_given) {
                bail!("{flag} is for source code, and {} holds manifests; set it in those", path.display());
            }
            let input =
                input::Args { paths: vec![path], stage: self.stage.clone(), options: self.options.clone() };
            return Ok(Subject::Manifests(
                input.into_input(&namespace, globals.data_dir()?.root().to_owned()),
            ));
        }
        if self.stage.is_some() || !self.options.is_empty() {
            bail!("--stage and --opt are for a serverless.yml, and {} is source code", path.display());
        }
        let name = match &self.name {
            None if is_shared => Some(project.name_among_others()?),
            name => name.clone(),
        };
        Ok(Subject::Source(Box::new(Deployment {
            path,
            namespace,
            name,
            route: self.route.clone(),
            choices: Choices { language: self.language, entrypoint: self.entrypoint.clone() },
            variables: self.env.iter().cloned().collect(),
            secrets: self.secret.clone(),
            ..Deployment::default()
        })))
    }

    fn options(&self, is_shared: bool) -> DevOptions {
        DevOptions {
            timeout: self.wait.duration(),
            may_replace: self.replace || !is_shared,
            polls: self.poll,
        }
    }
}

pub async fn run(args: Args, globals: &Globals) -> anyhow::Result<()> {
    if let Some(flag) = args.own_server.asked_by().filter(|_| globals.names_cluster()) {
        bail!("{flag} is for a server on this machine, so leave out --kubeconfig and --context");
    }
    let project = Project::open(&args.path, &globals.data_dir()?)?;
    if args.own_server.asked_by().is_none() {
        match connect(globals).await {
            Err(error)
                if matches!(
                    error.downcast_ref(),
                    Some(Error::NoServer { .. } | Error::Unavailable { .. })
                ) => {}
            server => return on_shared_server(server?, &args, &project, globals).await,
        }
    }
    on_own_server(&args, &project, globals).await
}

async fn on_shared_server(
    server: Server,
    args: &Args,
    project: &Project,
    globals: &Globals,
) -> anyhow::Result<()> {
    let (screen, subject) = (Screen::new(&args.path), args.subject(project, globals, true)?);
    let session = Session::open(server, project, subject, args.options(true), &screen).await?;
    let place = match globals.names_cluster() {
        true => "the cluster".to_owned(),
        false => format!("the server in {}", globals.data_dir()?.root().display()),
    };
    let fate = if args.keep { "" } else { ", and deleting what it makes there when it ends" };
    output::say(&format!("using {place}{fate}"));
    let mut stop = Stop::new()?;
    tokio::select! {
        never = session.run() => match never {},
        () = stop.asked() => {}
        () = screen.closed() => {}
    }
    if args.keep {
        return Ok(());
    }
    let cleared = tokio::select! {
        cleared = session.clear() => cleared.map_err(anyhow::Error::from),
        () = stop.asked() => Err(anyhow::anyhow!("interrupted")),
    };
    cleared.context("what it has made may still be there, until the next `hearth dev` of this path ends")
}

async fn on_own_server(args: &Args, project: &Project, globals: &Globals) -> anyhow::Result<()> {
    let (screen, subject) = (Screen::new(&args.path), args.subject(project, globals, false)?);
    let mut stop = Stop::new()?;
    let own = OwnServer::start(&args.own_server, project.own_data_dir(), globals)?;
    let work = async {
        let server = own.connect().await;
        match Session::open(server, project, subject, args.options(false), &screen).await?.run().await {}
    };
    let outcome = tokio::select! {
        () = stop.asked() => Ok(()),
        () = own.ended() => Ok(()),
        () = screen.closed() => Ok(()),
        failed = work => failed,
    };
    own.stop().await.and(outcome)
}

/// A closed terminal counts too.
struct Stop([Signal; 3]);

impl Stop {
    fn new() -> std::io::Result<Self> {
        Ok(Self([
            signal(SignalKind::interrupt())?,
            signal(SignalKind::terminate())?,
            signal(SignalKind::hangup())?,
        ]))
    }

    async fn asked(&mut self) {
        let [first, second, third] = &mut self.0;
        tokio::select! { _ = first.recv() => {}, _ = second.recv() => {}, _ = third.recv() => {} }
    }
}
