"""What Linux knows about a server's processes."""

import os
import re
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from bench.errors import BenchError

TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")
# Longer than hearth's pause before it refills a pool.
QUIET_SECONDS = 0.05
IDLE_SHARE_OF_A_CORE = 0.01
PATIENCE_SECONDS = 60


@dataclass(frozen=True)
class Process:
    pid: int
    # 0 for the root of a family.
    parent: int
    program: str
    arguments: tuple[str, ...]
    # Its own threads' and its reaped children's.
    cpu_seconds: float


def family(root: int) -> list[Process]:
    """A process and all its descendants, the root first."""
    children: dict[int, list[int]] = {}
    reaped_ticks: dict[int, int] = {}
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        with suppress(OSError):
            fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
            children.setdefault(int(fields[1]), []).append(pid)
            reaped_ticks[pid] = int(fields[13]) + int(fields[14])
    members, pending = [], [(root, 0)]
    while pending:
        pid, parent = pending.pop()
        pending += [(child, pid) for child in children.get(pid, [])]
        with suppress(OSError, KeyError):
            program, *arguments = os.fsdecode(Path(f"/proc/{pid}/cmdline").read_bytes()).split("\0")
            cpu = _own_cpu(pid) + reaped_ticks[pid] / TICKS_PER_SECOND
            members.append(Process(pid, parent, program, tuple(arguments), cpu))
    return members


def _own_cpu(pid: int) -> float:
    # The clock that clock_getcpuclockid(3) names. /proc counts only in steps of 10 ms.
    return time.clock_gettime(~pid << 3 | 2)


def cpu_seconds(root: int) -> float:
    return sum(process.cpu_seconds for process in family(root))


def wait_until(
    condition: Callable[[], bool], what: str, pause: float = 0.02, patience: float = PATIENCE_SECONDS
) -> None:
    deadline = time.monotonic() + patience
    while not condition():
        if time.monotonic() > deadline:
            raise BenchError(f"waited {patience} s in vain for {what}")
        time.sleep(pause)


def is_idle(root: int) -> bool:
    """Watches a family for a moment."""
    before = cpu_seconds(root)
    time.sleep(QUIET_SECONDS)
    return abs(cpu_seconds(root) - before) < QUIET_SECONDS * IDLE_SHARE_OF_A_CORE


def rss_mib(pid: int) -> float:
    return mib_in(f"/proc/{pid}/status", "VmRSS")


def peak_rss_mib(pid: int) -> float:
    return mib_in(f"/proc/{pid}/status", "VmHWM")


def reset_peak_rss(pid: int) -> None:
    Path(f"/proc/{pid}/clear_refs").write_text("5")


def pss_mib(processes: list[Process]) -> float:
    return sum(mib_in(f"/proc/{process.pid}/smaps_rollup", "Pss") for process in processes)


def mib_in(path: str, field: str) -> float:
    found = re.search(rf"^{field}:\s+(\d+) kB", Path(path).read_text(), re.MULTILINE)
    if not found:
        raise BenchError(f"{path} has no {field}")
    return int(found[1]) / 1024
