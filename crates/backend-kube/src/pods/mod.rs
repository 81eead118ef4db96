//! The manifests that hearth makes of a [`Template`]. Pure.

pub mod manifests;
pub mod names;
mod spec;
#[cfg(test)]
pub mod tests;
mod worker;

use hearth_model::{Digest, ObjectRef, Program, Template, Workload};
use hearth_wire::pod::Post;
pub use names::DeploymentName;
use serde_json::Value;

use crate::Settings;

/// All that a Deployment's pods are made of, apart from the installation's settings.
#[derive(Clone, Debug, PartialEq)]
pub struct Blueprint {
    pub template: Template,
    pub post: Post,
    pub collects_var_log: bool,
    /// Of a pool. See [`fit`].
    pub fit: Option<Digest>,
    /// Volumes of the template, and the artifacts that they hold before its containers start.
    pub copies: Vec<(String, Digest)>,
}

/// What all pods of an installation share.
pub struct Site<'a> {
    pub settings: &'a Settings,
    /// As PEM.
    pub authority: &'a str,
}

impl Blueprint {
    pub fn new(template: Template, post: Post) -> Self {
        Self { template, post, collects_var_log: false, fit: None, copies: Vec::new() }
    }

    pub fn of_workload(workload: &Workload) -> Option<Self> {
        let template = Template::clone(workload.template.as_ref()?);
        let plain = Self::new(template, post_of(&workload.program));
        let Program::Pod(pod) = &workload.program else { return Some(plain) };
        let copies = pod.copies().map(|(volume, artifact)| (volume.to_owned(), artifact)).collect();
        Some(Self { collects_var_log: pod.collects_var_log, copies, ..plain })
    }

    pub fn of_pool(name: &ObjectRef, template: Template, post: Post) -> Self {
        let fit = Some(fit(name, &template, &post));
        Self { fit, ..Self::new(template, post) }
    }
}

fn post_of(program: &Program) -> Post {
    match program {
        Program::Handler(handler) => Post::Worker(handler.runtime.clone()),
        Program::Pod(pod) if pod.specialization.is_some() => Post::Server { port: pod.port },
        Program::Pod(_) | Program::Remote(_) => Post::Proxy,
    }
}

/// The pool that a workload may take pods from, and the fit that those must have.
pub fn pool_of(workload: &Workload) -> Option<(&ObjectRef, Digest)> {
    let template = workload.template.as_ref().filter(|template| template.is_pooled)?;
    let pool = match &workload.program {
        Program::Handler(handler) => handler.pool.as_ref()?,
        Program::Pod(pod) => &pod.specialization.as_ref()?.pool,
        Program::Remote(_) => return None,
    };
    // An owner in another namespace would be taken for missing.
    (pool.namespace == workload.owner.namespace)
        .then(|| (pool, fit(pool, template, &post_of(&workload.program))))
}

/// The same for a pool and for the workloads that its pods can run. A worker gets its variables later.
fn fit(pool: &ObjectRef, template: &Template, post: &Post) -> Digest {
    let mut spec = template.spec.clone();
    let containers = spec.get_mut("containers").and_then(Value::as_array_mut).into_iter().flatten();
    let workers = containers.filter(|it| matches!(post, Post::Worker(_)) && it["name"] == *template.main);
    for worker in workers.filter_map(Value::as_object_mut) {
        worker.retain(|field, _| field != "env" && field != "envFrom");
    }
    spec.sort_all_objects();
    hash(&(pool, spec, post))
}

pub fn hash(parts: &impl serde::Serialize) -> Digest {
    // Serialising cannot fail: every map has string keys.
    Digest::of(&serde_json::to_vec(parts).unwrap_or_default())
}
