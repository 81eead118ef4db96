//! Publishes the routes of every dialect with their access rules and certificates, and has their owners
//! reconciled when a Secret, a key set or an order changes.

mod certificates;
mod choice;
mod pair;

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use certificates::{Certificates, Offer};
use futures::FutureExt;
use futures::future::{LocalBoxFuture, OptionFuture};
use hearth_acme::Issuer;
use hearth_dialects::access::{Exposure, KeySetStanding, Sources, Standing, Tls};
use hearth_dialects::kubernetes::{Config, Configs, Metadata, SECRETS};
use hearth_dialects::routes::shut_trigger_report;
use hearth_dialects::status::{Reason, Report, Status, Verdict};
use hearth_model::{Https, Methods, ObjectRef, Route, Visibility};
use jiff::Timestamp;
use serde_json::Value;

use crate::Control;
use crate::controller::Controller;
use crate::dependencies::Dependencies;
use crate::key_sets::{self, KeySetState, KeySets};
use crate::url_space::UrlSpace;

/// The wall clock may jump, as it does after a suspend.
const LONGEST_SLEEP: Duration = Duration::from_hours(1);

/// The controllers share it. One of its clones must be run as a controller itself.
#[derive(Clone)]
pub struct Exposures {
    urls: UrlSpace,
    key_sets: KeySets,
    issuer: Option<Issuer>,
    shared: Rc<RefCell<Shared>>,
}

struct Shared {
    secrets: Configs,
    readers: Dependencies,
    certificates: Certificates,
}

impl Exposures {
    pub fn new(control: &Control, urls: UrlSpace) -> Self {
        let (secrets, readers) = Default::default();
        let shared =
            Rc::new(RefCell::new(Shared { secrets, readers, certificates: Certificates::new(control) }));
        Self { urls, key_sets: KeySets::default(), issuer: control.acme.clone(), shared }
    }

    /// Replaces all routes of `owner`. None is in force for a moment without its rules.
    pub fn publish(&self, owner: &ObjectRef, routes: Vec<Route>, exposure: &Exposure) -> Standing {
        self.publish_ranked(owner, routes, exposure, |_| {})
    }

    /// Knative's kinds keep a note of the hosts that they hold. A trigger has only its `stored` status.
    pub fn publish_trigger(&self, route: &Route, exposure: &Exposure, stored: Option<Status>) -> Standing {
        let refusal = format!("{:?}", Reason::HostClaimed);
        let was_refused =
            stored.is_some_and(|status| status.conditions.iter().any(|it| it.reason == refusal));
        self.publish_ranked(&route.owner, vec![route.clone()], exposure, |it| {
            self.urls.queue_up(it, was_refused)
        })
    }

    /// For a trigger that cannot be read. `shut` is its route that admits nobody, if it names any URL.
    pub fn publish_shut(
        &self,
        owner: &ObjectRef,
        shut: Option<(Route, Exposure)>,
        cause: &Verdict,
        stored: Option<Status>,
    ) -> Report {
        let standing = match shut {
            Some((route, exposure)) => self.publish_trigger(&route, &exposure, stored),
            None => self.publish(owner, Vec::new(), &Exposure::default()),
        };
        shut_trigger_report(cause.clone(), &standing)
    }

