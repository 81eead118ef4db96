"""Limits on memory, CPU and processes: by cgroups as root, and without them as an ordinary user."""

import json

import pytest
from e2e.sandbox import cgroups
from e2e.sandbox.probes import Probe
from harness import wait_until, web

NO_CGROUP = "no cgroup of its own"
MEMORY_LIMIT_MIB = 128
MEMORY_LIMITED = {"limits": {"memory": f"{MEMORY_LIMIT_MIB}Mi"}}
# Long enough for any polling. The instance is killed well before.
HOLD_SECONDS = 30
MOST_THREADS = 2000

START_THREADS = f"""
import threading

threading.stack_size(1 << 16)
done = threading.Event()
try:
    for _ in range({MOST_THREADS}):
        threading.Thread(target=done.wait).start()
except RuntimeError:
    pass
print(threading.active_count())
done.set()
"""


@pytest.fixture(scope="module")
def with_cgroups(root):
    with root.serve() as server:
        assert NO_CGROUP not in server.warnings()
        yield server


@pytest.fixture(scope="module")
def without_cgroups(ordinary):
    with ordinary.serve() as server:
        yield server


@pytest.mark.parametrize("which", ["with_cgroups", "without_cgroups"])
def test_passing_the_memory_limit_ends_the_instance_with_that_reason(request, which, name, language):
    hearth = request.getfixturevalue(which)
    probe = Probe.serve(hearth, name, language, resources=MEMORY_LIMITED)
    assert probe.do("hold_memory", 32, 0.1) == 32

    order = json.dumps(["hold_memory", 2 * MEMORY_LIMIT_MIB, HOLD_SECONDS]).encode()
    reply = web.request(
        f"{hearth.gateway}/{name}", "POST", body=order, headers={"Content-Type": "application/json"}
    )
    assert reply.reason == "out_of_memory", reply
    wait_until(lambda: f"memory limit of {MEMORY_LIMIT_MIB} MiB" in hearth.run("describe", name).stdout)
    assert probe.do("hold_memory", 32, 0) == 32


def test_the_memory_limit_covers_the_processes_that_it_starts(with_cgroups, name, language):
    child = Probe.serve(with_cgroups, name, language, resources=MEMORY_LIMITED).detach_child()
    assert cgroups.memory_limit(child) == MEMORY_LIMIT_MIB << 20


def test_the_cpu_limit_throttles_it(with_cgroups, name, language):
    probe = Probe.serve(with_cgroups, name, language, resources={"limits": {"cpu": "200m"}})
    worker = probe.host_process()
    assert cgroups.core_limit(worker) == 0.2

    def times_throttled():
        return cgroups.counters(cgroups.folder(worker, "cpu") / "cpu.stat")["nr_throttled"]

    def is_throttled_while_computing():
        before = times_throttled()
        probe.do("compute", 0.1)
        return times_throttled() > before

    # On a busy machine it may get less than its limit for a while.
    wait_until(is_throttled_while_computing)


def test_the_number_of_processes_is_limited(with_cgroups, name, language):
    probe = Probe.serve(with_cgroups, name, language)
    group = cgroups.folder(probe.host_process(), "pids")
    limit = int((group / "pids.max").read_text())
    assert limit < MOST_THREADS
    assert limit / 2 < int(probe.do("run", "python3", "-c", START_THREADS)) < limit
    assert cgroups.counters(group / "pids.events")["max"] > 0


def test_an_instances_cgroups_go_with_it(with_cgroups, name, language):
    child = Probe.serve(with_cgroups, name, language).detach_child()
    groups = [cgroups.folder(child, controller) for controller in ("memory", "cpu", "pids")]
    assert all(group.is_dir() for group in groups)
    with_cgroups.run("delete", name)
    wait_until(lambda: not any(group.exists() for group in groups))


def test_up_says_what_is_lost_without_a_cgroup_and_how_to_get_one(without_cgroups):
    for words in (NO_CGROUP, "memory limits", "CPU limits", "processes are not limited", "Delegate=yes"):
        assert words in without_cgroups.warnings()
