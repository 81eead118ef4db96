"""The console with no browser: its login, its guards, and what it sends. The page is in tests/full."""

import base64
import json
import re

import pytest
from harness import kubeless, manifests, web
from harness.console import Console, login_link
from harness.waiting import wait_until

WORKLOAD = "workloads/fission/default/absent"
CALLS = [
    *((path, None) for path in ("about", "workloads", "overview", WORKLOAD)),
    *((f"{WORKLOAD}/{part}", None) for part in ("manifest", "logs", "build-log", "history")),
    ("series", {"targets": [], "seconds": 60}),
    (f"{WORKLOAD}/invoke", {}),
    (f"{WORKLOAD}/rollback", {"to": "1"}),
    (f"{WORKLOAD}/traffic", {"shares": [["1", 100]]}),
    ("logout", {}),
]
REPLIES = """
from flask import request

def main():
    return {"large": "é" * 200_000, "binary": b"\\xff\\x00"}.get(request.args.get("kind"), "plain")
"""


@pytest.fixture
def console(server):
    with login_link(server) as link:
        yield Console(link).log_in()


def statuses(console, **headers):
    return {console.request(path, body, **headers).status for path, body in CALLS}


def test_every_call_needs_a_session_and_the_page_s_own_origin(server, console):
    for credential in "", "Bearer ", f"Bearer {console.code}", f"Bearer {console.session[:-2]}":
        assert statuses(console, Authorization=credential) == {401}
    for foreign in {"Origin": server.gateway}, {"Origin": "null"}, {"Sec-Fetch-Site": "same-site"}:
        assert statuses(console, **foreign) == {403}
    own = console.request("workloads", Origin=console.origin)
    assert (own.status, own.headers["Access-Control-Allow-Origin"]) == (200, None)

    as_operator = {"Authorization": f"Bearer {console.session}"}
    assert web.request(f"{server.internal}/hearth/v1/targets", headers=as_operator).status == 401
    assert web.request(f"{server.gateway}/console/").status == 404


def test_a_link_is_good_once_and_a_session_until_its_logout(console):
    again = console.request("login", {"code": console.code})
    assert (again.status, "hearth console" in again.json()["hint"]) == (401, True)
    console.call("logout", {})
    assert console.request("workloads").status == 401


def test_up_prints_a_link_whose_session_outlives_a_restart_and_suits_no_other_server(make_server, console):
    own = make_server()
    link = wait_until(lambda: re.search(r"http\S+/console/#login=\S+", own.stderr()))[0]
    first = Console(link).log_in()
    assert console.request("workloads", Authorization=f"Bearer {first.session}").status == 401
    own.stop()
    first.origin = own.start().internal
    assert first.call("workloads") == []


@pytest.mark.both_backends
def test_it_shows_and_invokes_a_function_and_sends_no_secret(server, console, name):
    secret = "a-private-value"
    from_secret = {"name": "B", "valueFrom": {"secretKeyRef": {"name": name, "key": "key"}}}
    env = [*manifests.variables(A=secret), from_secret]
    server.apply(manifests.secret(name, key=secret))
    server.serve(name, "python", REPLIES, env=env, secrets=[{"name": name}])
    path = f"workloads/fission/{server.namespace}/{name}"

    [row] = [it for it in console.call("workloads") if it["name"] == name]
    assert (row["ready"], row["targets"][0]["name"]) == (True, name)
    objects = console.call(f"{path}/manifest")
    assert [it["kind"] for it in objects] == ["Function", "Package", "Environment", "HTTPTrigger"]
    assert "secretKeyRef" in objects[0]["yaml"]
    sent = json.dumps([row, objects, console.call(path), console.call(f"{path}/history")])
    assert secret not in sent and base64.b64encode(secret.encode()).decode() not in sent

    plain, large, binary = (
        console.call(f"{path}/invoke", {"path": f"?kind={kind}"}) for kind in ("plain", "large", "binary")
    )
    assert (plain["status"], plain["body"], plain["warnings"]) == (200, "plain", [])
    assert (large["body"], large["warnings"]) == ("é" * (128 << 10), ["only the first 256 KiB are shown"])
    assert (binary["body"], binary["bytes"]) == (None, 2)
    wait_until(lambda: any(console.call("series", {"targets": row["targets"], "seconds": 300})["rate"]))


def test_it_serves_the_other_dialects_alike(server, console, server_image, name):
    env = manifests.variables(A="a-private-value")
    code, service = kubeless.returning("python", "'from kubeless'"), f"k{name}"
    server.apply(
        kubeless.function(name, "python", code, deployment=kubeless.deployment(name=name, env=env)),
        manifests.knative_service(service, containers=[{"image": server_image, "env": env}]),
    )
    for dialect, kind, own, target in [
        ("kubeless", "Function", name, name),
        ("knative", "Service", service, f"{service}-00001"),
    ]:
        path = f"workloads/{dialect}/default/{own}"
        assert [it["name"] for it in console.call(path)["targets"]] == [target]
        [shown] = console.call(f"{path}/manifest")
        assert (shown["kind"], "a-private-value" in shown["yaml"]) == (kind, False)
        assert console.call(f"{path}/invoke", {})["status"] == 200
        assert [it["percent"] for it in console.call(f"{path}/history")["versions"]] == [100]
        server.run("delete", f"{dialect}/{own}")
