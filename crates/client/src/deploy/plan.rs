//! The objects that a deployment comes to.

use base64::prelude::{BASE64_STANDARD, Engine};
use hearth_dialects::Place;
use hearth_dialects::fission::{MAX_LITERAL_BYTES, RUNTIME_ANNOTATION, archive_url, builder_image};
use hearth_model::{DEFAULT_BUILD, Digest, Language};
use hearth_runtimes::handlers;
use serde_json::{Value, json};

use super::Deployment;
use super::exposure::Exposure;
use super::secrets::{Mounts, SECRETS_ANNOTATION, Secrets};
use super::variables::{self, VARIABLES_ANNOTATION, Variables};
use crate::cluster::Installation;
use crate::object::{ENVIRONMENT, FUNCTION, HTTP_TRIGGER, Key, PACKAGE, items, patched};
use crate::releases::{RESTORED_ANNOTATION, canary};
use crate::source::{MAX_NAME_LENGTH, Source};
use crate::{Error, Progress, Result, environment, routes};

/// On a Package or a TimeTrigger that `deploy` made, the name of its function.
pub const FUNCTION_LABEL: &str = "hearth/deployed-function";
/// On a Function whose code is one file, that file's name.
pub const FILE_NAME_ANNOTATION: &str = "hearth/deployed-file";

pub struct Plan {
    pub environment: Key,
    pub package: Key,
    pub function: Key,
    pub trigger: Key,
    pub route: String,
    pub exposure: Exposure,
    pub source: Source,
    pub variables: Variables,
    mounts: Mounts,
    /// Whether the server is one that orders certificates.
    has_acme: bool,
}

impl Plan {
    pub fn new(
        deployment: Deployment,
        name: &str,
        source: Source,
        environment: Key,
        secrets: Secrets,
    ) -> Self {
        let Deployment { namespace, route, variables, exposure, .. } = deployment;
        Self {
            package: Key::new(PACKAGE, &namespace, &package_name(name, &environment.name, source.digest)),
            function: Key::new(FUNCTION, &namespace, name),
            trigger: Key::new(HTTP_TRIGGER, &namespace, name),
            route: route.unwrap_or_else(|| format!("/{name}")),
            exposure,
            environment,
            source,
            variables: Variables::new(variables, secrets.variables),
            mounts: secrets.mounts,
            has_acme: false,
        }
    }

    pub fn at(self, place: &Place) -> Self {
        Self { has_acme: !place.is_cluster(), ..self }
    }

    /// Refuses, before anything is written and in terms of the flags, what the server would.
    pub fn check(
        &self,
        function: Option<&Value>,
        trigger: Option<&Value>,
        has_canary: bool,
        place: &Place,
    ) -> Result<()> {
        let is_split_with_canary =
            |all: &Vec<Key>| *all == [self.function.clone(), canary::key_of(&self.function)];
        let functions =
            trigger.map(routes::functions).filter(|all| !(has_canary && is_split_with_canary(all)));
        if let Some(other) = functions.into_iter().flatten().find(|other| *other != self.function) {
            let message = format!("{} exists already, and leads to {other}", self.trigger);
            return Err(Error::input(message, "choose another --name"));
        }
        let languages = hearth_runtimes::languages();
        for (key, mut object, live) in [
            (&self.function, self.function_object(function), function),
            (&self.trigger, self.trigger_object(trigger), trigger),
        ] {
            let errors = hearth_dialects::admit(&key.kind, &mut object, live, &languages, place).errors;
            let Some(issue) = errors.first() else { continue };
            return Err(match variables::refusal(&object["spec"], &issue.field, &issue.message) {
                Some(refusal) => refusal,
                None if issue.field == "spec.prefix" || self.route.is_empty() => {
                    let problem = if self.route.is_empty() { "must not be empty" } else { &issue.message };
                    Error::input(
                        format!("route {:?}: {problem}", self.route),
                        "choose a path with --route /PATH",
                    )
                }
                None => Error::input(
                    format!("{key}: {issue}"),
                    "correct or delete that object, or choose another --name",
                ),
            });
        }
        Ok(())
    }

    pub fn warn_of_dropped(&self, live: Option<&Value>, progress: &dyn Progress) {
        self.variables.warn_of_dropped(live, progress);
        self.mounts.warn_of_dropped(live, progress);
    }

    pub fn summary(&self) -> String {
        match self.source.entrypoint.as_str() {
            "" => self.source.language.title.to_owned(),
            entrypoint => format!("{}, entrypoint {entrypoint}", self.source.language.title),
        }
    }

