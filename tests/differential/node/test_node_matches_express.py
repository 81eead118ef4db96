"""Sends each request to hearth and to a real Express server, and expects the same reply."""

import contextlib
import gzip
import http.client
import json
import shutil
import subprocess
from pathlib import Path
from urllib.parse import quote, urlsplit

import pytest

HERE = Path(__file__).parent
HEADERS_OF_THE_HOP = {"connection", "date", "keep-alive", "transfer-encoding", "x-fission-request-id"}
FUNCTION_ERROR = "function_error"
JSON = "application/json"
FORM = "application/x-www-form-urlencoded"


def fetch(base, path, method, headers, body):
    """A body that is a list goes in chunks, with no length."""
    url = urlsplit(base)
    with contextlib.closing(http.client.HTTPConnection(url.netloc, timeout=60)) as connection:
        connection.putrequest(method, url.path + path)
        for name, value in headers:
            connection.putheader(name, value)
        if isinstance(body, list):
            connection.putheader("Transfer-Encoding", "chunked")
        elif body is not None:
            connection.putheader("Content-Length", str(len(body)))
        connection.endheaders(body, encode_chunked=isinstance(body, list))
        response = connection.getresponse()
        content = response.read()
    if response.status == 500 and content.startswith(b"{"):
        return json.loads(content)["reason"]
    fields = {}
    for name, value in response.getheaders():
        if name.lower() not in HEADERS_OF_THE_HOP:
            fields.setdefault(name.lower(), []).append(value)
    return response.status, fields, content


@pytest.fixture(scope="module")
def deploy(serve_function, node_libraries):
    """Returns a function that serves a file both ways, and gives back a function that compares them."""
    with contextlib.ExitStack() as references:

        def deploy_both(name, env=None):
            file = HERE / "functions" / name
            # In production mode Express leaves stack traces out of its error pages, as hearth always does.
            variables = {"NODE_PATH": str(node_libraries / "node_modules"), "NODE_ENV": "production"}
            command = [shutil.which("node"), HERE / "reference.js", file]
            reference = references.enter_context(
                subprocess.Popen(
                    command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=variables | (env or {})
                )
            )
            bases = f"http://127.0.0.1:{int(reference.stdout.readline())}", serve_function(file, env=env)

            def compare(path, method="GET", headers=(), body=None):
                expected, actual = (fetch(base, path, method, headers, body) for base in bases)
                if FUNCTION_ERROR not in (expected, actual) and "content-length" not in expected[1]:
                    # hearth can tell the length of a stream that ends at once.
                    actual[1].pop("content-length", None)
                assert actual == expected, f"{method} {path}"
                return expected

            return compare

        yield deploy_both


@pytest.fixture(scope="module")
def returns(deploy):
    return deploy("returns.js")


@pytest.fixture(scope="module")
def calls_back(deploy):
    return deploy("calls_back.js", {"BODY_PARSER_LIMIT": "16b"})


def reply(status=200, body="text", headers=None):
    return "/reply?with=" + quote(json.dumps({"status": status, "body": body, "headers": headers}))


COMMON_BODIES = ["text", "empty", "object", "null", "undefined", "buffer"]
RARE_BODIES = ["number", "boolean", "empty-buffer", "typed-array", "date", "large"]


@pytest.mark.parametrize("method", ["GET", "HEAD", "POST"])
@pytest.mark.parametrize("body", COMMON_BODIES + RARE_BODIES)
def test_bodies_and_statuses(returns, method, body):
    for status in (200, 204, 205, 304, 404, 999):
        assert returns(reply(status, body), method)[0] == status


@pytest.mark.parametrize(
    "content_type",
    [
        *("text/plain", "TEXT/Plain", "text/plain; charset=utf-8", "text/plain;charset=latin1"),
        *(JSON, "application/javascript", "application/xml", "application/problem+json", "application/pdf"),
        *(
            "image/png",
            "image/svg+xml",
            "multipart/mixed; boundary=x",
            "text/x-charset",
            "json",
            "nonsense",
            "",
        ),
    ],
)
def test_content_types(returns, content_type):
    for body in COMMON_BODIES:
        returns(reply(body=body, headers={"content-type": content_type}))


