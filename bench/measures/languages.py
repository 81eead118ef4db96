"""Cold start, warm rate and idle memory of Go, Java, .NET, Ruby, PHP, Perl and executables."""

from collections import defaultdict
from contextlib import ExitStack
from dataclasses import dataclass, field

from bench import procfs
from bench.client import greet
from bench.contenders import Program
from bench.load import apply_load
from bench.measures import cold, warm
from bench.plan import Plan
from bench.polyglot import ENTRANTS, Entrant
from bench.processes import say
from bench.results import Comparison, Result
from bench.server import Function, Server
from bench.stats import Series

MOST_WARM_ROUNDS = 3
WARM_UP_SPELLS = 2
# Load may add more instances than a pool holds, and some languages are slow to start one.
PATIENCE_SECONDS = 10
# Enough for the instance to stand out from its pool by its CPU time.
TELLING_CALLS = 50


@dataclass(frozen=True)
class Runner:
    """Each has a server of its own, so that all of that server's workers are of its language."""

    entrant: Entrant
    server: Server
    function: Function
    baseline: Program | None
    series: defaultdict[str, Series] = field(default_factory=lambda: defaultdict(Series), compare=False)

    def start_cold(self) -> float:
        return cold.start_milliseconds(cold.ColdFunction(self.server, self.function))

    def weigh(self) -> None:
        """Leaves the function with an instance that does not expire."""
        self.server.api.change("functions", self.function.name, {"idletimeout": warm.IDLE_TIMEOUT_SECONDS})
        greet(self.function.endpoint)
        self.server.wait_until_pool_is_full(instances=1)
        before = {pid: procfs.cpu_seconds(pid) for pid in self.server.sandboxed()}
        for _ in range(TELLING_CALLS):
            greet(self.function.endpoint)
        *pooled, instance = sorted(before, key=lambda pid: procfs.cpu_seconds(pid) - before[pid])
        self.series["instance"].add(1, procfs.pss_mib(procfs.family(instance)))
        for pid in pooled:
            self.series["pooled"].add(1, procfs.pss_mib(procfs.family(pid)))

    def load(self, seconds: int) -> float:
        load = apply_load(self.function.endpoint, warm.CONNECTIONS, seconds, patience=PATIENCE_SECONDS)
        self.server.wait_until_idle()
        return load.per_second

    def results(self) -> list[Result]:
        it, series = self.entrant, self.series
        comparison = None
        if self.baseline:
            comparison = Comparison(self.baseline.title, series["plain"], it.ratio, it.at_least, it.at_most)
        return [
            Result(f"{it.title} cold start, pool ready", "ms", series["cold"], comparison, shows_p95=True),
            Result(f"{it.title} warm, {warm.CONNECTIONS} connections", "req/s", series["rate"]),
            Result(f"{it.title} idle instance, PSS", "MiB", series["instance"]),
            Result(f"{it.title} pooled worker, PSS", "MiB", series["pooled"]),
        ]


def measure(plan: Plan) -> list[Result]:
    with ExitStack() as stack:
        runners = [_enter(name, stack.enter_context(plan.server())) for name in plan.languages]
        _race_cold(plan, runners)
        for runner in runners:
            runner.weigh()
        say("  warming up")
        for runner in runners:
            runner.load(plan.seconds * WARM_UP_SPELLS)
        for round_number, runner in plan.interleave(runners, MOST_WARM_ROUNDS):
            runner.series["rate"].add(round_number, runner.load(plan.seconds))
    return [result for runner in runners for result in runner.results()]


def _enter(name: str, server: Server) -> Runner:
    entrant = ENTRANTS[name]
    say(f"  building for {entrant.title}")
    baseline = entrant.baseline() if entrant.baseline else None
    function = server.deploy_alone(entrant.source, f"hello-{name}", idletimeout=0)
    server.wait_until_cold()
    return Runner(entrant, server, function, baseline)


def _race_cold(plan: Plan, runners: list[Runner]) -> None:
    turns = []
    for runner in runners:
        starts = {"cold": runner.start_cold}
        if runner.baseline:
            starts["plain"] = runner.baseline.start_milliseconds
        for name, start in starts.items():
            # Unrecorded, so that its files are in the page cache.
            start()
            turns += [(runner.series[name], start)] * runner.entrant.samples_per_round
    for round_number, (series, start) in plan.interleave(turns):
        series.add(round_number, start())
