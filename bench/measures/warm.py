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
    pid: int
    endpoint: Endpoint
    per_second: Series = field(default_factory=Series)
    p50_us: Series = field(default_factory=Series)
    cpu_us: Series = field(default_factory=Series)

    def warm_up(self, seconds: int) -> None:
        greet(self.endpoint)
        apply_load(self.endpoint, CONNECTIONS, seconds)
        self._rest()

    def take_turn(self, round_number: int, seconds: int) -> None:
        cpu_before = procfs.cpu_seconds(self.pid)
        load = apply_load(self.endpoint, CONNECTIONS, seconds)
        self._rest()
        self.per_second.add(round_number, load.per_second)
        self.cpu_us.add(round_number, (procfs.cpu_seconds(self.pid) - cpu_before) / load.replies * 1e6)
        self.p50_us.add(round_number, apply_load(self.endpoint, 1, seconds).p50_us)
        self._rest()

    def _rest(self) -> None:
        procfs.wait_until(lambda: procfs.is_idle(self.pid), f"{self.endpoint.url} to be idle")


def measure(plan: Plan) -> list[Result]:
    with ExitStack() as stack:
        server = stack.enter_context(plan.server())
        pairs: dict[Baseline, tuple[Contender, Contender]] = {}
        for baseline in TARGETS:
            function = server.deploy(baseline.language, "hello", idletimeout=IDLE_TIMEOUT_SECONDS)
            serving = stack.enter_context(baseline.serve())
            pairs[baseline] = (
                Contender(server.pid, function.endpoint),
                Contender(serving.pid, serving.endpoint),
            )
        server.wait_until_cold()

        contenders = [contender for pair in pairs.values() for contender in pair]
        say("  warming up")
        for contender in contenders:
            contender.warm_up(plan.seconds * WARM_UP_SPELLS)
        for round_number, contender in plan.interleave(contenders):
            contender.take_turn(round_number, plan.seconds)
    return [result for baseline, pair in pairs.items() for result in _compare(baseline, *pair)]


def _compare(baseline: Baseline, hearth: Contender, other: Contender) -> list[Result]:
    language = baseline.language.title
    rate = Comparison(baseline.title, other.per_second, Ratio.AS_MANY, TARGETS[baseline])
    latency = Comparison(baseline.title, other.p50_us, Ratio.AS_LONG)
    cpu = Comparison(baseline.title, other.cpu_us, Ratio.AS_MUCH)
    return [
        Result(f"{language} warm, {CONNECTIONS} connections", "req/s", hearth.per_second, rate),
        Result(f"{language} warm, CPU per request", "µs", hearth.cpu_us, cpu),
        Result(f"{language} warm, p50 at one connection", "µs", hearth.p50_us, latency),
    ]
