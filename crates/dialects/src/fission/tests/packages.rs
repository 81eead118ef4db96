use hearth_model::{Build, Digest, ObjectRef};
use jiff::Timestamp;

use super::*;
use crate::fission::package_status::{self as says, Notes, Request, Standing};
use crate::kubernetes::{CONFIG_MAPS, Config, Configs, SECRETS};
use crate::status::{Reason, Status, Verdict};

const FOREIGN: &str = "http://storagesvc.fission/v1/archive?id=%2Ffission%2Ffission-functions%2F1";

fn source_package(changes: Value) -> Value {
    let mut package = object("Package", json!({"deployment": null, "source": {"literal": "aGk="}}));
    overlay(&mut package["spec"], changes);
    package
}

fn built(mut package: Value, ready: Verdict) -> Value {
    package["spec"]["deployment"] =
        deployment_patch(Digest::of(b"result"), Digest::of(b"key"))["spec"]["deployment"].take();
    let standing = Standing { ready, needs_build: true, log: None, notes: Notes::default() };
    let now = Timestamp::from_second(60).unwrap();
    let stored = Status::default();
    package["status"] = json!(standing.report(&stored, Vec::new(), now).update(&stored, 2, now));
    package
}

fn lower(package: Value, environment: Value) -> Result<Build, Verdict> {
    let name = |resource| ObjectRef::new(resource, "default", "it");
    let config = |resource, value| (name(resource), Config::of(resource, &json!({"data": {"k": value}})));
    let configs = Configs::from([config(CONFIG_MAPS, "plain"), config(SECRETS, "aHVudGVyMg==")]);
    let environment = read_environment(&mut object("Environment", environment), LANGUAGES, MACHINE).unwrap();
    let package = read_package(&mut source_package(package)).unwrap();
    package.build(&name(PACKAGES), Digest::of(b"hi"), &environment, &Default::default(), &configs, LANGUAGES)
}

fn builder(changes: Value) -> Value {
    let mut spec = json!({"builder": {"image": "fission/python-builder"}});
    overlay(&mut spec["builder"], changes);
    spec
}

#[test]
fn an_archive_is_a_literal_an_upload_or_somewhere_else() {
    let digest = Digest::of(b"hi");
    let read = |url: &str, sum: &str| {
        let changes = json!({"deployment": {"literal": "", "url": url, "checksum": {"sum": sum}}});
        read_package(&mut object("Package", changes)).map(|package| package.deployment.unwrap())
    };
    let url = archive_url(digest);
    assert_eq!(read(&url, &digest.to_string()), Ok(Archive::Stored(digest)));
    assert_eq!(read(&url.replace(".fission", ".ops.svc.cluster.local"), ""), Ok(Archive::Stored(digest)));
    assert!(matches!(read(&url.replace(".fission", ".example.com"), ""), Ok(Archive::Remote { .. })));
    assert!(read(&url, &Digest::of(b"").to_string()).unwrap_err().message.contains("does not match"));
    assert!(read(FOREIGN, "").unwrap_err().message.contains("another Fission"));

    let literal =
        |text: String| read_package(&mut object("Package", json!({"deployment": {"literal": text}})));
    assert_eq!(literal("aG\nk=\n".into()).unwrap().deployment, Some(Archive::Literal(digest)));
    assert!(literal("AAAA".repeat(MAX_LITERAL_BYTES / 3 + 1)).unwrap_err().message.contains("the limit is"));
}

#[test]
fn an_export_from_fission_is_built_from_its_source() {
    let package = read_package(&mut source_package(json!({"deployment": {"url": FOREIGN}}))).unwrap();
    assert_eq!((package.source.is_some(), package.deployment), (true, None));
}

#[test]
fn a_manifest_leaves_the_built_deployment_in_place() {
    let mut old = built(source_package(json!({})), says::built());
    let mut sent = source_package(json!({"deployment": {"checksum": {}}}));
    assert_eq!(judge(&mut sent, Some(&old)), Findings::default());
    assert_eq!(sent["spec"], old["spec"]);
    assert_eq!(read_package(&mut old).unwrap().built_by, Some(Digest::of(b"key")));
}

