use hearth_model::FieldIssue;

use super::*;

/// Lines of a kind, changes to its spec, and the start of the one thing that is said about them.
fn check_table(table: &str, pick: fn(Findings) -> [Vec<FieldIssue>; 2]) {
    check_table_of(object, table, pick);
}

pub(super) fn check_table_of(
    object: fn(&str, Value) -> Value,
    table: &str,
    pick: fn(Findings) -> [Vec<FieldIssue>; 2],
) {
    for line in table.trim().lines() {
        let (kind, rest) = line.trim().split_once(' ').unwrap();
        let (changes, expected) = rest.split_once(" => ").unwrap();
        let changes = serde_json::from_str(changes).unwrap();
        let [said, others] = pick(judge(&mut object(kind, changes), None));
        assert!(said.len() == 1 && said[0].to_string().starts_with(expected), "{line}: {said:?}");
        assert_eq!(others, [], "{line}");
    }
}

#[test]
fn what_cannot_run_or_cannot_be_enforced_is_refused() {
    let table = r#"
        Environment {"version": 4} => spec.version: must be 1, 2 or 3
        Environment {"poolsize": "3"} => spec.poolsize: must be a whole number, 0 or more, not "3"
        Environment {"poolsize": -1} => spec.poolsize: must be a whole number
        Environment {"runtime": null} => spec.runtime.image: is required
        Environment {"runtime": {"container": {"securityContext": {"privileged": true}}}} => spec.runtime.container.securityContext.privileged:
        Environment {"runtime": {"container": {"securityContext": {"capabilities": {"add": ["SYS_ADMIN"]}}}}} => spec.runtime.container.securityContext.capabilities.add[0]:
        Environment {"runtime": {"podspec": {"securityContext": {"seccompProfile": {"localhostProfile": "a"}}}}} => spec.runtime.podspec.securityContext.seccompProfile.localhostProfile:
        Environment {"runtime": {"podspec": {"hostNetwork": true}}} => spec.runtime.podspec.hostNetwork:
        Environment {"runtime": {"podspec": {"hostUsers": false}}} => spec.runtime.podspec.hostUsers:
        Environment {"runtime": {"podspec": {"volumes": [{"name": "a"}]}}} => spec.runtime.podspec.volumes[0]: needs exactly one
        Environment {"runtime": {"podspec": {"volumes": [{"name": "a", "hostPath": {"path": "/"}}]}}} => spec.runtime.podspec.volumes[0].hostPath:
        Environment {"runtime": {"podspec": {"volumes": [{"name": "a", "secret": {"secretName": "s", "items": [{"key": "k", "path": "../k"}]}}]}}} => spec.runtime.podspec.volumes[0]: needs a key
        Environment {"runtime": {"container": {"volumeMounts": [{"name": "a", "mountPath": "/a"}]}}} => spec.runtime.container.volumeMounts[0].name:
        Environment {"runtime": {"podspec": {"containers": [{"name": "proxy"}]}}} => spec.runtime.podspec.containers[0]:
        Environment {"resources": {"limits": {"memory": "1GB"}}} => spec.resources.limits.memory: must be a quantity
        Environment {"resources": {"limits": {"memory": "128m"}}} => spec.resources.limits.memory: is less than 1Mi
        Environment {"resources": {"limits": {"cpu": "1"}, "requests": {"cpu": 2}}} => spec.resources.requests.cpu:
        Package {"deployment": {"literal": ""}} => spec.deployment: needs
        Package {"deployment": {"literal": "!"}} => spec.deployment.literal: must be base64
        Package {"source": {"literal": "aGk="}, "configmaps": [{"name": "a", "namespace": "b"}]} => spec.configmaps[0].namespace:
        Package {"deployment": {"literal": "", "url": "file:///a.zip"}} => spec.deployment.url: must be an http
        Package {"deployment": {"literal": "", "url": "archive://a"}} => spec.deployment.url: names an ArchiveUploadSpec
        Package {"deployment": {"oci": {"image": "a"}}} => spec.deployment.oci:
        Package {"deployment": {"checksum": {"type": "md5"}}} => spec.deployment.checksum.type:
        Function {"InvokeStrategy": {"ExecutionStrategy": {"ExecutorType": "pods"}}} => spec.InvokeStrategy.ExecutionStrategy.ExecutorType:
        Function {"InvokeStrategy": {"ExecutionStrategy": {"ExecutorType": "newdeploy"}}} => spec.InvokeStrategy.ExecutionStrategy.MaxScale: must be 1 or more
        Function {"InvokeStrategy": {"ExecutionStrategy": {"ExecutorType": "newdeploy", "MinScale": 2, "MaxScale": 1}}} => spec.InvokeStrategy.ExecutionStrategy.MaxScale: must not be less
        Function {"InvokeStrategy": {"ExecutionStrategy": {"ExecutorType": "newdeploy", "MaxScale": 1, "TargetCPUPercent": 101}}} => spec.InvokeStrategy.ExecutionStrategy.TargetCPUPercent:
        Function {"environment": {"name": ""}} => spec.environment.name: is required
        Function {"secrets": [{"name": "a", "namespace": "other"}]} => spec.secrets[0].namespace:
        Function {"secrets": [{"name": "a", "mountPath": "/etc/ssl"}]} => spec.secrets[0].mountPath:
        Function {"secrets": [{"name": "a", "mountPath": "/secretsx/a"}]} => spec.secrets[0].mountPath:
        Function {"configmaps": [{"name": "a", "mountPath": "a/../../etc"}]} => spec.configmaps[0].mountPath:
        Function {"env": [{"name": "PORT", "value": 80}]} => spec.env[0].value: must be a string, not 80; put it in quotes
        Function {"streaming": {"protocol": "grpc"}} => spec.streaming.protocol: must be auto
        Function {"streaming": {"idleTimeoutSeconds": -1}} => spec.streaming.idleTimeoutSeconds: must be a whole number
        Function {"streaming": {"idleTimeoutSeconds": 9, "maxDurationSeconds": 8}} => spec.streaming.maxDurationSeconds: must be at least
        Function {"env": [{"name": "A=B"}]} => spec.env[0].name:
        Function {"env": [{"name": "A", "valueFrom": {}}]} => spec.env[0].valueFrom: needs exactly one
        Function {"env": [{"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}]} => spec.env[0].valueFrom.fieldRef.fieldPath:
        Function {"envFrom": [{"prefix": "A"}]} => spec.envFrom[0]: needs exactly one
        HTTPTrigger {"functionref": {"type": "function-weights"}} => spec.functionref.functionweights: needs at least one
        HTTPTrigger {"functionref": {"type": "function-weights", "functionweights": {"it": 1, "A": 1}}} => spec.functionref.functionweights.A:
        HTTPTrigger {"corsConfig": {"allowOrigins": ["*"], "allowCredentials": true}} => spec.corsConfig.allowOrigins[0]: cannot be
        HTTPTrigger {"corsConfig": {"allowOrigins": ["https://a.example/"]}} => spec.corsConfig.allowOrigins[0]: must be
        HTTPTrigger {"corsConfig": {"allowOrigins": ["a.example"]}} => spec.corsConfig.allowOrigins[0]: must be
        HTTPTrigger {"corsConfig": {"allowOrigins": ["https://*.example"]}} => spec.corsConfig.allowOrigins[0]: must be
        HTTPTrigger {"corsConfig": {"allowHeaders": ["a\r\nb: c"]}} => spec.corsConfig.allowHeaders[0]:
        HTTPTrigger {"corsConfig": {"maxAge": "600"}} => spec.corsConfig.maxAge: "600" is not a length of time
        CanaryConfig {"newfunction": "old"} => spec.newfunction: must differ
        CanaryConfig {"duration": "0s"} => spec.duration: must be at least
        CanaryConfig {"duration": "-1m"} => spec.duration: "-1m" is not a length of time
        CanaryConfig {"weightincrement": 101} => spec.weightincrement:
        CanaryConfig {"failureType": "latency"} => spec.failureType:
        HTTPTrigger {"methods": ["GET", "get"]} => spec.methods[1]: must be one of
        HTTPTrigger {"host": "a.example:80"} => spec.host:
        HTTPTrigger {"relativeurl": ""} => spec.relativeurl: is required
        HTTPTrigger {"relativeurl": "a"} => spec.relativeurl: must start with "/"
        HTTPTrigger {"relativeurl": "/a/../b"} => spec.relativeurl: must not
        HTTPTrigger {"relativeurl": "/{id:(}"} => spec.relativeurl: has an invalid regular expression
        HTTPTrigger {"relativeurl": "/router-healthz"} => spec.relativeurl: /router-healthz belongs to the router
        HTTPTrigger {"prefix": "/fission-function/a"} => spec.prefix: /fission-function/a belongs to the router
        HTTPTrigger {"ingressconfig": {"annotations": {"nginx.example/auth-type": "basic"}}} => spec.ingressconfig.annotations[nginx.example/auth-type]:
    "#;
    check_table(table, |findings| [findings.errors, findings.unknown_fields]);
}

#[test]
fn what_has_no_effect_or_another_one_is_named() {
    let table = r#"
        Environment {"runtime": {"image": "fission/python-env-2.7"}} => spec.runtime.image: its functions cannot run: fission/python-env-2.7 is Python 2
        Environment {"version": 2, "poolsize": 5} => spec.poolsize: counts as 3
        Environment {"poolsize": 1e30} => spec.poolsize: counts as 256
        Environment {"TerminationGracePeriod": 360} => spec.terminationGracePeriod:
        Environment {"builder": {"image": "example/builder"}} => spec.builder.image: is not pulled
        Environment {"allowedFunctionsPerContainer": "infinite"} => spec.allowedFunctionsPerContainer:
        Environment {"runtime": {"loadendpointport": 8888}} => spec.runtime.loadendpointport:
        Environment {"runtime": {"podspec": {"nodeSelector": {"a": "b"}}}} => spec.runtime.podspec.nodeSelector:
        Environment {"resources": {"limits": {"example.com/gpu": 1}}} => spec.resources.limits.example.com/gpu:
        Package {"buildcmd": "make"} => spec.buildcmd: has no effect
        Package {"source": {"literal": "aGk="}, "buildcmd": "a && b"} => spec.buildcmd: is split at spaces
        Function {"streaming": {"maxDurationSeconds": 1e9}} => spec.streaming.maxDurationSeconds: counts as
        Function {"onceOnly": true, "requestsPerPod": 2} => spec.requestsPerPod:
        Function {"InvokeStrategy": {"ExecutionStrategy": {"MaxScale": 1}}} => spec.InvokeStrategy.ExecutionStrategy.MaxScale:
        Function {"InvokeStrategy": {"ExecutionStrategy": {"SpecializationTimeout": 5}}} => spec.InvokeStrategy.ExecutionStrategy.SpecializationTimeout: applies
        Function {"podspec": {"nodeName": "a"}} => spec.podspec: has no effect, as in Fission
        Function {"concurrency": 5, "InvokeStrategy": {"ExecutionStrategy": {"ExecutorType": "newdeploy", "MaxScale": 1}}} => spec.concurrency:
        Function {"InvokeStrategy": {"ExecutionStrategy": {"ExecutorType": "newdeploy", "MaxScale": 2, "hpaMetrics": [{"type": "Object", "object": {}}]}}} => spec.InvokeStrategy.ExecutionStrategy.hpaMetrics[0]:
        Environment {"runtime": {"podspec": {"securityContext": {"runAsUser": 0}}}} => spec.runtime.podspec.securityContext.runAsUser:
        Environment {"runtime": {"podspec": {"volumes": [{"name": "a", "configMap": {"name": "c", "defaultMode": 493}}]}}} => spec.runtime.podspec.volumes[0]: has a mode
        HTTPTrigger {"relativeurl": "/a/:id"} => spec.relativeurl: matches ":"
        HTTPTrigger {"methods": []} => spec.methods: is empty
        HTTPTrigger {"prefix": "/a"} => spec.relativeurl: has no effect
        HTTPTrigger {"createingress": true} => spec.createingress:
        HTTPTrigger {"ingressconfig": {"host": "a.example"}} => spec.ingressconfig.host:
    "#;
    check_table(table, |findings| [findings.warnings, findings.errors]);
}

#[test]
fn noise_is_accepted_in_silence_and_stored_as_sent() {
    let execution =
        json!({"ExecutorType": "poolmgr", "MinScale": 0, "MaxScale": 0, "SpecializationTimeout": 120});
    let ingress = json!({"annotations": null, "host": "*", "path": "/it", "tls": ""});
    for (kind, changes) in [
        ("Environment", json!({"builder": {"image": ""}, "imagepullsecret": "", "resources": {}})),
        (
            "Environment",
            json!({"runtime": {"container": {"name": "", "resources": {}}, "podspec": {"containers": null}}}),
        ),
        ("Package", json!({"source": {"checksum": {}}, "environment": {"namespace": ""}})),
        (
            "Function",
            json!({"secrets": null, "configmaps": [{"name": "a"}], "InvokeStrategy": {"ExecutionStrategy": execution}}),
        ),
        (
            "HTTPTrigger",
            json!({"method": "", "prefix": "", "host": "", "createingress": false, "ingressconfig": ingress}),
        ),
        ("HTTPTrigger", json!({"relativeurl": "/", "functionref": {"functionweights": null}})),
        ("HTTPTrigger", json!({"relativeurl": "", "prefix": "/"})),
    ] {
        let mut sent = object(kind, changes);
        sent["status"] = json!({"buildstatus": "pending"});
        let mut stored = sent.clone();
        assert_eq!(judge(&mut stored, None), Findings::default(), "{sent}");
        assert_eq!(stored, sent);
    }
}

#[test]
fn letter_case_is_corrected_and_unknown_fields_are_removed_with_a_hint() {
    let mut sent = object(
        "Function",
        json!({"idleTimeout": 5, "concurency": 2, "zzz": 1, "package": {"functionname": "f"}}),
    );
    let unknown: Vec<_> = judge(&mut sent, None).unknown_fields.iter().map(ToString::to_string).collect();
    assert_eq!(
        unknown,
        ["spec.concurency: unknown field; did you mean \"concurrency\"?", "spec.zzz: unknown field"]
    );
    assert_eq!(sent, object("Function", json!({"idletimeout": 5, "package": {"functionName": "f"}})));
}

#[test]
fn a_field_at_too_high_a_level_is_told_its_place() {
    let unknown = judge(&mut object("Function", json!({"minScale": 1})), None).unknown_fields;
    assert_eq!(
        unknown[0].message,
        "unknown field; it belongs at spec.InvokeStrategy.ExecutionStrategy.MinScale"
    );
}

#[test]
fn a_value_of_any_type_in_any_place_is_judged() {
    for kind in &KINDS {
        for junk in [json!(null), json!(7), json!("?"), json!([null]), json!({"": {}})] {
            let valid = object(kind.kind, json!({}));
            let keys = valid["spec"].as_object().unwrap().keys().map(|key| format!("/spec/{key}"));
            for pointer in keys.chain(["".to_owned(), "/spec".to_owned()]) {
                let mut broken = valid.clone();
                *broken.pointer_mut(&pointer).unwrap() = junk.clone();
                assert_ne!(
                    crate::admit(kind, &mut broken, None, LANGUAGES, MACHINE),
                    Findings::default(),
                    "{broken}"
                );
            }
        }
    }
}

#[test]
fn a_volume_may_go_anywhere_but_over_what_the_sandbox_provides() {
    let is_accepted = |volume: &str, path: &str| {
        let volumes =
            json!([{"name": "scratch", "emptyDir": {}}, {"name": "files", "secret": {"secretName": "s"}}]);
        let container = json!({"volumeMounts": [{"name": volume, "mountPath": path}]});
        let runtime = json!({"container": container, "podspec": {"volumes": volumes}});
        judge(&mut object("Environment", json!({"runtime": runtime})), None).errors.is_empty()
    };
    for path in ["/data", "/etc/app/", "/opt/app", "/secrets/a", "/tmp/a", "/usrx"] {
        assert!(is_accepted("files", path), "{path}");
    }
    for path in ["", "/", "data", "/a/../usr", "//usr/./lib", "/etc", "/opt", "/proc/1", "/userfunc", "/tmp"]
    {
        assert!(!is_accepted("files", path), "{path}");
    }
    assert!(is_accepted("scratch", "/tmp") && is_accepted("scratch", "/dev/shm"));
}

#[test]
fn an_environment_keeps_its_version() {
    let old = object("Environment", json!({"version": 2}));
    assert_eq!(judge(&mut object("Environment", json!({})), Some(&old)).errors[0].field, "spec.version");
}

#[test]
fn only_official_images_select_a_worker_unless_the_annotation_does() {
    for (image, expected) in [
        ("fission/python-env", Some(("python", None))),
        ("fission/python-env-3.9:1.30", Some(("python", Some("3.9")))),
        ("ghcr.io/fission/node-env-22@sha256:00", Some(("node", Some("22")))),
        ("mirror.example:5000/fission/node-env-debian:latest", Some(("node", None))),
        ("fission/python-env-2.7", None),
        ("fission/python-env-custom", None),
        ("fission/python-envy", None),
        ("fission/python-fastapi-env", None),
        ("me/python-env", None),
    ] {
        let runtime = language_of_image(image, LANGUAGES);
        assert_eq!(
            runtime.as_ref().map(|it| (it.language.as_str(), it.version.as_deref())),
            expected,
            "{image}"
        );
        let mut environment = object("Environment", json!({"runtime": {"image": image}}));
        environment["metadata"]["annotations"] = json!({RUNTIME_ANNOTATION: "python"});
        assert_eq!(
            read_environment(&mut environment, LANGUAGES, MACHINE)
                .unwrap()
                .runtime(LANGUAGES)
                .unwrap()
                .language,
            "python"
        );
        environment["metadata"]["annotations"] = json!({RUNTIME_ANNOTATION: "go"});
        assert_eq!(judge(&mut environment, None).errors[0].field, "metadata.annotations[hearth/runtime]");
    }
}