    /// On a cluster its images are really run, so the installation may name others.
    pub fn environment_object(&self, installation: Option<&Installation>) -> Value {
        let Language { name, family, default_image, .. } = self.source.language;
        let image = installation.and_then(|it| it.images.get(family)).map_or(default_image, String::as_str);
        // Version 1 has no builds.
        let (version, builder) = if self.source.suits_version_1() {
            (1, None)
        } else {
            (3, builder_for(&self.source.language, installation))
        };
        let spec = json!({
            "version": version,
            "poolsize": 3,
            "runtime": {"image": image},
            "builder": builder.map(|image| json!({"image": image, "command": DEFAULT_BUILD})),
            "keeparchive": handlers(name).keeps_archive.then_some(true),
        });
        let object = patched(self.environment.blank(), &json!({ "spec": spec }));
        if environment::language(&object) == Some(self.source.language) {
            return object;
        }
        patched(object, &json!({"metadata": {"annotations": {RUNTIME_ANNOTATION: name}}}))
    }

    pub fn is_literal(&self) -> bool {
        self.source.content.len() < MAX_LITERAL_BYTES
    }

    pub fn package_object(&self) -> Value {
        let Source { content, digest, .. } = &self.source;
        let archive = if self.is_literal() {
            json!({"type": "literal", "literal": BASE64_STANDARD.encode(content)})
        } else {
            json!({"type": "url", "url": archive_url(*digest)})
        };
        let archive = patched(archive, &json!({"checksum": {"type": "sha256", "sum": digest}}));
        let worker = hearth_runtimes::worker(self.source.language.name).filter(|_| self.source.needs_build);
        let code = match worker {
            Some(worker) => json!({"source": archive, "buildcmd": worker.builder.deploy_command}),
            None => json!({"deployment": archive}),
        };
        let package = json!({
            "metadata": {"labels": {FUNCTION_LABEL: self.function.name}},
            "spec": patched(json!({"environment": reference(&self.environment)}), &code),
        });
        patched(self.package.blank(), &package)
    }

    /// Whatever else `live` has been given stays.
    pub fn function_object(&self, live: Option<&Value>) -> Value {
        let mut function = live.cloned().unwrap_or_else(|| self.function.blank());
        let keeps_environment =
            Key::referenced(ENVIRONMENT, &function, "/spec/environment") == self.environment;
        if !keeps_environment || function["spec"]["requestsPerPod"].is_null() {
            let limit =
                (function["spec"]["onceOnly"] != true).then_some(self.source.language.requests_per_instance);
            function = patched(function, &json!({"spec": {"requestsPerPod": limit}}));
        }
        if function["spec"]["InvokeStrategy"].is_null() {
            let strategy =
                json!({"StrategyType": "execution", "ExecutionStrategy": {"ExecutorType": "poolmgr"}});
            function = patched(function, &json!({"spec": {"InvokeStrategy": strategy}}));
        }
        let annotations = json!({
            FILE_NAME_ANNOTATION: self.source.file_name,
            VARIABLES_ANNOTATION: self.variables.annotation(),
            SECRETS_ANNOTATION: self.mounts.annotation(),
            RESTORED_ANNOTATION: null,
        });
        let package =
            json!({"name": self.package.name, "namespace": self.package.namespace, "resourceversion": null});
        let spec = json!({
            "environment": reference(&self.environment),
            "package": {"packageref": package, "functionName": self.source.entrypoint},
            "env": self.variables.merged(&function, items(&function, "/spec/env")),
            "secrets": self.mounts.of_function(&function, &self.function.namespace),
        });
        let mut function =
            patched(function, &json!({"metadata": {"annotations": annotations}, "spec": spec}));
        if function["metadata"]["annotations"] == json!({}) {
            function = patched(function, &json!({"metadata": {"annotations": null}}));
        }
        function
    }

    pub fn trigger_object(&self, live: Option<&Value>) -> Value {
        let spec = json!({
            "functionref": {"type": "name", "name": self.function.name, "functionweights": null},
            "prefix": self.route,
            "relativeurl": null,
            "methods": routes::ALL_METHODS,
            "method": null,
        });
        let trigger =
            patched(live.cloned().unwrap_or_else(|| self.trigger.blank()), &json!({ "spec": spec }));
        self.exposure.onto_trigger(trigger, self.has_acme)
    }

    /// As planned, but leading where it does now, which may be to a canary too.
    pub fn trigger_before_code(&self, live: &Value) -> Value {
        let mut trigger = self.trigger_object(Some(live));
        trigger["spec"]["functionref"] = live["spec"]["functionref"].clone();
        trigger
    }
}

/// A Package that is named by all that is in it never changes under the Function that uses it.
pub fn package_name(function: &str, environment: &str, code: Digest) -> String {
    let suffix = Digest::of(format!("{function} {environment} {code}").as_bytes()).short();
    let stem_length = MAX_NAME_LENGTH - suffix.len() - 1;
    format!("{function:.stem_length$}-{suffix}")
}

/// On one machine it is never pulled, so it need not exist.
pub fn builder_for(language: &Language, installation: Option<&Installation>) -> Option<String> {
    let named = installation.and_then(|it| it.builder_images.get(language.family).cloned());
    let has_default = installation.is_none() || !handlers(language.name).lacks_builder_image;
    named.or_else(|| has_default.then(|| builder_image(language.default_image)))
}

