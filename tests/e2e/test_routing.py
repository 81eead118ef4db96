"""Which function a request reaches, what it sees, and what hearth answers itself."""

import pytest
from harness import manifests, wait_until, web
from harness.kubernetes import FISSION


@pytest.fixture
def route(probe):
    """Adds a trigger. Its path is given relative to the URL that is returned."""
    probe.apply()
    base = f"/r-{probe.name}"
    count = 0

    def add(function=probe.name, **spec):
        nonlocal count
        count += 1
        paths = {key: base + spec[key] for key in ("relativeurl", "prefix") if key in spec}
        probe.server.apply(manifests.trigger(f"{probe.name}-{count}", function, **(spec | paths)))
        return probe.server.gateway + base

    return add


def seen_url(url: str) -> str | None:
    """What the function saw, or None if there was no route."""
    reply = web.request(url)
    return None if reply.reason == "route_not_found" else reply.json()["url"]


def reached(url: str, **details) -> str:
    return web.get(url, **details).json()["headers"]["x-fission-function-name"]


def test_a_relative_url_matches_the_whole_path_and_the_function_sees_the_root(route):
    base = route(relativeurl="/a")
    expected = {"/a": "/", "/a?x=1&y=%20": "/?x=1&y=%20", "/a/": None, "/a/b": None, "/ab": None}
    assert {path: seen_url(base + path) for path in expected} == expected


@pytest.mark.both_backends
def test_a_prefix_matches_whole_segments_and_is_cut_off_unless_kept(route, probe):
    base = route(prefix="/cut")
    route(prefix="/slash/")
    route(prefix="/kept", keepPrefix=True)
    route(prefix="/wins", relativeurl="/loses")
    expected = {
        "/cut": "/",
        "/cut/a/b?c": "/a/b?c",
        "/cut/a//b/../c": "/a//b/../c",
        "/cutlery": None,
        "/slash": None,
        "/slash/a": "/a",
        "/kept/a": f"/r-{probe.name}/kept/a",
        "/wins/a": "/a",
        "/loses": None,
    }
    assert {path: seen_url(base + path) for path in expected} == expected


@pytest.mark.both_backends
def test_path_parameters_become_headers_that_a_caller_cannot_forge(route):
    base = route(relativeurl="/users/{userId}/{code:[0-9]{3}}/{rest:.*}")
    forged = {"X-Fission-Params-Userid": "root", "X-Fission-Params-Other": "x"}
    headers = web.get(f"{base}/users/ada/404/a/b", headers=forged).json()["headers"]
    parameters = {name.rpartition("-")[2]: value for name, value in headers.items() if "-params-" in name}
    assert parameters == {"userid": "ada", "code": "404", "rest": "a/b"}
    assert seen_url(f"{base}/users/ada/40/a") is None
    assert seen_url(f"{base}/users/a/da/404/a") is None


def test_methods_are_the_union_of_both_fields_and_get_does_not_imply_head(route):
    base = route(relativeurl="/a", methods=["GET"], method="PUT")
    expected = {"GET": 200, "PUT": 200, "POST": 405, "HEAD": 405}
    assert {method: web.request(f"{base}/a", method).status for method in expected} == expected
    assert web.request(f"{base}/a", "POST").json()["reason"] == "method_not_allowed"


def test_overlaps_go_to_the_host_then_the_exact_path_then_the_longer_prefix(route, probe, make_probe):
    longer, exact, hosted = (make_probe(suffix).apply().name for suffix in ("-longer", "-exact", "-hosted"))
    host = f"{probe.name}.example"
    base = route(prefix="/a")
    route(longer, prefix="/a/b")
    route(exact, relativeurl="/a/b/c")
    route(hosted, prefix="/a", host=host)
    expected = {"/a/x": probe.name, "/a/b/x": longer, "/a/b/c": exact}
    assert {path: reached(base + path) for path in expected} == expected
    assert reached(f"{base}/a/b/c", headers={"Host": f"{host}:8080"}) == hosted


@pytest.mark.both_backends
def test_a_route_that_loses_names_the_winner_and_takes_over_when_it_goes(probe, make_probe):
    server, rival = probe.apply().server, make_probe("-rival").apply()
    result = server.apply(
        manifests.trigger(f"{rival.name}-2", rival.name, prefix=f"/{probe.name}"), check=False
    )
    assert result.returncode == 1
    condition = server.kubernetes().ready_condition(f"{FISSION}/httptriggers/{rival.name}-2")
    assert condition["reason"] == "RouteConflict"
    assert probe.name in condition["message"].replace(rival.name, "")
    assert reached(probe.url) == probe.name
    server.kubernetes().call("DELETE", f"{FISSION}/httptriggers/{probe.name}")
    wait_until(lambda: reached(probe.url) == rival.name)


