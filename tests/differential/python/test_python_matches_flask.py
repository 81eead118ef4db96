"""Sends the same requests to hearth and to plain Flask, and expects the same replies."""

import ast
import contextlib
import http.client
import json
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import pytest

HERE = Path(__file__).parent
FUNCTIONS = HERE / "functions"
SERVERS_OWN_HEADERS = {"date", "server", "connection", "transfer-encoding", "x-fission-request-id"}

JSON = ("Content-Type", "application/json")
FORM = ("Content-Type", "application/x-www-form-urlencoded")
MULTIPART = ("Content-Type", "multipart/form-data; boundary=edge")
LARGE = bytes(range(256)) * 12_000


def case_names(table: str) -> list[str]:
    """The keys of a table in cases.py, which only a server can import."""
    statements = ast.parse((FUNCTIONS / "cases.py").read_text()).body
    (cases,) = (s.value for s in statements if isinstance(s, ast.Assign) and s.targets[0].id == table)
    return [key.value for key in cases.keys]


def upload(content: bytes) -> bytes:
    return (
        b'--edge\r\nContent-Disposition: form-data; name="note"\r\n\r\nhello\r\n'
        b'--edge\r\nContent-Disposition: form-data; name="file"; filename="a.bin"\r\n\r\n%s\r\n--edge--\r\n'
    ) % content


@dataclass
class Reply:
    status: int
    headers: dict[str, list[str]]
    body: bytes


def fetch(base: str, target: str, method: str = "GET", headers=(), body=None) -> Reply:
    """A list as `body` is sent in chunks."""
    url = urlsplit(base)
    chunked = isinstance(body, list)
    with contextlib.closing(http.client.HTTPConnection(url.netloc, timeout=60)) as connection:
        connection.putrequest(method, url.path + target, skip_host=True)
        for name, value in (("Host", "127.0.0.1:8888"), *headers):
            connection.putheader(name, value)
        if chunked:
            connection.putheader("Transfer-Encoding", "chunked")
        elif body is not None:
            connection.putheader("Content-Length", str(len(body)))
        connection.endheaders(body, encode_chunked=chunked)
        response = connection.getresponse()
        received: dict[str, list[str]] = {}
        for name, value in response.getheaders():
            if name.lower() not in SERVERS_OWN_HEADERS:
                received.setdefault(name.lower(), []).append(value)
        # Flask lists methods in the order of a set.
        if "allow" in received:
            received["allow"] = sorted(received["allow"][0].split(", "))
        return Reply(response.status, received, response.read())


@dataclass
class Pair:
    hearth: str
    flask: str

    def agree(self, *request, **details) -> Reply:
        expected, actual = fetch(self.flask, *request, **details), fetch(self.hearth, *request, **details)
        # hearth may know the length of a body that Flask's server streams.
        if "content-length" not in expected.headers:
            actual.headers.pop("content-length", None)
        assert actual == expected
        return actual


@contextlib.contextmanager
def serve_both(module: str, serve_function, libraries: Path) -> Iterator[Pair]:
    command = [sys.executable, "-SB", HERE / "reference.py", FUNCTIONS, module]
    with subprocess.Popen(command, env={"PYTHONPATH": str(libraries)}, stdout=subprocess.PIPE) as reference:
        try:
            port = int(reference.stdout.readline())
            yield Pair(serve_function(FUNCTIONS, entrypoint=f"{module}.main"), f"http://127.0.0.1:{port}")
        finally:
            reference.kill()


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
@pytest.mark.parametrize("case", case_names("ANSWERS"))
def test_return_values(either, case, method):
    reply = either.agree(f"/?case={case}", method)
    assert reply.status != 500 or case in ("error_status", "abort_500")


@pytest.mark.parametrize("case", case_names("FAILURES"))
def test_what_fails_in_flask_is_a_function_error(plain, case):
    assert fetch(plain.flask, f"/?case={case}").status == 500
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
    for first, second in ((hooked.flask, hooked.hearth), (hooked.hearth, hooked.flask)):
        cookie = fetch(first, "/visits").headers["set-cookie"][0].partition(";")[0]
        assert fetch(second, "/visits", headers=[("Cookie", cookie)]).body == b"2"
