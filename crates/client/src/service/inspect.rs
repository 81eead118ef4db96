//! What `list` and `describe` show of a Service.

use std::collections::{BTreeMap, HashMap};

use hearth_dialects::knative::{self, Declared, Settings, names};
use hearth_dialects::status::{Condition, Truth};
use hearth_model::{ObjectRef, Observation};
use serde::Serialize;
use serde_json::Value;

use super::plan::port_of;
use super::{label, mapped, mappings, revisions, serving_container, status, urls};
use crate::inspect::settings::{Setting, limit, listed, variables};
use crate::inspect::{Protection, Summary, last_failure};
use crate::object::{DOMAIN_MAPPING, Key, REVISION, SERVICE, items, text};
use crate::verdict::{self, Snapshot};
use crate::{Result, Server, ServerSettings, troubles};

type Observations = BTreeMap<ObjectRef, Observation>;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ServiceDescription {
    pub summary: Summary,
    /// Where running code calls it.
    pub address: Option<String>,
    /// Of the newest Revision, with defaults filled in. Never the value of a Secret or a variable.
    pub settings: Vec<Setting>,
    pub traffic: Vec<TrafficDescription>,
    /// The newest first.
    pub revisions: Vec<RevisionDescription>,
    /// Each mapped host, with why it is not ready.
    pub domains: Vec<(String, Option<String>)>,
    #[serde(flatten)]
    pub protection: Protection,
    /// By mapped host. The Service's own rules hold there too.
    pub domain_protection: BTreeMap<String, Protection>,
    pub last_failure: Option<String>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TrafficDescription {
    pub revision: String,
    pub percent: u64,
    pub follows_latest: bool,
    /// With its URL.
    pub tag: Option<(String, String)>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RevisionDescription {
    pub name: String,
    pub image: String,
    pub instances: u32,
    pub problem: Option<String>,
}

/// With no namespace, the Services of all.
pub async fn list(
    server: &Server,
    namespace: Option<&str>,
    observations: &Observations,
) -> Result<Vec<Summary>> {
    let services = server.api.list(SERVICE, namespace).await?;
    let owner =
        |it: &Value| Some(Key::new(SERVICE, text(it, "/metadata/namespace"), label(it, names::SERVICE)));
    let revisions = grouped(server.api.list(REVISION, namespace).await?, owner);
    let mappings = grouped(server.api.list(DOMAIN_MAPPING, namespace).await?, mapped);
    let summary = |service: &Value| {
        let key = Key::of(SERVICE, service);
        let [revisions, mappings] =
            [&revisions, &mappings].map(|it| it.get(&key).map_or(&[][..], Vec::as_slice));
        summary(service, revisions, mappings, observations)
    };
    Ok(services.iter().map(summary).collect())
}

pub async fn describe(server: &Server, key: &Key, service: &Value) -> Result<ServiceDescription> {
    let (revisions, mappings) = (revisions(server, key).await?, mappings(server, key).await?);
    let observations = server.internal.observations().await?;
    let domain = |mapping: &Value| (text(mapping, "/metadata/name").to_owned(), problem(mapping));
    let revision = |revision: &Value| {
        let pod = &revision["spec"];
        let images = items(pod, "/containers").iter().map(|container| text(container, "/image").to_owned());
        RevisionDescription {
            name: text(revision, "/metadata/name").to_owned(),
            image: listed(images.collect()),
            instances: observed(revision, &observations).map_or(0, |it| it.instances),
            problem: problem(revision),
        }
    };
    Ok(ServiceDescription {
        summary: summary(service, &revisions, &mappings, &observations),
        address: service["status"]["address"]["url"].as_str().map(str::to_owned),
        settings: settings(service, &ServerSettings::of(server).await?.knative),
        traffic: items(service, "/status/traffic").iter().map(traffic).collect(),
        revisions: revisions.iter().map(revision).collect(),
        domains: mappings.iter().map(domain).collect(),
        protection: Protection::of(service, &server.place()),
        domain_protection: mappings
            .iter()
            .map(|it| (domain(it).0, Protection::of(it, &server.place())))
            .collect(),
        last_failure: revisions.iter().find_map(|it| last_failure(observed(it, &observations)?)),
    })
}

fn summary(service: &Value, revisions: &[Value], mappings: &[Value], observations: &Observations) -> Summary {
    let mut total = Observation::default();
    for one in revisions.iter().filter_map(|revision| observed(revision, observations)) {
        total.instances += one.instances;
        total.in_flight += one.in_flight;
        total.waiting += one.waiting;
        total.requests += one.requests;
        total.cold_starts += one.cold_starts;
    }
    let snapshot: Snapshot = revisions.iter().map(|it| (Key::of(REVISION, it), it.clone())).collect();
    let in_force = mappings.iter().filter(|mapping| problem(mapping).is_none());
    let urls = [service].into_iter().chain(in_force).flat_map(urls).collect();
    let image = Some(text(serving_container(service), "/image").to_owned());
    let of_mappings = mappings.iter().flat_map(|it| troubles::messages(&Key::of(DOMAIN_MAPPING, it), it));
    Summary {
        image,
        problems: troubles::messages(&Key::of(SERVICE, service), service).chain(of_mappings).collect(),
        targets: revisions.iter().map(|it| Key::of(REVISION, it).to_ref()).collect(),
        ..Summary::new(Key::of(SERVICE, service), verdict::current(service, &snapshot), &total, urls)
    }
}

fn settings(service: &Value, operators: &Settings) -> Vec<Setting> {
    let container = serving_container(service);
    let mut settings =
        vec![("image", text(container, "/image").to_owned()), ("port", port_of(service).to_string())];
    if let Ok(Declared::Service { template, .. }) = knative::read(&SERVICE, service, operators) {
        let (spec, rules) = (template.spec, template.scaling.rules);
        let concurrency = Some(spec.container_concurrency).filter(|limit| *limit > 0);
        let most = rules.max_instances.map_or("or more".to_owned(), |max| format!("to {max}"));
        settings.extend([
            ("timeoutSeconds", format!("{} s", spec.timeout_seconds)),
            ("containerConcurrency", concurrency.map_or("no limit".to_owned(), |limit| limit.to_string())),
            ("scale", format!("{} {most} instances", rules.min_instances)),
        ]);
    }
    settings.extend([
        ("memory limit", limit("memory", [container])),
        ("cpu limit", limit("cpu", [container])),
        ("variables", listed(variables(container))),
    ]);
    settings
}

fn traffic(target: &Value) -> TrafficDescription {
    TrafficDescription {
        revision: text(target, "/revisionName").to_owned(),
        percent: target["percent"].as_u64().unwrap_or_default(),
        follows_latest: target["latestRevision"] == true,
        tag: target["tag"].as_str().map(|tag| (tag.to_owned(), text(target, "/url").to_owned())),
    }
}

fn problem(object: &Value) -> Option<String> {
    let unready = Some(verdict::unchecked(object)).filter(|it| it.status != Truth::True);
    let Condition { reason, message, .. } = unready.or_else(|| status::trouble(object))?;
    Some(format!("{reason}: {message}"))
}

fn observed<'a>(revision: &Value, observations: &'a Observations) -> Option<&'a Observation> {
    observations.get(&Key::of(REVISION, revision).to_ref())
}

fn grouped(objects: Vec<Value>, owner: impl Fn(&Value) -> Option<Key>) -> HashMap<Key, Vec<Value>> {
    let mut groups = HashMap::<_, Vec<_>>::new();
    for object in objects {
        if let Some(owner) = owner(&object) {
            groups.entry(owner).or_default().push(object);
        }
    }
    groups
}