    fn publish_ranked(
        &self,
        owner: &ObjectRef,
        mut routes: Vec<Route>,
        exposure: &Exposure,
        rank: impl Fn(&mut Route),
    ) -> Standing {
        let Shared { secrets, readers, certificates } = &mut *self.shared.borrow_mut();
        let (tls, key_set) = (&exposure.tls, self.key_set(owner, exposure.key_set_url()));
        let sources = Sources { secrets, key_set, parse_keys: |values| key_sets::parse_all(values) };
        let (access, closure) = exposure.access(owner, &sources);
        let mut offers = Vec::new();
        for route in &mut routes {
            route.access.clone_from(&access);
            if route.visibility == Visibility::Public {
                let host = route.host.as_deref().or(tls.host.as_deref());
                offers.extend(
                    certificates.offer(owner, host, tls, secrets).inspect(|it| secure(route, tls, it)),
                );
            }
        }
        let held = tls.host.as_ref().filter(|_| certificates.https_port.is_some());
        routes.extend(held.zip(routes.first()).map(|(host, route)| holding(host, route)));
        routes.iter_mut().for_each(rank);
        self.urls.claim(owner, routes);

        let mut losses = self.urls.losses(owner);
        // Only who holds a host may have its certificate shown or ordered.
        offers.retain(|offer| losses.iter().all(|loss| loss.host.as_ref() != Some(&offer.host)));
        let unheld =
            Vec::from_iter(losses.extract_if(.., |loss| held.is_some() && loss.host.as_ref() == held));
        certificates.publish(owner, &offers);
        let mut read = exposure.secrets(owner);
        read.extend(offers.iter().filter_map(|it| it.secret.clone()));
        readers.set(owner, read);

        let verdicts =
            offers.iter().map(|it| it.verdict.clone()).chain(unheld.into_iter().map(|it| it.verdict));
        Standing {
            losses,
            closure,
            certificate: choice::worst(verdicts).filter(|_| !tls.ends_in_front),
            secure_hosts: offers.into_iter().filter(|it| it.is_secure).map(|it| it.host).collect(),
            https_port: certificates.https_port.unwrap_or_default(),
            ..Standing::of(exposure)
        }
    }

    pub fn withdraw(&self, owner: &ObjectRef) {
        self.publish(owner, Vec::new(), &Exposure::default());
    }

    fn key_set(&self, owner: &ObjectRef, url: Option<&str>) -> KeySetStanding {
        self.key_sets.want(owner, url);
        match url.map(|url| self.key_sets.state(url)).unwrap_or_default() {
            KeySetState { keys: Some(keys), .. } => KeySetStanding::Fetched(keys),
            KeySetState { trouble: Some(why), .. } => KeySetStanding::Failed(why),
            _ => KeySetStanding::Fetching,
        }
    }

    fn secret_changed(&self, name: &ObjectRef, content: Option<Config>) {
        let Shared { secrets, readers, certificates } = &mut *self.shared.borrow_mut();
        match content {
            Some(content) => secrets.insert(name.clone(), content),
            None => secrets.remove(name),
        };
        certificates.secret_changed(name);
        self.urls.affect(readers.dependants(name).cloned());
    }
}

fn secure(route: &mut Route, tls: &Tls, offer: &Offer) {
    // A route for any host would send callers to hosts that have no certificate.
    if offer.redirects && route.host.is_some() {
        route.https = Https::Redirect;
    }
    if tls.is_required && !tls.ends_in_front && !offer.is_secure {
        (route.destinations, route.choice) = (Vec::new(), None);
    }
}

/// Claims a certificate's host for a route that takes any. It matches no request, and so hides no other route.
fn holding(host: &str, route: &Route) -> Route {
    Route { host: Some(host.to_owned()), methods: Methods::Only(Vec::new()), ..route.clone() }
}

impl Controller for Exposures {
    fn applied(&mut self, metadata: &Metadata, object: &Value) {
        if &*metadata.name.resource == SECRETS {
            self.secret_changed(&metadata.name, Some(Config::of(SECRETS, object)));
        }
    }

    fn deleted(&mut self, name: &ObjectRef) {
        if &*name.resource == SECRETS {
            self.secret_changed(name, None);
        }
    }

    fn mark(&mut self, _name: &ObjectRef) {}

    fn progress(&mut self) -> LocalBoxFuture<'_, ()> {
        async {
            let alarm = self.shared.borrow().certificates.next_alarm().map(|time| {
                let rest = Duration::try_from(time.duration_since(Timestamp::now())).unwrap_or_default();
                tokio::time::sleep(rest.min(LONGEST_SLEEP))
            });
            let owners = tokio::select! {
                owners = self.key_sets.changed() => owners,
                Some(owners) = OptionFuture::from(self.issuer.as_ref().map(Issuer::changed)) => owners,
                Some(()) = OptionFuture::from(alarm) => {
                    self.shared.borrow_mut().certificates.take_due(Timestamp::now())
                }
            };
            self.urls.affect(owners);
        }
        .boxed_local()
    }

    fn reconcile_next(&mut self) -> bool {
        false
    }
}
