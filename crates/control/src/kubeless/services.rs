//! The ways to a Function that need no trigger: its private routes, and its Service.

use std::collections::HashMap;

use hearth_dialects::kubeless::views::FunctionView;
use hearth_dialects::kubeless::{self, FUNCTIONS, Labelled, Service, ServiceRoute, Setup};
use hearth_dialects::kubernetes::Metadata;
use hearth_dialects::kubernetes::cluster::CORE_SERVICES;
use hearth_dialects::status::Condition;
use hearth_model::ObjectRef;
use serde_json::Value;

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
    /// The Endpoints that list the gateways, and what they say.
    gateway_list: Option<ObjectRef>,
    gateways: Vec<Value>,
    ports: Ports,
    addresses: Addresses,
}

impl Services {
    pub fn new(control: &Control, urls: UrlSpace) -> Self {
        Self {
            urls,
            functions: HashMap::new(),
            views: control.views.clone(),
            gateway_list: control.place().as_cluster().map(|cluster| cluster.gateway_list()),
            gateways: Vec::new(),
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
        if Some(name) == self.gateway_list.as_ref() {
            let former = std::mem::replace(&mut self.gateways, kubeless::gateway_addresses(object));
            return self.functions.keys().filter(|_| former != self.gateways).cloned().collect();
        }
        let owner = self.addresses.applied(name, object);
        if let (Some(owner), CORE_SERVICES) = (&owner, &*name.resource) {
            Service::gateway_port(object).inspect(|port| self.ports.recall(owner, *port));
        }
        Vec::from_iter(owner)
    }

    /// Returns the Function that this is news for.
    pub fn deleted(&mut self, name: &ObjectRef) -> Option<ObjectRef> {
        self.functions.remove(name);
        let owner = self.addresses.deleted(name);
        let gone = owner.iter().chain([name]).filter(|it| !self.functions.contains_key(it));
        gone.for_each(|function| self.ports.release(function));
        owner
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
        match (service, port) {
            (Some(service), Some(port)) => {
                self.addresses.ensure(jobs, metadata, service.on_cluster(function, &self.gateways, port))
            }
            (Some(_), None) => Standing::Refused("the gateways have no port left for another Service".into()),
            (None, _) => Standing::There,
        }
    }
}