#[test]
fn a_write_asks_for_a_build_only_if_it_changes_one_or_says_so_anew() {
    let succeeded = built(source_package(json!({})), says::built());
    let failed = built(source_package(json!({})), says::build_failed("why", ""));
    let given = source_package(json!({"deployment": {"literal": "eA=="}}));
    let pending = |minute| json!({"buildstatus": "pending", "lastUpdateTimestamp": format!("1970-01-01T00:0{minute}:00Z")});
    for (old, changes, sent, expected) in [
        (&succeeded, json!({}), json!(null), None),
        (&succeeded, json!({}), pending(0), None),
        (&succeeded, json!({}), pending(2), Some("pending")),
        (&failed, json!({}), pending(0), Some("pending")),
        (&succeeded, json!({"source": {"literal": "eQ=="}}), json!(null), Some("pending")),
        (&succeeded, json!({"buildcmd": "./other.sh"}), json!(null), Some("pending")),
        (&succeeded, json!({"deployment": {"literal": "eQ==", "checksum": null}}), json!(null), Some("none")),
        (&given, json!({"source": {"literal": "eQ=="}}), json!(null), Some("pending")),
    ] {
        let mut new = old.clone();
        overlay(&mut new["spec"], changes.clone());
        let status = says::on_write(&new, &sent, Some(old));
        assert_eq!(status.as_ref().and_then(|it| it["buildstatus"].as_str()), expected, "{changes} {sent}");
    }
    assert_eq!(
        says::on_write(&source_package(json!({})), &json!(null), None).unwrap()["buildstatus"],
        "pending"
    );
    assert_eq!(says::on_write(&object("Package", json!({})), &pending(2), None), None);
}

#[test]
fn only_a_pending_that_a_client_wrote_is_a_request() {
    let request = |ready, generation| {
        let mut package = built(source_package(json!({})), ready);
        package["status"]["buildstatus"] = json!("pending");
        says::request(&Status::of(&package), generation)
    };
    assert_eq!(request(says::queued(), 2), None);
    assert_eq!(request(says::built(), 2), Some(Request::Rebuild));
    assert_eq!(request(says::build_failed("why", ""), 2), Some(Request::Retry));
    assert_eq!(request(says::built(), 3), Some(Request::Build));
}

#[test]
fn the_command_is_the_packages_then_the_builders_then_the_default() {
    for (buildcmd, command, expected) in [
        ("", "", &["build"][..]),
        ("", "/build  -v", &["build", "-v"]),
        (" ./build.sh a", "build", &["./build.sh", "a"]),
    ] {
        let build = lower(json!({"buildcmd": buildcmd}), builder(json!({"command": command}))).unwrap();
        assert_eq!(build.command, expected);
    }
}

#[test]
fn a_build_gets_the_builders_variables_and_the_packages_files() {
    let token = json!({"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "it", "key": "k"}}});
    let overlays = json!({"container": {"env": [{"name": "A", "value": "1"}]},
        "podspec": {"containers": [{"name": "builder", "env": [token]}]}});
    let build = lower(json!({"configmaps": [{"name": "it"}]}), builder(overlays)).unwrap();
    assert_eq!((build.env["A"].0.as_str(), build.env["TOKEN"].0.as_str()), ("1", "hunter2"));
    assert_eq!(
        (build.files[0].path.as_str(), build.secrets[0].0.as_str()),
        ("/configs/default/it/k", "hunter2")
    );
    assert_ne!(build.key("3.11"), build.key("3.12"));
    assert_ne!(build.key("3.11"), lower(json!({}), builder(json!({}))).unwrap().key("3.11"));
}

#[test]
fn a_build_that_cannot_start_says_why() {
    let reason = |package, environment| lower(package, environment).unwrap_err().reason;
    assert_eq!(reason(json!({}), json!({})), Reason::NoBuilder);
    assert_eq!(
        reason(json!({"configmaps": [{"name": "absent"}]}), builder(json!({}))),
        Reason::ReferenceMissing
    );
    let reads_secret = builder(json!({"container": {"envFrom": [{"secretRef": {"name": "it"}}]}}));
    assert_eq!(
        reason(json!({"environment": {"namespace": "other"}}), reads_secret),
        Reason::ReferenceForbidden
    );
}

#[test]
fn a_failure_quotes_the_end_of_the_log() {
    let log: String = (1..=100).map(|line| format!("{line}\n")).collect();
    let message = says::build_failed("why", &log).message;
    assert!(message.starts_with("the build failed: why\n71\n") && message.ends_with("\n100"), "{message}");
}
