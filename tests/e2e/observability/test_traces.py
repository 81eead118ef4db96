"""The spans of a request, the context that its function gets, and log lines at the collector."""

import http.client
import secrets
import socketserver
import threading
import time

import pytest
from e2e.containers.boxes import steps
from e2e.observability.traced import CALLER, CODE, call, new_trace
from harness import Server, apps, knative, manifests, wait_until, web
from harness.collector import PROMPTLY, Collector
from harness.revisions import Subject

ONE_AT_A_TIME = {"concurrency": 1, "requestsPerPod": 1}


@pytest.fixture(scope="module")
def collector():
    with Collector() as own:
        yield own


@pytest.fixture(scope="module")
def database():
    """A port of the host, which tells each caller its `state`."""
    with socketserver.TCPServer(("127.0.0.1", 0), lambda caller, _, own: caller.sendall(own.state)) as server:
        server.state = b"open"
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def hearth(hearth_binary, tmp_path_factory, collector, gatehouse, database):
    variables = PROMPTLY | {
        "OTEL_EXPORTER_OTLP_ENDPOINT": collector.over_http(),
        "OTEL_EXPORTER_OTLP_HEADERS": "Authorization=Bearer%20hunter2, x-team=a",
        "OTEL_EXPORTER_OTLP_COMPRESSION": "gzip",
        "OTEL_PROPAGATORS": "tracecontext,baggage,b3multi,jaeger",
        "OTEL_SERVICE_NAME": "edge",
        "OTEL_RESOURCE_ATTRIBUTES": "service.name=loses,deployment.environment.name=tests%2C%20all",
    }
    ports = [f"--host-port={port}" for port in (gatehouse.port, database.server_address[1])]
    server = Server(hearth_binary, tmp_path_factory.mktemp("traced"), ports, variables)
    try:
        yield server.start()
        assert "OTEL_" not in server.stderr()
    finally:
        server.stop()


@pytest.fixture(scope="module")
def url(hearth):
    """Of the function `shop`, which is warm."""
    url = hearth.serve("shop", "python", CODE, **ONE_AT_A_TIME)
    web.get(url)
    return url


def serve_beside(hearth: Server, name: str, code: str) -> str:
    """In the Environment of `shop`."""
    hearth.apply(
        manifests.package(name, "shop", code), manifests.function(name, "shop"), manifests.trigger(name)
    )
    return f"{hearth.gateway}/{name}"


def test_a_cold_request_shows_its_wait_the_start_and_the_handler(hearth, collector, url):
    cold_url, began = serve_beside(hearth, "cold", CODE), time.time_ns()
    reply = web.get(f"{cold_url}/a?key=private", headers={"User-Agent": "x" * 5000})
    _, trace, parent, flags = reply.json()["traceparent"].split("-")
    spans = collector.trace(trace, 4)
    request, queue, start, handler = (spans[it] for it in ("GET /cold", "queue", "cold start", "handler"))
    assert (request.parent, request.kind, handler.kind) == ("", "SERVER", "CLIENT")
    assert request.holds(queue) and queue.holds(start) and request.holds(handler)
    assert began <= request.start <= start.start < start.end <= handler.start < request.end <= time.time_ns()
    assert (parent, flags) == (handler.id, "01")
    assert [span.error for span in spans.values()] == [None] * 4
    assert request.attributes == {
        "faas.name": "cold",
        "faas.invocation_id": f"{trace}-{request.id}",
        "k8s.namespace.name": "default",
        "hearth.resource": "functions.fission.io",
        "http.request.method": "GET",
        "http.response.status_code": 200,
        "http.route": "/cold",
        "url.scheme": "http",
        "url.path": "/cold/a",
        "server.address": "127.0.0.1",
        "client.address": "127.0.0.1",
        "network.protocol.version": "1.1",
        "user_agent.original": "x" * 512,
    }
    assert handler.attributes["faas.coldstart"] is True
    assert handler.attributes["faas.instance"] == start.attributes["faas.instance"]
    expected = {"service.name": "edge", "deployment.environment.name": "tests, all"}
    assert request.resource.items() >= expected.items()
    expected = {"authorization": "Bearer hunter2", "x-team": "a", "content-encoding": "gzip"}
    assert collector.headers[-1].items() >= expected.items()
    assert reply.json()["variables"] == []

    assert collector.trace(call(cold_url), 3)["handler"].attributes["faas.coldstart"] is False


@pytest.mark.parametrize(
    "sent",
    [
        {"traceparent": "00-{trace}-{span}-01", "tracestate": "a=1,b=2"},
        {"b3": "{trace}-{span}-1"},
        {"x-b3-traceid": "{trace}", "x-b3-spanid": "{span}", "x-b3-parentspanid": "{span}"},
        {"uber-trace-id": "{trace}:{span}:0:1"},
    ],
    ids=lambda sent: next(iter(sent)),
)
def test_a_callers_trace_goes_on_to_the_function_in_every_form(collector, url, sent):
    trace = secrets.token_hex(16)
    headers = {name: value.format(trace=trace, span=CALLER) for name, value in sent.items()}
    seen = web.get(url, headers=headers | {"baggage": "user=ada"}).json()
    spans = collector.trace(trace, 3)
    assert (spans["GET /shop"].parent, spans["GET /shop"].state) == (CALLER, sent.get("tracestate", ""))
    handler = spans["handler"].id
    expected = {
        "traceparent": f"00-{trace}-{handler}-01",
        "tracestate": sent.get("tracestate"),
        "baggage": "user=ada",
        "x-b3-traceid": trace,
        "x-b3-spanid": handler,
        "x-b3-parentspanid": None,
        "b3": None,
        "uber-trace-id": f"{trace}:{handler}:0:1",
    }
    assert {name: seen.get(name) for name in expected} == expected


