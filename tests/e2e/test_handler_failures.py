"""A handler that goes wrong fails only its own instance's requests, with a named reason."""

import http.client
import os
import signal

import pytest
from harness import manifests, wait_until

LIMITED = {"limits": {"memory": "128Mi"}}


@pytest.mark.parametrize(
    ("path", "reason"),
    [
        ("/throw", "function_error"),
        ("/exit", "instance_exited"),
        ("/allocate?mebibytes=1024", "out_of_memory"),
    ],
    ids=["throw", "exit", "memory"],
)
def test_a_failure_is_named_and_spares_other_instances(probe, gate, path, reason):
    bystander = probe.apply(resources=LIMITED).hold(gate)
    arrival = gate.arrival()
    reply = probe.request(path)
    assert (reply.status, reply.reason, reply.json()["reason"]) == (500, reason, reason)
    assert probe.request().status == 200
    arrival.release()
    assert bystander.reply().status == 200
    assert reason in probe.server.run("describe", probe.name).stdout


@pytest.mark.both_backends
def test_a_throw_keeps_the_instance_and_logs_the_stack(probe):
    instance = probe.apply().get()["instance"]
    assert probe.request("/throw").status == 500
    assert probe.get()["instance"] == instance
    wait_until(lambda: "a private particular" in probe.logs())
    assert "/userfunc/" in probe.logs()


@pytest.mark.both_backends
def test_an_exit_fails_no_request_that_was_waiting_for_the_instance(probe, gate):
    probe.apply(concurrency=1).hold(gate)
    arrival = gate.arrival()
    fatal = probe.connect().send("/exit")
    probe.wait_for(waiting=1)
    waiting = [probe.connect().send() for _ in range(3)]
    probe.wait_for(waiting=4)
    arrival.release()
    assert fatal.reply().reason == "instance_exited"
    assert [request.reply().status for request in waiting] == [200] * 3


@pytest.mark.both_backends
def test_a_handler_that_hangs_gets_504_and_only_its_instance_is_replaced(probe, gate):
    # The timeout also limits the wait for an instance, so both are started before it is shortened.
    requests = [probe.apply().hold(gate)]
    arrivals = [gate.arrival()]
    requests.append(probe.hold(gate))
    arrivals.append(gate.arrival())
    for arrival in arrivals:
        arrival.release()
    instances = {request.reply().json()["instance"] for request in requests}
    assert len(instances) == 2

    reply = probe.apply(functionTimeout=2).request("/spin")
    assert (reply.status, reply.reason) == (504, "function_timeout")
    probe.wait_for(instances=1, inFlight=0)
    assert probe.apply().get()["instance"] in instances


def test_function_timeout_also_ends_a_stream(probe):
    response = probe.apply(functionTimeout=2).connect().send("/ticks").response()
    with pytest.raises((http.client.IncompleteRead, ConnectionResetError)):
        # About 100 s of ticks.
        response.read(50_000)
    probe.wait_for(inFlight=0)


def test_function_timeout_also_limits_the_wait_for_an_instance(probe, gate):
    running = probe.apply(concurrency=1).hold(gate)
    arrival = gate.arrival()
    reply = probe.apply(concurrency=1, functionTimeout=1).request()
    assert (reply.status, reply.reason) == (500, "queue_timeout")
    arrival.release()
    assert running.reply().status == 200


def test_a_function_inherits_its_environments_memory_limit_and_can_raise_it(probe):
    environment = manifests.environment(probe.name, probe.language, poolsize=0, resources=LIMITED)
    assert probe.apply(environment).get("/allocate", mebibytes=16)["mebibytes"] == 16
    assert probe.request("/allocate?mebibytes=384").reason == "out_of_memory"
    probe.apply(environment, resources={"limits": {"memory": "1Gi"}})
    assert probe.get("/allocate", mebibytes=384)["mebibytes"] == 384


def test_a_killed_instance_fails_only_its_request_and_none_remains_after_idletimeout(private_probe, gate):
    probe, server = private_probe, private_probe.server
    probe.apply(manifests.environment("unpooled", probe.language, poolsize=0), idletimeout=1)
    wait_until(lambda: not server.workers())
    doomed = probe.hold(gate)
    gate.arrival()
    [worker] = server.workers()
    spared = probe.hold(gate)
    arrival = gate.arrival()
    os.kill(worker.pid, signal.SIGKILL)
    assert doomed.reply().reason == "instance_exited"
    arrival.release()
    assert spared.reply().status == 200
    probe.wait_for(instances=0)
    wait_until(lambda: not server.workers())
