"""The real kubectl's commands that write."""

import base64
import json
import subprocess

import pytest
from harness import PATIENCE, manifests, wait_until, web, write_files

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
HOLD = "example.com/hold"
RELEASE = ["--type=merge", '--patch={"metadata": {"finalizers": null}}']


@pytest.fixture
def kubectl(kubectl, name):
    """In a namespace of the test's own."""
    kubectl("create", "namespace", name)
    yield kubectl.within(name)
    kubectl("delete", "namespace", name, "--wait=false", "--ignore-not-found")


def apply(kubectl, manifest: dict, *flags: str, check: bool = True) -> subprocess.CompletedProcess:
    return kubectl("apply", "--filename=-", *flags, stdin=json.dumps(manifest), check=check)


def apply_as(kubectl, manager: str, manifest: dict, *flags: str, check: bool = True):
    return apply(kubectl, manifest, "--server-side", f"--field-manager={manager}", *flags, check=check)


def function(**spec) -> dict:
    return manifests.function("f", "absent", **spec)


def listing(*objects: dict) -> dict:
    return {"apiVersion": "v1", "kind": "List", "items": objects}


def with_metadata(manifest: dict, **fields) -> dict:
    return manifest | {"metadata": manifest["metadata"] | fields}


def managers(kubectl, subject: str) -> dict[str, str]:
    records = kubectl.get(subject, "--show-managed-fields")["metadata"]["managedFields"]
    return {record["manager"]: record["operation"] for record in records}


def names(kubectl, kind: str) -> list[str]:
    return [item["metadata"]["name"] for item in kubectl.get(kind)["items"]]


@pytest.mark.parametrize("flags", [[], ["--server-side"]], ids=["client-side", "server-side"])
def test_an_applied_list_serves_once_the_wait_is_over_and_so_does_its_next_version(
    kubectl, server, name, flags
):
    for word in "first", "second":
        code = f"def main():\n    return '{word}'\n"
        objects = [
            manifests.environment(name, "python"),
            manifests.package(word, name, code),
            manifests.function(name, name, word),
            manifests.trigger(name),
        ]
        assert apply(kubectl, listing(*objects), *flags).stderr == ""
        kubectl(
            "wait", "--for=condition=Ready", f"--timeout={PATIENCE}s", f"fn/{name}", f"httptrigger/{name}"
        )
        assert web.get(f"{server.gateway}/{name}").text == word


def test_client_side_apply_removes_what_left_the_file_and_keeps_what_others_added(kubectl):
    def both(data: dict, **spec) -> dict:
        return listing(manifests.config_map("c", **data), function(**spec))

    assert apply(kubectl, both({"a": "1", "b": "2"}, concurrency=5)).stdout.count(" created") == 2
    kubectl("label", "cm/c", "fn/f", "team=theirs")
    assert apply(kubectl, both({"a": "3"}, functionTimeout=9)).stdout.count(" configured") == 2
    assert apply(kubectl, both({"a": "3"}, functionTimeout=9)).stdout.count(" unchanged") == 2
    config, applied = kubectl.get("cm/c", "fn/f")["items"]
    assert (config["data"], applied["spec"]) == ({"a": "3"}, function(functionTimeout=9)["spec"])
    assert config["metadata"]["labels"] == applied["metadata"]["labels"] == {"team": "theirs"}


@pytest.mark.parametrize("flags", [[], ["--server-side"]], ids=["client-side", "server-side"])
def test_a_misspelt_field_stops_an_apply_and_is_named(kubectl, flags):
    refused = apply(kubectl, function(concurency=5), *flags, check=False)
    assert refused.returncode == 1
    assert 'unknown field "spec.concurency": did you mean "concurrency"?' in refused.stderr
    assert names(kubectl, "functions") == []
    assert "spec.concurency" in apply(kubectl, function(concurency=5), "--validate=warn", *flags).stderr
    assert "concurency" not in json.dumps(kubectl.get("fn/f")["spec"])


def test_managers_share_a_function_until_they_disagree(kubectl):
    apply_as(kubectl, "app", function(concurrency=5, secrets=[{"name": "app"}]))
    apply_as(kubectl, "platform", function() | {"spec": {"secrets": [{"name": "platform"}]}})
    tuned = function() | {"spec": {"secrets": [{"name": "platform"}], "concurrency": 9}}
    refused = apply_as(kubectl, "platform", tuned, check=False)
    assert 'Apply failed with 1 conflict: conflict with "app": .spec.concurrency' in refused.stderr
    apply_as(kubectl, "platform", tuned, "--force-conflicts")
    apply_as(kubectl, "app", function())
    assert kubectl.get("fn/f")["spec"] == function(concurrency=9, secrets=[{"name": "platform"}])["spec"]
    expected = {"app": "Apply", "platform": "Apply", "hearth-control": "Update"}
    wait_until(lambda: managers(kubectl, "fn/f") == expected)


