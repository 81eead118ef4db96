"""Throughput, latency and CPU cost of a function that is already running."""

from contextlib import ExitStack
from dataclasses import dataclass, field

from bench import procfs
from bench.client import Endpoint, greet
from bench.contenders import EXPRESS, FLASK_ON_BJOERN, Baseline
from bench.load import apply_load
from bench.plan import Plan
from bench.processes import say
from bench.results import Comparison, Ratio, Result
from bench.stats import Series

CONNECTIONS = 32
# V8 goes on optimising for several seconds.
WARM_UP_SPELLS = 3
TARGETS = {FLASK_ON_BJOERN: 2, EXPRESS: 3}
# Longer than a run, so that many or long rounds let no instance expire between its turns.
IDLE_TIMEOUT_SECONDS = 24 * 60 * 60


@dataclass(frozen=True)
class Contender:
    # These and their descendants do all the work of a request.
    pids: list[int]
    endpoint: Endpoint
    per_second: Series = field(default_factory=Series)
    p50_us: Series = field(default_factory=Series)
    cpu_us: Series = field(default_factory=Series)

    def warm_up(self, seconds: int) -> None:
        greet(self.endpoint)
        apply_load(self.endpoint, CONNECTIONS, seconds)
        self._rest()

    def take_turn(self, round_number: int, seconds: int) -> None:
        cpu_before = self._cpu_seconds()
        load = apply_load(self.endpoint, CONNECTIONS, seconds)
        self._rest()
        self.per_second.add(round_number, load.per_second)
        self.cpu_us.add(round_number, (self._cpu_seconds() - cpu_before) / load.replies * 1e6)
        self.p50_us.add(round_number, apply_load(self.endpoint, 1, seconds).p50_us)
        self._rest()

    def _cpu_seconds(self) -> float:
        return sum(map(procfs.cpu_seconds, self.pids))

    def _rest(self) -> None:
        procfs.wait_until(lambda: all(map(procfs.is_idle, self.pids)), f"{self.endpoint.url} to be idle")


def measure(plan: Plan) -> list[Result]:
    with ExitStack() as stack:
        server = stack.enter_context(plan.server())
        pairs: dict[Baseline, tuple[Contender, Contender]] = {}
        for baseline in TARGETS:
            function = server.deploy(baseline.language, "hello", idletimeout=IDLE_TIMEOUT_SECONDS)
            serving = stack.enter_context(baseline.serve())
            pairs[baseline] = (
                Contender([server.pid], function.endpoint),
                Contender([serving.pid], serving.endpoint),
            )
        server.wait_until_cold()
        race(plan, [contender for pair in pairs.values() for contender in pair])
    return [
        result
        for baseline, (hearth, other) in pairs.items()
        for result in compare(baseline.language.title, hearth, baseline.title, other, TARGETS[baseline])
    ]


def race(plan: Plan, contenders: list[Contender]) -> None:
    say("  warming up")
    for contender in contenders:
        contender.warm_up(plan.seconds * WARM_UP_SPELLS)
    for round_number, contender in plan.interleave(contenders):
        contender.take_turn(round_number, plan.seconds)


def compare(
    subject: str,
    hearth: Contender,
    baseline: str,
    other: Contender,
    target: float | None = None,
    most_cost: float | None = None,
) -> list[Result]:
    """`target` is the least ratio of the rates, and `most_cost` the greatest of latency and of CPU time."""
    rate = Comparison(baseline, other.per_second, Ratio.AS_MANY, target)
    latency = Comparison(baseline, other.p50_us, Ratio.AS_LONG, at_most=most_cost)
    cpu = Comparison(baseline, other.cpu_us, Ratio.AS_MUCH, at_most=most_cost)
    return [
        Result(f"{subject} warm, {CONNECTIONS} connections", "req/s", hearth.per_second, rate),
        Result(f"{subject} warm, CPU per request", "µs", hearth.cpu_us, cpu),
        Result(f"{subject} warm, p50 at one connection", "µs", hearth.p50_us, latency),
    ]
