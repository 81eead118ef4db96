"""Sends each request to the Node.js worker for Kubeless and to real Express 4, and expects the same reply."""

import contextlib
import gzip
import subprocess
from pathlib import Path

import pytest
from differential.pairs import FORM, JSON, LARGE, MULTIPART, fetch, upload
from workers.frames import Kind
from workers.node_kubeless import NODE, KubelessWorker, variables

HERE = Path(__file__).parent
# What the client in `pairs` sends unasked.
USUAL_HEADERS = [("Accept-Encoding", "identity"), ("Host", "127.0.0.1:8888")]


@pytest.fixture(scope="module")
def serve(kubeless_node_libraries, tmp_path_factory):
    """Serves a handler both ways, and gives back a function that compares them and returns the reply."""
    with contextlib.ExitStack() as stack:

        def serve_both(handler, *flags, convention="kubeless", **env):
            # In production mode Express leaves stack traces out of its error pages, as hearth always does.
            own = {"NODE_PATH": str(kubeless_node_libraries / "node_modules"), "NODE_ENV": "production"}
            command, pipe = [NODE, HERE / "reference.js", HERE, convention], subprocess.PIPE
            reference = subprocess.Popen(command, stdin=pipe, stdout=pipe, env=own | variables(handler) | env)
            base = f"http://127.0.0.1:{int(stack.enter_context(reference).stdout.readline())}"
            worker = KubelessWorker(kubeless_node_libraries, tmp_path_factory.mktemp("worker"), *flags)
            assert (
                stack.enter_context(worker).load_handler(HERE, handler, convention, **env).kind == Kind.LOADED
            )

            def compare(path="/", method="GET", headers=(), body=None):
                expected = fetch(base, path, method, headers, body)
                actual = worker.fetch(path, method, [*USUAL_HEADERS, *headers], body)
                if actual.kind == Kind.FAILED:
                    assert expected.status == 500, actual.text
                    return expected
                fields = {}
                for name, value in actual.headers:
                    fields.setdefault(name, []).append(value)
                for of_the_hop in ("keep-alive", "transfer-encoding"):
                    for either in (fields, expected.headers):
                        either.pop(of_the_hop, None)
                # hearth adds the length of a body that comes in one frame.
                if "content-length" in expected.headers and not actual.more and method != "HEAD":
                    fields.setdefault("content-length", [str(len(actual.body))])
                assert (actual.status, fields, actual.body) == (
                    expected.status,
                    expected.headers,
                    expected.body,
                )
                return expected

            return compare

        yield serve_both


@pytest.fixture(scope="module", params=[[], ["--warm"]], ids=["cold", "warm"])
def run(serve, request):
    return serve("cases.run", *request.param)


@pytest.fixture(scope="module")
def describe(serve):
    return serve("cases.describe")


def case(name):
    return [("X-Case", name)]


@pytest.mark.parametrize(
    "name",
    [
        *(
            "text",
            "empty",
            "large",
            "large-object",
            "object",
            "null",
            "undefined",
            "buffer",
            "number",
            "boolean",
        ),
        *("function", "no-json", "thenable", "instance", "changed", "replaced", "spread", "status", "typed"),
        *("no-content", "sent", "sent-then-throw", "redirect", "write-head", "piped", "file"),
    ],
)
def test_results_and_express_objects(run, name):
    for path in ("/", "/through%20express?a[b]=1"):
        assert run(path, "GET", case(name)).status != 500
        run(path, "HEAD", case(name))
        run(path, "PUT", [*case(name), JSON], b'{"a":1}')


@pytest.mark.parametrize("name", ["bigint", "circular", "throw", "reject"])
def test_errors(run, name):
    assert run("/", "GET", case(name)).status == 500


def test_freshness(run):
    (etag,) = run("/", "GET", case("object")).headers["etag"]
    assert run("/", "GET", [*case("object"), ("If-None-Match", etag)]).status == 304
    for condition in [("If-None-Match", "*"), ("If-Modified-Since", "Thu, 01 Jan 1970 00:00:00 GMT")]:
        for name in ("object", "text"):
            run("/", "GET", [*case(name), condition])
            run("/", "POST", [*case(name), condition])


