"""Calls of a Kubeless handler in Node.js, beyond what tests/differential compares with Express."""

import json

import pytest
from harness.paths import write_files
from workers.frames import Frame, Kind
from workers.node_kubeless import JSON, KubelessWorker

FUNCTION = """
    const routes = {
      "/throw"({ response }) {
        response.status(200);
        throw new RangeError("boom");
      },
      "/": () => "hello",
      "/object": ({ request }) => ({ query: request.query, headers: request.headers, path: request.path }),
      "/reject": () => Promise.reject("just text"),
      async "/throw-midway"({ response }) {
        await new Promise((resolve) => response.write("so far", () => setImmediate(resolve)));
        throw new Error("midway");
      },
      "/forbid"({ response }) {
        response.status(403).set("X-Why", "no");
        return "forbidden";
      },
      "/data": () => ({ statusCode: 403, body: "no" }),
      "/loaded": () => Object.keys(require.cache).filter((it) => /express.index|samples/.test(it)).length,
    };
    exports.run = ({ extensions }) => routes[extensions.request.path](extensions);
"""


@pytest.fixture
def start(kubeless_node_libraries, tmp_path):
    def start_loaded(*flags, convention="kubeless"):
        worker = KubelessWorker(kubeless_node_libraries, tmp_path, *flags)
        code = write_files(tmp_path / "code", {"app.js": FUNCTION})
        assert worker.load_handler(code, "app.run", convention).kind == Kind.LOADED
        return worker

    return start_loaded


@pytest.fixture
def worker(start):
    with start() as started:
        yield started


@pytest.mark.parametrize("convention", ["kubeless", "kubeless-ce"])
def test_a_status_that_the_handler_sets_reaches_the_caller(start, convention):
    with start(convention=convention) as worker:
        for reply in (worker.fetch("/forbid"), worker.fetch("/forbid", "POST", body=b"a")):
            assert (reply.status, dict(reply.headers)["x-why"], reply.text) == (403, "no", "forbidden")
        assert worker.fetch("/data").status == 200


def test_an_exception_is_never_a_200(worker):
    for path, start in [
        ("/throw", "RangeError: boom (app.js, line 4)"),
        ("/reject", "Error: the function threw"),
    ]:
        failure = worker.call(path)
        assert (failure.kind, failure.text[: len(start)]) == (Kind.FAILED, start)
    assert worker.fetch("/throw-midway").kind == Kind.FAILED
    assert "not the JSON that its content type promises" in worker.fetch("/", "POST", [JSON], b"{").text
    assert worker.fetch().text == "hello"


def test_ordinary_calls_do_not_load_express(worker):
    assert worker.fetch("/", "POST", [JSON, ("event-id", "1")], b"{}").text == "hello"
    assert json.loads(worker.fetch("/object?a=1").text)["query"] == {"a": "1"}
    assert worker.fetch("/loaded").text == "0"
    worker.fetch("/forbid")
    assert worker.fetch("/loaded").text == "1"


def test_a_rehearsal_loads_express_and_leaves_no_trace(start):
    with start("--warm") as worker:
        assert 'function_calls_total{method="app-GET"} 0' in worker.fetch("/metrics").text
        assert (worker.fetch("/loaded").text, worker.log()) == ("1", "")


def test_metrics_count_calls_by_method(worker):
    for method, path in [("GET", "/"), ("GET", "/throw"), ("GET", "/healthz"), ("BREW", "/")]:
        worker.fetch(path, method)
    assert {
        'function_calls_total{method="app-GET"} 2',
        'function_calls_total{method="app-OTHER"} 1',
        'function_failures_total{method="app-GET"} 1',
        'function_duration_seconds_bucket{le="+Inf",method="app-GET"} 2',
        'function_duration_seconds_count{method="app-GET"} 2',
    } <= set(worker.fetch("/metrics").text.splitlines())


def test_a_caller_that_leaves_during_its_body_frees_the_slot(worker):
    request = worker.request("/", "POST", [("transfer-encoding", "chunked")], more=True)
    assert worker.receive().kind == Kind.CREDIT
    worker.send(Frame(Kind.CANCEL, request))
    end = worker.receive()
    assert (end.id, end.status, end.more) == (request, 499, False)
    assert 'function_calls_total{method="app-POST"} 0' in worker.fetch("/metrics").text
