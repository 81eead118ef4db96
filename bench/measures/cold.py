"""The first call to a function whose code no process holds, against starting a server for it."""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from bench.client import greet
from bench.contenders import BARE_NODE, EXPRESS, FUNCTIONS_FRAMEWORK, Baseline
from bench.errors import BenchError
from bench.languages import LANGUAGES, Language
from bench.plan import Plan
from bench.procfs import QUIET_SECONDS
from bench.results import Comparison, Ratio, Result
from bench.server import Function, Server
from bench.stats import Series

SAMPLES_PER_ROUND = 6
PYTHON_TARGET = 75
NODE_TARGET = 30


@dataclass(frozen=True)
class ColdFunction:
    server: Server
    function: Function


def measure(plan: Plan) -> list[Result]:
    with plan.server() as with_pools, plan.server() as without_pools:
        pooled = {language: _deploy(with_pools, language) for language in LANGUAGES}
        unpooled = {language: _deploy(without_pools, language) for language in LANGUAGES}
        for language in LANGUAGES:
            without_pools.empty_pool(language)
        with_pools.wait_until_cold()
        without_pools.wait_until_cold()

        series = race(plan, [FUNCTIONS_FRAMEWORK, EXPRESS, BARE_NODE, *pooled.values(), *unpooled.values()])

    def compare(is_pooled: bool, baseline: Baseline, ratio: Ratio, target: float | None = None) -> Result:
        language = baseline.language
        title = f"{language.title} cold start, pool {'ready' if is_pooled else 'empty'}"
        hearth = series[(pooled if is_pooled else unpooled)[language]]
        comparison = Comparison(baseline.title, series[baseline], ratio, target)
        return Result(title, "ms", hearth, comparison, shows_p95=True)

    return [
        compare(True, FUNCTIONS_FRAMEWORK, Ratio.FASTER, PYTHON_TARGET),
        compare(True, EXPRESS, Ratio.FASTER, NODE_TARGET),
        compare(False, FUNCTIONS_FRAMEWORK, Ratio.FASTER),
        compare(False, EXPRESS, Ratio.FASTER),
        compare(False, BARE_NODE, Ratio.AS_LONG),
    ]


def race(plan: Plan, contenders: Sequence[ColdFunction | Baseline]) -> dict[ColdFunction | Baseline, Series]:
    series: defaultdict[ColdFunction | Baseline, Series] = defaultdict(Series)
    # Unrecorded, so that everyone's files are in the page cache and everyone's bytecode is compiled.
    for contender in contenders:
        start_milliseconds(contender)
    for round_number, contender in plan.interleave([*contenders] * SAMPLES_PER_ROUND):
        series[contender].add(round_number, start_milliseconds(contender))
    return series


def _deploy(server: Server, language: Language) -> ColdFunction:
    return ColdFunction(server, server.deploy(language, "hello", idletimeout=0))


def start_milliseconds(contender: ColdFunction | Baseline) -> float:
    if isinstance(contender, Baseline):
        with contender.serve() as serving:
            return serving.start_up.milliseconds

    server = contender.server
    return time_cold_call(
        server, contender.function, lambda _: server.wait_until_cold(), server.wait_until_cold
    )


def time_cold_call(
    server: Server, function: Function, cool: Callable[[Function], None], settle: Callable[[], None]
) -> float:
    """In milliseconds. `cool` waits until it has no instance, and `settle` until all is quiet again."""
    name = function.name
    cool(function)
    before = server.api.counts()[name]
    # The check above has just woken the server. A real first call finds it asleep.
    time.sleep(QUIET_SECONDS)
    call = greet(function.endpoint)
    # The refill must not run into the next contender's turn.
    settle()
    after = server.api.counts()[name]
    if before.instances != 0 or after.cold_starts != before.cold_starts + 1:
        raise BenchError(f"the call to {name} was not exactly one cold start: {before}, then {after}")
    return call.milliseconds