@pytest.mark.parametrize(
    "path",
    [
        *("/", "/a/b/", "//a", "/a%20b", "/%zz", "/?", "/?a=1&b=x+y%C3%A9", "/a?a=1&a=2", "/?a[b]=1", "/?a"),
        *("/?a=%zz", "/?a=%5B%5D", "/?toString=1", "/?a.b=1?", "/healthz/more", "/healthzone"),
    ],
)
def test_reading_the_request(run, path):
    for name in ("light", "full"):
        assert run(path, "GET", case(name)).status == (400 if path == "/%zz" else 200)
        run(path, "POST", [*case(name), FORM, ("Cookie", "a"), ("Cookie", "b")], b"a=1")


def test_the_health_check_and_preflights_do_not_call_the_handler(run):
    for path in ("/healthz", "/HEALTHZ/?a"):
        assert run(path, "GET", case("throw")).body == b"OK"
    assert run("/healthz", "POST", case("throw")).status == 500
    asked = [("Access-Control-Request-Method", "PUT"), ("Access-Control-Request-Headers", "a, b")]
    for path in ("/", "/healthz"):
        assert run(path, "OPTIONS", [*case("throw"), *asked]).headers["access-control-allow-methods"] == [
            "PUT"
        ]


def test_a_multipart_body_is_left_to_be_read_whatever_its_size(run):
    for body in (upload(b"a"), [upload(b"a")], upload(LARGE)):
        assert int(run("/", "POST", [*case("read"), MULTIPART], body).body) > 0


BODIES = [
    None,
    b"",
    [],
    b'{"a": "\xc3\xa9"}',
    [b'{"a"', b":1}"],
    b"null",
    b"1",
    b"{",
    b"\xff",
    b"\xef\xbb\xbf{}",
]
TYPES = [
    *("application/json", "Application/JSON; charset=latin1", 'application/json; a="b"', "application/json;"),
    *("application/problem+json", "application/jsonl", "text/plain", FORM[1], MULTIPART[1], "nonsense", None),
]


@pytest.mark.parametrize("content_type", TYPES)
def test_data(describe, content_type):
    headers = [("Content-Type", content_type)] if content_type else []
    for body in BODIES:
        describe("/", "POST", headers, body)


def test_event_headers(describe):
    headers = [(f"Event-{name}", f"the {name}") for name in ("Type", "Id", "Time", "Namespace")]
    assert b"'event-id': 'the Id'" in describe("/", "GET", headers).body


@pytest.mark.parametrize(("encoding", "status"), [("gzip", 200), ("deflate", 400), ("unknown", 415)])
def test_compressed_bodies(describe, encoding, status):
    assert (
        describe("/", "POST", [JSON, ("Content-Encoding", encoding)], gzip.compress(b"[1]")).status == status
    )


@pytest.mark.parametrize(("env", "limit"), [({}, 1 << 20), ({"REQ_MB_LIMIT": "0.001"}, 1048)])
def test_the_body_limit(serve, env, limit):
    describe = serve("cases.describe", "--warm", **env)
    for size, status in [(limit, 200), (limit + 1, 413)]:
        for body in (b"x" * size, [b"x" * size]):
            assert describe("/", "POST", [], body).status == status


def test_cloud_events(serve):
    describe = serve("cases.describe", convention="kubeless-ce")
    names = ("EventType", "EventTypeVersion", "EventID", "EventTime", "EventSource", "SchemaURL", "X-Own")
    headers = [(f"CE-{name}", name) for name in (*names, "CloudEventsVersion")]
    for content_type in ("application/json", "application/ld+json; a=b", "text/plain", MULTIPART[1]):
        for body in (None, b"", b'{"a": 1}', [b"[", b"]"], b"{"):
            describe("/", "POST", [*headers, ("Content-Type", content_type)], body)
    for content_type, status in [
        ("application/cloudevents+json", 200),
        ("application/cloudevents+avro", 500),
    ]:
        assert describe("/", "POST", [("Content-Type", content_type)], b'{"eventID": "1"}').status == status


def test_settings_changed_through_the_request(serve):
    # A worker of its own, since a changed setting turns its short cuts off for good.
    run = serve("cases.run")
    run("/", "GET", case("setting"))
    assert b"\n" in run("/", "GET", case("object")).body