def test_the_function_is_told_what_fissions_router_would_tell_it(probe):
    server = probe.apply().server
    metadata = server.kubernetes().call("GET", f"{FISSION}/functions/{probe.name}")["metadata"]
    reply = probe.request("/a?b=c", headers={"Host": "shop.example", "X-Fission-Function-Name": "forged"})
    headers = reply.json()["headers"]
    expected = {
        "host": "127.0.0.1:8888",
        "forwarded": "host=shop.example;",
        "x-forwarded-host": "shop.example",
        "x-forwarded-for": "127.0.0.1",
        "x-fission-full-url": f"/{probe.name}/a?b=c",
        "x-fission-function-name": probe.name,
        "x-fission-function-namespace": "default",
        "x-fission-function-uid": metadata["uid"],
        "x-fission-request-id": reply.headers["X-Fission-Request-ID"],
    }
    assert {name: headers[name] for name in expected} == expected
    assert 0 < int(headers["x-fission-function-resourceversion"]) <= int(metadata["resourceVersion"])


def test_a_callers_request_id_is_kept_but_not_its_word_on_where_it_came_from(probe):
    sent = {
        "X-Forwarded-Host": "front.example",
        "X-Forwarded-For": "192.0.2.1",
        "X-Fission-Request-ID": "mine",
    }
    headers = probe.apply().request(headers=sent | {"Host": "shop.example"}).json()["headers"]
    assert [headers[name.lower()] for name in sent] == ["shop.example", "127.0.0.1", "mine"]


def test_functions_are_reached_by_name_from_inside_but_never_from_the_public_side(probe):
    server, by_name = probe.apply().server, f"/fission-function/{probe.name}"
    assert seen_url(f"{server.internal}{by_name}/a?b") == "/a?b"
    assert seen_url(f"{server.internal}/fission-function/default/{probe.name}") is None
    for host in "router.fission", "router.fission.svc.cluster.local":
        assert probe.get("/call", url=f"http://{host}{by_name}")["status"] == 200
        assert web.request(server.gateway + by_name, headers={"Host": host}).status == 404
    assert seen_url(server.gateway + by_name) is None


def test_the_public_side_takes_no_archives_even_with_the_token(server):
    headers = server.kubernetes().authorization
    assert web.request(f"{server.gateway}/v1/archive", "POST", body=b"code", headers=headers).status == 404


def test_the_routers_own_paths(server):
    assert [web.get(server.gateway + path).body for path in ("/", "/router-healthz", "/readyz")] == [b""] * 3
    assert "hearth" in web.get(f"{server.gateway}/_version").json()["Build"]["Version"]


@pytest.mark.both_backends
def test_a_functions_own_error_passes_through(probe):
    probe.apply()
    for code in 404, 500, 503:
        reply = probe.request(f"/status?code={code}")
        assert (reply.status, reply.text, reply.headers["X-Own"]) == (code, "my own words", "yes")
        assert (reply.reason, reply.headers["X-Fission-Component"]) == (None, None)


@pytest.mark.both_backends
def test_an_unknown_path_gets_json_with_a_reason_and_a_request_id(server, name):
    reply = web.request(f"{server.gateway}/{name}")
    assert (reply.status, reply.headers["Content-Type"]) == (404, "application/json")
    assert reply.json()["reason"] == "route_not_found"
    assert reply.json()["requestId"]


def test_only_the_operator_sees_the_particulars_of_a_failure(probe):
    public = probe.apply().request("/throw")
    assert (public.status, public.headers["X-Fission-Component"]) == (500, "router")
    request_id = public.headers["X-Fission-Request-ID"]
    assert public.json() == {
        "reason": "function_error",
        "message": "the function failed",
        "requestId": request_id,
    }
    internal = web.request(f"{probe.server.internal}/fission-function/{probe.name}/throw")
    assert "a private particular" in internal.json()["detail"]
    from_a_function = probe.get("/call", url=f"http://router.fission/{probe.name}/throw")
    assert from_a_function["status"] == 500
    assert "a private particular" not in from_a_function["body"]
