use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hearth_model::{Access, Digest, Findings, RateKey, Visibility};
use serde_json::{Value, json};

use super::*;
use crate::kubernetes::cluster::mentioned_configs;
use crate::kubernetes::{Config, Configs, Metadata, SECRETS};
use crate::status::{Reason, Verdict};
use crate::testing::overlay;
use crate::{Cluster, Place, fission, kubeless};

const KEY: &str = "0123456789abcdef";
const ROUTED: [(&str, &str); 5] = [
    ("fission.io", "HTTPTrigger"),
    ("kubeless.io", "HTTPTrigger"),
    ("serving.knative.dev", "Service"),
    ("serving.knative.dev", "Route"),
    ("serving.knative.dev", "DomainMapping"),
];

fn object((group, kind): (&str, &str), changes: Value) -> Value {
    let spec = match (group, kind) {
        ("fission.io", _) => json!({"functionref": {"name": "f"}, "relativeurl": "/it", "method": "GET"}),
        ("kubeless.io", _) => json!({"function-name": "f"}),
        (_, "Route") => json!({"traffic": [{"configurationName": "app", "percent": 100}]}),
        (_, "DomainMapping") => json!({"ref": {"apiVersion": "v1", "kind": "Service", "name": "app"}}),
        _ => json!({"template": {"spec": {"containers": [{"image": "app"}]}}}),
    };
    let name = if kind == "DomainMapping" { "a.example" } else { "it" };
    let mut object = json!({"metadata": {"name": name, "namespace": "n"}, "spec": spec});
    overlay(&mut object, changes);
    object
}

fn annotated(annotations: Value) -> Value {
    json!({"metadata": {"annotations": annotations}})
}

fn admit(which: (&str, &str), changes: Value) -> Findings {
    let kind = crate::kinds().iter().find(|it| (it.group, it.kind) == which).unwrap();
    crate::admit(kind, &mut object(which, changes), None, &[], &Place::Machine)
}

fn assert_refused(which: (&str, &str), changes: Value, expected: &str) {
    let errors = admit(which, changes).errors;
    assert!(errors.iter().any(|it| it.to_string().contains(expected)), "{which:?}: {expected} in {errors:?}");
}

fn owner(name: &str) -> ObjectRef {
    ObjectRef::new("routes", "n", name)
}

fn exposure(own: Value, referent: Option<Value>) -> Exposure {
    let referent = referent.map(|it| (owner("referent"), Rules::of(&annotated(it))));
    Exposure { rules: Rules::of(&annotated(own)), referent, tls: Tls::default() }
}

/// The Secret is named `s`.
fn enforced(exposure: &Exposure, secret: Option<&[(&str, &str)]>) -> (Access, Option<Verdict>) {
    let secrets = Configs::from_iter(secret.map(|entries| {
        let data = Value::from_iter(entries.iter().map(|(key, it)| (*key, BASE64_STANDARD.encode(it))));
        (ObjectRef::new(SECRETS, "n", "s"), Config::of(SECRETS, &json!({"data": data})))
    }));
    let parse_keys = |_: Vec<&[u8]>| Err("has no key".to_owned());
    let sources = Sources { secrets: &secrets, key_set: KeySetStanding::Fetching, parse_keys };
    let (access, closure) = exposure.access(&owner("own"), &sources);
    (access.as_deref().cloned().unwrap_or_default(), closure)
}

#[test]
fn every_dialect_takes_the_same_rules() {
    let all = annotated(json!({
        "hearth/auth-keys": "a", "hearth/auth-basic": "b", "hearth/jwt-keys": "c", "hearth/jwt-issuer": "me",
        "hearth/jwt-audience": "x, y", "hearth/rate-limit": "60/m", "hearth/rate-burst": "5",
        "hearth/rate-limit-by": "route", "hearth/max-body": "1Ki", "hearth/tls": "acme",
    }));
    for kind in ROUTED {
        assert_eq!(admit(kind, all.clone()), Findings::default(), "{kind:?}");
    }
    let expected = [
        "needs a bearer key from Secret a, or a password from Secret b, or a JWT signed by a key in Secret c \
         from me for x or y",
        "60/m for all callers together, 5 at once",
        "bodies of up to 1024 bytes",
    ];
    assert_eq!(Rules::of(&all).describe(), expected);
    assert_eq!(Vec::from_iter(mentioned_configs("n", &all).iter().map(|it| &*it.name)), ["a", "b", "c"]);
}

