"""The OTEL_* variables, and collectors that are strict, slow or away."""

import contextlib
import socket
from pathlib import Path

import grpc
import pytest
import yaml
from e2e.observability.traced import CALLER, CODE, call, new_trace
from harness import Server, wait_until, web
from harness.brokers.certificates import Certificates
from harness.collector import PROMPTLY, Collector


@pytest.fixture
def collector():
    with Collector() as own:
        yield own


def exporter(**options: object) -> dict[str, str]:
    return {f"OTEL_EXPORTER_OTLP_{name.upper()}": str(value) for name, value in options.items()}


def await_warning(server: Server, *parts: str) -> None:
    wait_until(lambda: any(all(it in line for it in parts) for line in server.stderr().splitlines()))


def has_exporter(server: Server) -> bool:
    names = []
    for thread in Path(f"/proc/{server.process.pid}/task").iterdir():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            names.append((thread / "comm").read_text())
    return "otlp\n" in names


def test_with_no_endpoint_a_request_is_left_alone(server, name):
    url, (_, headers) = server.serve(name, "python", CODE), new_trace()
    assert web.get(url, headers=headers).json()["traceparent"] == headers["traceparent"]
    assert "traceparent" not in web.get(url).json()
    assert "traceId" not in web.request(f"{url}?throw").json()
    assert not has_exporter(server)
    server.run("delete", name)


def test_the_variables_of_fissions_chart_send_a_share_by_grpc_and_the_last_spans_at_the_end(
    make_server, collector
):
    variables = exporter(endpoint=collector.over_grpc(takes_logs=False), insecure="true", headers="") | {
        "OTEL_TRACES_SAMPLER": "parentbased_traceidratio",
        "OTEL_TRACES_SAMPLER_ARG": "0.5",
        "OTEL_PROPAGATORS": "tracecontext,baggage",
        "OTEL_BSP_SCHEDULE_DELAY": "3600000",
        "OTEL_BLRP_SCHEDULE_DELAY": "10",
    }
    hearth = make_server(env=variables)
    url = hearth.serve("shop", "python", CODE)
    parents = [web.get(f"{url}?say=hello").json()["traceparent"].split("-") for _ in range(40)]
    sampled = {trace for _, trace, _, flags in parents if flags == "01"}
    assert 0 < len(sampled) < len(parents)
    sampled |= {call(url) for _ in range(10)}
    await_warning(hearth, "log lines did not reach", "OTEL_LOGS_EXPORTER=none")

    assert has_exporter(hearth) and collector.spans == []
    hearth.stop()
    assert {span.trace for span in collector.spans} == sampled
    assert collector.spans[0].resource["service.name"] == "hearth"


def test_grpc_has_tls_both_ways_and_tries_again_only_where_that_can_help(make_server, collector, tmp_path):
    tls = Certificates(tmp_path)
    files = exporter(certificate=tls.authority, client_certificate=tls.certificate, client_key=tls.key)
    options = exporter(endpoint=collector.over_grpc(tls), compression="gzip", traces_headers="x-key=1")
    hearth = make_server(env=PROMPTLY | files | options | {"OTEL_TRACES_SAMPLER": "always_on"})
    url = hearth.serve("shop", "python", CODE)

    collector.answers += [grpc.StatusCode.UNAUTHENTICATED]
    refused = call(url)
    await_warning(hearth, "spans did not reach https://127.0.0.1", "OTEL_EXPORTER_OTLP_HEADERS")
    collector.answers += [grpc.StatusCode.UNAVAILABLE]
    trace, headers = new_trace("00")
    web.get(url, headers=headers)
    assert collector.trace(trace, 3)["GET /shop"].parent == CALLER
    assert sum(span.trace == refused for span in collector.spans) < 4
    assert collector.headers[-1]["x-key"] == "1"

    web.get(f"{url}?say=hello")
    assert collector.line("hello").resource["faas.name"] == "shop"


