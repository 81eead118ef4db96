"""Bursts, steady load, and requests that get in each other's way."""

import itertools
import re
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import wait_until, web
from harness.kubernetes import FISSION


@pytest.fixture(params=["fission-defaults", "deploy-settings"])
def running(request, probe, tmp_path):
    return probe.apply() if request.param == "fission-defaults" else probe.deploy(tmp_path)


def outcomes(replies) -> Counter:
    return Counter(reply.reason or reply.status for reply in replies)


def peak_overlap(spans: list[dict]) -> int:
    changes = sorted([(span["began"], 1) for span in spans] + [(span["ended"], -1) for span in spans])
    return max(itertools.accumulate(change for _, change in changes))


def set_idletimeout(probe, seconds: int) -> None:
    patch = {"spec": {"idletimeout": seconds}}
    probe.server.kubernetes().call("PATCH", f"{FISSION}/functions/{probe.name}", patch)


def test_a_burst_to_a_cold_function_all_succeeds_and_leaves_no_instance(private_probe):
    probe = private_probe.apply(idletimeout=2)
    probe.wait_for(instances=0)
    together = threading.Barrier(200)

    def client(connection):
        together.wait()
        return [connection.request() for _ in range(10)]

    with ThreadPoolExecutor(200) as clients:
        replies = list(itertools.chain(*clients.map(client, [probe.connect() for _ in range(200)])))
    assert outcomes(replies) == {200: 2000}
    assert len({reply.json()["instance"] for reply in replies}) < 200
    probe.wait_for(instances=0, inFlight=0, waiting=0)
    wait_until(lambda: len(probe.server.workers()) == 3)
    assert probe.request().status == 200


def test_200_calls_that_sleep_overlap(running):
    connections = [running.connect() for _ in range(200)]
    began = time.monotonic()
    for connection in connections:
        connection.send("/sleep?seconds=1")
    replies = [connection.reply() for connection in connections]
    seconds = time.monotonic() - began
    assert outcomes(replies) == {200: 200}
    overlap = peak_overlap([reply.json() for reply in replies])
    print(f"200 sleepers took {seconds:.1f} s, with at most {overlap} at once")
    assert overlap >= 10


@pytest.mark.parametrize("path", ["/{name}", "/fission-function/{name}"], ids=["route", "name"])
def test_a_function_that_calls_itself_does_not_deadlock(running, path):
    # Once a handler is known to be fast, several requests may be sent to one worker.
    warm = running.connect()
    assert outcomes(warm.request() for _ in range(100)) == {200: 100}
    url = f"http://router.fission{path.format(name=running.name)}/recurse"
    requests = [running.connect().send(f"/recurse?depth=3&url={url}") for _ in range(3)]
    assert [request.reply().json().get("depth") for request in requests] == [3] * 3


def test_a_request_stuck_behind_a_slow_one_is_served_elsewhere_exactly_once(probe, gate, tmp_path):
    probe.deploy(tmp_path)
    slow, *quick = (probe.connect() for _ in range(9))
    assert outcomes(slow.request() for _ in range(300)) == {200: 300}
    slow.send(f"/block?{gate.query}")
    # These follow at once, while the worker still counts as fast.
    for number, connection in enumerate(quick):
        connection.send(f"/say?text=ran-{number}")
    assert outcomes(connection.reply() for connection in quick) == {200: 8}
    gate.arrival().release()
    assert slow.reply().status == 200
    # Once every instance has gone, nothing more can run.
    set_idletimeout(probe, 0)
    probe.wait_for(instances=0)
    assert sorted(re.findall(r"ran-(\d)", probe.logs())) == list("01234567")
    assert len(gate.seen) == 1


def test_cancelled_and_timed_out_requests_never_leak_the_only_slot(probe, gate):
    steady = probe.apply(concurrency=1, functionTimeout=4).connect()
    seen = Counter()
    for number in range(10_000):
        if number == 5000:
            seen += outcomes([probe.hold(gate).reply()])
        elif number % 100 == 50:
            probe.connect().send("/sleep?seconds=0.005").close()
        elif number % 500 == 1:
            with probe.connect() as connection:
                connection.send("/ticks").response().readline()
        else:
            seen += outcomes([steady.request()])
    assert seen == {200: 9879, "function_timeout": 1}
    probe.wait_for(instances=1, inFlight=0, waiting=0)


def test_updates_under_steady_load_fail_no_request(probe, tmp_path):
    probe.deploy(tmp_path, version="0")
    done, versions = threading.Event(), set()

    def client(path):
        replies = []
        with web.Connection(probe.url) as connection:
            while not done.is_set():
                replies.append(connection.request(path))
                versions.add(replies[-1].json().get("version"))
        return replies

    with ThreadPoolExecutor(4) as clients:
        try:
            results = clients.map(client, ["/", "/", "/sleep?seconds=0.02", "/sleep?seconds=0.1"])
            for version in "12345":
                probe.deploy(tmp_path, f"--env=ROUND={version}", version=version)
                wait_until(lambda version=version: version in versions)
        finally:
            done.set()
    for replies in results:
        assert outcomes(replies).keys() == {200}
        order = [reply.json()["version"] for reply in replies]
        assert order == sorted(order)


def test_an_update_lets_a_running_request_finish_and_moves_a_waiting_one(probe, gate):
    running = probe.apply(concurrency=1).hold(gate)
    arrival = gate.arrival()
    waiting = probe.connect().send()
    probe.wait_for(waiting=1)
    probe.apply(concurrency=1, version="second")
    assert waiting.reply().json()["version"] == "second"
    arrival.release()
    assert running.reply().json()["version"] == "first"
