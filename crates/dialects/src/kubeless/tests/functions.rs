use hearth_model::Digest;

use super::*;

fn read(mut object: Value) -> Function {
    read_function(&mut object, &Settings::default(), LANGUAGES).unwrap()
}

#[test]
fn what_could_never_run_is_refused() {
    let table = r#"
        Function null => spec: is required; its fields are runtime, handler, function,
        Function {"runtime": "cobol85"} => spec.runtime: "cobol85" is not a runtime; use one of ballerina0.981.0,
        Function {"runtime": "nodejs"} => spec.runtime: "nodejs" is not a runtime
        Function {"runtime": "nodejs13"} => spec.runtime: "nodejs13" is not a runtime
        Function {"runtime": "python2.7"} => spec.runtime: python2.7 is Python 2
        Function {"runtime": "", "deployment": {"spec": {"template": {"spec": {"containers": [{"image": ""}]}}}}} => spec.runtime: is required unless spec.deployment
        Function {"function": " ", "deployment": {"spec": {"template": {"spec": {"containers": [{"image": ""}]}}}}} => spec.function: is required
        Function {"deployment": {"spec": {"template": {"spec": {"containers": [{"image": " "}]}}}}} => spec.deployment.spec.template.spec.containers[0].image:
        Function {"runtime": "go1.14", "deployment": {"spec": {"template": {"spec": {"containers": [{}, {"name": "side"}]}}}}} => spec.deployment.spec.template.spec.containers[1].image:
        Function {"handler": ""} => spec.handler: is required
        Function {"handler": "nodot"} => spec.handler: "nodot" is not a handler
        Function {"handler": "a.b.c"} => spec.handler:
        Function {"handler": "main."} => spec.handler:
        Function {"handler": "../main.handle"} => spec.handler:
        Function {"handler": "/main.handle"} => spec.handler:
        Function {"checksum": "md5:abc"} => spec.checksum: must be "sha256:" and 64
        Function {"checksum": "sha256:0000000000000000000000000000000000000000000000000000000000000000"} => spec.checksum: does not match
        Function {"function-content-type": "zip"} => spec.function-content-type: must be text, base64 or url
        Function {"function-content-type": "text+zip"} => spec.function-content-type: an archive cannot be text
        Function {"function-content-type": "base64", "function": "!"} => spec.function: must be base64
        Function {"function-content-type": "url", "function": "file:///main.py"} => spec.function: must be an http
        Function {"timeout": "3m"} => spec.timeout: must be whole seconds
        Function {"timeout": "0"} => spec.timeout: must be whole seconds
    "#;
    check_table(table, |findings| findings.errors);
}

#[test]
fn what_has_no_effect_is_named_in_a_warning() {
    let table = r#"
        Function {"type": "HTTP"} => spec.type: has no effect
        Function {"ingress-enabled": true} => spec.ingress-enabled: unknown field
        Function {"timeout": 30} => spec.timeout: counts as the string "30"
        Function {"function-content-type": "text+gzp"} => spec.function-content-type: "gzp" has no effect
        Function {"function": "aGk=", "function-content-type": "base64+zip+deps", "deps": "a"} => spec.deps: has no effect
    "#;
    check_table(table, |findings| [findings.errors, findings.unknown_fields, findings.warnings].concat());
}

#[test]
fn a_dump_of_kubeless_s_client_is_accepted_as_it_is() {
    let empty = json!({"creationTimestamp": null});
    let container = json!({"name": "", "resources": {}});
    let template = json!({"metadata": empty, "spec": {"containers": [container]}});
    let scaling = json!({"maxReplicas": 0, "scaleTargetRef": {"kind": "", "name": ""}});
    let port = json!({"name": "http-function-port", "port": 8080, "protocol": "TCP", "targetPort": 8080});
    let changes = json!({
        "deployment": {
            "metadata": empty, "spec": {"selector": null, "strategy": {}, "template": template}, "status": {},
        },
        "horizontalPodAutoscaler": {"metadata": empty, "spec": scaling, "status": {"conditions": null}},
        "service": {"ports": [port], "selector": {"created-by": "kubeless", "function": "it"}, "type": "ClusterIP"},
    });
    let sent = object("Function", changes);
    for place in places() {
        let mut stored = sent.clone();
        assert_eq!(judge(&mut stored, &place), Findings::default());
        assert_eq!(stored, sent);
    }
}

#[test]
fn python_2_runs_on_python_3_only_if_that_is_asked_for() {
    let mut old = object("Function", json!({"runtime": "python2.7"}));
    old["metadata"]["annotations"] = json!({"hearth/runtime": "python"});
    assert_eq!(read(old).setup.worker().unwrap().language, "python-kubeless");
}

#[test]
fn a_catalogue_name_is_an_alias_whose_dependencies_are_in_the_archive() {
    let of = |runtime| {
        let changes = json!({"runtime": runtime, "function": "aGk=", "function-content-type": "base64+zip"});
        read(object("Function", changes))
    };
    let (alias, proper) = (of("node14"), of("nodejs14"));
    assert_eq!(alias.setup, proper.setup);
    let dependencies = [alias, proper].map(|it| it.source.unwrap().dependencies);
    assert_eq!(dependencies, [Dependencies::InArchive, Dependencies::None]);
}

#[test]
fn the_words_of_a_content_type_come_in_any_order() {
    let checksum = format!("sha256:{}", Digest::of(b"hi"));
    let of = |content_type| {
        let changes =
            json!({"function": "aGk=", "function-content-type": content_type, "checksum": checksum});
        read(object("Function", changes)).source.unwrap()
    };
    assert_eq!(of("base64+zip+deps"), of("deps,zip/base64"));
    assert_eq!(of("compressedtar base64").form, Form::Tar);
    assert_eq!(of("base64").form, Form::File("main.py".into()));
}

#[test]
fn a_compiled_worker_s_result_is_not_put_into_kubeless_s_image() {
    const GO: Language = Language {
        runtime_ids: &[RuntimeId { id: "go", versions: &[], convention: None }],
        is_compiled: true,
        ..Language::bare("go-kubeless", Convention::Kubeless)
    };
    let settings = Settings { enable_build_step: true, ..Settings::default() };
    let base = |annotations| {
        let mut function = object("Function", json!({"runtime": "go1.14"}));
        function["metadata"]["annotations"] = annotations;
        read_function(&mut function, &settings, &[GO]).unwrap().export.unwrap().base
    };
    assert!(base(json!({})).unwrap_err().message.contains("`hearth/runtime: image`"));
    assert!(base(json!({"hearth/runtime": "image"})).is_ok());
}

#[test]
fn a_stored_version_reads_back_equal() {
    for (place, runtime) in places().iter().flat_map(|place| [(place, "nodejs14"), (place, "go1.14")]) {
        let mut object = object("Function", json!({"runtime": runtime}));
        let setup = read_function(&mut object, &Settings::at(place, None), LANGUAGES).unwrap().setup;
        let version = Version { setup, artifact: Some(Digest::of(b"hi")), images: Default::default() };
        assert_eq!(serde_json::from_value::<Version>(json!(version)).unwrap(), version);
    }
}
