//! The core Service that shows each host of a Route. It holds no cluster IP, and on one machine is not stored.

use serde_json::{Value, json};

use super::Object;
use super::hosts::Address;
use super::object::Texts;
use super::writes::with;
use crate::Cluster;
use crate::knative::GROUP;
use crate::knative::names::{CLUSTER_LOCAL, ROUTE, VISIBILITY};
use crate::kubernetes::Metadata;
use crate::kubernetes::cluster::{self, is_lasting};
use crate::kubernetes::views::time;

pub struct CoreServices {
    route: Metadata,
    labels: Texts,
    annotations: Texts,
    /// Each with whether it is a tag's and hidden.
    names: Vec<(String, bool)>,
}

impl CoreServices {
    pub(super) fn of(route: &Object, addresses: &[Address]) -> Self {
        let name = |it: &Address| {
            (
                it.private[0].split('.').next().unwrap_or_default().to_owned(),
                !it.tag.is_empty() && it.public.is_none(),
            )
        };
        Self {
            route: route.metadata.clone(),
            labels: with(&route.labels, &[(VISIBILITY[0], ""), (VISIBILITY[1], ""), (ROUTE, route.name())]),
            annotations: route.annotations.clone(),
            names: addresses.iter().map(name).collect(),
        }
    }

    /// As in Knative, a label or an annotation stays when the Route loses it.
    pub fn inherit(&mut self, earlier: &Self) {
        for (texts, kept) in
            [(&mut self.labels, &earlier.labels), (&mut self.annotations, &earlier.annotations)]
        {
            kept.iter().for_each(|(key, value)| _ = texts.entry(key).or_insert_with(|| value.clone()));
        }
    }

    /// What makes the cluster's name server answer for each host. None says whether its host is hidden,
    /// since there that label is the user's to set.
    pub fn on_cluster(&self, cluster: &Cluster) -> Vec<cluster::Address> {
        let annotations =
            Texts::from_iter(self.annotations.clone().into_iter().filter(|(key, _)| is_lasting(key)));
        let alias = |(name, _): &(String, bool)| {
            let metadata = json!({
                "name": name,
                "namespace": self.route.name.namespace,
                "labels": self.labels,
                "annotations": annotations,
                "ownerReferences": [self.route.as_owner(&format!("{GROUP}/v1"), "Route")],
            });
            cluster::Address::alias(metadata, &cluster.private_host())
        };
        self.names.iter().map(alias).collect()
    }

    pub fn objects(&self) -> impl Iterator<Item = Value> {
        self.names.iter().map(|(name, is_hidden)| {
            json!({
                "metadata": {
                    "name": name,
                    "namespace": self.route.name.namespace,
                    "labels": with(&self.labels, &[(VISIBILITY[0], if *is_hidden { CLUSTER_LOCAL } else { "" })]),
                    "annotations": self.annotations,
                    "creationTimestamp": time(self.route.created),
                    "ownerReferences": [self.route.as_owner(&format!("{GROUP}/v1"), "Route")],
                },
                "spec": {
                    "type": "ClusterIP",
                    "clusterIP": "None",
                    "ports": [{"name": "http", "port": 80, "targetPort": 80, "protocol": "TCP"}],
                },
                "status": {"loadBalancer": {}},
            })
        })
    }
}
