"""A function in Kubeless's convention against the same one in Fission's, cold and warm."""

from collections.abc import Iterator
from contextlib import contextmanager

from bench.languages import LANGUAGES, Language
from bench.measures import cold, warm
from bench.plan import Plan
from bench.results import Comparison, Ratio, Result
from bench.server import Function, Server

BASELINE = "Fission-style"
# How many times as long, or as much, a Kubeless function may take.
TARGET = 1.5


def measure(plan: Plan) -> list[Result]:
    return [*_measure_cold(plan), *_measure_warm(plan)]


@contextmanager
def _deployed(plan: Plan, idle_seconds: int) -> Iterator[dict[Language, list[tuple[Server, Function]]]]:
    """Kubeless's first. Each convention has a server, so that neither pays for the other's pools."""
    with plan.server() as kubeless, plan.server() as fission:
        pairs = {
            language: [
                (kubeless, kubeless.deploy_kubeless(language, "hello", idle_seconds)),
                (fission, fission.deploy(language, "hello", idletimeout=idle_seconds)),
            ]
            for language in LANGUAGES
        }
        kubeless.wait_until_cold()
        fission.wait_until_cold()
        yield pairs


def _measure_cold(plan: Plan) -> list[Result]:
    with _deployed(plan, idle_seconds=0) as deployed:
        pairs = {language: [cold.ColdFunction(*it) for it in pair] for language, pair in deployed.items()}
        series = cold.race(plan, [contender for pair in pairs.values() for contender in pair])
    results = []
    for language, (kubeless, fission) in pairs.items():
        comparison = Comparison(BASELINE, series[fission], Ratio.AS_LONG, at_most=TARGET)
        title = f"Kubeless {language.title} cold start, pool ready"
        results.append(Result(title, "ms", series[kubeless], comparison, shows_p95=True))
    return results


def _measure_warm(plan: Plan) -> list[Result]:
    with _deployed(plan, warm.IDLE_TIMEOUT_SECONDS) as deployed:
        pairs = {
            language: [warm.Contender([server.pid], function.endpoint) for server, function in pair]
            for language, pair in deployed.items()
        }
        warm.race(plan, [contender for pair in pairs.values() for contender in pair])
    return [
        result
        for language, (kubeless, fission) in pairs.items()
        for result in warm.compare(
            f"Kubeless {language.title}", kubeless, BASELINE, fission, round(1 / TARGET, 2), most_cost=TARGET
        )
    ]
