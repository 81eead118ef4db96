//! Turns source code into an Environment, a Package, a Function and its triggers.

mod canary;
pub(crate) mod exposure;
mod packages;
mod plan;
mod retreat;
mod schedule;
pub(crate) mod secrets;
pub(crate) mod variables;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use canary::Beside;
pub use exposure::{Exposure, HostChoice, host_name};
pub(crate) use packages::{packages_made_for, remove_unused};
use plan::Plan;
pub(crate) use plan::{FILE_NAME_ANNOTATION, FUNCTION_LABEL, package_name};
use schedule::Schedule;
pub use secrets::SecretUse;
use secrets::Secrets;

use crate::apply::ensure_namespace;
use crate::leaving::Leaving;
use crate::object::{ENVIRONMENT, FUNCTION, HTTP_TRIGGER, Key};
use crate::releases::canary::{Trial, change, refuse_as_subject};
use crate::releases::{Canary, Work};
use crate::server::{Change, Mode, Written};
use crate::source::{self, Choices, Source};
use crate::{Error, Progress, Result, Server, environment, named, routes, serverless, wait};

/// What the user asks for. Apart from its exposure, nothing is carried over from the last deployment.
#[derive(Clone, Debug, Default)]
pub struct Deployment {
    pub path: PathBuf,
    pub namespace: String,
    pub name: Option<String>,
    pub route: Option<String>,
    pub exposure: Exposure,
    pub cron: Option<String>,
    pub choices: Choices,
    pub variables: BTreeMap<String, String>,
    pub secrets: Vec<SecretUse>,
    pub canary: Option<Canary>,
}

/// Returns the function's URL once it serves.
pub async fn deploy(
    server: &Server,
    mut deployment: Deployment,
    timeout: Duration,
    progress: &dyn Progress,
) -> Result<String> {
    let name = match &deployment.name {
        Some(name) => source::check_name("--name", name).map(|()| name.clone())?,
        None => source::default_name(&deployment.path)?,
    };
    server.api.require(FUNCTION, &deployment.namespace)?;
    if let Some(file) = serverless::locate(&deployment.path) {
        let file = file.display();
        progress
            .warn(&format!("deploy makes a Fission function and does not read {file}; `hearth apply` does"));
    }
    let function = Key::new(FUNCTION, &deployment.namespace, &name);
    let schedule = Schedule::plan(server, function.clone(), deployment.cron.clone()).await?;
    let secrets =
        Secrets::find(server, &deployment.namespace, &deployment.secrets, &deployment.variables).await?;
    let source = read_source(server, &deployment, progress).await?;
    let environment = choose_environment(server, &deployment.namespace, &source).await?;
    let (canary, asked_route) = (deployment.canary.clone(), deployment.route.clone());
    let trigger = Key { kind: HTTP_TRIGGER, ..function.clone() };
    let (live_function, live_trigger) = (server.api.get(&function).await?, server.api.get(&trigger).await?);
    let live = (live_function.as_ref(), live_trigger.as_ref());
    let asked = deployment.exposure.clone();
    deployment.exposure = asked.clone().settle(server, &function, live).await?;
    deployment.route.get_or_insert_with(|| deployment.exposure.default_path(&name, live_trigger.as_ref()));
    let plan = Plan::new(deployment, &name, source, environment, secrets).at(&server.place());
    Leaving::refuse(&plan.function, live_function.as_ref())?;
    Leaving::refuse(&plan.trigger, live_trigger.as_ref())?;
    live_function.iter().try_for_each(|live| refuse_as_subject(&plan.function, live))?;
    let (work, trial) = (Work { server, timeout, progress }, Trial::find(server, &plan.function).await?);
    plan.check(live_function.as_ref(), live_trigger.as_ref(), trial.is_some(), &server.place())?;
    let beside = match canary {
        Some(canary) => {
            Beside::plan(work, &plan, live_function.as_ref(), (asked_route.as_deref(), &asked), canary)
                .await?
        }
        None => None,
    };
    beside.iter().try_for_each(|_| schedule.require_unchanged())?;
    let older_packages = packages_made_for(server, &plan.function).await?;

    ensure_namespace(server, &plan.function.namespace, progress).await?;
    let environment = plan.environment_object(server.api.installation.as_deref());
    if server.api.create(&plan.environment, &environment, Mode::Store).await?.is_some() {
        progress.note(&format!("{} {}", plan.environment, Change::Created));
    }
    if let Some(beside) = beside {
        let url = beside.carry_out(work).await?;
        remove_older(server, &plan, older_packages, progress).await;
        return Ok(url);
    }
    let is_moved = live_trigger.as_ref().is_some_and(|live| plan.exposure.moves(live));
    if is_moved && plan.exposure.is_private() {
        // Before the new code, which may not be meant for the public, and even if that does not load.
        change(server, &plan.trigger, |live| plan.trigger_before_code(&live)).await?;
    }
    packages::store(server, &plan, progress).await?;
    // First, so that it is neither promoted over this code nor left with nothing to watch it if this fails.
    if let Some(trial) = &trial {
        trial.withdraw(server).await?;
        progress
            .note(&format!("the canary of {} was ended, since this deploy has no --canary", plan.function));
    }
    // This one write switches code, entrypoint and variables.
    let function = server.api.put(&plan.function, Mode::Store, |live| plan.function_object(live)).await?;
    progress.note(&format!("{} {} ({})", plan.function, function.change, plan.summary()));
    warn(&plan.function, &function, progress);
    plan.warn_of_dropped(live_function.as_ref(), progress);
    named::namesake(server, &plan.function).await?.inspect(|warning| progress.warn(warning));

    let mut awaited = vec![plan.function.clone(), plan.trigger.clone()];
    let old_route = live_trigger.as_ref().map(routes::path).filter(|old| *old != plan.route);
    if old_route.is_some() || is_moved {
        // Code that does not load must leave the previous version where its callers know it.
        wait::until_ready(server, vec![awaited.remove(0)], timeout, progress).await?;
    }
    let trigger = server.api.put(&plan.trigger, Mode::Store, |live| plan.trigger_object(live)).await?;
    warn(&plan.trigger, &trigger, progress);
    if let Some(old) = old_route {
        progress.note(&format!("{} moved from {old} to {}", plan.trigger, plan.route));
    }
    if let Err(error) = wait::until_ready(server, awaited, timeout, progress).await {
        if let Err(cause) = retreat::if_lost(server, &plan, live, progress).await {
            progress.warn(&format!("{} may be left waiting for its route: {cause}", plan.trigger));
        }
        return Err(error);
    }
    schedule.carry_out(server, timeout, progress).await?;
    if let Some(trial) = &trial {
        trial.remove(work).await?;
    }
    remove_older(server, &plan, older_packages, progress).await;
    let key = &plan.function;
    if plan.exposure.visibility != asked.visibility {
        progress.note(&format!("{key} had no open route, so it was given none"));
    }
    if !plan.exposure.rules.is_empty() {
        progress.note(&format!("{} has the access rules of the deployed function's route", plan.trigger));
    }
    if routes::is_private(&trigger.object) {
        progress.note(&format!(
            "{key} is private, so only running code can use its URL; call it with `hearth invoke {}`, or deploy it with --public",
            key.arguments()
        ));
    }
    let is_asked = matches!(asked.host, HostChoice::Take(_));
    Ok(routes::url(server, &wait::until_certified(server, &plan.trigger, is_asked, timeout, progress).await?))
}

