use std::sync::Arc;

use hearth_model::{Code, Digest, Handler, Limits, Pod, Program, Target, Workload, WorkloadSpec};
use serde::{Deserialize, Serialize};

use super::pool::pool_name;
use super::{phases, templates};
use crate::kubeless::{CODE_FOLDER, Runner, Setup, Worker};
use crate::kubernetes::{Configs, Metadata, PinnedImages, volumes};
use crate::status::{Reason, Verdict};

/// All that makes one version of a Function, apart from the content of Secrets and ConfigMaps. It is
/// stored, so what one release of hearth wrote the next must read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Version {
    pub setup: Arc<Setup>,
    /// A zip of what goes into `/kubeless`. `None` where the Function's own image runs.
    pub artifact: Option<Digest>,
    /// Empty where a worker runs it.
    #[serde(default, skip_serializing_if = "PinnedImages::is_empty")]
    pub images: PinnedImages,
}

impl Version {
    /// The target of the Function that `metadata` describes, and the id of its workload.
    pub fn lower(&self, metadata: &Metadata, configs: &Configs) -> Result<(Target, Digest), Verdict> {
        let of_pod =
            |pod| Workload::of_pod(metadata.name.clone(), pod, templates::of_function(metadata, &self.setup));
        let workload = match (&self.setup.runner, self.artifact) {
            (Runner::Image, _) => of_pod(self.pod(metadata, configs)?),
            (Runner::Phases(_), Some(artifact)) => {
                of_pod(phases::with_code(self.pod(metadata, configs)?, artifact))
            }
            (Runner::Worker(worker), Some(artifact)) => {
                self.in_worker(worker, artifact, metadata, configs)?
            }
            (_, None) => return Err(Verdict::new(Reason::InvalidSpec, "it has neither code nor an image")),
        };
        let id = workload.id();
        Ok((self.setup.target(metadata, workload), id))
    }

    /// Differences from what was asked for, for the status.
    pub fn notes(&self) -> Vec<String> {
        self.setup.runner.as_worker().and_then(|worker| worker.note.clone()).into_iter().collect()
    }

    fn pod(&self, metadata: &Metadata, configs: &Configs) -> Result<Pod, Verdict> {
        let mut pod = self.setup.pod.clone();
        if let Some(main) = pod.containers.first_mut() {
            main.env.extend(self.setup.added_variables());
        }
        pod.lower((&metadata.name, &metadata.uid), self.setup.service.target_port, &self.images, configs)
    }

    fn in_worker(
        &self,
        worker: &Worker,
        artifact: Digest,
        metadata: &Metadata,
        configs: &Configs,
    ) -> Result<Workload, Verdict> {
        let (setup, name) = (&*self.setup, &metadata.name);
        let mounts = worker.mounts(setup.main());
        Ok(Workload::new(WorkloadSpec {
            owner: name.clone(),
            program: Program::Handler(Handler {
                runtime: worker.runtime.clone(),
                convention: worker.convention,
                code: Code { artifact, unpack: true, path: CODE_FOLDER.to_owned() },
                entrypoint: setup.handler.to_string(),
                pool: Some(pool_name(&name.namespace, worker)),
            }),
            env: setup.variables(name, &setup.added_variables(), configs)?,
            volumes: volumes::lower(&mounts, &name.namespace, configs)?,
            files: volumes::files(&mounts, &name.namespace, configs)?,
            limits: setup.main().resources.over(Limits::default()),
            template: templates::of_function(metadata, setup),
        }))
    }
}
