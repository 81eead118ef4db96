//! Gives the gateway the certificates of the hosts that each object holds, and the issuer what is to be ordered.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;
use std::sync::Arc;

use hearth_acme::{Issuer, Wanted};
use hearth_dialects::access::{CertificateSource, Tls};
use hearth_dialects::kubernetes::{Config, Configs, SECRETS};
use hearth_dialects::status::{Reason, Truth, Verdict};
use hearth_model::{Certificate, ObjectRef, RouteSink, Sensitive};
use jiff::Timestamp;

use super::choice::{self, Choice};
use super::pair::Pair;
use crate::Control;

pub struct Certificates {
    sink: Arc<dyn RouteSink>,
    issuer: Option<Issuer>,
    pub https_port: Option<u16>,
    own_domain: Option<String>,
    /// By Secret, until that changes.
    parsed: HashMap<ObjectRef, Result<Rc<Pair>, Verdict>>,
    published: HashMap<ObjectRef, Published>,
    alarms: BTreeSet<(Timestamp, ObjectRef)>,
}

#[derive(Default)]
struct Published {
    by_host: BTreeMap<String, Rc<Pair>>,
    until: Option<Timestamp>,
}

/// What one host would get, if its owner turns out to hold it.
pub struct Offer {
    pub host: String,
    pub secret: Option<ObjectRef>,
    pub is_secure: bool,
    pub redirects: bool,
    pub verdict: Verdict,
    shown: Option<Rc<Pair>>,
    until: Option<Timestamp>,
    wanted: Option<Wanted>,
}

impl Certificates {
    pub fn new(control: &Control) -> Self {
        let settings = control.settings.borrow();
        Self {
            sink: control.routes.clone(),
            issuer: control.acme.clone(),
            https_port: settings.https_port,
            own_domain: settings.own_domain.clone(),
            parsed: HashMap::new(),
            published: HashMap::new(),
            alarms: BTreeSet::new(),
        }
    }

    pub fn secret_changed(&mut self, name: &ObjectRef) {
        self.parsed.remove(name);
    }

    /// `None` if nothing is named or wanted. A route for any host is served under the server's own domain.
    pub fn offer(
        &mut self,
        owner: &ObjectRef,
        host: Option<&str>,
        tls: &Tls,
        secrets: &Configs,
    ) -> Option<Offer> {
        let (own_domain, named) = (self.own_domain.clone(), tls.secret(owner));
        let Some(host) = host.or(own_domain.as_deref().filter(|_| named.is_none())) else {
            let is_asked = named.is_some() || matches!(tls.source, CertificateSource::Acme(_));
            let message = "a certificate is for one host, and the route names none; give it a host";
            return is_asked.then(|| Offer::nothing("", Verdict::new(Reason::NoHost, message)));
        };
        let is_ordered = choice::is_ordered(&tls.source, host, own_domain.as_deref()) && !tls.ends_in_front;
        if named.is_none() && !is_ordered {
            return None;
        }
        if self.https_port.is_none() {
            let message = "the gateway has no HTTPS listener; start hearth with --https-listen";
            return Some(Offer::nothing(host, Verdict::new(Reason::NoHttps, message)));
        }
        let mut offer = match named {
            // It serves all namespaces' routes, so none of them may hold its key.
            Some(secret) if own_domain.as_deref() == Some(host) => Offer {
                verdict: choice::of_named_for_own(host, &secret),
                ..self.ordered(owner, host, &tls.source, secrets)
            },
            Some(secret) => self.stored(owner, host, secret, secrets),
            None => self.ordered(owner, host, &tls.source, secrets),
        };
        let by_default = is_ordered || own_domain.as_ref().is_some_and(|it| choice::is_within(host, it));
        offer.redirects = offer.is_secure && !tls.ends_in_front && tls.redirects.unwrap_or(by_default);
        Some(offer)
    }

