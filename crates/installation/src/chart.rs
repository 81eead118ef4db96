//! Renders the chart as Helm does with no cluster at hand.

use std::collections::BTreeMap;

use gotmpl::{Template, TemplateError, Value as Datum};
use serde_json::{Value, json};

use crate::Values;
use crate::api::{Kind, Name, SERVICE_MONITOR};
use crate::definitions::{Definition, definitions_template};
use crate::error::{Error, Result};

/// In the order in which their objects are applied.
const TEMPLATES: [&str; 7] = [
    include_str!("../chart/templates/_shared.tpl"),
    include_str!("../chart/templates/settings.yaml"),
    include_str!("../chart/templates/rbac.yaml"),
    include_str!("../chart/templates/webhooks.yaml"),
    include_str!("../chart/templates/controller.yaml"),
    include_str!("../chart/templates/gateway.yaml"),
    include_str!("../chart/templates/monitoring.yaml"),
];

/// What a cluster has that an installation makes use of.
#[derive(Clone, Copy, Default)]
pub struct Abilities {
    pub has_service_monitors: bool,
}

/// Every object of an installation, each after those that it needs.
pub fn manifests(
    namespace: &str,
    values: &Values,
    definitions: &[Definition],
    abilities: Abilities,
) -> Result<Vec<Value>> {
    let failure = |cause: &dyn std::fmt::Display| Error::new(format!("cannot render the chart: {cause}"));
    let source = definitions_template(definitions) + &TEMPLATES.concat();
    let Kind(version, kind) = SERVICE_MONITOR;
    let kinds = Vec::from_iter(abilities.has_service_monitors.then(|| format!("{version}/{kind}")));
    let input = datum(
        &json!({"Release": {"Namespace": namespace}, "Capabilities": {"APIVersions": kinds}, "Values": values}),
    );
    let text = with_helm_functions(Template::new("hearth"))
        .parse(&source)
        .and_then(|template| template.execute_to_string(&input))
        .map_err(|error| failure(&error))?;
    let objects: Vec<Value> = serde_saphyr::from_multiple(&text).map_err(|error| failure(&error))?;
    // Helm makes a release's namespace itself.
    let home = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}});
    Ok([home].into_iter().chain(objects).collect())
}

pub fn to_yaml(objects: &[Value]) -> Result<String> {
    let document = |object| match serde_saphyr::to_string(object) {
        Ok(text) => Ok(format!("---\n{text}")),
        Err(error) => Err(Error::new(format!("cannot write {} as YAML: {error}", Name::of(object)))),
    };
    objects.iter().map(document).collect()
}

fn with_helm_functions(template: Template) -> Template {
    let misused = |name: &str| TemplateError::Exec(format!("{name} has the wrong arguments"));
    template
        .func("list", |items| Ok(Datum::List(items.into())))
        .func("lookup", |_| Ok(Datum::Nil))
        .func("toJson", move |arguments| match arguments {
            [value] => Ok(json_of(value).to_string().into()),
            _ => Err(misused("toJson")),
        })
        .func("has", move |arguments| match arguments {
            [item, Datum::List(items)] => Ok(Datum::Bool(items.contains(item))),
            _ => Err(misused("has")),
        })
        .func("omit", move |arguments| match arguments {
            [Datum::Map(fields), keys @ ..] => {
                let mut fields = BTreeMap::clone(fields);
                fields.retain(|key, _| !keys.contains(&Datum::String(key.clone())));
                Ok(Datum::Map(fields.into()))
            }
            _ => Err(misused("omit")),
        })
        .func("required", move |arguments| match arguments {
            [_, value] if value.is_truthy() => Ok(value.clone()),
            [Datum::String(advice), _] => Err(TemplateError::Exec(advice.to_string())),
            _ => Err(misused("required")),
        })
}

fn datum(value: &Value) -> Datum {
    match value {
        Value::Null => Datum::Nil,
        Value::Bool(flag) => Datum::Bool(*flag),
        Value::Number(number) => {
            number.as_i64().map(Datum::Int).or(number.as_f64().map(Datum::Float)).unwrap_or(Datum::Nil)
        }
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => Datum::List(items.iter().map(datum).collect()),
        Value::Object(fields) => {
            BTreeMap::from_iter(fields.iter().map(|(key, value)| (key.clone(), datum(value)))).into()
        }
    }
}

fn json_of(datum: &Datum) -> Value {
    match datum {
        Datum::Bool(flag) => json!(flag),
        Datum::Int(number) => json!(number),
        Datum::Float(number) => json!(number),
        Datum::String(text) => json!(text),
        Datum::List(items) => items.iter().map(json_of).collect(),
        Datum::Map(fields) => fields.iter().map(|(key, value)| (key.to_string(), json_of(value))).collect(),
        _ => Value::Null,
    }
}

#[cfg(test)]
mod tests {
    use hearth_dialects::knative::{self, domain_claim};

    use super::*;
    use crate::api::{items, text};
    use crate::values::DIALECTS;

    fn render(layer: Value) -> Vec<Value> {
        render_for(layer, Abilities::default())
    }

    fn render_for(layer: Value, abilities: Abilities) -> Vec<Value> {
        let definitions = hearth_dialects::kinds().iter().chain([&domain_claim::KIND]).map(|it| Definition {
            dialect: DIALECTS.into_iter().find(|dialect| it.group.contains(dialect)).unwrap(),
            kind: hearth_apiserver::Kind::custom(it.group, it.version, it.kind, it.plural),
            columns: Vec::new(),
        });
        let values = Values::of(&[json!({"image": "example.com/hearth:1"}), layer]).unwrap();
        manifests("home", &values, &Vec::from_iter(definitions), abilities).unwrap()
    }

