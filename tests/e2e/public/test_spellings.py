"""No way of writing a host, a path or a header takes a public caller further than the plain way does."""

import json

import pytest
from e2e.knative.proxied import over_http2
from e2e.public.mirrors import Mirrors, annotated, as_written, bearer, seen
from harness import apps, knative, manifests, web

KEY = "k" * 32
SITE, ADMIN = "site.spellings.example", "admin.spellings.example"
ENVIRONMENT = "dev.local/environment:1"


def spellings(name: str) -> list[str]:
    """Of the path `/<name>`, each of which some server takes for that."""
    escaped = f"%{ord(name[0]):x}{name[1:]}"
    forms = (
        "/{0} /{0}/ //{0} /./{0} /x/../{0} /x/%2e%2E/{0} /x/..%2f{0} /x/%252e%252e/{0} /x/..;/{0} /x\\..\\{0}"
    )
    forms += (
        " /x%5c..%5c{0} /x%2Fy/../{0} /;x/{0} /{0};x /{0}%3Fx /{0}%23x /{0}%00 /{0}%20 //x/{0} /{0}?x /{0}#x"
    )
    others = [name.upper(), escaped, escaped.replace("%", "%25"), f"{escaped}/%ff"]
    return [it.format(name) for it in forms.split()] + [f"/{it}" for it in others]


def host_spellings(host: str) -> list[tuple[str, ...]]:
    """Each is a request's target, and then its headers."""
    names = [host, host.upper(), f"{host}.", f"{host}.:80", f"{host}:"]
    return [
        *(("/", f"Host: {it}") for it in names),
        *((f"http://{it}/", f"Host: {SITE}") for it in (*names, f"{SITE}@{host}")),
    ]


@pytest.fixture(scope="module")
def mirrors(server, server_image):
    """One function has an open route for a whole site, and others for parts of it."""

    def part(name: str, rules: dict, host: str = SITE, **spec) -> dict:
        return annotated(manifests.trigger(name, "mirror-fission", host=host, keepPrefix=True, **spec), rules)

    with Mirrors(server, "spellings") as own:
        private = annotated(
            manifests.trigger("jobs", "mirror-fission", prefix="/spelt-jobs"), {"visibility": "private"}
        )
        hidden = knative.service("hidden")
        hidden["metadata"]["labels"] = {"networking.knative.dev/visibility": "cluster-local"}
        own.route(
            "fission",
            "spelt",
            {},
            manifests.secret("keys", pipeline=KEY),
            part("site", {}, prefix="/"),
            part("admin", {"auth-keys": "keys"}),
            part("whole", {"auth-keys": "keys"}, ADMIN, prefix="/"),
            part("health", {}, ADMIN, relativeurl="/healthz"),
            private,
            hidden,
        )
        yield own


def statuses(mirrors: Mirrors, paths: list[str], *headers: str, method: str = "GET") -> dict[str, int]:
    headers = headers if any(it.startswith("Host") for it in headers) else (f"Host: {SITE}", *headers)
    return {path: as_written(mirrors.server, f"{method} {path}", *headers).status for path in paths}


def test_no_path_leads_to_a_guarded_route_by_way_of_an_open_one(mirrors):
    paths = spellings("admin")
    assert statuses(mirrors, paths) == dict.fromkeys(paths, 401)
    assert 401 not in statuses(mirrors, paths, f"Authorization: Bearer {KEY}").values()
    assert set(statuses(mirrors, ["/", "/administer", "/a%20b", "/x/admin"]).values()) == {200}


def test_an_open_route_within_a_guarded_one_is_open_and_no_way_out(mirrors):
    expected = {"/healthz": 200, "/healthz/../x": 401, "/healthz;/../x": 401}
    assert statuses(mirrors, list(expected), f"Host: {ADMIN}") == expected


def test_no_path_leads_to_a_private_route(mirrors):
    paths = spellings("spelt-jobs")
    assert statuses(mirrors, paths) == dict.fromkeys(paths, 404)


@pytest.mark.parametrize(
    "path", ["fission-function/spellings/mirror-fission", "hearth/v1/targets", "metrics", "console"]
)
def test_no_path_leads_to_a_function_by_name_or_to_the_operator(mirrors, path):
    paths = spellings(path)
    claims = ["X-Hearth-Target: functions.fission.io/spellings/mirror-fission", "X-Hearth-Within: spellings"]
    claims += [f"{name}: {value}" for name, value in mirrors.server.authorization.items()]
    for host in "localhost", "router.fission", "hearth-private":
        assert statuses(mirrors, paths, f"Host: {host}", *claims) == dict.fromkeys(paths, 404)