    fn stored(&mut self, owner: &ObjectRef, host: &str, secret: ObjectRef, secrets: &Configs) -> Offer {
        let offered = Config::find(secrets, &secret).and_then(|content| {
            let invalid = |why| Verdict::new(Reason::CertificateInvalid, format!("Secret {secret} {why}"));
            let parse = || Pair::of(content).map(Rc::new).map_err(invalid);
            self.parsed.entry(secret.clone()).or_insert_with(parse).clone()
        });
        let previous = self.published.get(owner).and_then(|it| it.by_host.get(host)).cloned();
        let Choice { shown, verdict, until } =
            choice::choose(host, &secret, offered, previous, Timestamp::now());
        Offer {
            secret: Some(secret),
            is_secure: shown.is_some(),
            shown,
            until,
            ..Offer::nothing(host, verdict)
        }
    }

    fn ordered(
        &mut self,
        owner: &ObjectRef,
        host: &str,
        source: &CertificateSource,
        secrets: &Configs,
    ) -> Offer {
        if let Some(issuer) = &self.issuer
            && let Some(own) = issuer.own().filter(|own| own.host == host)
        {
            let verdict = choice::of_own(host, issuer.state(own));
            let is_secure = verdict.status == Truth::True;
            return Offer { is_secure, wanted: Some(own.clone()), ..Offer::nothing(host, verdict) };
        }
        let mut wanted = Wanted::new(&owner.namespace, host);
        if let CertificateSource::Acme(Some(secret)) = source {
            wanted.secret.clone_from(secret);
        }
        let stored =
            self.stored(owner, host, ObjectRef::new(SECRETS, &owner.namespace, &wanted.secret), secrets);
        let order = self.issuer.as_ref().map(|issuer| issuer.state(&wanted));
        Offer { verdict: choice::of_order(host, stored.verdict, order), wanted: Some(wanted), ..stored }
    }

    /// Replaces all that `owner` has shown or ordered. `offers` are for hosts that it holds.
    pub fn publish(&mut self, owner: &ObjectRef, offers: &[Offer]) {
        if let Some(issuer) = &self.issuer {
            issuer.want(owner, offers.iter().filter_map(|it| it.wanted.clone()).collect());
        }
        let now = Published {
            by_host: offers.iter().filter_map(|it| Some((it.host.clone(), it.shown.clone()?))).collect(),
            until: offers.iter().filter_map(|it| it.until).min(),
        };
        let before = self.published.remove(owner).unwrap_or_default();
        if let Some(time) = before.until {
            self.alarms.remove(&(time, owner.clone()));
        }
        self.alarms.extend(now.until.map(|time| (time, owner.clone())));
        let identities = |it: &Published| {
            Vec::from_iter(it.by_host.iter().map(|(host, it)| (host.clone(), Rc::as_ptr(it))))
        };
        if identities(&now) != identities(&before) {
            let certificate = |(host, pair): (&String, &Rc<Pair>)| Certificate {
                hosts: vec![host.clone()],
                chain: pair.chain.clone(),
                key: Sensitive(pair.key.clone()),
            };
            self.sink.set_certificates(owner, now.by_host.iter().map(certificate).collect());
        }
        if !now.by_host.is_empty() {
            self.published.insert(owner.clone(), now);
        }
    }

    pub fn next_alarm(&self) -> Option<Timestamp> {
        self.alarms.first().map(|(time, _)| *time)
    }

    /// The owners of the certificates that have expired or become valid.
    pub fn take_due(&mut self, now: Timestamp) -> Vec<ObjectRef> {
        let mut due = Vec::new();
        while self.next_alarm().is_some_and(|time| time <= now) {
            due.extend(self.alarms.pop_first().map(|(_, owner)| owner));
        }
        due
    }
}

impl Offer {
    pub fn nothing(host: &str, verdict: Verdict) -> Self {
        let (secret, is_secure, redirects, shown, until, wanted) = Default::default();
        Self { host: host.to_owned(), secret, is_secure, redirects, verdict, shown, until, wanted }
    }
}
