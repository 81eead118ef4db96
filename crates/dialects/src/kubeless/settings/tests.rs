use serde_json::{Value, json};

use super::Settings;
use crate::Place;
use crate::kubeless::read_function;

fn map(data: Value) -> Value {
    json!({"metadata": {"namespace": "kubeless", "name": "kubeless-config"}, "data": data})
}

#[test]
fn the_default_map_says_what_holds_without_one() {
    let map = Settings::default_config_map();
    let findings = Settings::judge_at(&Place::Machine, &map);
    assert!(findings.errors.is_empty() && findings.warnings.is_empty(), "{findings:?}");
    assert_eq!(Settings::at(&Place::Machine, Some(&map)), Settings::default());
}

#[test]
fn a_default_deployment_that_would_stop_every_function_is_refused() {
    let pod = |spec: Value| json!({"template": {"spec": spec}});
    let mounted = |name: &str, path: &str| {
        let container = json!({"volumeMounts": [{"name": name, "mountPath": path}]});
        pod(json!({"volumes": [{"name": name, "emptyDir": {}}], "containers": [container]}))
    };
    let resources = json!({"limits": {"memory": "64Mi"}, "requests": {"memory": "1Gi"}});
    for (spec, field) in [
        (json!({"replicas": 100_000}), "spec.replicas"),
        (pod(json!({"initContainers": [{"resources": resources}]})), "initContainers[0].resources"),
        (mounted("a", "/kubeless/data"), "volumeMounts[0].mountPath"),
        (mounted("kubeless-code", "/data"), "volumes[0].name"),
    ] {
        let map = map(json!({"deployment": json!({"spec": spec}).to_string()}));
        let errors = Settings::judge_at(&Place::Machine, &map).errors;
        assert!(matches!(&errors[..], [only] if only.field.contains(field)), "{field}: {errors:?}");
    }
}

#[test]
fn no_default_stands_in_for_a_stored_fault_that_decides_what_runs() {
    let outcome = |key: &str| {
        let settings = Settings::at(&Place::Machine, Some(&map(json!({key: "{ not right"}))));
        let spec = json!({"runtime": "go1.14", "handler": "a.B", "function": "package kubeless"});
        read_function(&mut json!({"metadata": {"name": "it"}, "spec": spec}), &settings, &[])
    };
    for key in ["runtime-images", "deployment", "functions-namespace"] {
        let message = outcome(key).unwrap_err().message;
        assert!(message.contains("kubeless-config") && message.contains(key), "{message}");
    }
    assert!(outcome("ingress-enabled").is_ok());
}
