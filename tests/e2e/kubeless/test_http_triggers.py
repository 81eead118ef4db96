"""Kubeless's HTTPTriggers, all of which lead to one Function that says what it has received."""

import base64
import hashlib
import secrets

import pytest
from harness import kubeless, manifests, wait_until, web
from harness.kubeless import Home
from harness.metrics import Scrape

MIRROR = """
exports.handle = (event) => {
    const { method, originalUrl, headers } = event.extensions.request;
    return { method, url: originalUrl, authorization: headers.authorization ?? null };
};
"""


@pytest.fixture(scope="module")
def home(server):
    with Home(server, f"triggers-{secrets.token_hex(3)}") as own:
        own.deploy(kubeless.function("mirror", "node", MIRROR))
        yield own


def trigger(name: str, annotations: dict | None = None, **spec) -> dict:
    made = kubeless.http_trigger(name, "mirror", **{"path": name} | spec)
    made["metadata"]["annotations"] = annotations or {}
    return made


def call(home: Home, path: str, method: str = "GET", **headers: str) -> web.Reply:
    headers = {key.replace("_", "-"): value for key, value in headers.items()}
    return web.request(f"{home.server.gateway}/{path}", method, headers=headers)


def login(password: str) -> str:
    return f"Basic {kubeless.encoded(f'ada:{password}'.encode())}"


def htpasswd(password: str) -> str:
    return f"ada:{{SHA}}{base64.b64encode(hashlib.sha1(password.encode()).digest()).decode()}\n"


def test_a_path_takes_every_method_and_all_beneath_it_until_it_is_deleted(home, name):
    home.deploy(trigger(name))
    for method in ("GET", "POST", "PUT", "DELETE"):
        seen = call(home, f"{name}/7?a=%20", method).json()
        assert (seen["method"], seen["url"]) == (method, f"/{name}/7?a=%20")
    assert call(home, f"{name}x").status == 404
    assert web.get(home.get("HTTPTrigger", name)["status"]["url"]).json()["url"] == f"/{name}"
    assert call(home, f"kubeless-function/{home.name}/mirror").status == 404

    home.delete("HTTPTrigger", name)
    wait_until(lambda: call(home, name).status == 404)


@pytest.mark.parametrize(
    ("gateway", "annotations", "seen"),
    [
        ("nginx", {}, "/?a=1"),
        ("traefik", {}, "/{}/7?a=1"),
        ("traefik", {"traefik.ingress.kubernetes.io/rule-type": "PathPrefixStrip"}, "/7?a=1"),
    ],
    ids=["nginx", "traefik", "stripped"],
)
def test_the_path_is_rewritten_as_the_ingress_would(home, name, gateway, annotations, seen):
    home.deploy(trigger(name, annotations, gateway=gateway))
    assert call(home, f"{name}/7?a=1").json()["url"] == seen.format(name)


def test_a_host_name_limits_the_route_and_an_address_does_not(home, name):
    host = f"{name}.example"
    home.deploy(trigger(name, host_name=host.upper()), trigger(f"{name}-any", host_name="192.0.2.7"))
    assert [call(home, name, host=it).status for it in (host, f"{host}:80", "other.example")] == [
        200,
        200,
        404,
    ]
    assert [call(home, f"{name}-any", host=it).status for it in (host, "other.example")] == [200, 200]


def test_a_trigger_for_the_root_of_a_host_leaves_room_for_others(home, name):
    host = f"{name}.example"
    home.deploy(
        trigger(name, host_name=host, path=""), trigger(f"{name}-api", host_name=host, gateway="nginx")
    )
    assert [call(home, it, host=host).json()["url"] for it in ("", "a/b", f"{name}-api/b")] == [
        "/",
        "/a/b",
        "/",
    ]


def test_triggers_share_a_path_by_their_methods(home, name):
    reads = trigger(name, {"hearth/methods": "GET"})
    home.deploy(reads, trigger(f"{name}-w", {"hearth/methods": "post, put"}, path=name, gateway="nginx"))
    assert [call(home, name, it).json()["url"] for it in ("GET", "POST")] == [f"/{name}", "/"]
    assert call(home, name, "DELETE").status == 405


def test_cors_is_answered_by_the_gateway_and_a_preflight_needs_no_password(home, name):
    origins = {"nginx.ingress.kubernetes.io/cors-allow-origin": "https://app.example"}
    home.put(manifests.secret(name, auth=htpasswd("right")))
    home.deploy(trigger(name, cors_enable=True, basic_auth_secret=name))
    home.deploy(trigger(f"{name}-own", origins, cors_enable=True))
    asking = {"origin": "https://app.example", "access_control_request_method": "PUT"}
    preflight = call(home, name, "OPTIONS", **asking)
    assert (preflight.status, preflight.headers["Access-Control-Allow-Origin"]) == (204, "*")
    assert "PUT" in preflight.headers["Access-Control-Allow-Methods"]
    assert call(home, name, "OPTIONS").status == 401
    assert Scrape(home.server, namespace=home.name).by("hearth_request_errors_total", "reason")[
        "unauthorized"
    ]

    # The Node.js runtime allows any origin by itself.
    allowed = [
        call(home, f"{name}-own", origin=it).headers.get_all("Access-Control-Allow-Origin")
        for it in ("https://app.example", "https://other.example")
    ]
    assert allowed == [["https://app.example"], None]


