"""`hearth apply`."""

import json

import pytest
from harness import manifests, web, write_files
from harness.kubernetes import CORE


def test_a_folder_is_applied_whatever_the_order_of_its_files(probe, tmp_path):
    files = {f"{number}/object.json": json.dumps(it) for number, it in enumerate(reversed(probe.objects()))}
    assert probe.server.run("apply", write_files(tmp_path, files)).stdout == f"{probe.url}\n"
    assert probe.get()["version"] == "first"


@pytest.mark.both_backends
def test_the_same_manifests_restart_nothing_and_a_changed_package_rolls_its_function(probe):
    instance = probe.apply().get()["instance"]
    assert probe.apply().get()["instance"] == instance
    assert probe.apply(idletimeout=500).get()["instance"] == instance
    [package] = (it for it in probe.objects(version="second") if it["kind"] == "Package")
    probe.server.apply(package)
    assert probe.get()["version"] == "second"


def test_a_field_removed_from_the_manifest_is_removed_from_the_object(probe):
    assert probe.apply(env=manifests.variables(A="1")).get("/env")["env"]["A"] == "1"
    assert "A" not in probe.apply().get("/env")["env"]


def test_one_mistake_applies_nothing_and_is_reported_with_its_place(server, name, tmp_path):
    text = f"""
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: {name}
        ---
        apiVersion: fission.io/v1
        kind: Environment
        metadata:
          name: {name}
        spec:
          version: 3
          poolsise: 2
          runtime:
            image: fission/python-env
    """
    result = server.run("apply", write_files(tmp_path, {"typo.yaml": text}), check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert all(words in result.stderr for words in ("typo.yaml:12", "poolsise", "poolsize")), result.stderr
    assert name not in server.kubernetes().names(f"{CORE}/configmaps")


def test_a_field_with_no_effect_is_warned_about(server, name):
    result = server.apply(manifests.environment(name, "python", poolsize=0, imagepullsecret="registry"))
    assert "imagepullsecret" in result.stderr
    assert result.stdout == ""


def test_a_missing_namespace_is_created_and_serves(server, name, language):
    code = {"python": "def main(): return 'hi'", "node": "module.exports = () => ({status: 200, body: 'hi'})"}
    result = server.apply(*manifests.routed_function(name, language, code[language]), namespace=name)
    assert web.get(result.stdout.strip()).text == "hi"
    server.kubernetes().call("DELETE", f"/api/v1/namespaces/{name}")