def test_a_field_in_another_letter_case_is_the_same_field_to_every_manager(kubectl):
    apply_as(kubectl, "app", function(functiontimeout=5))
    assert (
        ".spec.functionTimeout" in apply_as(kubectl, "other", function(FunctionTimeout=6), check=False).stderr
    )
    apply_as(kubectl, "app", function())
    assert kubectl.get("fn/f")["spec"] == function()["spec"]


def test_repeating_a_server_side_apply_or_trying_one_changes_nothing(kubectl):
    secret = manifests.secret("s", password="first")
    apply(kubectl, secret, "--server-side")
    before = kubectl.get("secret/s", "--show-managed-fields")
    apply(kubectl, secret, "--server-side")
    apply(kubectl, manifests.secret("s", password="second"), "--server-side", "--dry-run=server")
    assert kubectl.get("secret/s", "--show-managed-fields") == before


def test_an_object_moves_from_client_side_to_server_side_apply_and_back(kubectl):
    apply(kubectl, manifests.config_map("c", changed="1", dropped="1", later="1"))
    assert apply(kubectl, manifests.config_map("c", changed="2", later="1"), "--server-side").stderr == ""
    moved = kubectl.get("cm/c")
    assert moved["data"] == json.loads(moved["metadata"]["annotations"][LAST_APPLIED])["data"]
    assert moved["data"] == {"changed": "2", "later": "1"}
    assert managers(kubectl, "cm/c") == {"kubectl": "Apply", "kubectl-last-applied": "Apply"}
    apply(kubectl, manifests.config_map("c", changed="3"))
    assert kubectl.get("cm/c")["data"] == {"changed": "3"}


def test_the_move_to_server_side_apply_does_not_undo_an_edit(kubectl):
    apply(kubectl, manifests.config_map("c", key="applied"))
    kubectl("patch", "cm/c", '--patch={"data": {"key": "edited"}}')
    refused = apply(kubectl, manifests.config_map("c", key="applied"), "--server-side", check=False)
    assert 'conflict with "kubectl-patch" using v1: .data.key' in refused.stderr


@pytest.mark.parametrize("flags", [[], ["--server-side"]], ids=["client-side", "server-side"])
def test_diff_shows_what_an_apply_would_change(kubectl, flags):
    def diff(**spec) -> subprocess.CompletedProcess:
        return kubectl("diff", "--filename=-", *flags, stdin=json.dumps(function(**spec)), check=False)

    apply(kubectl, function(concurrency=5), *flags)
    kubectl("wait", "--for=condition=Ready=False", f"--timeout={PATIENCE}s", "fn/f")
    same, changed = diff(concurrency=5), diff(concurrency=6)
    assert (same.returncode, same.stdout, changed.returncode) == (0, "", 1)
    assert "-  concurrency: 5\n+  concurrency: 6\n" in changed.stdout
    assert kubectl.get("fn/f")["spec"]["concurrency"] == 5


def test_each_type_of_patch(kubectl):
    apply(kubectl, listing(function(), with_metadata(manifests.config_map("c", a="1"), finalizers=[HOLD])))
    kubectl("patch", "fn/f", "--type=merge", '--patch={"spec": {"concurrency": 2}}')
    kubectl(
        "patch",
        "fn/f",
        "--type=json",
        '--patch=[{"op": "move", "from": "/spec/concurrency", "path": "/spec/retainPods"}]',
    )
    assert kubectl.get("fn/f")["spec"] == function(retainPods=2)["spec"]
    assert "--type merge" in kubectl("patch", "fn/f", "--patch={}", check=False).stderr

    kubectl("patch", "cm/c", '--patch={"metadata": {"finalizers": ["example.com/new"]}, "data": {"a": null}}')
    patched = kubectl.get("cm/c")
    assert (patched["metadata"]["finalizers"], patched.get("data")) == (["example.com/new", HOLD], None)
    kubectl("patch", "cm/c", *RELEASE)


def test_edit_label_and_annotate(kubectl):
    apply(kubectl, listing(function(concurrency=111), manifests.config_map("c", key="111")))
    for subject in "fn/f", "cm/c":
        kubectl("edit", subject, env={"KUBE_EDITOR": "sed -i /[ky]:.*111/s/111/222/"})
    kubectl("label", "fn/f", "cm/c", "a=1", "b=2")
    kubectl("label", "fn/f", "cm/c", "a-")
    kubectl("annotate", "fn/f", "cm/c", "note=two words")
    edited, config = kubectl.get("fn/f", "cm/c")["items"]
    assert (edited["spec"]["concurrency"], config["data"]) == (222, {"key": "222"})
    for metadata in edited["metadata"], config["metadata"]:
        assert (metadata["labels"], metadata["annotations"]["note"]) == ({"b": "2"}, "two words")


def test_replace_takes_a_manifest_and_refuses_a_stale_export(kubectl):
    apply(kubectl, function(concurrency=5))
    kubectl("wait", "--for=condition=Ready=False", f"--timeout={PATIENCE}s", "fn/f")
    export = kubectl.get("fn/f")
    kubectl("replace", "--filename=-", stdin=json.dumps(function(retainPods=1)))
    assert kubectl.get("fn/f")["spec"] == function(retainPods=1)["spec"]
    assert "(Conflict)" in kubectl("replace", "--filename=-", stdin=json.dumps(export), check=False).stderr
    kubectl("replace", "--force", "--filename=-", stdin=json.dumps(function()))
    assert kubectl.get("fn/f")["metadata"]["uid"] != export["metadata"]["uid"]


