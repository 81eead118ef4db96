"""A Function's `streaming` takes the place of its functionTimeout."""

import http.client

import pytest
from harness import wait_until

CUT = (http.client.IncompleteRead, ConnectionResetError)


def test_a_stream_that_makes_progress_outlives_both_timeouts(probe):
    probe.apply(functionTimeout=2, streaming={"idleTimeoutSeconds": 3}, retainPods=1)
    response = probe.connect().send("/ticks").response()
    # Ticks are at least 10 ms apart.
    assert [int(response.readline()) for _ in range(400)] == list(range(400))


def test_the_idle_timeout_limits_the_wait_for_a_reply_to_begin(probe, gate):
    reply = probe.apply(streaming={"idleTimeoutSeconds": 1}, functionTimeout=600).hold(gate).reply()
    assert (reply.status, reply.reason) == (504, "function_timeout")
    wait_until(lambda: "sent nothing for 1 s" in probe.logs())


def test_a_stream_that_falls_silent_is_cut(probe, gate):
    probe.apply(streaming={"protocol": "sse", "idleTimeoutSeconds": 3}, functionTimeout=600)
    response = probe.connect().send(f"/events?{gate.query}").response()
    assert response.readline() == b"data: 0\n"
    with pytest.raises(CUT):
        response.read()
    wait_until(lambda: "sent nothing for 3 s" in probe.logs())
    probe.wait_for(inFlight=0)


def test_the_longest_duration_cuts_a_stream_that_makes_progress(probe):
    response = probe.apply(streaming={"maxDurationSeconds": 3}).connect().send("/ticks").response()
    with pytest.raises(CUT):
        response.read()
    wait_until(lambda: "did not finish within 3 s" in probe.logs())


def test_an_endless_stream_does_not_keep_a_replaced_version_for_ever(probe):
    settings = {"streaming": {}, "functionTimeout": 3}
    response = probe.apply(**settings).connect().send("/ticks").response()
    assert probe.apply(version="second", **settings).get()["version"] == "second"
    with pytest.raises(CUT):
        response.read()
    probe.wait_for(instances=1, inFlight=0)