@pytest.mark.parametrize(
    "headers",
    [
        {"X-Number": 1.5, "X-Boolean": False, "X-Empty": ""},
        {"X-Null": None, "X-Object": {}},
        {"Set-Cookie": ["a=1", "b=2"], "X-None": []},
        {"Cookie": ["a=1", "b=2"]},
        {"X-Twice": "1", "x-twice": "2"},
        {"ETag": '"mine"', "Last-Modified": "Thu, 01 Jan 1970 00:00:00 GMT"},
        {"ETag": ""},
        {"X-Powered-By": "me"},
        {"X-Latin": "é"},
    ],
    ids=json.dumps,
)
def test_headers(returns, headers):
    for body in COMMON_BODIES:
        assert returns(reply(body=body, headers=headers))[0] == 200


def test_a_wrong_content_length_is_corrected(returns):
    returns(reply(headers={"Content-Length": 1}))


def test_etags_of_every_short_length(returns):
    for size in range(300):
        assert "etag" in returns(f"/sized?size={size}")[1]


def test_freshness(returns):
    (etag,) = returns(reply())[1]["etag"]
    assert returns(reply(), headers=[("If-None-Match", etag)])[0] == 304
    epoch, later = "Thu, 01 Jan 1970 00:00:00 GMT", "Fri, 02 Jan 1970 00:00:00 GMT"
    for conditions in (
        [("If-None-Match", "*")],
        [("If-None-Match", '"other"')],
        [("If-None-Match", '"other"'), ("If-None-Match", etag)],
        [("If-None-Match", etag), ("Cache-Control", "no-cache")],
        [("If-Modified-Since", epoch)],
        [("If-Modified-Since", later)],
    ):
        for path in (reply(), reply(404), reply(body="undefined"), reply(headers={"Last-Modified": later})):
            for method in ("GET", "HEAD", "POST"):
                returns(path, method, conditions)


@pytest.mark.parametrize(
    "path",
    [
        *("/throw", "/reject", "/bad-get", reply(body="bigint"), reply(body="function")),
        *(reply(status) for status in (99, 1000, 200.5, "ok")),
        *(reply(headers=it) for it in ({"a b": "1"}, {"a": "1\n2"}, {"a": "☃"}, {"Content-Type": ["a/b"]})),
    ],
)
def test_errors(returns, path):
    assert returns(path) == FUNCTION_ERROR


REQUEST_BODIES = {
    JSON: [b'{"a": "\xc3\xa9"}', b" [1]", b"", b" ", b"1", b"null", b"{", b"\xef\xbb\xbf{}", b'["\xff"]'],
    f"{JSON}; charset=UTF-8": [b"{}", [b'{"a"', b":1}"], b'["%s"]' % (b"x" * 900_000), b" " * 1_100_000],
    f"{JSON}; charset=utf-16le": ['{"a":1}'.encode("utf-16-le")],
    f"{JSON}; charset=latin1": [b"{}"],
    "Application/JSON": [b"{}"],
    "application/jsonl": [b"{}"],
    "application/problem+json": [b"{}"],
    FORM: [
        *(b"a=1&b=x+y%C3%A9", b"", b"a", b"a=", b"a=1&a=2", b"a[b]=1", b"a.b=1", b"a=%zz", b"a=%5B%5D"),
        *(b"a=b=c", b"a=\xc3\xa9", b"toString=1", b"__proto__=1", b"a=1&", b"a=1&" * 1001),
    ],
    "text/plain": [b"h\xc3\xa9", b"", b"\xef\xbb\xbfa", b"\xff\xc3", [b"a", b"b"], []],
    "text/csv; charset=latin1": [b"\xe9"],
    "text/plain; charset=unknown": [b"a"],
    "application/octet-stream": [b"\x00\xff", b""],
    "application/xml": [b"<a/>"],
}


