//! Follows the pods and the Deployments of this installation, and what goes with those.

use std::collections::HashSet;
use std::convert::Infallible;
use std::sync::Arc;

use futures::StreamExt;
use futures::future::join_all;
use hearth_wire::PodName;
use kube::api::DynamicObject;
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{self, Event};
use tokio::sync::oneshot;

use super::{AUTOSCALERS, DEPLOYMENTS, Kind, PODS, SECRETS, api};
use crate::pods::names::INSTALLATION;
use crate::seen::{SeenDeployment, SeenPod};
use crate::state::State;
use crate::{Cluster, DeploymentName};

/// A page is held as JSON, which takes many times the room of what is kept.
const PAGE_SIZE: u32 = 100;

/// A namespace and a name.
type Name = (Arc<str>, Arc<str>);

struct Watched {
    kind: Kind,
    known: fn(&State, Option<&str>) -> Vec<Name>,
    see: fn(&mut State, Name, &DynamicObject),
    forget: fn(&mut State, Name, Option<&str>),
}

const WATCHED: [Watched; 4] = [
    Watched {
        kind: PODS,
        known: |state, within| {
            state.seen_pods(within).into_iter().map(|it| (it.namespace, it.name)).collect()
        },
        see: |state, (namespace, name), pod| state.see_pod(&PodName { namespace, name }, SeenPod::of(pod)),
        forget: |state, (namespace, name), _| state.see_pod_deleted(PodName { namespace, name }),
    },
    Watched {
        kind: DEPLOYMENTS,
        known: |state, within| names(state.seen_deployments(within)),
        see: |state, (namespace, name), it| {
            state.see_deployment(&DeploymentName { namespace, name }, SeenDeployment::of(it))
        },
        forget: |state, (namespace, name), uid| {
            state.forget_deployment(&DeploymentName { namespace, name }, uid)
        },
    },
    equipment(SECRETS, |state, within| names(state.seen_deployments(within))),
    equipment(AUTOSCALERS, |state, within| names(state.autoscaled_deployments(within))),
];

/// It has its Deployment's name, and only its deletion matters.
const fn equipment(kind: Kind, known: fn(&State, Option<&str>) -> Vec<Name>) -> Watched {
    Watched {
        kind,
        known,
        see: |_, _, _| {},
        forget: |state, (namespace, name), _| state.unequip(&DeploymentName { namespace, name }),
    }
}

/// `listed` fires once all that existed at the start has been seen.
pub async fn keep_watching(cluster: &Cluster, listed: oneshot::Sender<()>) -> Infallible {
    let served = &cluster.0.settings.namespaces;
    let mut scopes: Vec<_> = served.iter().map(|namespace| Some(namespace.as_str())).collect();
    scopes.extend(served.is_empty().then_some(None));
    let (mut watches, mut lists) = (Vec::new(), Vec::new());
    for scope in scopes {
        for watched in &WATCHED {
            let (listed, is_listed) = oneshot::channel();
            watches.push(follow(cluster, watched, scope, listed));
            lists.push(is_listed);
        }
    }
    let all_listed = async {
        join_all(lists).await;
        _ = listed.send(());
    };
    tokio::join!(join_all(watches), all_listed);
    std::future::pending().await
}

async fn follow(cluster: &Cluster, watched: &Watched, scope: Option<&str>, listed: oneshot::Sender<()>) {
    let selector = format!("{INSTALLATION}={}", cluster.0.settings.namespace);
    let config = watcher::Config::default().labels(&selector).page_size(PAGE_SIZE);
    let mut events = watcher::watcher(api(cluster, watched.kind, scope), config).default_backoff().boxed();
    let (mut listed, mut unconfirmed) = (Some(listed), HashSet::new());
    while let Some(event) = events.next().await {
        match event {
            Ok(Event::Init) => {
                unconfirmed = cluster.read(|state| (watched.known)(state, scope)).into_iter().collect()
            }
            Ok(Event::Apply(object) | Event::InitApply(object)) => {
                let name = name_of(&object);
                unconfirmed.remove(&name);
                cluster.update(|state| (watched.see)(state, name, &object));
            }
            Ok(Event::Delete(object)) => {
                cluster.update(|state| {
                    (watched.forget)(state, name_of(&object), object.metadata.uid.as_deref())
                });
            }
            Ok(Event::InitDone) => {
                cluster
                    .update(|state| unconfirmed.drain().for_each(|name| (watched.forget)(state, name, None)));
                listed.take().map(|listed| listed.send(()));
            }
            Err(error) => tracing::warn!("the watch of {} will start again: {error}", watched.kind.3),
        }
    }
}

fn names(deployments: Vec<DeploymentName>) -> Vec<Name> {
    deployments.into_iter().map(|it| (it.namespace, it.name)).collect()
}

fn name_of(object: &DynamicObject) -> Name {
    let part = |part: &Option<String>| part.as_deref().unwrap_or_default().into();
    (part(&object.metadata.namespace), part(&object.metadata.name))
}
