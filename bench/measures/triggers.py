"""The rate and the memory of working through a broker's backlog, and what idle schedules cost."""

import itertools
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from bench import procfs
from bench.brokers import Broker, start_broker
from bench.client import fresh_name
from bench.errors import BenchError, WrongReply
from bench.languages import PYTHON
from bench.load import apply_load
from bench.measures import warm
from bench.plan import Plan
from bench.processes import say
from bench.results import Comparison, Ratio, Result
from bench.server import Server
from bench.stats import Series

BROKERS = {"kafka": "Kafka", "jetstream": "JetStream"}
MOST_ROUNDS = 3
LEAST_SHARE_OF_HTTP = 0.5
MOST_MEMORY_GROWTH = 1.25
MOST_IDLE_PERCENT = 1
# Parts of the backlog: one that fits into what a consumer reads ahead, and one that does not.
FEW, SOME = 1 / 100, 1 / 4
# Memory is watched until the backlog is gone, or for this long.
MOST_DRAIN_SECONDS = 30
# Every schedule looks at the clock once in this time.
IDLE_SECONDS = 60
WRITERS = 4
# Seconds for every schedule to be Ready.
SCHEDULE_PATIENCE = 300
QUEUE_TRIGGERS = "messagequeuetriggers"


class Consumer:
    """One function, which gets the same header and gives the same reply by HTTP and from the broker."""

    def __init__(self, server: Server, broker: Broker) -> None:
        self._server, self._broker = server, broker
        self._function = server.deploy(PYTHON, "hello", idletimeout=warm.IDLE_TIMEOUT_SECONDS)
        self._sizes: dict[str, int] = {}
        self._readers = itertools.count(1)

    def fill(self, topic: str, count: int) -> None:
        # Kafka keeps order within a partition, so it needs one for each message that may run at once.
        self._broker.fill(topic, warm.CONNECTIONS, count, {"x-name": fresh_name()})
        self._sizes[topic] = count

    def http_rate(self, seconds: int) -> float:
        load = apply_load(self._function.endpoint, warm.CONNECTIONS, seconds, patience=10)
        self._server.wait_until_idle()
        return load.per_second

    def message_rate(self, topic: str, seconds: int) -> float:
        with self._reading(topic) as last:
            first, began = self._requests(), time.perf_counter()
            handled = self._follow(last, seconds) - first
            took = time.perf_counter() - began
        if not handled:
            raise BenchError(f"no message of {topic} came within the timing; is --backlog too small?")
        return handled / took

    def peak_mib(self, topic: str) -> float:
        procfs.reset_peak_rss(self._server.pid)
        with self._reading(topic) as last:
            left = last - self._follow(last, MOST_DRAIN_SECONDS)
            say(f"  handled {self._sizes[topic] - left} of {self._sizes[topic]}")
        return procfs.peak_rss_mib(self._server.pid)

    @contextmanager
    def _reading(self, topic: str) -> Iterator[int]:
        """Enters once messages flow, and gives the count of requests at which the topic is used up."""
        api, name, before = self._server.api, f"reader-{next(self._readers)}", self._requests()
        spec = self._broker.trigger_spec(topic, name)
        spec["metadata"]["concurrent"] = str(warm.CONNECTIONS)
        api.create("MessageQueueTrigger", name, {**spec, "mqtkind": "keda", **_calling(self._function.name)})
        procfs.wait_until(lambda: self._requests() > before, f"the first message of {topic}")
        yield before + self._sizes[topic]
        # With no retries and no error topic, each message that failed is there.
        failures = api.recorded_failures(QUEUE_TRIGGERS, name)
        if failures:
            raise WrongReply(f"messages of {topic} failed, such as {failures[0]}")
        api.delete(QUEUE_TRIGGERS, name)
        self._server.wait_until_idle()

    def _follow(self, last: int, seconds: int) -> int:
        """Waits for that count of requests, but only so long. Returns the count."""
        deadline = time.monotonic() + seconds
        while (count := self._requests()) < last and time.monotonic() < deadline:
            time.sleep(0.1)
        return count

    def _requests(self) -> int:
        return self._server.api.counts()[self._function.name].requests


def measure(plan: Plan) -> list[Result]:
    results = []
    for sort, title in BROKERS.items():
        say(f"  {title}")
        with start_broker(sort) as broker, plan.server() as server:
            results += _consume(plan, title, Consumer(server, broker))
    with plan.server() as server:
        return [*results, _idle_schedules(plan, server)]


def _consume(plan: Plan, title: str, consumer: Consumer) -> list[Result]:
    few, some = (max(int(plan.backlog * part), 1) for part in (FEW, SOME))
    backlogs = {"small": few, "medium": some, "large": plan.backlog}
    for topic, count in backlogs.items():
        consumer.fill(topic, count)
    consumer.http_rate(plan.seconds)
    small, medium, large = (Series({1: [consumer.peak_mib(topic)]}) for topic in backlogs)

    messages, http = Series(), Series()
    for round_number, series in plan.interleave([messages, http], MOST_ROUNDS):
        is_http = series is http
        rate = consumer.http_rate(plan.seconds) if is_http else consumer.message_rate("large", plan.seconds)
        series.add(round_number, rate)

    by_http = Comparison("the same function by HTTP", http, Ratio.AS_MANY, LEAST_SHARE_OF_HTTP)
    with_few = Comparison(f"a backlog of {few}", small, Ratio.AS_MUCH)
    with_some = Comparison(f"a backlog of {some}", medium, Ratio.AS_MUCH, at_most=MOST_MEMORY_GROWTH)
    memory = f"{title} backlog of {plan.backlog}, server's peak RSS"
    return [
        Result(f"{title} to Python, {warm.CONNECTIONS} at once", "req/s", messages, by_http),
        Result(memory, "MiB", large, with_some),
        Result(memory, "MiB", large, with_few),
    ]


def _idle_schedules(plan: Plan, server: Server) -> Result:
    say(f"  {plan.schedules} schedules")
    spec = {"cron": "@every 24h", **_calling(server.deploy(PYTHON, "hello").name)}
    with ThreadPoolExecutor(WRITERS) as writers:
        list(writers.map(lambda it: server.api.create("TimeTrigger", f"s{it}", spec), range(plan.schedules)))
    procfs.wait_until(
        lambda: server.api.count_ready("timetriggers") == plan.schedules,
        "every schedule to be ready",
        pause=2,
        patience=SCHEDULE_PATIENCE,
    )
    server.wait_until_idle()

    before = procfs.cpu_seconds(server.pid)
    time.sleep(IDLE_SECONDS)
    share = Series({1: [(procfs.cpu_seconds(server.pid) - before) / IDLE_SECONDS * 100]})
    return Result(f"{plan.schedules} idle schedules, CPU", "% of a core", share, under=MOST_IDLE_PERCENT)


def _calling(function: str) -> dict[str, object]:
    return {"functionref": {"type": "name", "name": function}}