    fn find<'a>(objects: &'a [Value], name: &str) -> Option<&'a Value> {
        objects.iter().find(|it| Name::of(it).to_string() == name)
    }

    #[test]
    fn with_namespaces_nothing_cluster_wide_reaches_a_secret_or_a_pod() {
        let objects = render(json!({"namespaces": ["a", "123"]}));
        let rules = |name| find(&objects, name).unwrap()["rules"].to_string();
        for resource in ["secrets", "pods", "functions"] {
            assert!(!rules("ClusterRole hearth-controller").contains(resource));
            assert!(rules("Role 123/hearth-serving").contains(resource));
        }
        let webhook = &find(&objects, "ValidatingWebhookConfiguration hearth").unwrap()["webhooks"][0];
        assert_eq!(webhook["namespaceSelector"]["matchExpressions"][0]["values"], json!(["123", "a"]));
    }

    #[test]
    fn private_networks_are_trusted_only_while_nobody_outside_can_come_from_one() {
        for (service, proxies, expected) in [
            ("ClusterIP", "auto", Some("private")),
            ("LoadBalancer", "auto", None),
            ("NodePort", "10.1.0.0/16", Some("10.1.0.0/16")),
        ] {
            let objects =
                render(json!({"service": {"type": service}, "callers": {"trustedProxies": proxies}}));
            let text = find(&objects, "Deployment home/hearth-gateway").unwrap().to_string();
            let trusted = text.split_once("--trusted-proxies=").and_then(|(_, rest)| rest.split('"').next());
            assert_eq!(trusted, expected);
        }
    }

    #[test]
    fn a_dialect_that_is_not_served_leaves_no_trace() {
        for served in DIALECTS {
            let text = json!(render(json!({"dialects": [served]}))).to_string();
            assert_eq!(Vec::from_iter(DIALECTS.into_iter().filter(|it| text.contains(it))), [served]);
        }
    }

    #[test]
    fn a_service_monitor_comes_only_where_its_kind_exists_and_it_is_wanted() {
        let monitor = |layer, has_service_monitors| {
            let objects = render_for(json!({"serviceMonitor": layer}), Abilities { has_service_monitors });
            find(&objects, "ServiceMonitor home/hearth").map(|it| it["metadata"]["labels"].clone())
        };
        let labels = json!({"app.kubernetes.io/name": "hearth", "release": "on"});
        assert_eq!(monitor(json!({"labels": {"release": "on"}}), true), Some(labels));
        assert_eq!((monitor(json!({}), false), monitor(json!({"enabled": false}), true)), (None, None));
    }

    #[test]
    fn a_setting_that_the_controller_does_not_read_does_not_restart_it() {
        let controller = |layer| find(&render(layer), "Deployment home/hearth-controller").unwrap().clone();
        let outer = json!({"domain": "a.test", "service": {"type": "NodePort"}});
        assert_eq!(controller(outer), controller(json!({})));
        assert_ne!(controller(json!({"istio": true})), controller(json!({})));
    }

    #[test]
    fn gateways_get_the_login_as_a_folder_that_must_exist() {
        let objects = render(json!({"callers": {"loginSecret": "router", "maxBodyBytes": 10 << 20}}));
        let pod = &find(&objects, "Deployment home/hearth-gateway").unwrap()["spec"]["template"]["spec"];
        assert_eq!(pod["volumes"][0], json!({"name": "login", "secret": {"secretName": "router"}}));
        let container = pod["containers"][0].to_string();
        for part in ["\"--fission-login=/etc/hearth/login", "\"/etc/hearth/login", "\"--max-body=10485760\""]
        {
            assert!(container.contains(part), "{part}");
        }
    }

    #[test]
    fn s3_takes_the_place_of_the_volume() {
        const CLAIM: &str = "PersistentVolumeClaim home/hearth-artifacts";
        assert!(find(&render(json!({})), CLAIM).is_some());
        let objects =
            render(json!({"storage": {"s3": {"bucket": "b", "endpoint": "http://s3", "secret": "login"}}}));
        assert!(find(&objects, CLAIM).is_none());
        let controller = find(&objects, "Deployment home/hearth-controller").unwrap();
        let variables = items(controller, "/spec/template/spec/containers/0/env");
        assert_eq!(
            variables.iter().filter(|it| text(it, "/valueFrom/secretKeyRef/name") == "login").count(),
            2
        );
    }

    #[test]
    fn a_setting_stays_text_and_survives_being_printed_and_recorded() {
        let hostile = "a\"\n---\n{{ .x }}: #";
        let objects = render(json!({"service": {"annotations": {"on": hostile}}}));
        assert_eq!(serde_saphyr::from_multiple::<Value>(&to_yaml(&objects).unwrap()).unwrap(), objects);
        assert_eq!(
            find(&objects, "Service home/hearth-gateway").unwrap()["metadata"]["annotations"]["on"],
            hostile
        );
        let record = text(find(&objects, "ConfigMap home/hearth").unwrap(), "/data/values.json");
        assert_eq!(render(Values::parse_layer(record).unwrap()), objects);
    }

    #[test]
    fn every_map_of_settings_is_made() {
        let objects = render(json!({}));
        for name in knative::Settings::map_names() {
            assert!(find(&objects, &format!("ConfigMap knative-serving/{name}")).is_some(), "{name}");
        }
    }
}
