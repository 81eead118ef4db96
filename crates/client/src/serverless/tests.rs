use std::fs;
use std::io::Cursor;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::object::text;
use crate::{Input, Manifests, ServerSettings};

const HEAD: &str = "service: shop\nprovider:\n  name: kubeless\n  runtime: nodejs14\n";
const FUNCTION: &str = "functions:\n  f:\n    handler: handler.f\n";

/// `rest` goes on within `provider`. Each file holds its own name, in quotes.
fn read_with(rest: &str, files: &[&str]) -> (Vec<Value>, Vec<String>) {
    let root = tempfile::tempdir().unwrap();
    let folder = root.path().join("shop");
    for name in files.iter().chain(&["handler.js"]) {
        fs::create_dir_all(folder.join(name).parent().unwrap()).unwrap();
        fs::write(folder.join(name), format!("{name:?}")).unwrap();
    }
    fs::write(folder.join("serverless.yml"), format!("{HEAD}{rest}")).unwrap();
    let prefix = format!("{}/serverless.yml:", folder.display());
    let input = Input {
        data_dir: folder.join("data"),
        paths: vec![folder],
        namespace: "default".into(),
        ..Input::default()
    };
    let Manifests { objects, problems, .. } = Manifests::judge(&input, ServerSettings::default());
    let problems =
        problems.iter().map(|it| format!("{:?} {}", it.severity, it.to_string().replace(&prefix, "")));
    (objects.into_iter().map(|it| it.object).collect(), problems.collect())
}

fn read(rest: &str) -> Vec<Value> {
    let (objects, problems) = read_with(rest, &[]);
    assert!(problems.iter().all(|it| !it.starts_with("Error")), "{problems:?}");
    objects
}

fn packed(function: &Value) -> String {
    let zip =
        zip::ZipArchive::new(Cursor::new(BASE64_STANDARD.decode(text(function, "/spec/function")).unwrap()))
            .unwrap();
    Vec::from_iter(zip.file_names().flatten()).join(" ")
}

#[test]
fn a_function_is_the_one_that_the_plugin_makes() {
    let rest = format!(
        "  memorySize: 128\n  timeout: 9\n  environment: {{Z: NO, PIN: 0123}}\n{FUNCTION}    timeout: 5\n    port: 80\n    \
         description: Sells\n    labels: {{tier: 1}}\n    secrets: [keys]\n    environment: [{{name: Z, value: 2}}]\n    \
         volumes: [{{name: v, configMap: {{name: c, defaultMode: 0400}}}}]"
    );
    let function = &read(&rest)[0];
    let labels = json!({"created-by": "kubeless", "function": "f", "tier": "1"});
    let annotations = json!({"hearth/service": "shop", "kubeless.serverless.com/description": "Sells"});
    assert_eq!(
        function["metadata"],
        json!({"name": "f", "namespace": "default", "labels": labels, "annotations": annotations})
    );
    let spec = &function["spec"];
    assert_eq!([&spec["timeout"], &spec["function-content-type"]], ["5", "base64+zip"]);
    assert_eq!(
        spec["service"]["ports"],
        json!([{"name": "http-function-port", "protocol": "TCP", "port": 80, "targetPort": 80}])
    );
    let container = json!({
        "name": "f",
        "env": [{"name": "Z", "value": "NO"}, {"name": "PIN", "value": "0123"}, {"name": "Z", "value": "2"}],
        "resources": {"limits": {"memory": "128Mi"}, "requests": {"memory": "128Mi"}},
        "volumeMounts": [{"name": "keys-vol", "mountPath": "/keys"}],
    });
    let volumes = json!([
        {"name": "v", "configMap": {"name": "c", "defaultMode": 256}},
        {"name": "keys-vol", "secret": {"secretName": "keys"}},
    ]);
    assert_eq!(
        spec["deployment"]["spec"]["template"]["spec"],
        json!({"containers": [container], "volumes": volumes})
    );
}

#[test]
fn sizes_draw_no_warning() {
    assert_eq!(read_with(&format!("  memorySize: 128\n  cpu: 0.5\n{FUNCTION}"), &[]).1, [""; 0]);
}