def test_a_collector_that_is_away_or_hangs_costs_only_the_spans_beyond_the_queue(make_server, collector):
    queue = 30
    with socket.socket() as reserved:
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", 0))
        port = reserved.getsockname()[1]
        options = exporter(traces_endpoint=f"http://127.0.0.1:{port}/v1/traces", timeout=600_000)
        hearth = make_server(env=PROMPTLY | options | {"OTEL_BSP_MAX_QUEUE_SIZE": str(queue)})
        url = hearth.serve("shop", "python", CODE)
        early = call(url)
        await_warning(hearth, "cannot send spans", "Connection refused")
        collector.answers += [503]
        collector.over_http(port)
    collector.trace(early, 4)
    await_warning(hearth, "takes spans again")

    collector.awake.clear()
    calls = len(collector.headers)
    call(url)
    wait_until(lambda: len(collector.headers) > calls)
    with web.Connection(url) as connection:
        assert {connection.request().status for _ in range(100)} == {200}
    collector.awake.set()
    await_warning(hearth, "spans were dropped")
    wait_until(lambda: len(collector.spans) > queue)
    collector.trace(call(url), 3)
    assert len(collector.spans) < 2 * queue

    collector.answers += [{"rejected_spans": 2, "error_message": "too old"}]
    call(url)
    await_warning(hearth, "spans did not reach", "too old")

    collector.awake.clear()
    call(url)
    hearth.stop()
    assert hearth.process.returncode == 0
    assert "stopping before the collector has taken everything" in hearth.stderr()


def test_a_collector_without_tls_is_said_to_need_http(make_server, collector):
    bare, url = collector.over_grpc(), collector.over_http().replace("http:", "https:")
    hearth = make_server(env=PROMPTLY | exporter(endpoint=bare, logs_endpoint=url))
    call(f"{hearth.serve('shop', 'python', CODE)}?say=hello")
    advice = "the collector does not speak TLS. Write http://"
    await_warning(hearth, "cannot send spans", advice, "OTEL_EXPORTER_OTLP_PROTOCOL=grpc")
    await_warning(hearth, "cannot send log lines", advice)


def test_bad_values_are_named_and_the_server_starts_without_them(make_server, collector, tmp_path):
    url = collector.over_http().replace("http:", "https:")
    variables = exporter(endpoint=url, traces_headers="hunter2", logs_certificate=tmp_path / "missing.pem")
    hearth = make_server(env=variables | {"OTEL_PROPAGATORS": "xray", "OTEL_SPAN_LINK_COUNT_LIMIT": "1"})
    for expected in [
        "no spans are sent: OTEL_EXPORTER_OTLP_TRACES_HEADERS must be key=value",
        "no log lines are sent: the file that OTEL_EXPORTER_OTLP_LOGS_CERTIFICATE names cannot be read",
        'OTEL_PROPAGATORS has no effect: it is "xray"; choose from tracecontext',
        "OTEL_SPAN_LINK_COUNT_LIMIT has no effect",
    ]:
        assert expected in hearth.stderr()
    assert "hunter2" not in hearth.stderr()
    assert not has_exporter(hearth)


def test_install_gives_the_variables_to_both_roles_and_refuses_bad_ones(server, tmp_path):
    values = tmp_path / "values.yaml"
    values.write_text("otel: {variables: {OTEL_TRACES_SAMPLER: traceidratio, OTEL_TRACES_SAMPLER_ARG: 0.1}}")
    endpoint = "--otel=OTEL_EXPORTER_OTLP_ENDPOINT=http://collector.test:4318"
    install = ["install", "--dry-run", "--image=example.com/hearth:1", f"--values={values}", endpoint]
    documents = server.run(*install, "--otel-secret=login").stdout.split("\n---\n")
    deployments = [yaml.safe_load(it) for it in documents if "\nkind: Deployment\n" in it]
    assert len(deployments) == 2
    for pod in (it["spec"]["template"]["spec"] for it in deployments):
        variables = {it["name"]: it.get("value") or it["valueFrom"] for it in pod["containers"][0]["env"]}
        assert variables["OTEL_EXPORTER_OTLP_ENDPOINT"] == "http://collector.test:4318"
        assert variables["OTEL_TRACES_SAMPLER_ARG"] == "0.1"
        assert variables["OTEL_EXPORTER_OTLP_HEADERS"]["secretKeyRef"]["name"] == "login"
        assert {"name": "otel", "secret": {"secretName": "login", "optional": True}} in pod["volumes"]

    for variable, expected in [
        ("OTEL_TRACES_SAMPLER_ARG=10%", "give a number from 0 to 1"),
        ("OTEL_EXPORTER_OTLP_HEADERS=key=hunter2", "--otel-secret"),
        ("LD_PRELOAD=x", "only OTEL_* variables"),
    ]:
        result = server.run(*install, f"--otel={variable}", check=False)
        assert result.returncode == 1 and expected in result.stderr and "hunter2" not in result.stderr
