"""Sends the same requests to hearth and to plain Flask, and expects the same replies."""

import json
from pathlib import Path

import pytest
from differential.pairs import FORM, JSON, LARGE, MULTIPART, case_names, fetch, pair_with, upload

HERE = Path(__file__).parent
FUNCTIONS = HERE / "functions"


def serve_both(module: str, serve_function, libraries: Path):
    url = serve_function(FUNCTIONS, entrypoint=f"{module}.main")
    return pair_with(url, [HERE / "reference.py", FUNCTIONS, module], libraries)


@pytest.fixture(scope="module")
def plain(serve_function, python_libraries):
    with serve_both("cases", serve_function, python_libraries) as pair:
        yield pair


@pytest.fixture(scope="module")
def hooked(serve_function, python_libraries):
    with serve_both("hooked", serve_function, python_libraries) as pair:
        yield pair


@pytest.fixture(params=["plain", "hooked"])
def either(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize("method", ["GET", "HEAD"])
@pytest.mark.parametrize("case", case_names(FUNCTIONS / "cases.py", "ANSWERS"))
def test_return_values(either, case, method):
    reply = either.agree(f"/?case={case}", method)
    assert reply.status != 500 or case in ("error_status", "abort_500")


@pytest.mark.parametrize("case", case_names(FUNCTIONS / "cases.py", "FAILURES"))
def test_what_fails_in_flask_is_a_function_error(plain, case):
    assert fetch(plain.reference, f"/?case={case}").status == 500
    reply = fetch(plain.hearth, f"/?case={case}")
    assert (reply.status, json.loads(reply.body)["reason"]) == (500, "function_error")


@pytest.mark.parametrize("method", ["GET", "POST", "PUT", "DELETE", "OPTIONS", "PATCH", "TRACE"])
def test_methods(either, method):
    assert either.agree("/a", method).status == (405 if method in ("PATCH", "TRACE") else 200)


@pytest.mark.parametrize(
    "target",
    [
        "/",
        "/a/b/",
        "/a//b",
        "//a",
        "/a%20b/%C3%A9%2Fc+d",
        "/%FF%zz%",
        "/a%0Ab",
        "/a//b%0ac",
        "/a;b=c",
        "/?a=1&a=2&b=&c&d=%C3%A9+x&e=%0A?",
    ],
)
def test_paths_and_queries(either, target):
    either.agree(target)


@pytest.mark.parametrize(
    "headers",
    [
        [("X-Mixed-CASE", "Value"), ("X-Latin", "é"), ("X-Empty", "")],
        [("X-A", "1"), ("X-A", "2")],
        [("X_A", "dropped"), ("X-B", "kept")],
        [("Cookie", 'a=1; b="two words"')],
    ],
)
def test_request_headers(either, headers):
    assert either.agree("/", headers=headers).status == 200


BODIES = {
    "raw": ("request", [], b"\x00\xff"),
    "large": ("request", [], LARGE),
    "chunked": ("request", [], [b"ab", b"cd"]),
    "large_chunked": ("request", [], [LARGE, b"end"]),
    "empty_chunked": ("request", [], []),
    "form": ("request", [FORM], b"a=1&a=2&b=%C3%A9"),
    "upload": ("request", [MULTIPART], upload(b"content")),
    "large_upload": ("request", [MULTIPART], upload(LARGE)),
    "json": ("json", [JSON], '{"é": [1, null]}'.encode()),
    "bad_json": ("json", [JSON], b"{"),
    "unlabelled_json": ("json", [], b"{}"),
    "lines": ("lines", [], [b"one\ntw", b"o\nthree"]),
    "within_limit": ("limited", [], b"123"),
    "over_limit": ("limited", [], b"12345"),
    "unread": ("text", [], b"ignored"),
}


@pytest.mark.parametrize("name", BODIES)
def test_request_bodies(either, name):
    case, headers, body = BODIES[name]
    assert either.agree(f"/?case={case}", "POST", headers, body).status != 500


@pytest.mark.parametrize(
    ("header", "status"), [(("Range", "bytes=2-5"), 206), (("If-None-Match", '"tag"'), 304)]
)
def test_conditional_files(either, header, status):
    assert either.agree("/?case=file", headers=[header]).status == status


@pytest.mark.parametrize(("case", "status"), [("exception", 422), ("none", 500)])
def test_error_handlers_answer_for_exceptions(hooked, case, status):
    assert hooked.agree(f"/?case={case}").status == status


def test_a_hook_can_answer_first(hooked):
    assert hooked.agree("/", headers=[("X-User", "stranger")]).status == 401


@pytest.mark.parametrize(
    ("target", "method", "status"),
    [("/extra/5/", "PATCH", 200), ("/extra/5", "GET", 308), ("/extra//5/", "PATCH", 308)],
)
def test_added_routes(hooked, target, method, status):
    assert hooked.agree(target, method).status == status


def test_teardown_follows_each_request(hooked):
    hooked.agree("/earlier")
    assert hooked.agree("/torn-down").body == b"/earlier"


def test_each_accepts_the_others_session(hooked):
    for first, second in ((hooked.reference, hooked.hearth), (hooked.hearth, hooked.reference)):
        cookie = fetch(first, "/visits").headers["set-cookie"][0].partition(";")[0]
        assert fetch(second, "/visits", headers=[("Cookie", cookie)]).body == b"2"
