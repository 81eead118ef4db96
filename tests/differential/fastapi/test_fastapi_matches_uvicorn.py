"""Sends the same requests to hearth and to FastAPI on uvicorn, and expects the same replies."""

import json
import platform
from pathlib import Path

import pytest
from differential.pairs import FORM, JSON, LARGE, MULTIPART, case_names, fetch, pair_with, upload
from harness import manifests
from harness.catalogue import installed_libraries

HERE = Path(__file__).parent
CASES = HERE / "functions/cases.py"


def serve_both(server, function: str):
    entrypoint, name = f"cases.{function}", f"differential-{function.replace('_', '-')}"
    url = server.serve(name, "python-fastapi", {"cases.py": CASES.read_bytes()}, entrypoint=entrypoint)
    methods = ["GET", "POST", "PUT", "HEAD", "DELETE", "OPTIONS", "PATCH"]
    server.apply(manifests.trigger(name, methods=methods))
    libraries = installed_libraries("python-fastapi", platform.python_version())
    return pair_with(url, [HERE / "reference.py", CASES.parent, entrypoint], libraries)


@pytest.fixture(scope="module")
def sync(server):
    with serve_both(server, "sync_main") as pair:
        yield pair


@pytest.fixture(scope="module")
def awaiting(server):
    with serve_both(server, "async_main") as pair:
        yield pair


@pytest.fixture(params=["sync", "awaiting"])
def either(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize("method", ["GET", "HEAD"])
@pytest.mark.parametrize("case", case_names(CASES, "ANSWERS"))
def test_return_values(either, case, method):
    assert either.agree(f"/?case={case}", method).status != 500 or case == "error_status"


@pytest.mark.parametrize("case", case_names(CASES, "FAILURES"))
def test_what_fails_in_fastapi_is_a_function_error(either, case):
    assert fetch(either.reference, f"/?case={case}").status == 500
    reply = fetch(either.hearth, f"/?case={case}")
    assert (reply.status, json.loads(reply.body)["reason"]) == (500, "function_error")


@pytest.mark.parametrize("method", ["GET", "POST", "PUT", "DELETE", "OPTIONS", "PATCH"])
def test_methods(sync, method):
    assert sync.agree("/a", method).status == (405 if method == "PATCH" else 200)


@pytest.mark.parametrize(
    "target", ["/", "/a/b/", "//a", "/a%20b/%C3%A9%2Fc+d", "/%FF%zz%", "/a%0Ab", "/?a=1&a=2&b=&c&d=%C3%A9+x?"]
)
def test_paths_and_queries(sync, target):
    sync.agree(target)


def test_request_headers(sync):
    headers = [("X-Mixed-CASE", "é"), ("X-Empty", ""), ("X_A", "1"), ("X_A", "2"), ("Cookie", 'a=1; b="c d"')]
    assert sync.agree("/", headers=headers).status == 200


BODIES = {
    "none": ("request", [], None),
    "raw": ("request", [], b"\x00\xff"),
    "large": ("request", [], LARGE),
    "large_chunked": ("request", [], [LARGE, b"end"]),
    "empty_chunked": ("request", [], []),
    "json": ("json", [JSON], '{"é": [1, null]}'.encode()),
    "form": ("form", [FORM], b"a=1&a=2&b=%C3%A9"),
    "large_upload": ("form", [MULTIPART], upload(LARGE)),
    "unread": ("text", [], b"ignored"),
    "unread_by_a_stream": ("async_stream", [], b"ignored"),
}


@pytest.mark.parametrize("name", BODIES)
def test_request_bodies(awaiting, name):
    case, headers, body = BODIES[name]
    assert awaiting.agree(f"/?case={case}", "POST", headers, body).status == 200


@pytest.mark.parametrize(("headers", "status"), [([], 200), ([("Range", "bytes=2-5")], 206)])
def test_files(sync, headers, status):
    assert sync.agree("/?case=file", headers=headers).status == status
