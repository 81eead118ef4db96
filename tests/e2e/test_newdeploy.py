"""The newdeploy executor: MinScale, MaxScale, and what adds instances between them."""

import pytest
from harness import manifests, wait_until
from harness.manifests import newdeploy

BURNS_BETWEEN_REQUESTS = """
module.exports = () => new Promise((resolve) => {
  const burn = () => {
    for (const end = Date.now() + 1; Date.now() < end; );
    setImmediate(burn);
  };
  burn();
});
"""


def test_min_scale_runs_with_no_request_and_outlasts_idletimeout(probe, gate):
    probe.apply(idletimeout=0, requestsPerPod=1, **newdeploy(MinScale=2, MaxScale=4))
    probe.wait_for(instances=2, requests=0)
    for _ in range(4):
        probe.hold(gate)
    started = {arrival.instance for arrival in gate.arrivals(4)}
    gate.release_all()
    probe.wait_for(instances=2, inFlight=0)
    assert probe.get()["instance"] in started


@pytest.mark.both_backends
def test_with_min_scale_0_it_starts_on_the_first_request_and_goes_back_to_0(probe):
    probe.apply(idletimeout=1, **newdeploy(MaxScale=2)).wait_for(instances=0)
    assert probe.get()["version"] == "first"
    probe.wait_for(instances=0)


def test_an_instance_of_the_minimum_that_dies_is_replaced_unasked(probe):
    probe.apply(**newdeploy(MinScale=1, MaxScale=1)).get()
    starts = probe.status()["coldStarts"]
    assert probe.request("/exit").reason == "instance_exited"
    probe.wait_for(instances=1, coldStarts=starts + 1, requests=2)


def test_the_minimum_follows_an_update_and_comes_back_after_a_restart(private_probe):
    probe = private_probe
    probe.apply(**newdeploy(MinScale=1, MaxScale=3))
    probe.apply(version="second", **newdeploy(MinScale=3, MaxScale=3)).wait_for(instances=3)
    probe.server.kill()
    probe.server.start()
    probe.wait_for(instances=3, requests=0)
    assert probe.get()["version"] == "second"
    probe.apply(version="second", idletimeout=0).wait_for(instances=0)


def test_a_request_limit_holds_and_new_instances_take_the_load_at_once(probe, gate):
    per_instance = {"node": 2, "python": 1}[probe.language]
    probe.apply(requestsPerPod=per_instance, **newdeploy(MinScale=1, MaxScale=3))
    requests = [probe.hold(gate) for _ in range(8)]
    held = [arrival.instance for arrival in gate.arrivals(3 * per_instance)]
    assert [held.count(instance) for instance in set(held)] == [per_instance] * 3
    probe.wait_for(instances=3, waiting=8 - len(held))
    gate.release_all()
    for _ in range(8 - len(held)):
        gate.arrival().release()
    assert [request.reply().status for request in requests] == [200] * 8


@pytest.mark.parametrize("language", ["node"])
def test_the_defaults_that_the_fission_cli_writes_limit_nothing(probe, gate):
    probe.apply(requestsPerPod=1, concurrency=500, **newdeploy(MinScale=1, MaxScale=1))
    for _ in range(10):
        probe.hold(gate)
    assert len({arrival.instance for arrival in gate.arrivals(10)}) == 1


@pytest.mark.parametrize("language", ["node"])
def test_cpu_use_adds_instances_though_no_request_waits(probe):
    scale = newdeploy(MinScale=1, MaxScale=3, TargetCPUPercent=1)
    probe.apply(code=BURNS_BETWEEN_REQUESTS, functionTimeout=600, **scale).connect().send()
    probe.wait_for(instances=3, requests=1, waiting=0)
    # It would burn a core until the last test has ended.
    probe.server.run("delete", probe.name)


@pytest.mark.both_backends
def test_variables_and_secrets_reach_a_newdeploy_function(probe):
    secret = manifests.secret(probe.name, token="hunter2")
    env = [{"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": probe.name, "key": "token"}}}]
    probe.apply(secret, env=env, secrets=[{"name": probe.name}], **newdeploy(MinScale=1, MaxScale=1))
    assert probe.get("/env")["env"]["TOKEN"] == "hunter2"
    probe.server.apply(manifests.secret(probe.name, token="changed"))
    wait_until(
        lambda: probe.get("/file", path=f"/secrets/default/{probe.name}/token")["content"] == "changed"
    )
    probe.wait_for(instances=1)
