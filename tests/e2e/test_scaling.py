"""The settings that say how many instances there are, and for how long."""

import pytest
from harness.manifests import newdeploy


def instances_of(arrivals) -> set[str]:
    return {arrival.instance for arrival in arrivals}


@pytest.mark.both_backends
def test_an_instance_is_reused_until_idletimeout_and_the_next_request_wakes_another(probe):
    first = probe.apply().get()["instance"]
    assert probe.get()["instance"] == first
    probe.apply(idletimeout=1).wait_for(instances=0)
    assert probe.get()["instance"] != first


@pytest.mark.parametrize("executor", [{}, newdeploy(MaxScale=2)], ids=["poolmgr", "newdeploy"])
def test_the_idle_timer_spares_an_instance_in_the_middle_of_a_request(probe, gate, executor):
    request = probe.apply(idletimeout=1, requestsPerPod=1, **executor).hold(gate)
    busy = gate.arrival()
    # A younger instance that times out shows that the timer has run.
    assert probe.get()["instance"] != busy.instance
    probe.wait_for(instances=1, inFlight=1)
    busy.release()
    assert request.reply().json()["instance"] == busy.instance


def test_retained_instances_outlast_idletimeout(probe, make_probe, gate):
    probe.apply(idletimeout=1, retainPods=2)
    for _ in range(4):
        probe.hold(gate)
    started = instances_of(gate.arrivals(4))
    gate.release_all()
    probe.wait_for(instances=2, inFlight=0)
    clock = make_probe("-clock").apply(idletimeout=1)
    clock.get()
    clock.wait_for(instances=0)
    assert probe.status()["instances"] == 2
    assert probe.get()["instance"] in started


@pytest.mark.both_backends
def test_concurrency_caps_the_instances_and_further_requests_queue(probe, gate):
    probe.apply(concurrency=2)
    requests = [probe.hold(gate) for _ in range(5)]
    probe.wait_for(instances=2, inFlight=2, waiting=3)
    for _ in requests:
        gate.arrival().release()
    assert [request.reply().status for request in requests] == [200] * 5
    assert len(instances_of(gate.seen)) == 2


def test_by_default_an_instance_gets_one_request_at_a_time(probe, gate):
    probe.apply()
    for _ in range(3):
        probe.hold(gate)
    assert len(instances_of(gate.arrivals(3))) == 3


@pytest.mark.parametrize("language", ["node"])
@pytest.mark.both_backends
def test_an_instance_takes_up_to_requests_per_pod(probe, gate):
    probe.apply(requestsPerPod=3, concurrency=2)
    for _ in range(7):
        probe.hold(gate)
    held = [arrival.instance for arrival in gate.arrivals(6)]
    assert [held.count(instance) for instance in set(held)] == [3, 3]
    probe.wait_for(instances=2, inFlight=6, waiting=1)


@pytest.mark.parametrize("language", ["python"])
def test_requests_per_pod_makes_nobody_wait_inside_a_single_threaded_worker(probe, gate):
    probe.apply(requestsPerPod=10)
    for _ in range(3):
        probe.hold(gate)
    assert len(instances_of(gate.arrivals(3))) == 3


@pytest.mark.both_backends
def test_once_only_gives_each_request_a_new_instance_and_removes_it(probe):
    probe.apply(onceOnly=True)
    assert len({probe.get()["instance"] for _ in range(5)}) == 5
    probe.wait_for(instances=0)


def test_concurrency_also_holds_with_once_only(probe, gate):
    probe.apply(onceOnly=True, concurrency=1)
    requests = [probe.hold(gate) for _ in range(3)]
    probe.wait_for(instances=1, inFlight=1, waiting=2)
    for _ in requests:
        gate.arrival().release()
    assert len({request.reply().json()["instance"] for request in requests}) == 3
