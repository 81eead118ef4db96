"""What goes on serving while hearth, or Kubernetes itself, is in trouble.

Pods are slow to start, so the tests share one pooled function and one Knative Service.
"""

import os
import secrets
import signal
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from e2e.knative.space import Space, verdicts
from e2e.probe import source
from harness import knative, manifests, wait_until, web
from harness.cluster import Cluster
from harness.load import Load
from harness.waiting import PATIENCE

pytestmark = pytest.mark.disruptive

APP = "serving.knative.dev/service=app"
WARM = "functionName=warm"
POOL = "managed=true"


def app(**env: str) -> dict:
    return knative.service("app", knative.container(env=env), annotations=knative.scaling(min_scale=1))


@pytest.fixture(scope="module")
def name() -> str:
    return f"t{secrets.token_hex(2)}-resilience"


@pytest.fixture(scope="module")
def hearth(server, name):
    with Space(server, name):
        own = server.within(name)
        own.apply(
            manifests.environment("python", "python"),
            manifests.package("warm", "python", source("python")),
            manifests.function("warm", "python", idletimeout=3600, functionTimeout=600),
            manifests.trigger("warm", prefix=f"/{name}/warm"),
            app(GREETING="first", ANNOUNCE="announced"),
        )
        web.get(url(own, "warm"))
        own.await_pods(WARM, 1)
        yield own


@pytest.fixture(autouse=True)
def restored(server):
    """No test here changes a setting, so there is nothing to install again."""
    yield
    server.await_installation()


@pytest.fixture
def gate(gatehouse):
    own = gatehouse.gate(secrets.token_hex(4))
    yield own
    own.release_all()


def url(hearth: Cluster, function: str) -> str:
    return f"{hearth.gateway}/{hearth.namespace}/{function}"


@contextmanager
def steady_load(hearth: Cluster) -> Iterator[Load]:
    """Fails if a request to either does, or if the function loses a pod. Yields the Service's."""
    before = hearth.pods(WARM)
    with Load(url(hearth, "warm"), clients=1) as function, Load(hearth.url("app"), clients=1) as service:
        yield service
        function.await_more()
        service.await_more()
    assert set(before) <= set(hearth.pods(WARM))


def test_warm_requests_and_claims_need_no_api_server(hearth, gate):
    warm, [spare] = hearth.pods(WARM), hearth.await_pods(POOL, 1)
    with steady_load(hearth) as service, hearth.api_paused(), ThreadPoolExecutor() as pool:
        service.await_more()
        held = [pool.submit(web.get, f"{url(hearth, 'warm')}/hold?{gate.query}") for _ in [*warm, spare]]
        gate.arrivals(len(held))
        gate.release_all()
        assert len({it.result().json()["instance"] for it in held}) == len(held)

    # Its labels follow when they can.
    wait_until(lambda: spare in hearth.pods(WARM))


def test_no_request_fails_and_logs_stay_while_the_controller_is_killed(hearth):
    web.get(url(hearth, "warm") + "/say?text=remembered")
    wait_until(lambda: "remembered" in hearth.logs("warm") and "announced" in hearth.logs("app"))
    with steady_load(hearth) as service:
        controller = hearth.controller()
        controller.kill()
        wait_until(lambda: hearth.controller().restarts > controller.restarts)
        hearth.await_installation()

        assert "remembered" in wait_until(lambda: hearth.run("logs", "warm", check=False).stdout)
        # The kubelet offers this line again.
        announced = wait_until(lambda: hearth.run("logs", "app", "--grep=announced", check=False).stdout)
        assert len(set(announced.splitlines())) == len(announced.splitlines())

        # The new one is in charge.
        hearth.apply(app(GREETING="second"))
        wait_until(lambda: "second" in service.texts)


def test_no_request_fails_during_an_upgrade_and_old_agents_go_on(server, hearth, gate):
    [serving], former = hearth.await_pods(APP, 1), {gateway.pod for gateway in hearth.gateways()}
    # It is the same binary, so later tests may as well keep it.
    server.image = server.new_image()
    with web.Connection(url(hearth, "warm")) as long, ThreadPoolExecutor() as pool:
        long.send(f"/hold?{gate.query}")
        arrival = gate.arrival()
        with steady_load(hearth) as service, arrival.connection:
            upgraded = pool.submit(server.install)
            wait_until(lambda: former.isdisjoint(hearth.system.pods()) or upgraded.done(), 3 * PATIENCE)
            service.await_more()
            arrival.release()
            assert long.reply().status == 200
            upgraded.result()

    own = [hearth.controller(), *(gateway.pod for gateway in hearth.gateways())]
    assert {pod.manifest["spec"]["containers"][0]["image"] for pod in own} == {server.image}
    assert hearth.pods(APP) == [serving]
    assert server.image not in [it["image"] for it in serving.manifest["spec"]["containers"]]


def test_no_pod_is_orphaned_by_gateways_that_die_in_a_claim(hearth, gate):
    held_load = f"""
import urllib.parse
wait_at_gate(dict(urllib.parse.parse_qsl({gate.query!r})))
"""
    objects = [
        manifests.package("slow", "python", source("python") + held_load),
        manifests.function("slow", "python", idletimeout=1),
        manifests.trigger("slow", prefix=f"/{hearth.namespace}/slow"),
    ]
    with ThreadPoolExecutor() as pool:
        applied = pool.submit(hearth.apply, *objects)
        gate.arrival().release()
        applied.result()
    with web.Connection(url(hearth, "slow")) as caller:
        caller.send()
        load = gate.arrival()
        [claimed] = wait_until(lambda: hearth.pods("functionName=slow"))
        gateways = [gateway.pod for gateway in hearth.gateways()]
        for pid in [pod.pid() for pod in gateways]:
            os.kill(pid, signal.SIGKILL)
    load.release()
    wait_until(lambda: claimed not in hearth.pods())


def test_the_last_good_version_outlives_a_bad_update_and_a_restart_of_everything(hearth):
    greeting = web.get(hearth.url("app")).text
    hearth.create(manifests.package("warm", "python", "def main(:"), app(GREETING="never", LISTEN="nowhere"))
    wait_until(lambda: "SyntaxError" in hearth.condition("functions", "warm").get("message", ""))
    wait_until(lambda: verdicts(hearth.get("ksvc", "app")).get("Ready", "").startswith("False"))

    before = {*hearth.system.pods(), *hearth.pods()}
    for place in hearth.system, hearth:
        place.kubectl("delete", "pods", "--all", "--wait=false")
    hearth.await_installation()
    assert before.isdisjoint([*hearth.system.pods(), *hearth.pods()])

    assert web.get(url(hearth, "warm")).json()["version"] == "first"
    assert web.get(hearth.url("app")).text == greeting
    wait_until(lambda: "SyntaxError" in hearth.condition("functions", "warm").get("message", ""))
