"""The Kubernetes API, reached as kubectl reaches it, and the token on the internal listener."""

import json
import ssl

import pytest
from harness import manifests, wait_until, web
from harness.kubernetes import CORE, FISSION


def test_the_kubeconfig_leads_to_the_api_over_verified_tls(server):
    api = server.kubernetes()
    assert api.url == server.api
    kinds = {resource["kind"] for resource in api.call("GET", "/apis/fission.io/v1")["resources"]}
    assert kinds >= {"Environment", "Package", "Function", "HTTPTrigger"}
    with pytest.raises(ssl.SSLCertVerificationError):
        web.request(f"{api.url}/version", tls=ssl.create_default_context())


@pytest.mark.parametrize("headers", [{}, {"Authorization": "Bearer wrong"}], ids=["none", "wrong"])
def test_nothing_is_read_or_written_without_the_token(server, name, headers):
    api = server.kubernetes()
    assert web.request(f"{api.url}{CORE}/secrets", tls=api.tls, headers=headers).status == 401
    body, headers = (
        json.dumps(manifests.secret(name)).encode(),
        {"Content-Type": "application/json", **headers},
    )
    assert web.request(f"{api.url}{CORE}/secrets", "POST", api.tls, body=body, headers=headers).status == 401
    assert name not in api.names(f"{CORE}/secrets")
    assert web.request(f"{server.internal}/v1/archive", "POST", body=b"code", headers=headers).status == 401


def test_objects_written_through_the_api_serve_as_soon_as_they_are_ready(probe):
    api = probe.server.kubernetes()
    for item in probe.objects(manifests.environment(probe.name, probe.language, poolsize=0)):
        api.call("POST", f"{FISSION}/{item['kind'].lower()}s", item)
    wait_until(lambda: api.ready_condition(f"{FISSION}/httptriggers/{probe.name}").get("status") == "True")
    assert probe.get()["version"] == "first"


def test_metrics_count_a_functions_requests(probe):
    server = probe.server
    server.apply(*probe.objects(manifests.environment(probe.name, probe.language, poolsize=0)))
    probe.get()
    url = f"{server.internal}/hearth/v1/metrics"
    labels = f'resource="functions.fission.io",namespace="default",name="{probe.name}"'
    lines = web.request(url, headers=server.authorization).text.splitlines()
    assert {f"hearth_requests_total{{{labels}}} 1", "# TYPE hearth_instances gauge"} <= set(lines)
    assert web.request(url).status == 401


def test_a_watch_shows_a_change_as_it_happens(server, name):
    api = server.kubernetes()
    with web.Connection(api.url, api.tls) as connection:
        path = f"{CORE}/configmaps?watch=true&fieldSelector=metadata.name={name}"
        events = connection.send(path, headers=api.authorization).response()
        for value, kind in ("1", "ADDED"), ("2", "MODIFIED"):
            server.apply(manifests.config_map(name, key=value))
            event = json.loads(events.readline())
            assert (event["type"], event["object"]["data"]) == (kind, {"key": value})


def test_an_invalid_object_is_refused_with_its_field(server, name):
    invalid = manifests.environment(name, "python", version=9)
    reply = server.kubernetes().request("POST", f"{FISSION}/environments", invalid)
    assert reply.status == 422
    assert "spec.version" in reply.json()["message"]
