//! The pods that the controller has offered, and what this gateway is doing with each.

use std::collections::{BTreeSet, HashMap};
use std::net::IpAddr;
use std::sync::Arc;

use hearth_dispatch::relay::{Hop, Refusal, Relay};
use hearth_dispatch::{HttpServer, Instance, Transport};
use hearth_model::{ContainerState, Digest, Failure, ObjectRef};
use hearth_wire::PodName;
use hearth_wire::agent::Contact;
use hearth_wire::gateway::{PodOffer, Usage, Version};
use parking_lot::RwLock;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::event::{End, Events};
use crate::remote::Grip;

pub struct Pod {
    pub contact: Contact,
    pub usage: Usage,
    /// False while only an earlier line has offered it.
    pub is_confirmed: bool,
    pub standing: Standing,
    containers: watch::Sender<Vec<ContainerState>>,
    gone: watch::Sender<Option<Failure>>,
}

pub enum Standing {
    Free,
    Held(Hold),
    /// By another claim, which the controller has not told of yet.
    Taken,
    /// Until the task finds that it answers again.
    Shunned {
        _knocking: AbortOnDropHandle<()>,
    },
    /// It is to be deleted, which the controller has not confirmed yet.
    Doomed(Disposal),
    Leaving,
}

pub struct Hold {
    pub id: u64,
    pub version: Digest,
    pub disposal: Disposal,
    pub is_single_use: bool,
    pub leaving: CancellationToken,
}

/// What becomes of a pod when its instance is stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Disposal {
    /// That is for its owner to say.
    Keep,
    /// It came from a pool.
    Release,
    /// Its Deployment shrinks.
    Remove,
}

impl Pod {
    pub fn is_free(&self) -> bool {
        matches!(self.standing, Standing::Free)
    }

    pub fn is_held(&self) -> bool {
        matches!(self.standing, Standing::Held(_))
    }

    /// Whether it takes requests now, and runs several at once.
    pub fn takes_many(&self) -> bool {
        let Usage::Serving { serial, containers, .. } = &self.usage else { return false };
        (self.is_free() || self.is_held()) && !serial && containers.iter().all(|it| it.is_ready)
    }

    /// What it has loaded, or is loading.
    pub fn purpose(&self) -> Option<(&ObjectRef, Digest)> {
        match &self.usage {
            Usage::Spare { .. } => None,
            Usage::Loading { target, version } | Usage::Serving { target, version, .. } => {
                Some((target, *version))
            }
        }
    }
}

/// By the address of a pod.
#[derive(Clone, Default)]
pub struct Namespaces(Arc<RwLock<HashMap<IpAddr, PodName>>>);

