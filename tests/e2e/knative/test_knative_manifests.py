"""Knative's manifests through `hearth apply`, `hearth check` and the API."""

import pytest
from e2e.knative.space import greeter, share, shares
from e2e.project import documents
from harness import web
from harness.knative import SERVING, container
from harness.manifests import knative, knative_service


@pytest.fixture
def stored(server, server_image, name):
    api = server.kubernetes()
    yield lambda plural="services": api.call("GET", f"{SERVING}/{plural}/{name}")
    for plural in ("services", "revisions"):
        api.request("DELETE", f"{SERVING}/{plural}/{name}")


def test_apply_stores_a_service_with_its_defaults_and_applying_it_again_changes_nothing(server, name, stored):
    server.apply(greeter(name, "one"))
    service = stored()
    assert service["spec"]["template"]["spec"]["timeoutSeconds"] == 300
    assert service["metadata"]["annotations"]["serving.knative.dev/creator"] == "hearth"
    for same in (greeter(name, "one"), service):
        assert "unchanged" in server.apply(same).stderr
    server.apply(greeter(name, "two"))
    assert shares(stored()) == [(f"{name}-00002", 100)]


def test_a_file_may_step_through_named_revisions_but_not_change_one(server, name, stored):
    first, second = (greeter(name, str(number), revision=f"{name}-{number}") for number in (1, 2))
    second["spec"]["traffic"] = [share(50, f"{name}-1"), share(50, f"{name}-2")]
    server.apply(first, second)
    assert shares(stored()) == [(f"{name}-1", 50), (f"{name}-2", 50)]
    assert "unchanged" in server.apply(second).stderr
    refused = server.apply(greeter(name, "3", revision=f"{name}-2"), check=False)
    assert refused.returncode == 1
    assert "spec.template.metadata.name: Saw the following changes without a name change" in refused.stderr
    server.apply(second, greeter(name, "3"))
    assert shares(stored()) == [(f"{name}-00003", 100)]


def test_a_v1alpha1_service_is_stored_as_v1(server, name, stored):
    configuration = {"revisionTemplate": {"spec": {"container": container(), "concurrencyModel": "Single"}}}
    first = f"{name}-00001"
    old = knative(
        "Service", name, {"pinned": {"revisionName": first, "configuration": configuration}}, "v1alpha1"
    )
    assert "counts as serving.knative.dev/v1" in server.apply(old).stderr
    spec = stored()["spec"]
    assert spec["template"]["spec"]["containerConcurrency"] == 1
    assert spec["traffic"] == [{"revisionName": first, "percent": 100, "latestRevision": False}]
    assert web.get(stored()["status"]["url"]).text == "hello"


def test_an_exported_revision_is_stored_without_its_owner(server, name, stored):
    revision = knative("Revision", name, {"containers": [container()]})
    revision["metadata"] |= {
        "uid": "1",
        "labels": {"serving.knative.dev/configuration": "c", "team": "a"},
        "ownerReferences": [
            {"apiVersion": revision["apiVersion"], "kind": "Configuration", "name": "c", "uid": "2"}
        ],
    }
    server.apply(revision)
    assert stored("revisions")["metadata"]["labels"] == {
        "team": "a",
        "serving.knative.dev/routingState": "pending",
    }


@pytest.mark.parametrize(
    ("manifest", "expected"),
    [
        (knative_service("a", timeoutSeconds=601), "timeoutSeconds: expected 0 <= 601 <= 600"),
        (knative("Service", "a", {"manual": {}}, "v1alpha1"), "spec.manual: cannot be converted"),
        (knative("Service", "a", {}, "v2"), "only Knative's, of serving.knative.dev/v1"),
        (knative("Servce", "a", {}), "must be one of Service, Configuration"),
        ({**knative_service("a"), "apiVersion": "v1"}, 'does not serve Service of "v1"'),
    ],
)
def test_check_names_what_is_wrong(server, manifest, expected):
    result = server.run("check", "-", stdin=documents(manifest), check=False)
    assert result.returncode == 1 and expected in result.stdout and "1 error" in result.stdout


def test_a_spec_folder_skips_services_of_any_group(server, tmp_path):
    config = {"apiVersion": "fission.io/v1", "kind": "DeploymentConfig", "name": "a", "uid": "u"}
    (tmp_path / "fission-deployment-config.yaml").write_text(documents(config))
    faulty = knative("Service", "a", {})
    (tmp_path / "services.yaml").write_text(documents(faulty, {**faulty, "apiVersion": "v1"}))
    assert server.run("check", tmp_path).stdout.count("Service is skipped, as in Fission") == 2


def test_the_api_refuses_in_the_words_of_knatives_webhook(server, name):
    service = knative_service(name, serviceAccountName="foo@bar.baz")
    reply = server.kubernetes().request("POST", f"{SERVING}/services", service)
    assert (reply.status, reply.json()["reason"]) == (400, "BadRequest")
    expected = (
        "invalid value: foo@bar.baz: spec.template.spec.serviceAccountName\na lowercase RFC 1123 subdomain"
    )
    assert f"validation failed: {expected}" in reply.json()["message"]