def test_no_host_leads_round_a_guard_or_to_a_private_service(mirrors):
    for target, *headers in host_spellings(ADMIN):
        assert as_written(mirrors.server, f"GET {target}", *headers).status == 401, (target, headers)
    for host in "hidden.spellings", "hidden.spellings.svc.cluster.local", "hidden.spellings.localhost":
        for target, *headers in host_spellings(host):
            reply = as_written(mirrors.server, f"GET {target}any", *headers, f"X-Forwarded-Host: {host}")
            assert reply.status == 404, (target, headers)
    assert (
        over_http2(mirrors.server.gateway, {":authority": ADMIN, "host": SITE})["headers"][":status"] == 401
    )


def test_a_host_that_could_be_read_in_two_ways_is_refused(mirrors):
    for hosts in (
        [SITE, ADMIN],
        [f"{ADMIN}@{SITE}"],
        [f"{ADMIN}:80:80"],
        [f"{SITE}/admin?"],
        [f"{SITE},{ADMIN}"],
    ):
        assert as_written(mirrors.server, "GET /", *(f"Host: {it}" for it in hosts)).status == 400, hosts


def test_the_workload_sees_the_host_that_was_routed_and_the_credentials_that_were_checked(mirrors):
    url = mirrors.route("knative", "told", {"auth-keys": "keys"})
    host, key = mirrors.space.host("told"), f"Authorization: Bearer {KEY}"
    dropping = "Connection: Host, X-Hearth-Caller, X-Forwarded-For"
    reply = as_written(mirrors.server, f"GET http://{ADMIN}@{host}/request/", f"Host: {ADMIN}", key, dropping)
    assert (reply.json()["host"], seen(reply)["x-hearth-caller"]) == (host, "pipeline")
    assert seen(reply)["x-forwarded-for"] == "127.0.0.1"
    assert (
        json.loads(over_http2(url, bearer(KEY) | {":authority": host, "host": ADMIN})["body"])["host"] == host
    )
    assert (
        as_written(mirrors.server, "GET /", f"Host: {host}", key, "Authorization: Bearer other").status == 401
    )


@pytest.mark.parametrize(
    ("dialect", "own"),
    [
        ("fission", "X-Fission-Function-Name X-Fission-Params-Id X-Fission-Full-Url X-Fission-Timer-Name"),
        ("fission", "X-Fission-MQTrigger-Topic X-Kubernetes-Event-Type"),
        ("knative", "Knative-Serving-Revision Knative-Serving-Default-Route K-Proxy-Request K-Original-Host"),
    ],
    ids=["fission", "events", "knative"],
)
def test_no_header_passes_for_the_platforms(mirrors, name, dialect, own):
    names = [
        *own.split(),
        "X-Hearth-Caller",
        "X-Hearth-Target",
        "X-Hearth-Relay",
        "X-Hearth-Relay-Caller",
        "Proxy",
    ]
    forged = {it.replace("-", mark): "forged" for it in names for mark in "-_."}
    forged |= {"K_Network_Probe": "forged", "X_Request_Id": "forged"} if dialect == "knative" else {}
    got = seen(web.request(mirrors.route(dialect, name, {}), headers=forged | {"X_Mine": "kept"}))
    assert ([name for name, value in got.items() if "forged" in value], got["x_mine"]) == ([], "kept")


def test_no_path_has_an_environments_server_load_other_code(mirrors, name):
    apps.load(mirrors.server, ENVIRONMENT, apps.image("environment"))
    mirrors.server.apply(
        manifests.image_environment(name, ENVIRONMENT),
        manifests.package(name, name, "the code"),
        manifests.function(name, name),
        manifests.trigger(name),
    )
    paths = [f"/{name}{it}" for it in spellings("specialize") + spellings("v2/specialize")]
    assert statuses(mirrors, paths, "Host: localhost", method="POST") == dict.fromkeys(paths, 404)
    assert web.get(f"{mirrors.server.gateway}/{name}/specialized", method="POST").json()["code"] == "the code"
