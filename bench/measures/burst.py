"""Many calls at once to a cold function that sleeps for a second."""

import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import product

from bench.client import Endpoint, Span, greet
from bench.languages import LANGUAGES
from bench.plan import Plan
from bench.results import Result
from bench.stats import Series

CALLS = 200
MOST_ROUNDS = 3
TARGET_SECONDS = 10
SETTINGS: dict[str, dict[str, int]] = {"Fission's defaults": {"requestsPerPod": 1}, "deploy's settings": {}}


def measure(plan: Plan) -> list[Result]:
    series = {case: Series() for case in product(LANGUAGES, SETTINGS)}
    with plan.server() as server:
        for round_number, (language, settings) in plan.interleave(list(series), MOST_ROUNDS):
            # A new function each time, so that hearth has learnt nothing about how long it takes.
            function = server.deploy(language, "sleep", **SETTINGS[settings])
            server.wait_until_cold()
            series[language, settings].add(round_number, _call_all_at_once(function.endpoint))
            server.delete(function)
    return [
        Result(f"{language.title}, {CALLS} calls of 1 s, {settings}", "s", it, under=TARGET_SECONDS)
        for (language, settings), it in series.items()
    ]


def _call_all_at_once(endpoint: Endpoint) -> float:
    """Seconds from the first connection to the last reply."""
    all_ready = threading.Barrier(CALLS, timeout=30)

    def call(_: int) -> Span:
        all_ready.wait()
        return greet(endpoint)

    callers = ThreadPoolExecutor(CALLS)
    try:
        spans = list(callers.map(call, range(CALLS)))
    finally:
        # After a failure, the calls that are left end with the server.
        callers.shutdown(wait=False)
    return max(span.end for span in spans) - min(span.start for span in spans)
