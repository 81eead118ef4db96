"""Pools, environment versions, and what deleting an Environment or a Function frees."""

import pytest
from e2e.probe import EXTENSIONS, source
from harness import manifests, wait_until, web
from harness.kubernetes import FISSION


def wait_for_workers(server, count: int) -> set:
    wait_until(lambda: len(server.workers()) == count)
    return set(server.workers())


def test_poolsize_workers_wait_and_a_change_takes_effect(make_server, language):
    server = make_server()
    for poolsize in 2, 4, 1, 0:
        server.apply(manifests.environment("pool", language, poolsize=poolsize))
        wait_for_workers(server, poolsize)


def test_a_cold_request_takes_a_pooled_worker_for_good_and_the_pool_refills(private_probe, gate):
    probe, server = private_probe, private_probe.server
    probe.apply(manifests.environment("pool", probe.language, poolsize=2), idletimeout=1)
    # A restart repeats no trial load, so every worker is then a pooled one.
    server.stop()
    server.start()
    pooled = wait_for_workers(server, 2)
    probe.hold(gate)
    arrival = gate.arrival()
    assert wait_for_workers(server, 3) > pooled
    arrival.release()
    probe.wait_for(instances=0)
    assert len(wait_for_workers(server, 2) & pooled) == 1


def test_with_no_pool_a_function_starts_on_demand(private_probe):
    private_probe.apply(manifests.environment("none", private_probe.language, poolsize=0), idletimeout=0)
    wait_for_workers(private_probe.server, 0)
    assert private_probe.get()["version"] == "first"


def test_version_1_loads_one_file_ignores_the_entrypoint_and_pools_three(private_probe):
    probe = private_probe
    environment = manifests.environment("old", probe.language, version=1)
    probe.apply(environment, entrypoint="ignored.entirely", idletimeout=0)
    assert probe.get("/file", path="/userfunc/user")["content"] == source(probe.language)
    probe.wait_for(instances=0)
    wait_for_workers(probe.server, 3)


def test_version_3_loads_the_entrypoint_from_an_archive(probe):
    code = {
        "python": "def handle():\n    return 'nested'\n",
        "node": "exports.handle = async () => ({ status: 200, body: 'nested' });",
    }
    entrypoint = {"python": "shop.orders.handle", "node": "shop/orders.handle"}[probe.language]
    files = {f"shop/orders.{EXTENSIONS[probe.language]}": code[probe.language]}
    assert web.get(probe.apply(code=files, entrypoint=entrypoint).url).text == "nested"


@pytest.mark.parametrize("sharing", ["infinite", "multiple"])
def test_with_infinite_functions_per_container_each_keeps_one_instance(probe, gate, sharing):
    environment = manifests.environment(probe.name, probe.language, allowedFunctionsPerContainer=sharing)
    probe.apply(environment, idletimeout=0)
    uid = probe.get()["headers"]["x-fission-function-uid"]
    assert probe.get("/file", path=f"/userfunc/{uid}")["content"] == source(probe.language)
    requests = [probe.hold(gate) for _ in range(3)]
    for _ in requests:
        gate.arrival().release()
    assert {request.reply().json()["instance"] for request in requests} == {probe.get()["instance"]}
    assert (probe.status()["instances"], probe.status()["coldStarts"]) == (1, 1)


@pytest.mark.parametrize(("kind", "still_pooled"), [("functions", 1), ("environments", 0)])
def test_deleting_an_object_frees_its_instances(private_probe, kind, still_pooled):
    probe, server = private_probe, private_probe.server
    probe.apply(manifests.environment(probe.name, probe.language), retainPods=1).get()
    wait_until(lambda: len(server.workers()) >= 2)
    server.kubernetes().call("DELETE", f"{FISSION}/{kind}/{probe.name}")
    wait_for_workers(server, still_pooled)
    assert probe.request().reason is not None
    assert probe.apply(manifests.environment(probe.name, probe.language)).get()["version"] == "first"


def test_deleting_a_function_lets_its_request_in_flight_finish(probe, gate):
    request = probe.apply().hold(gate)
    arrival = gate.arrival()
    probe.server.run("delete", probe.name)
    wait_until(lambda: probe.request().status == 404)
    arrival.release()
    assert request.reply().status == 200


STARTS_PYTHON = """
import multiprocessing, subprocess, sys

def square(number):
    return number * number

def main():
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        squared = pool.apply_async(square, [7]).get(50)
    named = subprocess.check_output(["python3", "-c", "import sys; print(sys.version)"], text=True)
    return [squared, named.strip() == sys.version]
"""


def test_a_python_function_can_start_its_own_interpreter(server, name):
    assert web.get(server.serve(name, "python", {"main.py": STARTS_PYTHON})).json() == [49, True]
