//! `hearth install` and `hearth uninstall`. What they do is in `hearth_installation`.

mod args;

use anyhow::{Context, bail};
use hearth_installation::{Abilities, DEFAULT_NAMESPACE, Installed, Progress, Values};
use serde_json::Value;

use crate::progress::StderrProgress;
use crate::{Globals, kinds, output};
pub use args::{Args, Wait as UninstallArgs};

pub async fn run(args: &Args, globals: &Globals) -> anyhow::Result<()> {
    let definitions = kinds::definitions();
    if args.print_definitions {
        return output::print(hearth_installation::definitions_template(&definitions)).map(drop);
    }
    let client = if args.dry_run && !globals.names_cluster() { None } else { Some(globals.cluster().await?) };
    let installed = match &client {
        Some(client) => hearth_installation::find(client.clone()).await?,
        None => None,
    };
    let namespace = namespace(globals, installed.as_ref())?;
    let values = values(args, installed.as_ref())?;
    let Some(client) = client.clone().filter(|_| !args.dry_run) else {
        let abilities = match client {
            Some(client) => hearth_installation::abilities(client).await?,
            None => Abilities::default(),
        };
        let manifests = hearth_installation::manifests(namespace, &values, &definitions, abilities)?;
        return output::print(hearth_installation::to_yaml(&manifests)?).map(drop);
    };
    let progress = StderrProgress::new();
    let timeout = args.wait.duration();
    let recorded = installed.as_ref().map_or(&Value::Null, |it| &it.values);
    let directions =
        hearth_installation::install(client, namespace, &values, recorded, &definitions, timeout, &progress)
            .await?;
    drop(progress);
    output::print_lines(directions).map(drop)
}

pub async fn uninstall(wait: &UninstallArgs, globals: &Globals) -> anyhow::Result<()> {
    let client = globals.cluster().await?;
    let installed = hearth_installation::find(client.clone()).await?;
    let namespace = namespace(globals, installed.as_ref())?;
    let was_there =
        hearth_installation::uninstall(client, namespace, wait.duration(), &StderrProgress::new()).await?;
    output::print(match was_there {
        true => format!(
            "hearth is uninstalled. Your objects and their CRDs stay, as do the stored code and its keys in \
             namespace {namespace}\n"
        ),
        false => "hearth is not installed\n".to_owned(),
    })
    .map(drop)
}

fn namespace<'a>(globals: &'a Globals, installed: Option<&'a Installed>) -> anyhow::Result<&'a str> {
    match (installed, globals.chosen_namespace()) {
        (Some(Installed { helm_release: Some(release), namespace, .. }), _) => {
            bail!(
                "hearth is Helm's release {release} in namespace {namespace}; change or remove it with helm"
            )
        }
        (Some(Installed { namespace, .. }), Some(chosen)) if namespace != chosen => {
            bail!(
                "hearth is installed in namespace {namespace}, and a cluster has room for one; leave out -n"
            )
        }
        (Some(installed), _) => Ok(&installed.namespace),
        (None, chosen) => Ok(chosen.unwrap_or(DEFAULT_NAMESPACE)),
    }
}

fn values(args: &Args, installed: Option<&Installed>) -> anyhow::Result<Values> {
    let mut layers = Vec::<Value>::from_iter(installed.filter(|_| !args.reset).map(|it| it.values.clone()));
    if let Some(path) = &args.values {
        let failure = || format!("cannot read {}", path.display());
        let text = hearth_client::read_text(path).with_context(failure)?;
        layers.push(Values::parse_layer(&text).with_context(|| match hearth_client::first_flaw(&text) {
            Some((line, advice)) => format!("{} (on line {line}, {advice})", failure()),
            None => failure(),
        })?);
    }
    layers.push(args.layer());
    let values = Values::of(&layers)?;
    let mut known = Vec::from_iter(hearth_runtimes::languages().iter().map(|it| it.family));
    known.sort_unstable();
    known.dedup();
    if let Some(name) =
        values.images.keys().chain(values.builder_images.keys()).find(|it| !known.contains(&it.as_str()))
    {
        bail!("there is no language {name:?} to name an image for; choose from {}", known.join(", "));
    }
    Ok(values)
}

impl Progress for StderrProgress {
    fn step(&self, text: &str) {
        hearth_client::Progress::step(self, text);
    }

    fn warn(&self, text: &str) {
        hearth_client::Progress::warn(self, text);
    }
}