def test_create_secret_and_configmap_keep_every_byte(kubectl, tmp_path):
    binary = bytes(range(256))
    write_files(tmp_path, {"binary": binary, "text": "héllo\n"})
    sources = ["--from-literal=empty=", f"--from-file={tmp_path}"]
    kubectl("create", "secret", "generic", "s", *sources)
    kubectl("create", "configmap", "c", *sources)
    kubectl("create", "secret", "docker-registry", "r", "--docker-username=u", "--docker-password=p")
    kubectl("create", "configmap", "tried", "--dry-run=server")
    secret, config, registry = kubectl.get("secret/s", "cm/c", "secret/r")["items"]
    decoded = {key: base64.b64decode(value) for key, value in secret["data"].items()}
    assert (secret["type"], decoded) == (
        "Opaque",
        {"binary": binary, "text": "héllo\n".encode(), "empty": b""},
    )
    assert config["data"] == {"text": "héllo\n", "empty": ""}
    assert base64.b64decode(config["binaryData"]["binary"]) == binary
    assert registry["type"] == "kubernetes.io/dockerconfigjson"
    assert names(kubectl, "configmaps") == ["c"]
    assert "already exists" in kubectl("create", "configmap", "c", check=False).stderr


def make_family(kubectl, **child_metadata) -> None:
    """A Function that owns a ConfigMap."""
    apply(kubectl, function())
    uid = kubectl.get("fn/f")["metadata"]["uid"]
    owner = {
        "apiVersion": "fission.io/v1",
        "kind": "Function",
        "name": "f",
        "uid": uid,
        "blockOwnerDeletion": True,
    }
    apply(kubectl, with_metadata(manifests.config_map("child"), ownerReferences=[owner], **child_metadata))


def test_a_background_deletion_takes_the_dependants(kubectl):
    make_family(kubectl)
    kubectl("delete", "fn/f")
    kubectl("wait", "--for=delete", f"--timeout={PATIENCE}s", "cm/child")
    assert names(kubectl, "functions,configmaps") == []


def test_an_orphaning_deletion_leaves_them(kubectl):
    make_family(kubectl)
    kubectl("delete", "fn/f", "--cascade=orphan")
    assert names(kubectl, "functions") == []
    assert "ownerReferences" not in kubectl.get("cm/child")["metadata"]


def test_a_foreground_deletion_waits_for_a_dependants_finalizer(kubectl):
    make_family(kubectl, finalizers=[HOLD])
    command = kubectl.command("delete", "fn/f", "--cascade=foreground")
    with subprocess.Popen(command, env=kubectl.env, stdout=subprocess.DEVNULL) as deletion:
        try:
            wait_until(lambda: "deletionTimestamp" in kubectl.get("cm/child")["metadata"])
            assert kubectl.get("fn/f")["metadata"]["finalizers"] == ["foregroundDeletion"]
            assert deletion.poll() is None
            kubectl("patch", "cm/child", *RELEASE)
            assert deletion.wait(PATIENCE) == 0
        finally:
            deletion.kill()
    assert names(kubectl, "functions,configmaps") == []


def test_a_namespace_goes_after_its_contents(kubectl, name):
    apply(kubectl, listing(function(), with_metadata(manifests.secret("held"), finalizers=[HOLD])))
    kubectl("delete", "namespace", name, "--wait=false")
    assert kubectl.get("namespace", name)["status"]["phase"] == "Terminating"
    assert "being terminated" in kubectl("create", "configmap", "late", check=False).stderr
    kubectl("patch", "secret/held", *RELEASE)
    kubectl("wait", "--for=delete", f"--timeout={PATIENCE}s", f"namespace/{name}")
    assert name not in names(kubectl, "namespaces")


def test_delete_by_selector_and_by_file(kubectl):
    chosen = with_metadata(manifests.config_map("chosen"), labels={"tier": "web"})
    apply(kubectl, listing(chosen, manifests.config_map("filed"), manifests.config_map("kept")))
    kubectl("delete", "configmaps", "--selector=tier=web")
    kubectl("delete", "--filename=-", stdin=json.dumps(manifests.config_map("filed")))
    kubectl("delete", "cm/kept", "--dry-run=server")
    assert names(kubectl, "configmaps") == ["kept"]


def test_a_replacement_that_missed_a_status_write_leaves_the_status_its_owner(kubectl):
    apply(kubectl, function())
    export = kubectl.get("fn/f", "--show-managed-fields")
    status = ["--subresource=status", "--type=merge", '--patch={"status": {"audited": true}}']
    kubectl("patch", "fn/f", "--field-manager=auditor", *status)
    kubectl("replace", "--filename=-", stdin=json.dumps(export | {"spec": function(retainPods=1)["spec"]}))
    assert "auditor" in managers(kubectl, "fn/f")
