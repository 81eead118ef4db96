//! Who can reach what is deployed, and at which host. Unlike all else, this outlasts a deploy that does not say.

use std::collections::BTreeMap;

use hearth_dialects::kubernetes::is_dns_subdomain;
use hearth_model::Visibility;
use serde_json::{Value, json};

use crate::object::{HTTP_TRIGGER, Key, annotation, patched, text};
use crate::routes::{self, VISIBILITY_ANNOTATION};
use crate::{Error, Result, Server, dev};

pub const TLS_ANNOTATION: &str = "hearth/tls";

/// The default changes nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Exposure {
    pub visibility: Option<Visibility>,
    pub host: HostChoice,
    /// Annotations for a route that is new.
    pub rules: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum HostChoice {
    #[default]
    Keep,
    Drop,
    Take(String),
}

/// A name that DNS could hold, in lower case and without a final dot.
pub fn host_name(text: &str) -> std::result::Result<String, &'static str> {
    let host = text.strip_suffix('.').unwrap_or(text).to_ascii_lowercase();
    if host.rsplit('.').next().is_some_and(|last| last.parse::<u32>().is_ok()) {
        Err("give a name that points at this address, not the address")
    } else if is_dns_subdomain(&host) && !host.contains('.') {
        Err("this name has no dot; give the whole of it, such as app.example.com")
    } else if !is_dns_subdomain(&host) || host.split('.').any(|part| part.len() > 63) {
        Err(
            "write only a host's name, such as app.example.com: no scheme, port, path or wildcard, and in ASCII",
        )
    } else {
        Ok(host)
    }
}

impl Exposure {
    pub(crate) fn is_private(&self) -> bool {
        self.visibility == Some(Visibility::Private)
    }

    /// What is private has no host.
    pub(crate) fn host(&self) -> &HostChoice {
        if self.is_private() { &HostChoice::Drop } else { &self.host }
    }

    /// For what is private now, and does not have the host that is asked for.
    pub(crate) fn require_public(&self, key: &Key) -> Result<()> {
        match (self.host(), self.visibility) {
            (HostChoice::Take(host), None) => Err(Error::input(
                format!("{key} is private, and {host} would be a public host"),
                "add --public if that is meant",
            )),
            _ => Ok(()),
        }
    }

    /// Checks it against the ways to `function` that there are. `live` is that Function, and `trigger` its own.
    pub(super) async fn settle(
        mut self,
        server: &Server,
        function: &Key,
        (live, trigger): (Option<&Value>, Option<&Value>),
    ) -> Result<Self> {
        // A save may have cut a session's deploy short, between the Function and its trigger.
        let lacks_route = trigger.is_none() && live.is_some_and(|it| !dev::is_marked(it));
        if self.is_private() {
            let others = public_routes(server, function).await?;
            if let Some(other) = others.iter().find(|it| text(it, "/metadata/name") != function.name) {
                return Err(still_public(function, &Key::of(HTTP_TRIGGER, other)));
            }
        }
        if lacks_route && self.visibility.is_none() && !is_open(server, function).await? {
            self.require_public(function)?;
            self.visibility = Some(Visibility::Private);
        }
        if trigger.is_some_and(|it| routes::is_private(it) && !self.has_host_of(it)) {
            self.require_public(function)?;
        }
        if server.api.mark.is_some() && trigger.is_none() {
            self.rules = rules_of_original(server, function).await?;
        }
        Ok(self)
    }

    fn has_host_of(&self, trigger: &Value) -> bool {
        match self.host() {
            HostChoice::Keep => true,
            HostChoice::Drop => text(trigger, "/spec/host").is_empty(),
            HostChoice::Take(host) => text(trigger, "/spec/host") == host,
        }
    }

    /// Whether it would move `trigger` to another host or side.
    pub(super) fn moves(&self, trigger: &Value) -> bool {
        !self.has_host_of(trigger)
            || self.visibility.is_some_and(|_| self.is_private() != routes::is_private(trigger))
    }

    /// Without `--route`. A host's path is kept along with the host.
    pub(super) fn default_path(&self, name: &str, trigger: Option<&Value>) -> String {
        let hosted = trigger.filter(|it| !text(it, "/spec/host").is_empty() && routes::is_prefix(it));
        match (self.host(), hosted) {
            (HostChoice::Keep, Some(trigger)) => routes::path(trigger).to_owned(),
            (HostChoice::Take(_), _) => "/".to_owned(),
            _ => format!("/{name}"),
        }
    }

    /// `has_acme` is false on a cluster, where certificates are cert-manager's business.
    pub(super) fn onto_trigger(&self, trigger: Value, has_acme: bool) -> Value {
        let trigger = self.rules.iter().fold(trigger, |it, (name, value)| annotated(it, name, Some(value)));
        let has_certificate = !text(&trigger, "/spec/ingressconfig/tls").is_empty();
        let (host, tls) = match self.host() {
            HostChoice::Keep => return self.onto_visibility(trigger),
            HostChoice::Drop => (None, None),
            HostChoice::Take(host) => {
                (Some(host), (has_acme && !has_certificate && !is_local(host)).then_some("acme"))
            }
        };
        let trigger = patched(trigger, &json!({"spec": {"host": host}}));
        self.onto_visibility(annotated(trigger, TLS_ANNOTATION, tls))
    }