#[test]
fn every_event_gets_a_trigger() {
    let events = [
        "http: GET /a",
        "http: {path: a, method: post}",
        "http: {path: /b, hostname: '::1'}",
        "schedule: '@hourly'",
        "schedule: '@daily'",
        "trigger: new_orders",
        "trigger: {queue: NATS, topic: paid}",
    ];
    let ingress =
        "  ingress: {hostname: a.example, tls: true, tlsConfig: [{hosts: ['*.example'], secretName: tls}]}";
    let objects = read(&format!("{ingress}\n{FUNCTION}    events:\n    - {}", events.join("\n    - ")));
    let names = objects.iter().map(|it| format!("{} {}", text(it, "/kind"), text(it, "/metadata/name")));
    assert_eq!(
        Vec::from_iter(names).join(", "),
        "Function f, HTTPTrigger f, HTTPTrigger f-http-2, CronJobTrigger f, CronJobTrigger f-schedule-2, \
         KafkaTrigger f-new-orders, NATSTrigger f-paid"
    );
    let first = json!({
        "function-name": "f", "gateway": "nginx", "host-name": "a.example", "path": "a",
        "basic-auth-secret": "", "cors-enable": false, "tls": false, "tls-secret": "tls",
    });
    assert_eq!(objects[1]["spec"], first);
    assert_eq!(objects[1]["metadata"]["annotations"]["hearth/methods"], "GET,POST");
    assert_eq!((&objects[2]["spec"]["host-name"], &objects[2]["spec"]["tls"]), (&json!(""), &json!(true)));
}

#[test]
fn a_problem_is_at_the_key_that_the_user_wrote() {
    for (rest, expected) in [
        ("    runtime: cobol1", "Error 8: functions.f.runtime: "),
        ("    memorySize: lots", "Error 8: functions.f.memorySize: "),
        ("    port: eighty", "Error 8: functions.f.port: must be a number"),
        ("    timeout: ${opt:t}", "Error 8: functions.f.timeout: its variable has no value: pass --opt t="),
        ("    events: [schedule: rate(1 hour)]", "Error 8: functions.f.events[0].schedule: "),
        ("    events: [s3: photos]", "Error 8: functions.f.events[0].s3: is not an event"),
        ("    events: [http: FETCH /a]", "Error 8: functions.f.events[0].http: FETCH is not a method"),
        (
            "    events: [http: {path: a, private: true}]",
            "Error 8: functions.f.events[0].http.private: would not keep",
        ),
        (
            "    enviroment: {A: b}",
            "Warning 8: functions.f.enviroment: unknown key, which has no effect; did you mean environment?",
        ),
        (
            "  g: {handler: src/absent.g}",
            "Incomplete 8: functions.g.handler: the service's zip has no src/absent.js",
        ),
        (
            "    image: dev.local/f\n    package: {artifact: a.zip}",
            "Warning 9: functions.f.package: has no effect",
        ),
        ("  Big: {handler: handler.g}", "Error 8: functions.Big: "),
        ("  g: {sequence: [f, f]}", "Warning 8: functions.g.sequence: is run only by"),
        (
            "plugins: [serverless-kubeless, other]",
            "Warning 8: plugins[1]: hearth does not run the plugin other",
        ),
        ("custom: {other: {a: '${ssm:b}'}}", "Warning 8: custom.other: has no effect"),
        ("package: {artifact: a.zip}", "Incomplete 8: package.artifact: there is no file a.zip"),
        ("package: {artifact: handler.js}", "Error 8: package.artifact: cannot use handler.js as a zip"),
    ] {
        let (_, problems) = read_with(&format!("{FUNCTION}{rest}"), &[]);
        assert!(
            !problems.is_empty() && problems.iter().all(|it| it.starts_with(expected)),
            "{rest}: {problems:?}"
        );
    }
}

#[test]
fn nothing_private_is_packed_unless_it_is_named() {
    let files = [
        ".env",
        "lib/.env.prod",
        ".git/HEAD",
        "lib/.git/HEAD",
        "data/kubeconfig",
        "node_modules/a/b.js",
        "package.json",
    ];
    let with = |package: &str| read_with(&format!("{FUNCTION}package: {package}"), &files).0.remove(0);
    assert_eq!(packed(&with("{}")), "handler.js package.json");
    assert_eq!(with("{}")["spec"]["deps"], r#""package.json""#);
    assert_eq!(
        packed(&with("{include: ['**']}")),
        "handler.js node_modules/a/b.js package.json serverless.yml"
    );
    assert_eq!(packed(&with("{patterns: [.env, data/kubeconfig, '!*.json']}")), ".env handler.js");
}

#[test]
fn a_function_that_is_packed_individually_adds_its_own_rules() {
    let package = "    package: {include: [a/**, ../library/**]}\n  g: {handler: handler.g}\npackage: {individually: true, exclude: [a, b]}";
    let (objects, _) = read_with(&format!("{FUNCTION}{package}"), &["a/1", "b/2", "../library/3"]);
    assert_eq!([packed(&objects[0]), packed(&objects[1])], ["a/1 handler.js library/3", "handler.js"]);
}
