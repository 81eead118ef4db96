//! What `list` and `describe` show.

mod kubeless;
mod protection;
pub(crate) mod settings;

use std::collections::HashMap;

use hearth_dialects::status::{Condition, Truth};
use hearth_model::{ObjectRef, Observation};
pub(crate) use protection::Protection;
use serde::Serialize;
use serde_json::Value;

use crate::object::{ENVIRONMENT, FUNCTIONS, HTTP_TRIGGER, HTTP_TRIGGERS, Key, SERVICE};
use crate::{
    Result, Server, ServerSettings, ServiceDescription, TriggerSummary, environment, event_triggers,
    function, named, routes, service, troubles, verdict, wait,
};

/// Scripts read this as the JSON of `hearth list`.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub name: String,
    pub namespace: String,
    pub kind: &'static str,
    pub dialect: &'static str,
    pub language: Option<String>,
    /// Only a Service and a container function have one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
    pub ready: bool,
    /// Not ready, and not on its way there either.
    #[serde(skip)]
    pub failed: bool,
    pub reason: String,
    pub message: String,
    pub instances: u32,
    pub in_flight: u32,
    pub waiting: u32,
    pub requests: u64,
    pub cold_starts: u64,
    /// The first of `urls`.
    pub url: Option<String>,
    pub urls: Vec<String>,
    /// What is wrong with its routes, their rules or their certificates.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub problems: Vec<String>,
    /// Those whose counts are its own: itself, or a Service's Revisions.
    #[serde(skip)]
    pub targets: Vec<ObjectRef>,
}

#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum Described {
    Function(Description),
    Service(ServiceDescription),
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Description {
    pub summary: Summary,
    /// By name, with defaults filled in. Never the value of a Secret or a variable.
    pub settings: Vec<(&'static str, String)>,
    pub routes: Vec<RouteDescription>,
    pub event_triggers: Vec<TriggerSummary>,
    pub last_failure: Option<String>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RouteDescription {
    pub name: String,
    pub url: String,
    pub is_prefix: bool,
    pub methods: String,
    pub problem: Option<String>,
    #[serde(flatten)]
    pub protection: Protection,
}

/// With no namespace, the functions and Services of all.
pub async fn list(server: &Server, namespace: Option<&str>) -> Result<Vec<Summary>> {
    let functions = server.api.list_all(&FUNCTIONS, namespace).await?;
    let triggers = triggers_by_function(server.api.list_all(&HTTP_TRIGGERS, namespace).await?);
    let environments = server.api.list(ENVIRONMENT, None).await?;
    let environments: HashMap<_, _> =
        environments.iter().map(|object| (Key::of(ENVIRONMENT, object), object)).collect();
    let observations = server.internal.observations().await?;
    let summary = |(key, function): &(Key, Value)| {
        let facts = Facts {
            key,
            function,
            verdict: verdict::unchecked(function),
            environment: environments.get(&environment_of(function)).copied(),
            triggers: triggers.get(key).map_or(&[], Vec::as_slice),
            observation: observations.get(&key.to_ref()).cloned().unwrap_or_default(),
        };
        facts.summary(server)
    };
    let mut summaries: Vec<_> = functions.iter().map(summary).collect();
    summaries.extend(service::list(server, namespace, &observations).await?);
    summaries.sort_by(|a, b| (&a.namespace, &a.name).cmp(&(&b.namespace, &b.name)));
    Ok(summaries)
}

pub async fn describe(server: &Server, namespace: &str, name: &str) -> Result<Described> {
    let (key, object) = named::find(server, namespace, name).await?;
    Ok(match key.kind {
        SERVICE => Described::Service(service::describe(server, &key, &object).await?),
        _ => Described::Function(describe_function(server, key).await?),
    })
}

async fn describe_function(server: &Server, key: Key) -> Result<Description> {
    let snapshot = wait::snapshot(server, vec![key.clone()]).await?;
    let Some(function) = snapshot.get(&key) else { return Err(named::not_found(server, &key).await) };
    let environment = match environment_of(function) {
        // A container function has none.
        key if key.name.is_empty() => None,
        key => server.api.get(&key).await?,
    };
    let triggers = triggers_by_function(server.api.list_all(&HTTP_TRIGGERS, Some(&key.namespace)).await?);
    let facts = Facts {
        key: &key,
        function,
        verdict: verdict::current(function, &snapshot),
        environment: environment.as_ref(),
        triggers: triggers.get(&key).map_or(&[], Vec::as_slice),
        observation: server.internal.observations().await?.remove(&key.to_ref()).unwrap_or_default(),
    };
    let mut others = event_triggers::beside(server, &key).await?;
    others.retain(|(own, it)| routes::functions(it).contains(&key) || kubeless::selects(own, it, function));
    Ok(Description {
        summary: facts.summary(server),
        settings: match key.is_of_kubeless() {
            true => kubeless::settings(function, &ServerSettings::of_kubeless(server).await?.kubeless),
            false => settings::of(function, facts.environment, &server.place()),
        },
        routes: facts.triggers.iter().map(|trigger| route(server, trigger)).collect(),
        event_triggers: others.iter().map(|(key, it)| TriggerSummary::of(key, it)).collect(),
        last_failure: last_failure(&facts.observation).map(|text| function::in_user_terms(function, &text)),
    })
}

struct Facts<'a> {
    key: &'a Key,
    function: &'a Value,
    verdict: Condition,
    environment: Option<&'a Value>,
    triggers: &'a [Value],
    observation: Observation,
}

impl Facts<'_> {
    fn summary(&self, server: &Server) -> Summary {
        let answers = |it: &&Value| {
            routes::is_in_force(it) || troubles::of_access(it).is_some() && !routes::has_lost(it)
        };
        let mut in_force: Vec<_> = self.triggers.iter().filter(answers).collect();
        // The one that `deploy` made and printed comes first.
        in_force.sort_by_key(|trigger| trigger["metadata"]["name"] != self.key.name);
        let urls = in_force.into_iter().map(|trigger| routes::url(server, trigger)).collect();
        let problems = self.triggers.iter().flat_map(|it| troubles::messages(&Key::of(HTTP_TRIGGER, it), it));
        let (language, image) = match self.key.is_of_kubeless() {
            true => kubeless::language_or_image(self.function),
            false => (
                self.environment.and_then(environment::language).map(|it| it.name.to_owned()),
                function::image(self.function),
            ),
        };
        Summary {
            language,
            image,
            problems: problems.collect(),
            message: function::in_user_terms(self.function, &self.verdict.message),
            ..Summary::new(self.key.clone(), self.verdict.clone(), &self.observation, urls)
        }
    }
}

