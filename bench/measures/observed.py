"""What it costs warm throughput to read the metrics, and to log a line for each request."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from threading import Event

from bench.errors import BenchError
from bench.languages import LANGUAGES
from bench.load import apply_load
from bench.measures.warm import CONNECTIONS, IDLE_TIMEOUT_SECONDS, WARM_UP_SPELLS
from bench.plan import Plan
from bench.results import Comparison, Ratio, Result
from bench.server import Function, Server
from bench.stats import Series

# Prometheus's own default is a minute.
SCRAPE_INTERVAL_SECONDS = 1
TARGET = 0.9


@dataclass(frozen=True)
class Turn:
    function: Function
    is_scraped: bool
    per_second: Series = field(default_factory=Series)


def measure(plan: Plan) -> list[Result]:
    results, turns = [], []
    with plan.server() as server:
        for language in LANGUAGES:
            quiet = server.deploy(language, "hello", idletimeout=IDLE_TIMEOUT_SECONDS)
            loud = server.deploy(language, "loud", idletimeout=IDLE_TIMEOUT_SECONDS)
            plain, scraped, logged = Turn(quiet, False), Turn(quiet, True), Turn(loud, True)
            turns += [plain, scraped, logged]
            without = Comparison("without", plain.per_second, Ratio.AS_MANY, TARGET)
            results += [
                Result(f"{language.title} warm, scraped", "req/s", scraped.per_second, without),
                Result(f"{language.title} warm, scraped and logging", "req/s", logged.per_second, without),
            ]
            for function in (quiet, loud):
                apply_load(function.endpoint, CONNECTIONS, plan.seconds * WARM_UP_SPELLS)
        for round_number, turn in plan.interleave(turns):
            server.wait_until_idle()
            with _scraping(server, turn.function) if turn.is_scraped else nullcontext():
                load = apply_load(turn.function.endpoint, CONNECTIONS, plan.seconds)
            turn.per_second.add(round_number, load.per_second)
    return results


@contextmanager
def _scraping(server: Server, function: Function) -> Iterator[None]:
    has_ended = Event()

    def scrape() -> None:
        while not has_ended.is_set():
            if f'name="{function.name}",code="200"' not in server.api.metrics():
                raise BenchError(f"the metrics have no replies of {function.name}")
            has_ended.wait(SCRAPE_INTERVAL_SECONDS)

    with ThreadPoolExecutor(1) as pool:
        scraper = pool.submit(scrape)
        try:
            yield
        finally:
            has_ended.set()
        scraper.result()
