//! A Function: the version that its Environment and its Package make is rolled out.

mod plan;
mod resolve;
#[cfg(test)]
mod tests;

use hearth_dialects::{fission, verdicts};
use hearth_model::ObjectRef;
use plan::plan;

use super::Controller;
use crate::controller::Controller as _;

impl Controller {
    pub(super) fn reconcile_function(&mut self, name: &ObjectRef) {
        let spec = self.objects.functions.get(name).and_then(|function| function.spec.clone().ok());
        self.supply(name, spec.as_ref().and_then(|spec| spec.pod.as_ref()));
        let function = self.objects.functions.get(name);
        self.rollouts.catch_up(&mut self.jobs, name, function.map(|function| &function.metadata));
        let Some(function) = function else { return };

        let plan = plan(&self.objects, function, &self.rollouts.progress(&function.metadata));
        if self.rollouts.carry_out(&mut self.jobs, &function.metadata, &plan) {
            self.control
                .routes
                .set_routes(name, Vec::from_iter(fission::invocation_route(&function.metadata)));
        }
        if let Some(images) = &mut self.images {
            let versions = self.rollouts.good_versions(&function.metadata);
            images.keep(name, versions.flat_map(|version| version.images.values()));
        }
        match plan.report.filter(|_| !self.cli_updates.is_awaited(name)) {
            Some(mut report) => {
                self.troubles.of(name).inspect(|trouble| verdicts::add_trouble(&mut report, trouble));
                self.statuses.report(&mut self.jobs, name, report);
            }
            None => self.statuses.hold(name),
        }
        self.dependencies.set(name, plan.needs);
        self.offer(name, plan.offer);
    }

    pub(super) fn remove_function(&mut self, name: &ObjectRef) {
        self.control.routes.set_routes(name, Vec::new());
        self.rollouts.remove(name);
        // Its revisions are left to be pruned.
        self.mark(name);
    }
}