fn reference(key: &Key) -> Value {
    json!({"name": key.name, "namespace": key.namespace})
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plan(name: &str, code: &[u8], variables: &[(&str, &str)]) -> Plan {
        let source = Source { needs_build: code.len() > 1, ..Source::sample("python", code) };
        let variables = variables.iter().map(|(name, value)| ((*name).into(), (*value).into())).collect();
        let deployment = Deployment { namespace: "a".into(), variables, ..Deployment::default() };
        Plan::new(deployment, name, source, Key::new(ENVIRONMENT, "a", "python"), Secrets::default())
    }

    #[test]
    fn every_object_passes_admission_without_a_word() {
        for code in [vec![1], vec![1; MAX_LITERAL_BYTES]] {
            let plan = plan(&"f".repeat(63), &code, &[("A", "1")]);
            assert_eq!(plan.is_literal(), code.len() == 1);
            for (kind, mut object) in [
                (ENVIRONMENT, plan.environment_object(None)),
                (PACKAGE, plan.package_object()),
                (FUNCTION, plan.function_object(None)),
                (HTTP_TRIGGER, plan.trigger_object(None)),
            ] {
                let findings = hearth_dialects::admit(
                    &kind,
                    &mut object,
                    None,
                    &hearth_runtimes::languages(),
                    &Place::Machine,
                );
                assert_eq!(findings, hearth_model::Findings::default());
            }
        }
    }

    #[test]
    fn each_language_s_environment_is_as_upstream_needs_it_and_suits_its_code() {
        for (language, version, builder, keeps) in [
            ("fastapi", 3, Some("python-fastapi-builder"), None),
            ("go", 3, Some("go-builder"), None),
            ("java", 3, Some("jvm-builder"), Some(true)),
            ("dotnet", 3, Some("dotnet8-builder"), None),
            ("ruby", 3, Some("ruby-builder"), None),
            ("php", 3, Some("php-builder"), None),
            ("perl", 1, None, None),
            ("binary", 3, Some("binary-builder"), None),
        ] {
            let source = Source { file_name: Some("f".into()), ..Source::sample(language, b"") };
            let plan = Plan { source, ..plan("f", b"", &[]) };
            let mut object = plan.environment_object(None);
            let spec = &object["spec"];
            let image = spec["builder"]["image"].as_str().and_then(|it| it.strip_prefix("ghcr.io/fission/"));
            assert_eq!(
                (&spec["version"], image, spec["keeparchive"].as_bool()),
                (&json!(version), builder, keeps)
            );
            assert!(environment::suits(&object, &plan.source), "{language}");
            let findings = hearth_dialects::admit(
                &ENVIRONMENT,
                &mut object,
                None,
                &hearth_runtimes::languages(),
                &Place::Machine,
            );
            assert_eq!(findings, hearth_model::Findings::default(), "{language}");
        }
    }

    #[test]
    fn the_same_deployment_changes_nothing_and_new_code_gets_a_new_package() {
        let first = plan("f", b"1", &[("A", "1")]);
        let live = first.function_object(None);
        assert_eq!(plan("f", b"1", &[("A", "1")]).function_object(Some(&live)), live);
        assert_ne!(plan("f", b"2", &[]).package, first.package);
    }

    #[test]
    fn a_redeploy_replaces_its_own_variables_and_keeps_all_other_settings() {
        let live = plan("f", b"1", &[("OLD", "1")]).function_object(None);
        let foreign = json!({"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}});
        let edits =
            json!({"functionTimeout": 5, "requestsPerPod": 1, "env": [live["spec"]["env"][0], foreign]});
        let live = patched(live, &json!({ "spec": edits }));
        let next = plan("f", b"2", &[("NEW", "$(A)$$")]);
        let spec = &next.function_object(Some(&live))["spec"];
        assert_eq!(spec["env"], json!([{"name": "NEW", "value": "$$(A)$$$$"}, foreign]));
        assert_eq!((&spec["functionTimeout"], &spec["requestsPerPod"]), (&json!(5), &json!(1)));
        assert_eq!(next.variables.dropped(&live).as_deref(), Some("OLD"));
    }

    #[test]
    fn a_bad_route_or_another_function_s_trigger_is_refused() {
        let mut plan = plan("f", b"1", &[]);
        let foreign = json!({"metadata": {"namespace": "a"}, "spec": {"functionref": {"name": "g"}}});
        assert!(
            plan.check(None, Some(&foreign), false, &Place::Machine)
                .unwrap_err()
                .to_string()
                .contains("leads to Function a/g")
        );
        plan.route = "f".into();
        assert_eq!(
            plan.check(None, None, false, &Place::Machine).unwrap_err().to_string(),
            "route \"f\": must start with \"/\""
        );
    }
}