#[test]
fn a_bad_annotation_is_refused_by_name_with_a_right_value_and_closes_a_route_that_has_it() {
    for (key, value, expected) in [
        ("hearth/auth-keys", "", "such as api-keys"),
        ("hearth/auth-basic", "other/staff", "such as staff"),
        ("hearth/jwt-keys", "http://login.example/keys", "such as https://"),
        ("hearth/jwt-keys", "https://ada:pw@login.example/keys", "such as https://"),
        ("hearth/jwt-keys", "https://login.example/keys", "add hearth/jwt-issuer"),
        ("hearth/jwt-audience", "shop", "add hearth/jwt-keys"),
        ("hearth/rate-limit", "100", "such as 100/s"),
        ("hearth/rate-limit", "0/s", "such as 100/s"),
        ("hearth/rate-limit", "1/d", "such as 100/s"),
        ("hearth/rate-burst", "5", "add hearth/rate-limit: 100/s"),
        ("hearth/max-body", "10m", "such as 10Mi"),
        ("hearth/max-body", "10MB", "such as 10Mi"),
        ("hearth/visibility", "internal", "private or public"),
        ("hearth/tls", "true", "must be acme"),
        ("hearth/auth-key", "a", "did you mean hearth/auth-keys?"),
        ("hearth/ratelimit", "1/s", "did you mean hearth/rate-limit?"),
        ("hearth.io/auth-keys", "a", "did you mean hearth/auth-keys?"),
        ("Hearth/Auth_Basic", "a", "did you mean hearth/auth-basic?"),
    ] {
        for kind in ROUTED {
            assert_refused(kind, annotated(json!({key: value})), &format!("metadata.annotations[{key}]: "));
            assert_refused(kind, annotated(json!({key: value})), expected);
        }
        assert_eq!(enforced(&exposure(json!({key: value}), None), None).0, Access::closed(), "{key}");
    }
    assert_refused(ROUTED[0], annotated(json!({"hearth/zzz": "1"})), "these are known");
}

#[test]
fn hearth_s_other_annotations_close_nothing() {
    let others = json!({
        "hearth/cluster-local-tags": "a", "hearth/deployed-digest": "1", "hearth/deployed-secrets": "1",
        "hearth/pinned-traffic": "", "hearth/withdrawn-revisions": "", "hearth/inferred-port": "80",
        "hearth/methods": "GET", "hearth/behind-proxy": "true", "hearth/stop-grace": "1s", "example.com/tls": "on",
    });
    assert_eq!(Rules::of(&annotated(others)), Rules::default());
}

#[test]
fn a_rule_is_refused_where_it_would_do_nothing() {
    let rule = json!({"hearth/auth-keys": "a"});
    for kind in crate::kinds().iter().map(|it| (it.group, it.kind)).filter(|it| !ROUTED.contains(it)) {
        assert_refused(kind, annotated(rule.clone()), "would have no effect here");
    }
    for kind in ROUTED {
        assert_refused(kind, json!({"metadata": {"labels": rule}}), "put it in metadata.annotations");
    }
    assert_refused(ROUTED[2], json!({"spec": {"template": annotated(rule)}}), "the Service's own");
    assert_refused(ROUTED[2], annotated(json!({"hearth/visibility": "private"})), "cluster-local");
}

