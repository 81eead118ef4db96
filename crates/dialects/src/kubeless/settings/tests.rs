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
