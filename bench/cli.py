"""Measures hearth against its baselines on this machine, and checks every reply."""

import argparse
import json
from datetime import datetime, timezone
from http.client import HTTPException
from pathlib import Path

from bench import install, machine, report
from bench.errors import BenchError
from bench.measures import MEASURES
from bench.plan import Plan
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
    plan = Plan(binary, options.isolation, options.rounds, options.seconds, options.crowd, options.pods)
    conditions: dict[str, dict[str, object]] = {
        "machine": machine.hardware(),
        "versions": dict(machine.versions(binary)),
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
        type=_measure_names,
        default=[name for name in MEASURES if name != "cluster"],
        metavar="NAME,...",
        help=f"some of: {', '.join(MEASURES)} (default: all but cluster)",
    )
    add("--crowd", type=_positive, metavar="N", help="idle Services (default: 5000, or 500 on the cluster)")
    add("--pods", type=_positive, metavar="N", help="idle instances (default: 200, or 100 on the cluster)")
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


def _measure_names(text: str) -> list[str]:
    names = text.split(",")
    for name in names:
        if name not in MEASURES:
            raise argparse.ArgumentTypeError(f"{name} is not one of {', '.join(MEASURES)}")
    return names