#[test]
fn a_private_trigger_has_no_host_and_no_ingress() {
    let private = |which, spec| {
        object(which, json!({"metadata": {"annotations": {"hearth/visibility": "private"}}, "spec": spec}))
    };
    assert_refused(ROUTED[0], private(ROUTED[0], json!({"host": "a.example"})), "spec.host is for public");
    assert_refused(ROUTED[1], private(ROUTED[1], json!({"host-name": "a.example"})), "spec.host-name is for");

    let (place, metadata) = (Place::cluster(Cluster::default()), Metadata::of("triggers", &json!({})));
    let trigger = fission::read_trigger(&mut private(ROUTED[0], json!({})), &place).unwrap();
    assert_eq!(fission::trigger_route(&metadata, &trigger).visibility, Visibility::Private);
    let trigger = kubeless::read_trigger(&mut private(ROUTED[1], json!({})), &place).unwrap();
    assert_eq!(kubeless::trigger_route(&metadata, &trigger).visibility, Visibility::Private);
    assert!(trigger.addresses(&metadata, &kubeless::Settings::at(&place, None)).is_empty());
}

#[test]
fn a_trigger_that_cannot_be_read_keeps_its_urls_and_admits_nobody() {
    let (place, metadata) = (Place::Machine, Metadata::of("triggers", &json!({})));
    let shut = |which, changes| {
        let object = object(which, changes);
        if which == ROUTED[0] {
            let cause = fission::read_trigger(&mut object.clone(), &place).unwrap_err();
            let trigger = fission::shut_trigger(&object, &place, &cause)?;
            return Some((fission::trigger_route(&metadata, &trigger), trigger.exposure));
        }
        let cause = kubeless::read_trigger(&mut object.clone(), &place).unwrap_err();
        let trigger = kubeless::shut_trigger(&object, &place, &cause)?;
        Some((kubeless::trigger_route(&metadata, &trigger), trigger.exposure))
    };
    for (which, path, host) in [(ROUTED[0], "prefix", "host"), (ROUTED[1], "path", "host-name")] {
        let private = json!({"hearth/visibility": "private", "hearth/max-body": "?"});
        for (annotations, mut spec, visibility) in [
            (json!({"hearth/auth-keys": "Not a name"}), json!({}), Visibility::Public),
            (json!({"hearth/auth-kyes": "keys"}), json!({}), Visibility::Public),
            (json!({"hearth/methods": "FETCH"}), json!({"method": "FETCH"}), Visibility::Public),
            (json!({}), json!({"keepPrefix": [], "tls": []}), Visibility::Public),
            (private.clone(), json!({host: "a.example"}), Visibility::Public),
            (private, json!({}), Visibility::Private),
        ] {
            spec[path] = "/admin".into();
            let changes = json!({"metadata": {"annotations": annotations}, "spec": spec});
            let (route, exposure) = shut(which, changes.clone()).unwrap();
            let kept =
                (route.path.template().as_str(), &*route.destinations[0].target.name, route.visibility);
            assert_eq!(kept, ("/admin", "f", visibility), "{changes}");
            assert!(route.methods.allow(&http::Method::GET), "{changes}");
            assert_eq!(enforced(&exposure, None).0, Access::closed(), "{changes}");
        }
        for spec in [json!({path: "/{"}), json!({host: "*"})] {
            assert!(shut(which, json!({"spec": spec})).is_none());
        }
    }
}

#[test]
fn a_scheme_whose_secret_is_missing_or_unfit_stays_named_and_empty() {
    let all =
        exposure(json!({"hearth/auth-keys": "s", "hearth/auth-basic": "s", "hearth/jwt-keys": "s"}), None);
    for (secret, reason) in [
        (None, Reason::ReferenceMissing),
        (Some(&[][..]), Reason::ReferenceInvalid),
        (Some(&[("good", KEY), ("short", "hunter2")][..]), Reason::ReferenceInvalid),
        (Some(&[("auth", "hunter2 and more words")][..]), Reason::ReferenceInvalid),
    ] {
        let (Access { basic, keys, jwt, .. }, closure) = enforced(&all, secret);
        assert!(
            basic.unwrap().users.is_empty() && keys.unwrap().is_empty() && jwt.unwrap().key_set.is_none()
        );
        let Verdict { reason: given, message, .. } = closure.unwrap();
        assert!(
            given == reason && message.contains("every caller") && !message.contains("hunter2"),
            "{message}"
        );
    }
}

