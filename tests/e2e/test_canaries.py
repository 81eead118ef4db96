"""Function weights, and the CanaryConfigs that move them."""

from collections import Counter

import pytest
from harness import manifests, wait_until, web
from harness.kubernetes import FISSION


class Pair:
    """The functions `<name>-old` and `<name>-new`, and a trigger and a canary called `<name>`."""

    def __init__(self, server, name: str, new_status: int = 200):
        self.server, self.name, self.old, self.new = server, name, f"{name}-old", f"{name}-new"
        objects = [manifests.environment(name, "python")]
        for function, reply in (self.old, "'old'"), (self.new, f"'new', {new_status}"):
            objects += [manifests.package(function, name, f"def main(): return {reply}")]
            objects += [manifests.function(function, name)]
        server.apply(*objects)

    def split(self, old: int, new: int) -> "Pair":
        self.server.apply(manifests.weighted_trigger(self.name, {self.old: old, self.new: new}))
        return self

    def canary(self, **spec) -> dict:
        defaults = {"weightincrement": 40, "duration": "200ms", "failurethreshold": 10}
        return manifests.canary(self.name, self.name, self.old, self.new, **(defaults | spec))

    def call(self, count: int) -> Counter:
        with web.Connection(f"{self.server.gateway}/{self.name}") as connection:
            return Counter(connection.request().text for _ in range(count))

    def weights(self) -> tuple[int, int]:
        trigger = self.server.kubernetes().call("GET", f"{FISSION}/httptriggers/{self.name}")
        weights = trigger["spec"]["functionref"]["functionweights"]
        return weights[self.old], weights[self.new]

    @property
    def canary_path(self) -> str:
        return f"{FISSION}/canaryconfigs/{self.name}"

    def outcome(self) -> str:
        """Keeps calling until the rollout has ended."""

        def ended() -> str | None:
            self.call(10)
            canary = self.server.kubernetes().call("GET", self.canary_path)
            status = canary["status"]
            is_current = status["observedGeneration"] == canary["metadata"]["generation"]
            return status["status"] if is_current and status["status"] != "pending" else None

        return wait_until(ended)


@pytest.mark.both_backends
def test_requests_are_shared_in_proportion_to_the_weights(server, name):
    pair = Pair(server, name)
    # Eight standard deviations either way.
    assert 140 < pair.split(3, 1).call(1000)["new"] < 360
    assert pair.split(0, 7).call(50) == {"new": 50}


def test_a_split_that_names_a_missing_function_serves_nothing_and_says_so(server, name):
    pair = Pair(server, name)
    result = server.apply(manifests.weighted_trigger(name, {pair.old: 99, f"{name}-late": 1}), check=False)
    assert result.returncode == 1
    assert f"Function default/{name}-late does not exist" in result.stderr
    assert {web.request(f"{server.gateway}/{name}").status for _ in range(20)} == {404}
    server.apply(manifests.function(f"{name}-late", name, package=pair.old))
    wait_until(lambda: pair.call(20) == {"old": 20})


def test_a_canary_waits_for_requests_survives_a_restart_and_moves_all_traffic(make_server, name):
    pair = Pair(make_server(), name).split(100, 0)
    pair.server.apply(pair.canary())
    wait_until(lambda: pair.weights() == (60, 40))
    pair.server.kill()
    pair.server.start()
    assert pair.weights() == (60, 40)
    assert pair.outcome() == "succeeded"
    assert pair.weights() == (0, 100)
    assert pair.server.kubernetes().ready_condition(pair.canary_path)["status"] == "True"
    wait_until(lambda: pair.call(30) == {"new": 30})


@pytest.mark.parametrize("status", [404, 500])
@pytest.mark.both_backends
def test_a_failing_function_is_rolled_back_until_the_canary_is_changed(server, name, status):
    pair = Pair(server, name, new_status=status).split(100, 0)
    server.apply(pair.canary())
    assert (pair.outcome(), pair.weights()) == ("failed", (100, 0))
    again = server.apply(pair.canary(), check=False)
    assert again.returncode == 1
    assert "over the threshold of 10%" in again.stderr
    server.apply(pair.canary(failurethreshold=100))
    assert (pair.outcome(), pair.weights()) == ("succeeded", (0, 100))


def test_applying_the_same_manifests_again_does_not_undo_a_rollback(server, name):
    pair = Pair(server, name, new_status=500)
    trigger = manifests.weighted_trigger(name, {pair.old: 50, pair.new: 50})
    server.apply(trigger, pair.canary())
    assert pair.outcome() == "failed"
    again = server.apply(trigger, pair.canary(), check=False)
    assert (pair.weights(), "keeps the weights" in again.stderr) == ((100, 0), True)
    server.apply(trigger, pair.canary(duration="1h"))
    assert pair.weights() == (50, 50)


def test_an_aborted_canary_stays_aborted(server, name):
    pair = Pair(server, name).split(100, 0)
    server.apply(pair.canary(duration="1h"))
    api = server.kubernetes()
    api.call("PATCH", f"{pair.canary_path}/status", {"status": {"status": "aborted"}})
    api.call("PATCH", pair.canary_path, {"spec": {"duration": "100ms"}})
    assert (pair.outcome(), pair.weights()) == ("aborted", (100, 0))


def test_a_canary_says_what_is_in_its_way(server, name):
    pair = Pair(server, name)
    assert f"HTTPTrigger default/{name} does not exist" in server.apply(pair.canary(), check=False).stderr
    unweighted = server.apply(manifests.trigger(name, pair.old), pair.canary(), check=False)
    assert "function-weights" in unweighted.stderr
    assert pair.split(100, 0).outcome() == "succeeded"
