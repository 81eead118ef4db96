"""What /metrics counts, and the history for charts. tests/full has a real Prometheus read it."""

import http.client
import time

import pytest
from e2e.builds.sources import Source, script
from harness import manifests, wait_until, web
from harness.metrics import Scrape, series

RESPONSES = "hearth_responses_total"


@pytest.fixture
def language() -> str:
    return "python"


def once_ended(server, name: str, count: int) -> Scrape:
    """A reply can reach its caller before it is counted."""
    return wait_until(lambda: (it := Scrape(server, name=name)).total(RESPONSES) >= count and it)


@pytest.mark.both_backends
def test_each_request_counts_once_by_its_status_and_reason(probe, server, name):
    template = f"/by-id/{name}/{{id:\\d+}}"
    probe.apply(manifests.trigger(f"{name}-by-id", name, relativeurl=template))
    # Each has a connection of its own, so on a cluster some are relayed.
    statuses = [probe.request(path).status for path in [*["/"] * 8, "/status?code=418", "/throw"]]
    statuses += [web.request(f"{server.gateway}/by-id/{name}/{it}", "POST").status for it in (1, 2)]
    assert statuses == [*[200] * 8, 418, 500, 200, 200]

    wait_until(lambda: Scrape(server, name=name).total("hearth_queue_wait_seconds_count") >= 12)
    scrape = once_ended(server, name, 12)
    assert scrape.by(RESPONSES, "resource", "code") == {
        ("functions.fission.io", code): count for code, count in [("200", 10), ("418", 1), ("500", 1)]
    }
    assert scrape.by("hearth_request_errors_total", "reason") == {"function_error": 1}
    assert scrape.total("hearth_requests_total") == 12
    for histogram in ("hearth_request_duration_seconds", "hearth_queue_wait_seconds"):
        assert scrape.total(f"{histogram}_count") == scrape.by(f"{histogram}_bucket", "le")["+Inf"] == 12

    fission = Scrape(server, function_namespace="default", function_name=name)
    errors = {(f"/{name}", "GET", "418"): 1, (f"/{name}", "GET", "500"): 1}
    calls = {(f"/{name}", "GET", "200"): 8, (template, "POST", "200"): 2, **errors}
    assert fission.by("fission_function_calls_total", "path", "method", "code") == calls
    assert fission.by("fission_function_errors_total", "path", "method", "code") == errors
    wait_until(lambda: sum(series(server, name=name).json()["rate"]) * 2 == 12)


def test_waits_and_callers_that_leave_and_replies_that_break_off(probe, server, name, gate):
    probe.apply(concurrency=1)
    held, arrival = probe.hold(gate), gate.arrival()
    waiting, leaving = (probe.connect().send("/") for _ in range(2))
    wait_until(lambda: Scrape(server, name=name).total("hearth_requests_waiting") == 2)
    began = time.monotonic()
    leaving.close()
    scrape = once_ended(server, name, 1)
    assert scrape.by(RESPONSES, "code") == {"499": 1}
    assert (scrape.total("hearth_requests_in_flight"), scrape.total("hearth_instances")) == (1, 1)
    assert scrape.total("hearth_cold_start_duration_seconds_count") == 1
    assert scrape.total("hearth_cold_start_duration_seconds_sum") > 0
    waited = time.monotonic() - began
    arrival.release()
    assert (held.reply().status, waiting.reply().status) == (200, 200)
    scrape = once_ended(server, name, 3)
    assert scrape.total("hearth_queue_wait_seconds_count") == 3
    assert scrape.total("hearth_queue_wait_seconds_sum") >= waited
    assert scrape.total("hearth_request_duration_seconds_sum") >= 2 * waited

    stream = probe.connect().send(f"/events?fail=1&{gate.query}").response()
    assert Scrape(server, name=name).total(RESPONSES) == 3
    for _ in range(3):
        gate.arrival().release()
    with pytest.raises(http.client.IncompleteRead):
        stream.read()
    scrape = once_ended(server, name, 4)
    assert scrape.by(RESPONSES, "code") == {"200": 3, "499": 1}
    assert scrape.by("hearth_request_errors_total", "reason") == {"function_error": 1}