#[test]
fn keys_and_passwords_are_read_without_their_line_breaks() {
    let keys = exposure(json!({"hearth/auth-keys": "s"}), None);
    let (access, closure) = enforced(&keys, Some(&[("ci", &format!("{KEY}\n"))]));
    assert_eq!((access.keys.unwrap()["ci"].0, closure), (Digest::of(KEY.as_bytes()), None));

    let basic = exposure(json!({"hearth/auth-basic": "s"}), None);
    let (access, _) = enforced(&basic, Some(&[("username", "ada\n"), ("password", "secret\n")]));
    assert_eq!(access.basic.unwrap().users["ada"].text.0, "{SHA}5en6G6MezRroT3XKqkdPOmY/BfQ=");
}

#[test]
fn a_mapping_can_add_to_its_referent_s_rules_but_not_get_round_them() {
    let theirs = json!({"hearth/auth-keys": "s", "hearth/rate-limit": "1/s", "hearth/max-body": "1k"});
    let mapped = |own| enforced(&exposure(own, Some(theirs.clone())), Some(&[("ci", KEY)]));

    let (access, closure) = mapped(json!({"hearth/rate-limit": "9/s", "hearth/max-body": "9k"}));
    assert_eq!((access.keys.unwrap().len(), access.max_body, closure), (1, Some(1000), None));
    let rates = Vec::from_iter(access.rates.iter().map(|it| (&*it.owner.name, it.burst, it.by)));
    assert_eq!(rates, [("referent", 1, RateKey::Caller), ("own", 9, RateKey::Caller)]);

    assert_eq!(mapped(json!({"hearth/auth-keys": "s"})).1, None);
    let (access, closure) = mapped(json!({"hearth/auth-basic": "s"}));
    assert!(access.basic.is_none() && access.keys.unwrap().is_empty());
    assert!(closure.unwrap().message.contains("other credentials"));
}

#[test]
fn a_status_is_outdated_until_it_repeats_the_present_rules() {
    let is_outdated = |limit: Option<&str>, ready: &str, repeated: Option<&str>| {
        let enforced = repeated.map(|it| json!({"type": ACCESS_ENFORCED, "message": it}));
        let status = json!({"conditions": [{"type": "Ready", "status": ready}, enforced]});
        is_outdated(&json!({"metadata": {"annotations": {"hearth/rate-limit": limit}}, "status": status}))
    };
    assert!(!is_outdated(None, "True", None) && !is_outdated(Some("1/s"), "True", Some("rate-limit=1/s")));
    assert!(is_outdated(Some("1/s"), "True", None) && is_outdated(None, "True", Some("rate-limit=1/s")));
    assert!(
        is_outdated(Some("2/s"), "False", Some("rate-limit=1/s")) && !is_outdated(Some("1/s"), "False", None)
    );
}

#[test]
fn a_trigger_redirects_as_its_ingress_would_and_never_on_a_cluster() {
    let redirects = |gateway: &str, said: Option<&str>, place: &Place| {
        let annotations = Value::from_iter(said.map(|it| ("nginx.ingress.kubernetes.io/ssl-redirect", it)));
        let spec = json!({"host-name": "a.example", "tls-secret": "s", "gateway": gateway});
        let mut trigger = object(ROUTED[1], json!({"metadata": {"annotations": annotations}, "spec": spec}));
        assert_eq!(&*mentioned_configs("n", &trigger)[0].name, "s");
        kubeless::read_trigger(&mut trigger, place).unwrap().exposure.tls.redirects
    };
    assert_eq!(redirects("nginx", None, &Place::Machine), Some(true));
    assert_eq!(redirects("nginx", Some("false"), &Place::Machine), Some(false));
    assert_eq!(redirects("traefik", None, &Place::Machine), None);
    assert_eq!(redirects("traefik", Some("true"), &Place::Machine), Some(true));
    assert_eq!(redirects("nginx", Some("true"), &Place::cluster(Cluster::default())), Some(false));
}