def test_an_unsampled_caller_is_followed_and_a_broken_context_starts_afresh(collector, url):
    unsampled, headers = new_trace("00")
    _, trace, _, flags = web.get(url, headers=headers).json()["traceparent"].split("-")
    assert (trace, flags) == (unsampled, "00")

    seen = web.get(url, headers={"traceparent": f"00-{'0' * 32}-{CALLER}-01", "tracestate": "a=1"}).json()
    assert "tracestate" not in seen
    assert collector.trace(seen["traceparent"].split("-")[1], 3)["GET /shop"].parent == ""
    assert unsampled not in {span.trace for span in collector.spans}


def test_a_wait_behind_another_request_is_queueing_and_a_caller_may_leave(hearth, collector, url, gate):
    (first, holding), (second, waiting), (third, leaving) = new_trace(), new_trace(), new_trace()

    def await_waiting(count: int) -> None:
        def waits() -> int:
            targets = web.get(f"{hearth.internal}/hearth/v1/targets", headers=hearth.authorization).json()
            return sum(it["observation"]["waiting"] for it in targets)

        wait_until(lambda: waits() == count)

    with web.Connection(url) as one, web.Connection(url) as two:
        one.send(f"?{gate.query}", headers=holding)
        arrival = gate.arrival()
        two.send(headers=waiting)
        with web.Connection(url) as three:
            three.send(headers=leaving)
            await_waiting(2)
        assert collector.trace(third, 2)["GET /shop"].attributes["http.response.status_code"] == 499
        released = time.time_ns()
        arrival.release()
        assert (one.reply().status, two.reply().status) == (200, 200)
    for span in (collector.trace(first, 3)["handler"], collector.trace(second, 3)["queue"]):
        assert span.start < released < span.end


def test_a_failure_is_on_the_span_in_which_it_happened(collector, url):
    spans = collector.trace(web.request(f"{url}?throw").json()["traceId"], 3)
    assert "no such order" in spans["handler"].error
    assert (spans["GET /shop"].error, spans["queue"].error) == ("the function failed", None)
    assert spans["GET /shop"].attributes["error.type"] == "function_error"

    for status, kind in [(404, None), (503, "503")]:
        request = collector.trace(call(f"{url}?status={status}"), 3)["GET /shop"]
        assert (request.attributes.get("error.type"), request.error is not None) == (kind, bool(kind))

    trace, headers = new_trace()
    with pytest.raises(http.client.IncompleteRead):
        web.request(f"{url}?break", headers=headers)
    spans = collector.trace(trace, 3)
    assert spans["GET /shop"].attributes["http.response.status_code"] == 200
    assert "ZeroDivisionError" in spans["handler"].error


def test_a_start_that_fails_says_why(hearth, collector, url, database):
    check = f"assert socket.create_connection({database.server_address}).recv(4) == b'open', 'no database'"
    needy = serve_beside(hearth, "needy", CODE + check)
    database.state = b"shut"
    spans = collector.trace(call(needy), 3)
    assert "no database" in spans["cold start"].error
    assert spans["queue"].attributes["error.type"] == "specialization_failed"


def test_a_triggers_call_names_the_trigger(hearth, collector, url, name):
    hearth.apply(manifests.event_trigger("TimeTrigger", name, "shop", cron="0 0 1 1 *"))
    hearth.run("trigger", "fire", name)
    source = f"/namespaces/default/timetriggers.fission.io/{name}"
    [request] = wait_until(
        lambda: [it for it in collector.spans if it.attributes.get("cloudevents.event_source") == source]
    )
    assert request.attributes["cloudevents.event_type"] == "hearth.schedule.tick"
    assert request.holds(collector.trace(request.trace, 3)["handler"])


def test_a_printed_line_arrives_with_its_function_and_its_span(collector, url):
    (trace, headers), began = new_trace(), time.time_ns()
    web.get(f"{url}?say=%3Cb%3E%C3%A9", headers=headers)
    line, spans = collector.line("<b>é"), collector.trace(trace, 3)
    assert (line.text, line.trace, line.span) == ("<b>é", trace, spans["GET /shop"].id)
    assert began <= line.time <= time.time_ns()
    assert line.attributes["faas.instance"] == spans["handler"].attributes["faas.instance"]
    expected = {
        "service.name": "shop",
        "service.namespace": "default",
        "deployment.environment.name": "tests, all",
    }
    assert line.resource.items() >= expected.items()

    trace, headers = new_trace()
    web.get(f"{url}?say=by-its-own-id", headers=headers | {"X-Fission-Request-Id": "mine"})
    line, request = collector.line("by-its-own-id"), collector.trace(trace, 3)["GET /shop"]
    assert line.attributes["faas.invocation_id"] == request.attributes["faas.invocation_id"] == "mine"
    assert line.trace == ""


def test_a_container_has_spans_and_its_request_and_var_log_lines_arrive(hearth, collector):
    switches = {"logging.enable-request-log": "true", "logging.enable-var-log-collection": "true"}
    knative.configure(hearth, "observability", switches)
    apps.load(hearth)
    app = Subject(hearth, "app").create(steps("write=/var/log/app.log=in a file\n")).serving()
    assert collector.line("in a file").resource["service.name"] == app.revision

    probed, headers = new_trace()
    web.get(app.url, headers=headers | {"K-Network-Probe": "queue"})
    trace = call(f"{app.url}/logged")
    line = collector.line("/logged")
    assert line.trace == trace and f'"traceId": "{trace}"' in line.text
    [request] = wait_until(lambda: [it for it in collector.spans if it.id == line.span])
    assert (request.name, request.attributes["faas.name"]) == ("GET app.default.localhost/", app.revision)
    assert probed not in {span.trace for span in collector.spans}