impl Summary {
    pub(crate) fn new(key: Key, verdict: Condition, observation: &Observation, urls: Vec<String>) -> Self {
        let Observation { instances, in_flight, waiting, requests, cold_starts, .. } = *observation;
        Self {
            targets: vec![key.to_ref()],
            dialect: key.dialect(),
            name: key.name,
            namespace: key.namespace,
            kind: key.kind.kind,
            language: None,
            image: None,
            ready: verdict.status == Truth::True,
            failed: verdict.status == Truth::False,
            reason: verdict.reason,
            message: verdict.message,
            instances,
            in_flight,
            waiting,
            requests,
            cold_starts,
            url: urls.first().cloned(),
            urls,
            problems: Vec::new(),
        }
    }
}

pub(crate) fn last_failure(observation: &Observation) -> Option<String> {
    let failure = observation.last_failure.as_ref()?;
    let reason = serde_json::to_value(failure.reason).ok()?;
    Some(format!("{}: {}", reason.as_str()?, failure.detail))
}

fn environment_of(function: &Value) -> Key {
    Key::referenced(ENVIRONMENT, function, "/spec/environment")
}

fn triggers_by_function(triggers: Vec<(Key, Value)>) -> HashMap<Key, Vec<Value>> {
    let mut by_function = HashMap::<_, Vec<_>>::new();
    for (_, trigger) in triggers {
        for function in routes::functions(&trigger) {
            by_function.entry(function).or_default().push(trigger.clone());
        }
    }
    by_function
}

fn route(server: &Server, trigger: &Value) -> RouteDescription {
    let methods = match routes::methods(trigger) {
        methods if methods.is_empty() => "no method".to_owned(),
        methods if methods == routes::ALL_METHODS => "all methods".to_owned(),
        methods => methods.join(", "),
    };
    RouteDescription {
        name: Key::of(HTTP_TRIGGER, trigger).name,
        url: routes::url(server, trigger),
        is_prefix: routes::is_prefix(trigger),
        methods,
        protection: Protection::of(trigger, &server.place()),
        problem: (!routes::is_in_force(trigger)).then(|| verdict::unchecked(trigger).message),
    }
}
