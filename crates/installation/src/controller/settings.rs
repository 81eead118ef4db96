//! Tells the program of its ConfigMaps, as the embedded API server does on one machine.

use std::collections::BTreeMap;
use std::pin::pin;

use futures::StreamExt;
use hearth_apiserver::Configured;
use kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind, ResourceExt};
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{self, Event};
use tokio::sync::oneshot;

/// Runs until it is dropped. `listed` fires once the program has all that exist.
pub async fn follow_settings(client: kube::Client, program: &dyn Configured, listed: oneshot::Sender<()>) {
    let config_maps = ApiResource::from_gvk(&GroupVersionKind::gvk("", "v1", "ConfigMap"));
    let api = Api::<DynamicObject>::namespaced_with(client, program.namespace(), &config_maps);
    let mut events = pin!(watcher::watcher(api, watcher::Config::default()).default_backoff());
    let (mut listed, mut list) = (Some(listed), BTreeMap::new());
    while let Some(event) = events.next().await {
        match event {
            Ok(Event::Init) => list.clear(),
            Ok(Event::InitApply(map)) => drop(list.insert(map.name_any(), serde_json::json!(map))),
            Ok(Event::InitDone) => {
                program.config_maps().into_iter().for_each(|name| program.take(name, list.remove(name)));
                listed.take().map(|listed| listed.send(()));
            }
            Ok(Event::Apply(map)) => program.take(&map.name_any(), Some(serde_json::json!(map))),
            Ok(Event::Delete(map)) => program.take(&map.name_any(), None),
            Err(error) => tracing::warn!("the watch of the settings will start again: {error}"),
        }
    }
}
