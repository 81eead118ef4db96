"""No process outlives its instance or the server, even one that has left its session."""

import contextlib
import os
import signal
from collections.abc import Iterator

import pytest
from e2e.sandbox.probes import Probe
from harness import wait_until
from harness.processes import Process

pytestmark = pytest.mark.parametrize("isolation", ["auto", "landlock"])

# Seconds. Ending a process takes milliseconds.
GRACE = 20


@contextlib.contextmanager
def all_end(doomed: list[Process]) -> Iterator[None]:
    assert all(process.is_alive() for process in doomed)
    try:
        yield
        wait_until(lambda: not any(process.is_alive() for process in doomed), GRACE)
    finally:
        for process in filter(Process.is_alive, doomed):
            with contextlib.suppress(ProcessLookupError):
                os.kill(process.pid, signal.SIGKILL)


def detach_children(probes: dict[str, Probe]) -> list[Process]:
    children = [probe.detach_child() for probe in probes.values()]
    assert all(os.getsid(child.pid) == child.pid for child in children)
    return children


def test_killing_the_server_leaves_no_process(user, isolation):
    with user.serve(f"--isolation={isolation}") as hearth:
        children = detach_children(Probe.serve_each_language(hearth, "probe"))
        everything = hearth.descendants()
        assert set(children) < set(everything)
        with all_end(everything):
            hearth.kill()


def test_deleting_a_function_leaves_none_of_its_processes(user, isolation):
    with user.serve(f"--isolation={isolation}") as hearth:
        probes = Probe.serve_each_language(hearth, "probe")
        with all_end(detach_children(probes)):
            for probe in probes.values():
                hearth.run("delete", probe.name)
