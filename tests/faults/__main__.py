import argparse
import os
import random
import shutil
import sys
import tempfile
from pathlib import Path

from faults.rounds import run

parser = argparse.ArgumentParser(
    "scripts/fault-run", description="Kill a server with SIGKILL during writes, builds, pulls and load."
)
parser.add_argument("--rounds", type=int, default=200, help="how often (default: %(default)s)")
parser.add_argument(
    "--seed", type=int, default=random.randrange(1 << 32), help="chooses the work and the moments"
)
options = parser.parse_args()

folder = Path(tempfile.mkdtemp(prefix="hearth-faults-"))
print(f"seed {options.seed}; if it fails, the server's data and output stay in {folder}", file=sys.stderr)
totals = run(Path(os.environ["HEARTH_BIN"]).resolve(), folder, options.rounds, options.seed, print)
print(
    f"{options.rounds} rounds lost nothing and left nothing:",
    ", ".join(f"{n} {it}" for it, n in totals.items()),
)
shutil.rmtree(folder, ignore_errors=True)
