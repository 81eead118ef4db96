"""Measures hearth against its baselines on this machine, and checks every reply."""

import argparse
import json
from collections.abc import Collection
from datetime import datetime, timezone
from functools import partial
from http.client import HTTPException
from pathlib import Path

from bench import install, machine, report
from bench.errors import BenchError
from bench.measures import MEASURES
from bench.plan import Plan
from bench.polyglot import ENTRANTS
from bench.processes import say, unwind_on_signals
from bench.results import Result


def main() -> int:
    options = _parser().parse_args()
    unwind_on_signals()
    try:
        results = _run(options)
    except (BenchError, HTTPException, OSError) as error:
        say(f"error: {error}")
        return 1
    return int(options.check and any(result.is_met is False for result in results))


def _run(options: argparse.Namespace) -> list[Result]:
    if options.json and not options.json.parent.is_dir():
        raise BenchError(f"cannot write {options.json}: there is no such folder")
    install.install_system_packages()
    binary = options.binary.resolve(strict=True) if options.binary else install.build_hearth()
    install.install_baselines()
    counts = options.rounds, options.seconds, options.crowd, options.pods
    plan = Plan(
        binary, options.isolation, *counts, tuple(options.languages), options.backlog, options.schedules
    )
    entrants = [ENTRANTS[name] for name in plan.languages if "languages" in options.only]
    conditions: dict[str, dict[str, object]] = {
        "machine": machine.hardware(),
        "versions": {**{it.title: it.version() for it in entrants}, **machine.versions(binary)},
        "run": {
            "started": datetime.now(timezone.utc).isoformat(timespec="seconds"),
            "isolation": plan.isolation,
            "rounds": plan.rounds,
            "seconds": plan.seconds,
        },
    }

    results: list[Result] = []
    for name, measure in MEASURES.items():
        if name in options.only:
            say(f"Measuring: {name}")
            results += measure(plan)

    print(report.table(results), end="\n\n")
    for heading, facts in conditions.items():
        print(f"{heading}: " + ", ".join(f"{key} {value}" for key, value in facts.items()))
    if options.json:
        document = {**conditions, "results": [report.record(result) for result in results]}
        options.json.write_text(json.dumps(document, indent=2) + "\n")
    return results


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    add = parser.add_argument
    add("--binary", type=Path, metavar="PATH", help="measure this hearth instead of building the release")
    add("--rounds", type=_positive, default=5, metavar="N", help="shuffled rounds (default: 5)")
    add("--seconds", type=_positive, default=2, metavar="N", help="length of each spell of load (default: 2)")
    add(
        "--only",
        type=partial(_names_among, MEASURES),
        default=[name for name in MEASURES if name != "cluster"],
        metavar="NAME,...",
        help=f"some of: {', '.join(MEASURES)} (default: all but cluster)",
    )
    add(
        "--languages",
        type=partial(_names_among, ENTRANTS),
        default=list(ENTRANTS),
        metavar="NAME,...",
        help=f"for the measure languages, some of: {', '.join(ENTRANTS)} (default: all)",
    )
    add("--crowd", type=_positive, metavar="N", help="idle Services (default: 5000, or 500 on the cluster)")
    add("--pods", type=_positive, metavar="N", help="idle instances (default: 200, or 100 on the cluster)")
    add("--backlog", type=_positive, default=10**6, metavar="N", help="queued messages (default: 1000000)")
    add("--schedules", type=_positive, default=10_000, metavar="N", help="idle schedules (default: 10000)")
    add(
        "--isolation",
        choices=("full", "landlock", "none"),
        default="full",
        help="for a machine that does not allow the full sandbox (default: full)",
    )
    add("--json", type=Path, metavar="FILE", help="also write the results there, with every sample")
    add("--check", action="store_true", help="exit 1 if a target is missed")
    return parser


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text} is not a whole number above 0")
    return int(text)


def _names_among(known: Collection[str], text: str) -> list[str]:
    names = list(dict.fromkeys(text.split(",")))
    for name in names:
        if name not in known:
            raise argparse.ArgumentTypeError(f"{name} is not one of {', '.join(known)}")
    return names
