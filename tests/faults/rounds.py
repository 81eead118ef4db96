"""A round: work, a kill at a moment that the seed chooses, a restart, and the checks."""

import collections
import random
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import Server, wait_until
from harness.registry import Registry

from faults import remains
from faults.work import Builds, Load, Pulls, Uploads, Work, Writes

LONGEST_WORK = 1.5
LONGEST_START = 0.3
# Of the rounds, in which the restart is killed as well.
SHARE_OF_KILLED_STARTS = 0.25


def run(
    binary: Path, folder: Path, rounds: int, seed: int, report: Callable[[str], None]
) -> collections.Counter:
    """Returns how much was acknowledged. The seed fixes the work and the moments, but not the pace."""
    (temporaries := folder / "tmp").mkdir()
    server = Server(binary, folder, ["--keep-unused=120"], {"TMPDIR": str(temporaries)})
    with Registry() as registry:
        try:
            server.start()
            writes = [Writes(server, "secrets"), Writes(server, "configmaps"), Uploads(server)]
            works = [Load(server), *writes, Builds(server), Pulls(server, registry)]
            for number in range(1, rounds + 1):
                draw = random.Random(f"{seed}/{number}")
                moment = draw.uniform(0, LONGEST_WORK)
                work_until_killed(server, works, moment, draw)
                if draw.random() < SHARE_OF_KILLED_STARTS:
                    server.launch()
                    time.sleep(draw.uniform(0, LONGEST_START))
                    kill(server)
                unfinished = remains.unfinished_files(server)
                server.start()
                assert not any(path.exists() for path in unfinished), f"these stay: {unfinished}"
                for work in works:
                    work.check()
                report(
                    f"round {number}: killed after {moment:.2f} s, with {len(unfinished)} files unfinished"
                )
        finally:
            server.stop()
    assert not list(temporaries.iterdir()) and "panicked" not in server.stderr()
    return sum((work.counts for work in works), collections.Counter())


def work_until_killed(server: Server, works: list[Work], moment: float, draw: random.Random) -> None:
    killing = threading.Event()

    def repeat(work: Work, own: random.Random) -> None:
        try:
            while not server.process.returncode:
                work.step(own)
        except Exception:
            # Until the kill, all must succeed.
            if not killing.is_set():
                raise

    with ThreadPoolExecutor(len(works)) as threads:
        running = [threads.submit(repeat, work, random.Random(draw.random())) for work in works]
        # The moment is the fault, so here there is no condition to wait for.
        time.sleep(moment)
        kill(server, killing.set)
    for each in running:
        each.result()


def kill(server: Server, announce: Callable[[], None] = lambda: None) -> None:
    known = server.descendants()
    announce()
    assert server.is_running(), f"the server has ended by itself:\n{server.stderr()[-2000:]}"
    server.kill()
    try:
        wait_until(
            lambda: not remains.orphans(server, known) + remains.cgroups_beneath_ours(server.process.pid)
        )
    except AssertionError:
        left = remains.orphans(server, known) + remains.cgroups_beneath_ours(server.process.pid)
        raise AssertionError(f"these outlive the server: {left}") from None
    assert not remains.mounts(server)
