//! What a rollout's plan needs to know of a Function.

use std::sync::Arc;

use hearth_dialects::fission::{self, Function, Version, status};
use hearth_dialects::kubernetes::Metadata;
use hearth_dialects::status::{Input, Report, Verdict};
use hearth_model::{ObjectRef, Target};

use super::resolve;
use crate::fission::objects::Objects;
use crate::objects::{Object, lacks_a_claim};
use crate::rollouts::{self, Plan, Progress, Release, Subject, Wanted};

pub fn plan(
    objects: &Objects,
    function: &Object<Arc<Function>>,
    progress: &Progress<Version>,
) -> Plan<Version> {
    let resolve::Wanted { release, obstacle, package, sources } = resolve::wanted(objects, function);
    let wanted = Wanted { release, obstacle, inputs: objects.inputs(sources.clone()), sources };
    rollouts::plan(&Seen { objects, metadata: &function.metadata, package }, wanted, progress, &objects.seal)
}

struct Seen<'a> {
    objects: &'a Objects,
    metadata: &'a Metadata,
    package: Verdict,
}

impl Subject<Version> for Seen<'_> {
    fn lower(&self, version: Version) -> Result<Release<Version>, Verdict> {
        resolve::lower(self.objects, self.metadata, version)
    }

    fn sources(&self, version: &Version) -> Vec<ObjectRef> {
        let name = &self.metadata.name;
        let mut sources = resolve::configs(name, &version.function, version.environment.as_deref());
        sources.extend(version.environment.is_some().then(|| version.function.environment(name)));
        sources
    }

    /// For as long as its Environment and its claims exist.
    fn may_serve(&self, version: &Version) -> bool {
        let (objects, name) = (self.objects, &self.metadata.name);
        let environment = version.function.environment(name);
        let is_there =
            objects.environments.contains_key(&environment) && objects.may_refer(name, &environment);
        (is_there || version.environment.is_none())
            && !lacks_a_claim(&self.sources(version), &objects.configs)
    }

    fn notes(&self, version: &Version) -> Vec<String> {
        version.notes()
    }

    fn unavailable(&self, verdict: &Verdict) -> Target {
        fission::unavailable_target(self.metadata, verdict)
    }

    fn report(&self, ready: Verdict, older_serves: bool, inputs: Vec<Input>) -> Report {
        status::function_report(ready, older_serves, self.package.clone(), inputs)
    }
}
