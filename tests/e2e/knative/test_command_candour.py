"""The commands say what is wrong even where an object's `Ready`, or a write that succeeds, does not."""

import gzip
import json

import pytest
from harness import apps, images, knative, manifests, wait_until, web
from harness.kubernetes import CORE
from harness.registry import Registry, pull_secret
from harness.revisions import Subject, claim


def reading(name: str) -> dict:
    return knative.service(name, knative.container(envFrom=[{"secretRef": {"name": name}}]))


def test_a_ready_revision_that_cannot_start_is_not_called_serving(make_server):
    server, name = make_server(), "shop"
    deploy = ["deploy", "--image", apps.load(server), "--name", name]
    server.apply(manifests.secret(name, GREETING="fine"), reading(name))
    server.run(*deploy)
    subject = Subject(server, name)
    subject.revision = f"{name}-00002"
    assert (
        f"Service {name} reads Secret {name}" in server.apply(manifests.secret(name, GREETING="crash")).stderr
    )
    server.stop()
    server.start()
    wait_until(lambda: web.request(subject.url).status >= 500)
    wait_until(lambda: server.function(name)["reason"] == "CannotStart")
    assert subject.condition()["status"] == "True"
    for command in [["describe", name], deploy]:
        result = server.run(*command, check=False)
        assert "cannot go on like this" in result.stdout + result.stderr
    assert (result.returncode, result.stdout) == (1, "")
    assert "no (CannotStart)" in server.run("list").stdout
    server.apply(manifests.secret(name, GREETING="mended"))
    assert web.get(server.run(*deploy).stdout.strip()).text == "mended"


def test_a_revision_that_runs_on_previous_values_says_so(server, server_image, name):
    url = server.apply(manifests.secret(name, GREETING="fine"), reading(name)).stdout.strip()
    server.kubernetes().call("DELETE", f"{CORE}/secrets/{name}")
    cause = f"previous values: Secret default/{name} does not exist"
    wait_until(lambda: cause in server.function(name)["message"])
    assert "no (Outdated)" in next(it for it in server.run("list").stdout.splitlines() if name in it)
    assert cause in server.run("describe", name).stdout
    failed = server.apply(reading(name), check=False)
    assert (failed.returncode, failed.stdout, cause in failed.stderr) == (1, "", True)
    assert web.get(url).text == "fine"
    server.apply(manifests.secret(name, GREETING="fine"), reading(name))
    assert server.function(name)["ready"]


def test_a_claim_that_is_being_deleted_is_not_applied(server, server_image, name):
    container = knative.container(volumeMounts=[{"name": "d", "mountPath": "/data"}])
    volumes = [{"name": "d", "persistentVolumeClaim": {"claimName": name}}]
    service = knative.service(name, container, volumes=volumes)
    checked = server.run("check", "-", stdin=json.dumps(service))
    assert f"PersistentVolumeClaim {name} is not in the input" in checked.stdout + checked.stderr
    server.apply(claim(name), service)
    server.kubernetes().call("DELETE", f"{CORE}/persistentvolumeclaims/{name}")
    refused = server.apply(claim(name), service, check=False)
    assert refused.returncode == 1
    assert all(it in refused.stderr for it in ["is being deleted", "with its files", "copy out"])


def test_a_service_that_is_being_deleted_is_neither_applied_nor_deployed(server, server_image, name):
    service = knative.service(name)
    service["metadata"]["finalizers"] = ["example.com/hold"]
    server.apply(service)
    server.kubernetes().call("DELETE", f"{knative.SERVING}/services/{name}")
    deployed = server.run("deploy", "--image", server_image, "--name", name, check=False)
    for refused in [server.apply(service, check=False), deployed]:
        assert (refused.returncode, "finalizers are removed (example.com/hold)" in refused.stderr) == (
            1,
            True,
        )


def test_a_port_may_name_its_protocol(server, server_image, name):
    deploy = ["deploy", "--image", server_image, "--name", name, "--port"]
    assert web.get(server.run(*deploy, "h2c:3000").stdout.strip()).text == "hello"
    stored = server.kubernetes().call("GET", f"{knative.SERVING}/services/{name}")
    [port] = stored["spec"]["template"]["spec"]["containers"][0]["ports"]
    assert (port["name"], port["containerPort"]) == ("h2c", 3000)
    assert [server.run(*deploy, it, check=False).returncode for it in ["grpc:80", "h2c:", "0"]] == [2] * 3


@pytest.mark.parametrize("flags", [[], ["--image"]])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_an_image_archive_is_pointed_to_import(server, tmp_path, flags, pack):
    archive = tmp_path / "app.tar"
    archive.write_bytes(pack(images.tar_of({"oci-layout": b"{}"})))
    refused = server.run("deploy", *flags, archive, check=False)
    assert (refused.returncode, f"`hearth image import {archive}`" in refused.stderr) == (1, True)


def test_a_pull_secret_that_was_given_is_not_asked_for(server, name):
    with Registry("ada:secret") as registry:
        deploy = ["deploy", "--image", registry.publish(name, apps.image()), "--pull-secret", name]
        assert "create the pull secret" in server.run(*deploy, check=False).stderr
        server.apply(pull_secret(name, registry.address, "ada:wrong"))
        said = server.run(*deploy, check=False).stderr
        assert (f"the login in Secret {name}" in said, "--pull-secret" in said) == (True, False)


def test_a_container_function_is_shown_as_a_container(server, server_image, name):
    server.apply(manifests.container_function(name, {"image": server_image}))
    assert [name, "default", "container"] in [it.split()[:3] for it in server.run("list").stdout.splitlines()]
    assert ["Language:", "container"] in [
        it.split() for it in server.run("describe", name).stdout.splitlines()
    ]


def test_a_namespace_that_overrules_the_flag_is_explained(server, name):
    secret = manifests.secret(name, A="1")
    secret["metadata"]["namespace"] = "default"
    said = server.apply(secret, namespace="other").stderr
    assert "puts it in default; -n other is only for objects that name no namespace" in said


def test_the_help_names_both_platforms(server):
    summary = server.run("--help").stdout.splitlines()[0]
    assert ("Fission" in summary, "Knative" in summary) == (True, True)
