//! The ways to a Function that need no trigger: its private routes, and its Service.

use std::collections::HashMap;
use std::net::IpAddr;

use hearth_dialects::Place;
use hearth_dialects::kubeless::views::FunctionView;
use hearth_dialects::kubeless::{self, Backends, FUNCTIONS, Labelled, Service, ServiceRoute, Setup};
use hearth_dialects::kubernetes::Metadata;
use hearth_dialects::kubernetes::cluster::CORE_SERVICES;
use hearth_dialects::status::Condition;
use hearth_model::ObjectRef;
use serde_json::Value;

use super::doorways::Doorways;
use super::ports::Ports;
use crate::addresses::{Addresses, Standing};
use crate::jobs::Jobs;
use crate::url_space::UrlSpace;
use crate::{Control, Views};

pub struct Services {
    urls: UrlSpace,
    functions: HashMap<ObjectRef, Labelled>,
    /// Only on one machine. The rest is for a cluster.
    views: Option<Views>,
    place: Place,
    gateways: Vec<IpAddr>,
    pub doorways: Doorways,
    ports: Ports,
    addresses: Addresses,
}

impl Services {
    pub fn new(control: &Control, urls: UrlSpace) -> Self {
        Self {
            urls,
            functions: HashMap::new(),
            views: control.views.clone(),
            place: control.place(),
            gateways: Vec::new(),
            doorways: Doorways::new(control.client.clone()),
            ports: Ports::default(),
            addresses: Addresses::new(control.client.clone(), FUNCTIONS),
        }
    }

    /// Returns the Functions that this is news for.
    pub fn applied(&mut self, metadata: &Metadata, object: &Value) -> Vec<ObjectRef> {
        let name = &metadata.name;
        if &*name.resource == FUNCTIONS {
            self.functions.insert(name.clone(), Labelled::of(metadata, object));
        }
        if self.place.as_cluster().is_some_and(|cluster| cluster.gateway_list() == *name) {
            let former = std::mem::replace(&mut self.gateways, kubeless::gateway_addresses(object));
            return self.functions.keys().filter(|_| former != self.gateways).cloned().collect();
        }
        let owner = self.addresses.applied(name, object);
        if let (Some(owner), CORE_SERVICES) = (&owner, &*name.resource) {
            Service::gateway_port(object).inspect(|port| self.ports.recall(owner, *port));
        }
        owner.into_iter().chain(self.doorways.observe(name, Some(object))).collect()
    }

    /// Returns the Functions that this is news for.
    pub fn deleted(&mut self, name: &ObjectRef) -> Vec<ObjectRef> {
        self.functions.remove(name);
        self.doorways.leave(name);
        let owner = self.addresses.deleted(name);
        let gone = owner.iter().chain([name]).filter(|it| !self.functions.contains_key(it));
        gone.for_each(|function| self.ports.release(function));
        owner.into_iter().chain(self.doorways.observe(name, None)).collect()
    }

    /// `setup` is `None` for a Function that has never had a valid spec.
    pub fn keep(
        &mut self,
        jobs: &mut Jobs,
        name: &ObjectRef,
        setup: Option<&Setup>,
        ready: Option<Condition>,
    ) -> Standing {
        let Some(function) = self.functions.get(name) else { return Standing::There };
        let (metadata, service) = (&function.metadata, setup.map(|setup| &setup.service));
        if let Some(views) = &self.views {
            self.urls.claim(name, kubeless::function_routes(metadata, Some(ServiceRoute::Hosts)));
            let loss = self.urls.losses(name).into_iter().next();
            views.show_kubeless(FunctionView {
                function: function.clone(),
                runtime: setup.map(|setup| setup.runtime.clone()).unwrap_or_default(),
                service: service.filter(|_| loss.is_none()).cloned(),
                ready,
            });
            return loss.map_or(Standing::There, |loss| Standing::Refused(loss.verdict.message));
        }
        let port = service.and_then(|_| self.ports.assign(name, &metadata.uid));
        self.urls.claim(name, kubeless::function_routes(metadata, port.map(ServiceRoute::Port)));
        let Some((service, cluster)) = service.zip(self.place.as_cluster()) else {
            self.doorways.leave(name);
            return Standing::There;
        };
        let Some(gateway_port) = port else {
            return Standing::Refused("the gateways have no port left for another Service".into());
        };
        let (doorways, no_doorway) = self.doorways.enter(jobs, name, cluster);
        let backends = Backends { gateways: &self.gateways, gateway_port, doorways };
        match self.addresses.ensure(jobs, metadata, service.on_cluster(function, &backends)) {
            Standing::There => no_doorway.map_or(Standing::There, Standing::Refused),
            other => other,
        }
    }
}
