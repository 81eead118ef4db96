"""How many instances a Revision has."""

from collections import Counter

import pytest
from e2e.knative.fleet import Fleet
from harness import knative, wait_until, web

HPA = "hpa.autoscaling.knative.dev"


@pytest.fixture
def fleet(server, server_image, name):
    with Fleet(server, name) as own:
        yield own


def revision_status(fleet: Fleet) -> dict:
    status = fleet.api.call("GET", f"{knative.SERVING}/revisions/{fleet.name}-00001")["status"]
    return status | {it["type"]: it.get("reason") or it["status"] for it in status["conditions"]}


@pytest.mark.both_backends
def test_a_revision_stays_ready_at_zero_and_wakes_to_its_activation_scale(fleet):
    fleet.apply(activation_scale=3).wait_for(instances=0)
    wait_until(lambda: revision_status(fleet)["Active"] == "NoTraffic")
    assert revision_status(fleet)["Ready"] == "True"
    assert web.get(fleet.url).text == "hello"
    wait_until(lambda: revision_status(fleet).get("actualReplicas") == 3)


def test_the_initial_scale_comes_before_ready_and_the_minimum_takes_turns(fleet):
    fleet.apply(initial_scale=4, minScale=2)
    assert fleet.count("coldStarts") == 4
    fleet.wait_for(instances=2)
    assert len({web.get(fleet.url).headers["X-Instance"] for _ in range(20)}) == 2


def test_open_requests_are_divided_by_the_target_up_to_the_maximum(fleet, gate):
    fleet.apply(target=2, target_utilization_percentage=100, max_scale=3).hold(gate, 20)
    gate.arrivals(20)
    wait_until(lambda: revision_status(fleet).get("actualReplicas") == 3)
    assert revision_status(fleet)["desiredReplicas"] == fleet.count() == 3


def test_editing_a_revisions_annotation_scales_it(fleet):
    fleet.apply(min_scale=1)
    patch = {"metadata": {"annotations": knative.scaling(min_scale=3)}}
    fleet.api.call("PATCH", f"{knative.SERVING}/revisions/{fleet.name}-00001", patch)
    fleet.wait_for(instances=3, coldStarts=3)


@pytest.mark.both_backends
def test_no_request_waits_in_a_busy_instance_and_none_has_more_than_its_concurrency(fleet, gate):
    held = fleet.apply(concurrency=2, max_scale=4).hold(gate, 10)
    assert sorted(Counter(it.instance for it in gate.arrivals(8)).values()) == [2] * 4
    fleet.wait_for(inFlight=8, waiting=2)
    freed = gate.seen[0]
    freed.release()
    assert gate.arrival().instance == freed.instance
    gate.release_all()
    gate.arrival().release()
    assert [it.reply().status for it in held] == [200] * 10


@pytest.mark.both_backends
def test_scaling_down_keeps_exactly_the_busy_instance(fleet, gate):
    held = fleet.apply(concurrency=1, target_utilization_percentage=100, max_scale=6).hold(gate, 6)
    busy, *others = gate.arrivals(6)
    for arrival in others:
        arrival.release()
    fleet.wait_for(instances=1, inFlight=1)
    busy.release()
    assert sorted(it.reply().text for it in held) == sorted(it.instance for it in gate.seen)


def test_a_rate_of_requests_adds_instances(fleet):
    with fleet.apply(metric="rps", target=5, max_scale=3).under_load(1):
        fleet.wait_for(instances=3)


def test_the_hpa_class_follows_the_cpu(fleet):
    container = knative.container(resources={"requests": {"cpu": "20m"}})
    fleet.apply(container, target=50, max_scale=3, **{"class": HPA})
    assert fleet.count() == 1
    with fleet.under_load(1, "/load/compute"):
        fleet.wait_for(instances=3)


def test_the_hpa_class_follows_memory(fleet):
    fleet.apply(metric="memory", target=40, max_scale=2, **{"class": HPA})
    web.get(f"{fleet.url}/load/keep-memory?mib=100")
    with fleet.under_load(1):
        fleet.wait_for(instances=2)