def test_a_caller_cannot_add_series_and_they_go_with_their_function(probe, server, name):
    probe.apply()
    assert not Scrape(server, name=name).by("hearth_request_duration_seconds_bucket", "le")
    for method in ("PURGE", "BREW"):
        web.request(f"{server.internal}/fission-function/{name}/{method}", method)
    once_ended(server, name, 2)
    probe.apply(version="second")
    calls = Scrape(server, function_name=name).by("fission_function_calls_total", "path", "method")
    assert calls == {("", "OTHER"): 2}
    wait_until(lambda: any(series(server, name=name).json()["rate"]))

    server.run("delete", name)
    wait_until(lambda: not Scrape(server, name=name).samples + Scrape(server, function_name=name).samples)
    wait_until(lambda: not any(series(server, name=name).json()["rate"]))


def test_pools_builds_and_triggers_are_counted(make_server, python_libraries, name):
    server = make_server()
    source = Source(server, None, name)
    source.refusal(script("false"))
    assert source.apply(script("echo built > made")) == "built"
    server.apply(
        manifests.environment("pooled", "python", poolsize=2),
        *Source(server, None, "twin").objects(script("echo built > made")),
        manifests.event_trigger("TimeTrigger", "tick", name, cron="@every 1s"),
    )
    scrape = Scrape(server)
    assert scrape.by("hearth_builds_total", "outcome") == {"succeeded": 1, "failed": 1, "reused": 1}
    assert scrape.total("hearth_build_duration_seconds_count") == 2
    assert (scrape.by("hearth_builds_running"), scrape.by("hearth_builds_waiting")) == ({(): 0}, {(): 0})
    assert scrape.by("hearth_pool_size", "name")["pooled"] == 2
    wait_until(lambda: Scrape(server, name="pooled").total("hearth_pool_ready") == 2)

    def calls(outcome: str) -> float:
        return Scrape(server, name="tick", outcome=outcome).total("hearth_trigger_calls_total")

    wait_until(lambda: calls("succeeded"))
    assert calls("failed") == 0
    assert Scrape(server).by("hearth_trigger_connected", "resource") == {"timetriggers.fission.io": 1}


def test_the_history_adds_up_the_chosen_targets(make_probe, server):
    busy, failing, idle = (make_probe(it).apply(concurrency=1) for it in ("-busy", "-failing", "-idle"))
    for _ in range(6):
        busy.get()
    assert [failing.request(it).status for it in ("/throw", "/status?code=404")] == [500, 404]

    def totals(*names: str) -> list[float]:
        it = series(server, resource="functions.fission.io", namespace="default", name=names).json()
        return [sum(it["rate"]) * it["step"], sum(it["errors"]) * it["step"], sum(it["coldStarts"])]

    wait_until(lambda: totals(busy.name, failing.name)[:2] == [8, 1])
    assert (totals(busy.name), totals(idle.name)) == ([6, 0, 1], [0, 0, 0])
    chart = series(server, name=busy.name).json()
    assert 0 < chart.pop("windowP50") <= chart.pop("windowP99") <= max(filter(None, chart["p99"]))
    assert (chart.pop("step"), {len(it) for it in chart.values()}) == (2, {150})
    assert (chart["instances"][0], chart["instances"][-1]) == (0, 1)
    for rate, median, tail in zip(chart["rate"], chart["p50"], chart["p99"], strict=True):
        assert 0 < median <= tail if rate else (median, tail) == (None, None)
    assert sum(series(server).json()["rate"]) * 2 >= 8
    hour = series(server, window=3600).json()
    assert (hour["step"], len(hour["times"])) == (30, 120)

    overview = series(server, "/targets").json()
    glances = {it["name"]["name"]: it for it in overview["targets"]}
    assert idle.name not in glances and len(glances[busy.name]["rate"]) == len(overview["times"])
    assert round(sum(glances[failing.name]["errors"]) * overview["step"]) == 1


def test_the_history_wants_the_token_and_names_what_is_wrong(server):
    for path in ("/hearth/v1/series", "/hearth/v1/series/targets"):
        assert web.request(server.internal + path).status == 401
    for query, words in [
        ({"window": 3601}, "from 1 to 3600"),
        ({"window": "5m"}, 'window is "5m"'),
        ({"function": "a"}, '"function" is unknown'),
        ({"namespace": ["a", "b"], "name": ["a", "b", "c"]}, "once for every target"),
    ]:
        reply = series(server, **query)
        assert reply.status == 400 and words in reply.json()["message"]
