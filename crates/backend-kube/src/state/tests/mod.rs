//! Plays the API, a gateway and agents to the state, on a clock of its own.

mod deployments;
mod pools;
mod reports;

use std::net::SocketAddr;

use hearth_model::{
    Code, Convention, Handler, HttpConventions, Policy, Program, Target, Template, Workload, WorkloadSpec,
};
use hearth_wire::agent::{Contact, FromAgent, State as Stage, ToAgent};
use hearth_wire::gateway::{FromGateway, Peer, ToGateway};
use hearth_wire::pod::{CONTROL_PORT, DATA_PORT};
use hearth_wire::{Badge, Token};
use http::HeaderName;
use tokio::sync::mpsc::Receiver;

use super::*;
use crate::pods::tests::{python, template};
use crate::seen::{SeenDeployment, SeenPod};

const NAMESPACE: &str = "team";
const LONG: Duration = Duration::from_secs(10);

struct Scene {
    state: State,
    now: Instant,
    gateway: (u64, Receiver<Arc<ToGateway>>),
}

struct FakeAgent {
    pod: PodName,
    line: u64,
    inbox: Receiver<ToAgent>,
}

fn signer() -> Signer {
    Signer::new(b"key")
}

fn function() -> ObjectRef {
    ObjectRef::new("functions", NAMESPACE, "hello")
}

fn environment() -> ObjectRef {
    ObjectRef::new("environments", NAMESPACE, "python")
}

/// Its code is the text `code`.
fn target(image: &str, code: &str, is_pooled: bool) -> (Target, Digest) {
    let code = Code { artifact: Digest::of(code.as_bytes()), unpack: false, path: "/userfunc/a".into() };
    let (convention, pool) = (Convention::Fission, Some(environment()));
    let handler = Handler { runtime: python(), convention, code, entrypoint: String::new(), pool };
    let template = Some(Box::new(Template { is_pooled, ..template(image) }));
    let workload =
        Workload::new(WorkloadSpec { template, ..WorkloadSpec::bare(function(), Program::Handler(handler)) });
    let conventions = HttpConventions::plain(HeaderName::from_static("x-request-id")).into();
    let version = signer().version(workload.id());
    (
        Target {
            name: function(),
            workload: Ok(workload.into()),
            policy: Policy::PLAIN,
            request_headers: Vec::new(),
            conventions,
        },
        version,
    )
}

fn serving(version: Digest) -> Stage {
    Stage::Serving { target: function(), version, serial: false, containers: Vec::new() }
}

fn pod_of(deployment: &DeploymentName, suffix: &str) -> PodName {
    PodName { namespace: deployment.namespace.clone(), name: format!("{}-{suffix}", deployment.name).into() }
}

fn contact() -> Contact {
    let [control, data] = [CONTROL_PORT, DATA_PORT].map(|port| SocketAddr::from(([10, 0, 0, 1], port)));
    Contact { control, fingerprint: Digest::of(b""), data, key: Token::new("key") }
}

fn badge(deployment: &DeploymentName, suffix: &str) -> Badge {
    let ticket = signer().ticket(&deployment.namespace, &deployment.name);
    Badge { pod: pod_of(deployment, suffix), deployment: deployment.name.to_string(), ticket }
}

impl Scene {
    fn closed() -> Self {
        let mut state = State::new(Arc::default(), signer(), String::new(), Logs::default(), Arc::default());
        let (outbox, inbox) = Outbox::new(1000);
        let gateway = (outbox.id, inbox);
        state.gateway_joined(
            Peer { name: "gateway".into(), address: contact().data, key: Token::new("") },
            outbox,
        );
        Self { state, now: Instant::now(), gateway }
    }

    fn new() -> Self {
        let mut scene = Self::closed();
        scene.update(State::open);
        scene.pass(LONG);
        scene
    }

    fn update<T>(&mut self, change: impl FnOnce(&mut State) -> T) -> T {
        self.state.update(self.now, change)
    }

    /// Lets every write succeed, meanwhile and then. Each is given as its sort and its subject's last word.
    fn pass(&mut self, time: Duration) -> Vec<String> {
        let (end, mut done) = (self.now + time, Vec::new());
        loop {
            self.update(|_| {});
            while let Some((subject, write)) = self.update(State::next_write) {
                let (what, outcome) = self.perform(&subject, write);
                done.extend(what);
                self.update(|state| state.end_write(subject, outcome));
            }
            match self.state.outlook().0.filter(|alarm| *alarm <= end) {
                Some(alarm) => self.now = alarm,
                None => break,
            }
        }
        self.now = end;
        done
    }

    fn writes(&mut self) -> Vec<String> {
        self.pass(Duration::ZERO)
    }

    fn perform(&self, subject: &Subject, write: Write) -> (Option<String>, Outcome) {
        let pod = |what| match subject {
            Subject::Pod(pod) => Some(format!("{what} {}", pod.name.rsplit('-').next().unwrap())),
            Subject::Deployment(_) => None,
        };
        let written = |replicas| {
            Outcome::Written(SeenDeployment {
                replicas,
                stamps: self.state.stamps.clone(),
                ..Default::default()
            })
        };
        match write {
            Write::Apply(manifest) => {
                let replicas = manifest["spec"]["replicas"].as_u64().unwrap() as u32;
                (Some(format!("apply {replicas}")), written(replicas))
            }
            Write::Scale(replicas) => (Some(format!("scale {replicas}")), written(replicas)),
            Write::Equip { .. } => (None, Outcome::Equipped),
            Write::DeleteDeployment { .. } => (Some("delete".into()), Outcome::Deleted),
            Write::Detach(_) => (pod("detach"), Outcome::Detached),
            Write::MakeFirstToGo => (pod("rank"), Outcome::Ranked),
            Write::ReadLastWords(_) => (None, Outcome::Read),
            Write::DeletePod => (pod("delete"), Outcome::Deleted),
        }
    }

    fn show(&mut self, deployment: &DeploymentName, suffix: &str, is_ready: bool) {
        let seen = SeenPod { deployment: deployment.name.to_string(), is_ready, ..SeenPod::default() };
        self.update(|state| state.see_pod(&pod_of(deployment, suffix), seen));
    }

    fn agent(&mut self, deployment: &DeploymentName, suffix: &str, stage: Stage) -> FakeAgent {
        let (badge, (outbox, inbox)) = (badge(deployment, suffix), Outbox::new(100));
        let line = outbox.id;
        self.update(|state| state.agent_joined(&badge, contact(), stage, outbox)).unwrap();
        FakeAgent { pod: badge.pod, line, inbox }
    }

    fn ready_pod(&mut self, deployment: &DeploymentName, suffix: &str, stage: Stage) -> FakeAgent {
        self.show(deployment, suffix, true);
        self.agent(deployment, suffix, stage)
    }

    fn agent_says(&mut self, agent: &FakeAgent, message: FromAgent) {
        self.update(|state| state.hear_agent(&agent.pod, agent.line, message));
    }

    fn gateway_says(&mut self, message: FromGateway) {
        let line = self.gateway.0;
        self.update(|state| state.hear_gateway(&"gateway".into(), line, message));
    }

    /// What the gateway has been told since the last call.
    fn told(&mut self) -> Vec<ToGateway> {
        std::iter::from_fn(|| self.gateway.1.try_recv().ok()).map(Arc::unwrap_or_clone).collect()
    }
}
