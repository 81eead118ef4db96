"""Sends the same requests to hearth and to plain Bottle, and expects the same replies."""

import json
from pathlib import Path

import pytest
from differential.pairs import FORM, JSON, LARGE, MULTIPART, case_names, fetch, pair_with, upload
from harness import kubeless

HERE = Path(__file__).parent
FUNCTIONS = HERE / "functions"


@pytest.fixture(scope="module")
def home(server):
    with kubeless.Home(server, "differential-bottle") as own:
        yield own


def serve_both(module: str, home, libraries: Path):
    code = {path.name: path.read_bytes() for path in FUNCTIONS.glob("*.py")}
    home.deploy(kubeless.function(module, "python", code, handler=f"{module}.main"))
    return pair_with(home.url(module), [HERE / "reference.py", FUNCTIONS, module], libraries)


@pytest.fixture(scope="module")
def plain(home, kubeless_python_libraries):
    with serve_both("cases", home, kubeless_python_libraries) as pair:
        yield pair


@pytest.fixture(scope="module")
def hooked(home, kubeless_python_libraries):
    with serve_both("hooked", home, kubeless_python_libraries) as pair:
        yield pair


@pytest.fixture(params=["plain", "hooked"])
def either(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize("method", ["GET", "HEAD"])
@pytest.mark.parametrize("case", case_names(FUNCTIONS / "cases.py", "ANSWERS"))
def test_return_values(either, case, method):
    assert (either.agree(f"/?case={case}", method).status == 500) == (case == "abort_500")


@pytest.mark.parametrize("case", case_names(FUNCTIONS / "cases.py", "FAILURES"))
def test_what_fails_in_bottle_is_a_function_error(plain, case):
    assert fetch(plain.reference, f"/?case={case}").status == 500
    reply = fetch(plain.hearth, f"/?case={case}")
    assert (reply.status, json.loads(reply.body)["reason"]) == (500, "function_error")


@pytest.mark.parametrize("path", ["/a", "/healthz"])
@pytest.mark.parametrize("method", ["GET", "POST", "PATCH", "DELETE", "PUT", "OPTIONS"])
def test_methods(either, method, path):
    reply = either.agree(path, method)
    assert reply.status == (405 if method in ("PUT", "OPTIONS") else 200)
    assert (reply.body == b"OK") == ((method, path) == ("GET", "/healthz"))


@pytest.mark.parametrize(
    "target",
    [
        "/",
        "/a/b/",
        "/a//b",
        "/a%20b/%C3%A9%2Fc+d",
        "/%FF%zz%",
        "/a%0Ab",
        "/healthz/a",
        "/?a=1&a=2&b=&c&d=%C3%A9+x",
    ],
)
def test_paths_and_queries(either, target):
    assert either.agree(target).status == (404 if "%0A" in target else 200)


@pytest.mark.parametrize(
    "headers",
    [
        [("Event-Id", "7"), ("event-type", "a/b"), ("event-time", "now"), ("event-namespace", "é".encode())],
        [("event-id", "")],
        [("X-A", "1"), ("X-A", "2")],
        [("X-A", "event-id")],
        [("Cookie", 'a=1; b="two words"')],
    ],
)
def test_request_headers(either, headers):
    assert either.agree("/", headers=headers).status == 200


BODIES = {
    "raw": ([], b"\x00\xff", 200),
    "large": ([], LARGE, 200),
    "chunked": ([], [b"ab", LARGE], 200),
    "form": ([FORM], b"a=1&a=2&b=%C3%A9", 200),
    "json_as_form": ([FORM], b'{"a": 1}', 200),
    "upload": ([MULTIPART], upload(LARGE), 200),
    "json": ([JSON], '{"é": [1, null]}'.encode(), 200),
    "chunked_json": ([JSON], [b"[1,", b"2]"], 200),
    "empty_json": ([JSON], b"", 200),
    "bad_json": ([JSON], b"{", 400),
    "json_with_charset": ([("Content-Type", "application/json; charset=utf-8")], b"{}", 200),
}


@pytest.mark.parametrize("name", BODIES)
def test_request_bodies(either, name):
    headers, body, status = BODIES[name]
    assert either.agree("/", "POST", headers, body).status == status


def test_a_module_can_add_hooks_routes_and_error_handlers(hooked):
    assert hooked.agree("/", headers=[("X-User", "stranger")]).status == 401
    for method in ("GET", "PUT"):
        assert hooked.agree("/extra/5", method).body == b'{"number": 5}'
    assert hooked.agree("/?case=exception").body == b"failed with ZeroDivisionError"
