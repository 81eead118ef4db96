"""Runs mixed load on a server of its own. Exits 1 if a reply is wrong or a gauge grows."""

import argparse
import collections
import os
import shutil
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path

from e2e.public.fronted import HTTPS
from harness import Server

from soak import flatness, gauges
from soak.traffic import Traffic

SAMPLES = 180
SAMPLES_PER_LINE = 6
FAULTS_SHOWN = 20


class Load:
    """One thread for each chore, so no more than that many requests are ever in flight."""

    def __init__(self, chores: dict[Callable[[], None], float]):
        self.turns, self.faults = collections.Counter(), collections.Counter()
        self._ending = threading.Event()
        self._threads = [threading.Thread(target=self._repeat, args=it, daemon=True) for it in chores.items()]

    def __enter__(self) -> "Load":
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ending.set()
        for thread in self._threads:
            thread.join()

    def _repeat(self, chore: Callable[[], None], pause: float) -> None:
        while not self._ending.wait(pause):
            self.turns[chore.__name__] += 1
            try:
                chore()
            except Exception as error:
                self.faults[chore.__name__] += 1
                if self.faults.total() <= FAULTS_SHOWN:
                    print(f"{chore.__name__} failed: {error!r}", flush=True)


def sample(server: Server, seconds: float) -> dict[str, list[float]]:
    began, series = time.monotonic(), collections.defaultdict(list)
    for number in range(1, SAMPLES + 1):
        time.sleep(max(0, began + seconds * number / SAMPLES - time.monotonic()))
        if not server.is_running():
            sys.exit(f"the server ended with {server.process.returncode}; see {server.folder}")
        reading = gauges.read(server)
        for gauge, value in reading.items():
            series[gauge].append(value)
        if number % SAMPLES_PER_LINE == 0:
            values = ", ".join(f"{gauge} {round(value, 1)}" for gauge, value in reading.items())
            print(f"{time.monotonic() - began:5.0f} s: {values}", flush=True)
    return series


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/soak", description=__doc__, epilog=flatness.__doc__)
    parser.add_argument("--minutes", type=float, default=30, help="how long to run (default: 30)")
    minutes = parser.parse_args().minutes
    if minutes <= 0:
        parser.error("--minutes must be above 0")
    # So that the server is stopped too.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("the soak was stopped"))
    folder = Path(tempfile.mkdtemp(prefix="hearth-soak-"))
    server = Server(Path(os.environ["HEARTH_BIN"]).resolve(), folder, [HTTPS, "--keep-unused=30"])
    try:
        traffic = Traffic(server.start())
        traffic.deploy()
        with Load(traffic.chores()) as load:
            series = sample(server, minutes * 60)
    finally:
        server.stop()
    verdicts = [flatness.judge(gauge, samples) for gauge, samples in series.items()]
    print("", *verdicts, "", sep="\n")
    for chore, turns in sorted(load.turns.items()):
        print(f"{chore:22}{turns:8} turns, {load.faults[chore]} failed")
    if load.faults or not all(verdict.is_flat for verdict in verdicts):
        print(f"the soak failed; the server's data and output are in {folder}")
        return 1
    shutil.rmtree(folder)
    return 0


sys.exit(main())