@pytest.mark.both_backends
def test_a_guarded_route_follows_its_secret_and_is_never_open(home, name):
    def closure() -> str:
        ready = home.verdict("HTTPTrigger", name)
        return ready["message"] if ready["status"] == "False" else ""

    def statuses() -> list[int]:
        logins = [{}, {"authorization": login("first")}, {"authorization": login("second")}]
        return [call(home, f"{name}/admin", **it).status for it in logins]

    # The open route would take whatever the guarded one let go.
    home.deploy(trigger(f"{name}-open", path=name))
    home.put(trigger(name, path=f"{name}/admin", basic_auth_secret=name))
    assert f"Secret {home.name}/{name}" in closure()
    wait_until(lambda: statuses() == [401, 401, 401])

    home.put(manifests.secret(name, auth=htpasswd("first")))
    wait_until(lambda: not closure())
    assert statuses() == [401, 200, 401]
    assert call(home, f"{name}/admin").headers["WWW-Authenticate"].startswith("Basic realm=")
    assert call(home, f"{name}/admin", authorization=login("first")).json()["authorization"] is None

    for spoiled, why in (({"auth": "ada:second"}, "line 1"), ({"users": htpasswd("second")}, '"auth"')):
        home.put(manifests.secret(name, **spoiled))
        wait_until(lambda why=why: why in closure())
        assert "second" not in closure()
        wait_until(lambda: statuses() == [401, 401, 401])

    home.put(manifests.secret(name, auth=htpasswd("second")))
    wait_until(lambda: statuses() == [401, 401, 200])
    home.delete("Secret", name)
    wait_until(lambda: statuses() == [401, 401, 401] and closure())


@pytest.mark.parametrize("gateway", ["", "nginx", "traefik", "kong", "unheard-of"])
def test_the_password_is_asked_for_whatever_the_gateway(home, name, gateway):
    home.put(manifests.secret(name, auth=htpasswd("right")))
    home.deploy(trigger(name, gateway=gateway, basic_auth_secret=name))
    assert [call(home, name, authorization=login(it)).status for it in ("wrong", "right")] == [401, 200]


@pytest.mark.parametrize(
    ("field", "changes"),
    [
        ("spec.function-name", {"function_name": ""}),
        ("spec.host-name", {"host_name": "https://a.example"}),
        ("spec.path", {"path": "a/../b"}),
        ("spec.tls", {"tls": True, "tls_secret": "own"}),
        ("spec.basic-auth", {"basic_auth": "users"}),
        ("spec.basic-auth-secret", {"basic_auth_secret": "other/users"}),
        ("hearth/methods", {"annotations": {"hearth/methods": "FETCH"}}),
        ("auth-url", {"annotations": {"nginx.ingress.kubernetes.io/auth-url": "https://a.example"}}),
    ],
)
def test_a_bad_trigger_is_refused_with_its_field(home, field, changes):
    reply = home.post(trigger("bad", **changes))
    assert reply.status == 422 and field in reply.json()["message"], reply


def test_without_an_https_listener_a_trigger_with_tls_is_served_and_names_the_flag(home, name):
    home.deploy(trigger(name, host_name=f"{name}.example", tls=True))
    assert "--https-listen" in home.verdict("HTTPTrigger", name)["message"]
    assert call(home, name, host=f"{name}.example").status == 200


def test_a_trigger_waits_for_its_function(home, name):
    ready = home.outcome(kubeless.http_trigger(name, path=name))
    assert (ready["reason"], call(home, name).status) == ("FunctionNotServing", 404)
    home.deploy(kubeless.function(name, "node", kubeless.returning("node", "'late'")))
    wait_until(lambda: home.verdict("HTTPTrigger", name)["status"] == "True")
    assert call(home, name).text == "late"


def test_a_route_that_loses_names_the_winner_and_takes_over_from_it(home, server, name):
    fissions = manifests.trigger(name, "absent", prefix=f"/{name}", methods=["GET"])
    fissions["spec"].pop("relativeurl", None)
    # Within one second the namespace decides, and `default` comes first.
    server.apply(fissions, check=False)
    ready = home.outcome(trigger(name))
    assert ready["reason"] == "RouteConflict" and f"default/{name}" in ready["message"], ready

    server.kubernetes().call("DELETE", f"/apis/fission.io/v1/namespaces/default/httptriggers/{name}")
    wait_until(lambda: home.verdict("HTTPTrigger", name)["status"] == "True")
    assert call(home, name).status == 200


def test_a_host_belongs_to_the_namespace_that_claimed_it_first(home, server, name):
    home.deploy(trigger(name, host_name=f"{name}.example"))
    with Home(server, f"z-{name}") as other:
        ready = other.outcome(trigger("own", host_name=f"{name}.example"))
    assert ready["reason"] == "HostClaimed" and home.name in ready["message"], ready


def test_a_guarded_route_is_guarded_from_the_first_request_after_a_restart(private_home):
    private_home.put(manifests.secret("users", auth=htpasswd("right")))
    guarded = trigger("admin", basic_auth_secret="users")
    private_home.deploy(kubeless.function("mirror", "node", MIRROR), trigger("all", path=""), guarded)
    private_home.restart()
    assert call(private_home, "admin").status == 401
    assert call(private_home, "admin", authorization=login("right")).status == 200

    elsewhere = {"data": {"functions-namespace": "default"}}
    private_home.api.call("PATCH", "/api/v1/namespaces/kubeless/configmaps/kubeless-config", elsewhere)
    wait_until(lambda: "functions-namespace" in private_home.verdict("HTTPTrigger", "all")["message"])
    assert call(private_home, "a").status == 404