@pytest.mark.parametrize("content_type", REQUEST_BODIES)
def test_parsed_bodies(returns, content_type):
    for body in [None, *REQUEST_BODIES[content_type]]:
        assert returns("/body", "POST", [("Content-Type", content_type)], body) != FUNCTION_ERROR


@pytest.mark.parametrize(("encoding", "status"), [("gzip", 200), ("deflate", 400), ("unknown", 415)])
def test_compressed_bodies(returns, encoding, status):
    headers = [("Content-Type", JSON), ("Content-Encoding", encoding)]
    assert returns("/body", "POST", headers, gzip.compress(b'{"a":1}'))[0] == status


@pytest.mark.parametrize("body", [None, b"", b"abc", [b"a", b"b"], b"x" * 3_000_000], ids=range(5))
def test_bodies_read_as_streams(returns, body):
    assert returns("/read", "PUT", [("Content-Type", "image/png")], body)[0] == 200


def test_the_request_as_a_body(returns):
    assert returns("/echo", "PUT", body=b"abc")[2] == b"abc"


@pytest.mark.parametrize("path", ["/light", "/light/a%20b/?a=1&a=2&b[c]=%C3%A9&d&e=%zz?", "/light?", "/full"])
def test_reading_the_request(returns, path):
    single = [("X-Test", "é"), ("Referer", "r"), ("Accept", "text/*"), ("Range", "bytes=1-2")]
    repeated = [(name, value) for name in ("X-Test", "Cookie", "ETag") for value in ("a", "b")]
    for headers in ([], single, repeated, [("Set-Cookie", "a")]):
        assert returns(path, headers=headers)[0] == 200
    assert returns(path, "PATCH", [("Content-Type", JSON)], b'{"a":1}')[0] == 200


@pytest.mark.parametrize(
    "route",
    [
        *("instance", "changed", "spread", "inspected", "readable", "mixed", "json", "cookies", "redirect"),
        *("format", "no-file", "write-head", "chunked", "pipeline", "gzip", "later", "answer-then-throw"),
        *("app/items/7?a=1", "app/mounted/below", "app/absent"),
    ],
)
def test_express_objects(returns, route):
    assert returns(f"/{route}") != FUNCTION_ERROR
    returns(f"/{route}", "HEAD")
    returns(f"/{route}", "POST", [("Content-Type", JSON), ("Accept", "text/html")], b'{"a":1}')


def test_files(returns):
    assert returns("/file")[0] == 200
    assert returns("/file", headers=[("Range", "bytes=2-9")])[0] == 206


def test_response_events(returns):
    returns("/events")
    assert json.loads(returns("/last-events")[2]) == ["finish", True, "ended"]


@pytest.mark.parametrize(
    "route",
    [
        "now",
        "later",
        "status-only",
        "readable",
        "itself",
        "twice",
        "ignored-result",
        "bad-header",
        "throw",
        "reject",
    ],
)
def test_callbacks(calls_back, route):
    calls_back(f"/{route}")


@pytest.mark.parametrize(("size", "status"), [(16, 200), (17, 413)])
def test_the_body_limit(calls_back, size, status):
    for body in (b"x" * size, [b"x" * size]):
        assert calls_back("/body", "POST", [("Content-Type", "text/plain")], body)[0] == status


def test_no_arguments(deploy):
    assert deploy("no_arguments.js")("/")[2] == b'{"arguments":0}'


def test_settings_changed_through_the_request(deploy):
    # A deployment of its own, since a changed setting turns the worker's short cuts off for good.
    returns = deploy("returns.js")
    returns("/setting?spaces=%20")
    assert b"\n" in returns(reply(body="object"))[2]
