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

# Of the rounds, in which the kill comes the moment that something was acknowledged.
SHARE_OF_PROMPT_KILLS = 0.3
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
            start_time = time_of(server.start)
            assert remains.cgroups_beneath_ours(server.process.pid) or "cgroup" in server.stderr()
            writes = [Writes(server, "secrets"), Writes(server, "configmaps"), Uploads(server)]
            works = [Load(server), *writes, Builds(server), Pulls(server, registry)]
            for number in range(1, rounds + 1):
                draw = random.Random(f"{seed}/{number}")
                # Each takes its turn as the one whose steps time the kill, whatever the machine's pace.
                timed = works[number % len(works)]
                beside = [it for it in works if it is not timed and draw.random() < 0.6]
                share = 0 if draw.random() < SHARE_OF_PROMPT_KILLS else draw.random()
                work_until_killed(server, [timed, *beside], share, draw)
                if draw.random() < SHARE_OF_KILLED_STARTS:
                    server.launch()
                    time.sleep(draw.random() * start_time)
                    kill(server)
                unfinished = remains.unfinished_files(server)
                start_time = time_of(server.start)
                assert not any(path.exists() for path in unfinished), f"these stay: {unfinished}"
                for work in works:
                    work.check()
                cleared = [str(path.parent.relative_to(server.data_dir)) for path in unfinished]
                step = type(timed).__name__
                report(f"round {number}: killed {share:.0%} into a step of {step}; cleared {cleared}")
        finally:
            server.stop()
    assert not list(temporaries.iterdir()) and "panicked" not in server.stderr()
    return sum((work.counts for work in works), collections.Counter())


def time_of(action: Callable[[], object]) -> float:
    began = time.monotonic()
    action()
    return time.monotonic() - began


def work_until_killed(server: Server, works: list[Work], share: float, draw: random.Random) -> None:
    """The first work ends one step, and is killed about `share` of the way through its next."""
    stepped = threading.Event()
    killing = threading.Event()

    def repeat(work: Work, own: random.Random) -> None:
        try:
            while not server.process.returncode:
                work.step(own)
                if work is works[0]:
                    stepped.set()
        except Exception:
            # Until the kill, all must succeed.
            if not killing.is_set():
                stepped.set()
                raise

    with ThreadPoolExecutor(len(works)) as threads:
        running = [threads.submit(repeat, work, random.Random(draw.random())) for work in works]
        time.sleep(share * time_of(stepped.wait))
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