/// Their code stays with the recorded versions.
async fn remove_older(server: &Server, plan: &Plan, mut packages: Vec<Key>, progress: &dyn Progress) {
    packages.retain(|package| *package != plan.package);
    if let Err(error) = remove_unused(server, packages).await {
        progress.warn(&format!("the function's older packages stay until the next deploy: {error}"));
    }
}

async fn read_source(server: &Server, deployment: &Deployment, progress: &dyn Progress) -> Result<Source> {
    const QUIET_START: Duration = Duration::from_millis(200);
    let (path, choices, data_dir) =
        (deployment.path.clone(), deployment.choices.clone(), server.data_dir.clone());
    let mut reading = tokio::task::spawn_blocking(move || Source::read(&path, &choices, data_dir.root()));
    let outcome = match tokio::time::timeout(QUIET_START, &mut reading).await {
        Ok(outcome) => outcome,
        Err(_) => {
            progress.step(&format!("packing {}", deployment.path.display()));
            reading.await
        }
    };
    let source = outcome.map_err(Error::reading(&deployment.path))??;
    source.warnings.iter().for_each(|warning| progress.warn(warning));
    Ok(source)
}

/// The one named after the language, unless the user has given that name to something else.
async fn choose_environment(server: &Server, namespace: &str, source: &Source) -> Result<Key> {
    let language = source.language;
    let lacks_builder = plan::builder_for(&language, server.api.installation.as_deref()).is_none();
    let names = [language.name.to_owned(), format!("hearth-{}", language.name)];
    for name in &names {
        let key = Key::new(ENVIRONMENT, namespace, name);
        match server.api.get(&key).await? {
            None if source.needs_build && lacks_builder => {
                return Err(Error::input(
                    format!(
                        "{} needs a build, and Fission has no builder image for {}",
                        language.dependency_file, language.title
                    ),
                    format!(
                        "deploy the dependencies with the code, or name an image with `hearth install --builder-image {}=REF`",
                        language.family
                    ),
                ));
            }
            live if live.as_ref().is_none_or(|it| environment::suits(it, source)) => return Ok(key),
            _ => {}
        }
    }
    let builder = if source.needs_build { "a builder and " } else { "" };
    let keeps = if hearth_runtimes::handlers(language.name).keeps_archive { "" } else { "no " };
    Err(Error::input(
        format!("the Environments {} exist, but neither can run this code", names.join(" and ")),
        format!(
            "make one of them an Environment for {}, of version 3 with {builder}{keeps}keeparchive, or use -n",
            language.title
        ),
    ))
}

pub(crate) fn warn(key: &Key, written: &Written, progress: &dyn Progress) {
    written.warnings.iter().for_each(|warning| progress.warn(&format!("{key}: {warning}")));
}