    pub(crate) fn onto_visibility(&self, trigger: Value) -> Value {
        match self.visibility {
            Some(_) => annotated(trigger, VISIBILITY_ANNOTATION, self.is_private().then_some("private")),
            None => trigger,
        }
    }
}

async fn public_routes(server: &Server, function: &Key) -> Result<Vec<Value>> {
    let mut all = server.api.list(HTTP_TRIGGER, Some(&function.namespace)).await?;
    all.retain(|it| routes::functions(it).contains(function) && !routes::is_private(it));
    Ok(all)
}

/// Whether anyone can call it.
async fn is_open(server: &Server, function: &Key) -> Result<bool> {
    Ok(!public_routes(server, function).await?.iter().all(routes::is_guarded))
}

/// `dev` runs the same code beside the deployed function, and must be no way round its rules.
async fn rules_of_original(server: &Server, copy: &Key) -> Result<BTreeMap<String, String>> {
    let name = copy.name.strip_suffix("-dev").unwrap_or_default();
    let original = Key::new(copy.kind, &copy.namespace, name);
    if let Some(trigger) = server.api.get(&Key { kind: HTTP_TRIGGER, ..original.clone() }).await? {
        return Ok(access_rules(&trigger));
    }
    let is_closed = server.api.get(&original).await?.is_some() && !is_open(server, &original).await?;
    Ok(BTreeMap::from_iter(is_closed.then(|| (VISIBILITY_ANNOTATION.to_owned(), "private".to_owned()))))
}

/// No CA issues for these, and a browser needs no certificate to trust `localhost`.
pub fn is_local(host: &str) -> bool {
    host.ends_with(".localhost") || host.ends_with(".local")
}

/// The annotations that say who may call it, and how often.
pub fn access_rules(object: &Value) -> BTreeMap<String, String> {
    let all = object["metadata"]["annotations"].as_object().into_iter().flatten();
    let rules = all.filter(|(name, _)| name.starts_with("hearth/") && *name != TLS_ANNOTATION);
    rules.filter_map(|(name, value)| Some((name.clone(), value.as_str()?.to_owned()))).collect()
}

pub fn still_public(key: &Key, other: &Key) -> Error {
    Error::input(
        format!("{key} would not be private, since {other} also leads to it"),
        format!("delete that, or give it the annotation {VISIBILITY_ANNOTATION}: private"),
    )
}

/// `None` removes it.
pub fn annotated(object: Value, name: &str, value: Option<&str>) -> Value {
    if annotation(&object, name) == value {
        return object;
    }
    patched(object, &json!({"metadata": {"annotations": {name: value}}}))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn asked(visibility: Option<Visibility>, host: HostChoice) -> Exposure {
        Exposure { visibility, host, ..Exposure::default() }
    }

    fn hosted() -> Value {
        let annotations = json!({"hearth/auth-keys": "keys", TLS_ANNOTATION: "acme"});
        json!({"metadata": {"annotations": annotations}, "spec": {"host": "a.example", "prefix": "/v1"}})
    }

    #[test]
    fn saying_nothing_changes_nothing() {
        for live in [hosted(), annotated(hosted(), VISIBILITY_ANNOTATION, Some("private"))] {
            assert_eq!(Exposure::default().onto_trigger(live.clone(), true), live);
            assert!(!Exposure::default().moves(&live));
            assert_eq!(Exposure::default().default_path("f", Some(&live)), "/v1");
        }
    }

    #[test]
    fn no_flag_takes_a_guard_away() {
        for exposure in [
            asked(Some(Visibility::Private), HostChoice::Keep),
            asked(Some(Visibility::Public), HostChoice::Drop),
            asked(None, HostChoice::Take("b.example".into())),
        ] {
            let trigger = exposure.onto_trigger(hosted(), true);
            assert!(routes::is_guarded(&trigger) && exposure.moves(&hosted()) && !exposure.moves(&trigger));
        }
    }

    #[test]
    fn no_certificate_is_ordered_on_a_cluster_or_beside_the_users_own() {
        let take = asked(None, HostChoice::Take("a.example".into()));
        let tls = |live, has_acme| annotation(&take.onto_trigger(live, has_acme), TLS_ANNOTATION).is_some();
        let own = json!({"spec": {"ingressconfig": {"tls": "mine"}}});
        assert_eq!([tls(json!({}), true), tls(json!({}), false), tls(own, true)], [true, false, false]);
    }

    #[test]
    fn a_host_is_a_name_and_nothing_more() {
        assert_eq!(host_name("App.Example.com.").as_deref(), Ok("app.example.com"));
        assert!(host_name("myhost").unwrap_err().contains("no dot"));
        for bad in
            ["", "app", "https://a.example", "a.example:443", "a.example/x", "*.example.com", "192.0.2.1"]
        {
            assert!(host_name(bad).is_err(), "{bad}");
        }
    }
}