impl Namespaces {
    pub fn of(&self, address: IpAddr) -> Option<Arc<str>> {
        self.0.read().get(&address).map(|pod| pod.namespace.clone())
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Group {
    Spare(ObjectRef),
    Serving(Digest),
}

impl Group {
    fn of(usage: &Usage) -> Option<Self> {
        match usage {
            Usage::Spare { pool } => Some(Self::Spare(pool.clone())),
            Usage::Loading { .. } => None,
            Usage::Serving { version, .. } => Some(Self::Serving(*version)),
        }
    }
}

#[derive(Default)]
pub struct Pods {
    pub all: HashMap<PodName, Pod>,
    pub namespaces: Namespaces,
    groups: HashMap<Group, BTreeSet<PodName>>,
    last_hold: u64,
}

impl Pods {
    pub fn among(&self, group: Group) -> impl Iterator<Item = (&PodName, &Pod)> {
        self.groups.get(&group).into_iter().flatten().filter_map(|name| Some((name, self.all.get(name)?)))
    }

    pub fn free(&self, group: Group) -> Vec<PodName> {
        self.among(group).filter(|(_, pod)| pod.is_free()).map(|(name, _)| name.clone()).collect()
    }

    pub fn count_held(&self, version: Digest) -> usize {
        self.among(Group::Serving(version)).filter(|(_, pod)| pod.is_held()).count()
    }

    pub fn offer(&mut self, PodOffer { name, contact, usage }: PodOffer) {
        self.ungroup(&name);
        Group::of(&usage)
            .into_iter()
            .for_each(|it| _ = self.groups.entry(it).or_default().insert(name.clone()));
        self.namespaces.0.write().insert(contact.data.ip(), name.clone());
        let pod = self.all.entry(name).or_insert_with(|| {
            let (containers, gone) = Default::default();
            Pod {
                contact,
                usage: usage.clone(),
                is_confirmed: true,
                standing: Standing::Free,
                containers,
                gone,
            }
        });
        if let Usage::Serving { containers, .. } = &usage {
            pod.containers.send_replace(containers.clone());
        }
        (pod.usage, pod.is_confirmed) = (usage, true);
        if matches!(pod.standing, Standing::Taken | Standing::Leaving) {
            pod.standing = Standing::Free;
        }
    }

    /// The requests that it still has end with this.
    pub fn announce_end(&self, name: &PodName, failure: Failure) {
        self.all.get(name).inspect(|pod| _ = pod.gone.send_replace(Some(failure)));
    }

    pub fn remove(&mut self, name: &PodName) {
        self.ungroup(name);
        let Some(pod) = self.all.remove(name) else { return };
        let mut namespaces = self.namespaces.0.write();
        if namespaces.get(&pod.contact.data.ip()) == Some(name) {
            namespaces.remove(&pod.contact.data.ip());
        }
    }

    /// For the next queue. A single-use pod may have had its request, so it ends with the last one. A
    /// Deployment's doomed pod is freed too, since the last queue's order may not have named it yet.
    pub fn let_go(&mut self, version: Digest) {
        for name in self.groups.get(&Group::Serving(version)).into_iter().flatten() {
            if let Some(pod) = self.all.get_mut(name)
                && matches!(
                    pod.standing,
                    Standing::Held(Hold { is_single_use: false, .. }) | Standing::Doomed(Disposal::Remove)
                )
            {
                pod.standing = Standing::Free;
            }
        }
    }

    pub fn hold(
        &mut self,
        name: &PodName,
        holder: &Holder,
        events: &Events,
    ) -> Option<(Instance, Arc<Grip>)> {
        let Holder { target, version, disposal, is_single_use } = *holder;
        let pod = self.all.get_mut(name)?;
        self.last_hold += 1;
        let (id, leaving) = (self.last_hold, CancellationToken::new());
        let grip = Grip::new(Some((name.clone(), id, events.clone())), leaving.clone(), pod.gone.subscribe());
        pod.standing = Standing::Held(Hold { id, version: version.id, disposal, is_single_use, leaving });
        let refused = grip.clone();
        let relay =
            Relay::new(Hop::Agent, pod.contact.key.reveal(), target, version.id).on_refusal(move |why| {
                if !matches!(why, Refusal::Full) {
                    refused.end(End::Lost);
                }
            });
        let server =
            HttpServer::relayed(pod.contact.data, version.protocol, pod.containers.subscribe(), relay);
        let serial = matches!(pod.usage, Usage::Serving { serial: true, .. });
        let transport = Transport::Http(server);
        Some((Instance { name: name.name.clone(), transport, process: grip.clone(), serial }, grip))
    }

    fn ungroup(&mut self, name: &PodName) {
        let Some(group) = self.all.get(name).and_then(|pod| Group::of(&pod.usage)) else { return };
        if self.groups.get_mut(&group).is_some_and(|names| names.remove(name) && names.is_empty()) {
            self.groups.remove(&group);
        }
    }
}

/// The queue that a pod is held for.
#[derive(Clone, Copy)]
pub struct Holder<'a> {
    pub target: &'a ObjectRef,
    pub version: &'a Version,
    pub disposal: Disposal,
    pub is_single_use: bool,
}
