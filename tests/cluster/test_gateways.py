"""Two gateways share each workload."""

import itertools
from collections import Counter
from contextlib import ExitStack

import pytest
from e2e.probe import source
from harness import knative, manifests, wait_until, web
from harness.cluster import Cluster
from harness.load import Load

APP = "serving.knative.dev/service=app"


@pytest.fixture
def hold(hearth, gate):
    """Sends requests that wait at the gate, through each gateway in turn."""
    turns = itertools.cycle(hearth.gateways())
    with ExitStack() as stack:

        def send(count: int = 1) -> list[web.Connection]:
            opened = [stack.enter_context(web.Connection(next(turns).public)) for _ in range(count)]
            return [it.send(f"/wait?{gate.query}", headers={"Host": hearth.host("app")}) for it in opened]

        yield send


def app(concurrency: int, greeting: str = "first", **scaling: object) -> dict:
    annotations = knative.scaling(window="6s", target_utilization_percentage=100, **scaling)
    container = knative.container(env={"GREETING": greeting})
    return knative.service("app", container, annotations=annotations, containerConcurrency=concurrency)


def count(hearth: Cluster, what: str) -> int:
    """As all gateways together have reported it."""
    targets = web.get(f"{hearth.internal}/hearth/v1/targets", headers=hearth.authorization).json()
    return sum(it["observation"][what] for it in targets if it["name"]["namespace"] == hearth.namespace)


def test_no_request_waits_while_a_slot_is_free_and_the_limit_holds_across_gateways(hearth, gate, hold):
    hearth.apply(app(concurrency=2, max_scale=2))
    held = hold(6)
    assert sorted(Counter(it.instance for it in gate.arrivals(4)).values()) == [2, 2]
    wait_until(lambda: (count(hearth, "inFlight"), count(hearth, "waiting")) == (4, 2))
    for freed in gate.seen[:2]:
        freed.release()
        assert gate.arrival().instance == freed.instance
    gate.release_all()
    assert [it.reply().status for it in held] == [200] * 6


def test_each_instance_serves_its_share_of_closed_loop_clients_across_a_rollout(hearth, gate, hold):
    size = 3

    def one_round() -> set[str]:
        """All wait at the gate at once, so a pod that is wrongly thought busy stops the round."""
        held, arrivals = hold(size), gate.arrivals(size)
        for arrival in arrivals:
            arrival.release()
        for connection in held:
            with connection:
                assert connection.reply().status == 200
        instances = {it.instance for it in arrivals}
        assert len(instances) == size
        return instances

    hearth.apply(app(1, min_scale=size, max_scale=size))
    old = one_round()
    assert all(one_round() == old for _ in range(10))
    hearth.create(app(1, "second", min_scale=size, max_scale=size))
    new = wait_until(lambda: (it := one_round()).isdisjoint(old) and it)
    assert all(one_round() == new for _ in range(10))


def test_scaling_down_keeps_exactly_the_busy_pod(hearth, gate, hold):
    hearth.apply(app(concurrency=1, max_scale=6))
    held = hold(6)
    *others, busy = gate.arrivals(6)
    for arrival in others:
        arrival.release()
    hearth.await_pods(APP, 1)
    busy.release()
    assert [it.reply().status for it in held] == [200] * 6
    assert web.get(hearth.url("app")).headers["X-Instance"] == busy.instance


def test_the_autoscaler_sees_the_sum_of_what_gateways_send_straight_to_pods(hearth, gate, hold):
    hearth.apply(app(concurrency=0, target=4, min_scale=1))
    # Neither gateway's three call for a second pod, and counting any twice would call for a third.
    held = hold(6)
    gate.arrivals(6)
    hearth.await_pods(APP, 2)
    assert hearth.get("revision", "app-00001")["status"].get("desiredReplicas", 0) <= 2
    gate.release_all()
    assert [it.reply().status for it in held] == [200] * 6


def test_cold_requests_at_both_gateways_never_share_the_one_spare_pod(hearth, name, gate):
    hearth.apply(*manifests.routed_function(name, "python", source("python")))
    with ExitStack() as stack:
        opened = [stack.enter_context(web.Connection(f"{it.public}/{name}")) for it in hearth.gateways()]
        held = [it.send(f"/hold?{gate.query}") for it in opened]
        assert len({it.instance for it in gate.arrivals(2)}) == 2
        gate.release_all()
        assert [it.reply().status for it in held] == [200, 200]
    hearth.await_pods(f"functionName={name}", 2)


def test_a_changed_environment_replaces_its_pool_with_no_failed_request(hearth, name):
    def environment(word: str) -> dict:
        runtime = {"image": manifests.IMAGES["python"], "container": {"env": manifests.variables(WORD=word)}}
        return manifests.environment(name, "python", runtime=runtime)

    _, *rest = manifests.routed_function(name, "python", "import os\ndef main(): return os.environ['WORD']")
    hearth.apply(environment("old"), *rest)
    with Load(f"{hearth.gateway}/{name}") as load:
        before = hearth.pods()
        hearth.apply(environment("new"))
        wait_until(lambda: "new" in load.texts)
        wait_until(lambda: set(before).isdisjoint(hearth.pods()) and len(hearth.items("deployments")) == 1)
        load.await_more()

    assert load.texts.keys() == {"old", "new"}
