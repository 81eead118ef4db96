"""Knative's kinds through the real kubectl."""

import json

import pytest
from harness import web
from harness.manifests import knative, knative_service


@pytest.fixture
def own(kubectl, name):
    kubectl("create", "namespace", name)
    yield kubectl.within(name)
    kubectl("delete", "namespace", name, "--wait=false")


def test_each_kind_is_listed_by_its_short_name_and_its_categories(own, server_image):
    service = knative_service("a", server_image)
    target = {"apiVersion": service["apiVersion"], "kind": "Service", "name": "a"}
    objects = [
        service,
        knative("Configuration", "b", service["spec"]),
        knative("Revision", "c", service["spec"]["template"]["spec"]),
        knative("Route", "d", {"traffic": [{"revisionName": "c", "percent": 100}]}),
        knative("DomainMapping", "e.example.com", {"ref": target}, "v1beta1"),
    ]
    own("apply", "-f", "-", stdin="\n".join(map(json.dumps, objects)))
    own("wait", "ksvc/a", "cfg/b", "rt/d", "dm/e.example.com", "--for=condition=Ready")
    for kinds in ("ksvc,cfg,rev,rt,dm", "knative", "serving", "all"):
        listed = {it["kind"] for it in own.get(kinds)["items"] if it["apiVersion"].startswith("serving.")}
        assert listed == {it["kind"] for it in objects}
    assert [it["metadata"]["name"] for it in own.get("services")["items"]] == ["a", "d"]
    header, row = (line.split() for line in own("get", "ksvc").stdout.splitlines())
    assert header == ["NAME", "URL", "LATESTCREATED", "LATESTREADY", "READY", "REASON"]
    assert (row[0], web.get(row[1]).text, row[2:5]) == ("a", "hello", ["a-00001", "a-00001", "True"])
    own("delete", "ksvc", "a", "--cascade=foreground")
    assert [it["metadata"]["name"] for it in own.get("rev")["items"]] == ["b-00001", "c"]


@pytest.mark.parametrize("flags", [(), ("--server-side",)])
def test_a_named_template_can_be_applied_again_but_not_changed(own, flags):
    def apply(image: str, revision: str, **options):
        return own(
            "apply",
            *flags,
            "-f",
            "-",
            stdin=json.dumps(knative_service("a", f"dev.local/{image}", revision)),
            **options,
        )

    apply("app:1", "a-1")
    apply("app:1", "a-1")
    assert own.get("ksvc", "a")["metadata"]["generation"] == 1
    assert "without a name change" in apply("app:2", "a-1", check=False).stderr
    apply("app:2", "a-2")
    assert own.get("ksvc", "a")["metadata"]["generation"] == 2


def test_fields_are_explained_and_unknown_ones_refused(own):
    assert "most requests" in own("explain", "ksvc.spec.template.spec.containerConcurrency").stdout
    manifest = json.dumps(knative_service("a", restartPolicy="Never"))
    refused = own("create", "-f", "-", stdin=manifest, check=False)
    assert 'unknown field "spec.template.spec.restartPolicy"' in refused.stderr
