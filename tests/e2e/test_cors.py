"""What a browser is told about a route with a corsConfig."""

import pytest
from harness import manifests, web

APP = "https://app.example"
OTHER = "https://other.example"
HANDLER = """
from flask import request

def main():
    if "throw" in request.args:
        raise ValueError
    return request.method, {"Access-Control-Allow-Origin": "*", "Vary": "Cookie"}
"""


@pytest.fixture
def serve(server, name):
    def with_trigger(*others: dict, **spec) -> str:
        server.apply(
            *manifests.routed_function(name, "python", HANDLER)[:-1], manifests.trigger(name, **spec), *others
        )
        return f"{server.gateway}/{name}"

    yield with_trigger
    server.run("delete", name)


def preflight(url: str, origin: str, method: str = "POST") -> web.Reply:
    return web.request(url, "OPTIONS", headers={"Origin": origin, "Access-Control-Request-Method": method})


def granted(reply: web.Reply) -> dict[str, str]:
    names = {name.lower() for name in reply.headers if name.lower().startswith("access-control-")}
    return {name.removeprefix("access-control-"): "|".join(reply.headers.get_all(name)) for name in names}


@pytest.mark.both_backends
def test_a_preflight_is_answered_without_waking_the_function(serve, server, name):
    config = {
        "allowOrigins": [APP],
        "allowHeaders": ["X-A", "X-B"],
        "allowCredentials": True,
        "maxAge": "1h30m",
    }
    url = serve(corsConfig=config)
    reply = preflight(url, APP)
    assert (reply.status, reply.headers["Vary"]) == (204, "Origin")
    assert granted(reply) == {
        "allow-origin": APP,
        "allow-methods": "GET, POST",
        "allow-headers": "X-A, X-B",
        "allow-credentials": "true",
        "max-age": "5400",
    }
    refused = preflight(url, OTHER)
    assert (refused.status, refused.reason, granted(refused)) == (403, "origin_not_allowed", {})
    assert web.request(url, "OPTIONS").status == 405
    assert server.function(name)["requests"] == 0


def test_the_routes_rule_replaces_the_functions_also_on_a_failure(serve):
    url = serve(corsConfig={"allowOrigins": [APP], "exposeHeaders": ["X-A"]})
    expected = {"allow-origin": APP, "expose-headers": "X-A"}
    allowed = web.get(url, headers={"Origin": APP})
    assert (granted(allowed), allowed.headers.get_all("Vary")) == (expected, ["Cookie", "Origin"])
    assert granted(web.get(url, headers={"Origin": OTHER})) == {}
    failed = web.request(f"{url}?throw", headers={"Origin": APP})
    assert (failed.status, granted(failed)) == (500, expected)


def test_a_wildcard_allows_every_origin_and_an_empty_config_none(serve):
    url = serve(corsConfig={"allowOrigins": ["*"], "allowMethods": ["PUT"]})
    assert granted(preflight(url, OTHER, "PUT")) == {"allow-origin": "*", "allow-methods": "PUT"}
    serve(corsConfig={})
    assert preflight(url, OTHER).status == 403


def test_each_method_of_a_path_has_the_rule_of_its_own_trigger(serve, name):
    writes = manifests.trigger(
        f"{name}-put", name, prefix=f"/{name}", methods=["PUT"], corsConfig={"allowOrigins": [APP]}
    )
    url = serve(writes, methods=["GET"], corsConfig={"allowOrigins": ["*"]})
    assert [preflight(url, OTHER, method).status for method in ("GET", "PUT")] == [204, 403]


def test_with_no_config_cors_is_left_to_the_function(serve):
    reply = preflight(serve(methods=["POST", "OPTIONS"]), OTHER)
    assert (reply.text, granted(reply)) == ("OPTIONS", {"allow-origin": "*"})
