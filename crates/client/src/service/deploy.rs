//! Turns a container image into a Service.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use hearth_model::ImageReference;
use serde_json::Value;

use super::exposure::Reach;
use super::plan::{Plan, port_of, tcp_ports};
use super::port::check_guess;
use super::{image, notes, status};
use crate::apply::ensure_namespace;
use crate::deploy::Exposure;
use crate::deploy::secrets::{SecretUse, Secrets};
use crate::deploy::variables::Variables;
use crate::leaving::Leaving;
use crate::object::{Key, SERVICE, items};
use crate::releases::Work;
use crate::releases::service::Handover;
use crate::server::Mode;
use crate::{Error, Progress, Result, Server, ServerSettings, deploy, named, source, wait};

#[derive(Clone, Debug)]
pub struct ImageDeployment {
    pub image: String,
    pub namespace: String,
    pub name: Option<String>,
    pub port: Option<u16>,
    /// `h2c` or `http1`.
    pub port_name: Option<String>,
    pub variables: BTreeMap<String, String>,
    pub secrets: Vec<SecretUse>,
    pub pull_secrets: Vec<String>,
    /// The percentage of requests that the new Revision gets as a canary.
    pub canary: Option<u32>,
    pub exposure: Exposure,
}

/// Returns the Service's URL once it serves.
pub async fn deploy_image(
    server: &Server,
    deployment: ImageDeployment,
    timeout: Duration,
    progress: &dyn Progress,
) -> Result<String> {
    let ImageDeployment {
        image,
        namespace,
        name,
        port,
        port_name,
        variables,
        secrets,
        pull_secrets,
        canary,
        exposure,
    } = deployment;
    source::refuse_image_archive(Path::new(&image))?;
    let reference = ImageReference::parse(&image).map_err(|error| {
        Error::input(format!("--image: {error}"), "name one such as nginx or ghcr.io/team/app:1.2")
    })?;
    let service = Key::new(SERVICE, &namespace, &choose_name(name, &reference)?);
    server.api.require(SERVICE, &namespace)?;
    let Secrets { mounts, variables: sources } =
        Secrets::find(server, &namespace, &secrets, &variables).await?;
    let variables = Variables::new(variables, sources);
    let plan = Plan { service, image, port, port_name, variables, mounts, pull_secrets };
    let (key, settings) = (&plan.service, ServerSettings::of(server).await?.knative);
    let live = server.api.get(key).await?;
    let live = live.as_ref();
    Leaving::refuse(key, live)?;
    plan.check(live, None, &settings)?;
    let work = Work { server, timeout, progress };
    let handover = Handover::plan(work, key, live, canary)?;
    let mut reach = Reach::plan(server, key, live, exposure).await?;
    // On a cluster only the nodes see the image.
    let stored = match server.on_cluster {
        Some(_) => None,
        None => Some(image::bring(server, &reference, &plan.object(live, None), &settings, progress).await?),
    };
    let stored = stored.as_ref();
    plan.check(live, stored, &settings)?;

    ensure_namespace(server, &namespace, progress).await?;
    reach.close(work).await?;
    let object = |live: Option<&Value>| {
        let service = reach.onto(plan.object(live, stored));
        match &handover {
            Some(handover) => handover.holding(service),
            None => service,
        }
    };
    let written = server.api.put(key, Mode::Store, object).await?;
    let port = port_of(&written.object);
    let image = stored.map_or_else(|| plan.image.clone(), |stored| stored.digest.short());
    progress.note(&format!("{key} {} (image {image}, port {port})", written.change));
    deploy::warn(key, &written, progress);
    plan.variables.warn_of_dropped(live, progress);
    plan.mounts.warn_of_dropped(live, progress);
    if plan.infers_port(live) && stored.is_some_and(|stored| tcp_ports(stored).len() > 1) {
        progress
            .warn(&format!("the image exposes several ports; if it does not listen on {port}, pass --port"));
    }
    named::namesake(server, key).await?.inspect(|warning| progress.warn(warning));

    let loaded = tokio::select! {
        outcome = wait::until_ready(server, vec![key.clone()], timeout, progress) => outcome,
        outcome = check_guess(server, key, port), if plan.infers_port(live) => outcome,
    };
    match &handover {
        Some(handover) => handover.finish(work, loaded).await?,
        None => loaded?,
    }
    let url = reach.open(work).await?;
    let service = server.api.get(key).await?.unwrap_or_default();
    notes(key, &service).iter().for_each(|note| progress.note(note));
    idle_revision(&service).filter(|_| handover.is_none()).inspect(|name| {
        progress.warn(&format!("Revision {name} gets no requests at this URL, as spec.traffic names others"));
    });
    Ok(url)
}

fn choose_name(given: Option<String>, image: &ImageReference) -> Result<String> {
    if let Some(name) = given {
        return source::check_name("--name", &name).map(|()| name);
    }
    let last = image.repository().rsplit('/').next().unwrap_or_default();
    Ok(source::valid_name(last).unwrap_or_default())
}

/// The newest Revision, if the traffic passes it by.
fn idle_revision(service: &Value) -> Option<String> {
    let follows = |target: &Value| target["latestRevision"] == true && target["percent"] != 0;
    let newest = status::newest_revision(service)?.name;
    let is_served =
        |target: &Value| follows(target) || target["revisionName"] == newest && target["percent"] != 0;
    (!items(service, "/spec/traffic").iter().any(is_served)).then_some(newest)
}
