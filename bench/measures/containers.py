"""A container's start against runc, its requests against nginx, and what idle instances cost."""

import time

from bench import image, procfs
from bench.client import Endpoint, greet
from bench.contenders import serve_behind_nginx, serve_hello
from bench.load import apply_load
from bench.measures.cold import time_cold_call
from bench.measures.warm import Contender, compare, race
from bench.plan import Plan
from bench.results import Comparison, Ratio, Result
from bench.runc import prepare_runc
from bench.stats import Series

SAMPLES_PER_ROUND = 6
COLD_TARGET = 2
WARM_TARGET = 0.9
PAUSE_MS = 1
ADDED_P50_TARGET_US = 500
ADDED_P99_TARGET_US = 2000
IDLE_INSTANCES = 200
IDLE_TARGET_PERCENT = 1


def measure(plan: Plan) -> list[Result]:
    image.build()
    return [_cold(plan), *_warm(plan), _idle(plan)]


def _cold(plan: Plan) -> Result:
    ours, theirs = Series(), Series()
    with plan.server() as server, prepare_runc() as runc:
        # Each takes some seconds to reach zero again, so a round has one for each of its samples.
        services = [server.serve_image(f"hello-{it}", window="6s") for it in range(SAMPLES_PER_ROUND)]
        runc.run()
        for round_number, service in plan.interleave([*services, *[None] * SAMPLES_PER_ROUND]):
            if service:
                ours.add(
                    round_number,
                    time_cold_call(server, service, server.wait_until_at_zero, server.wait_until_idle),
                )
            else:
                time.sleep(procfs.QUIET_SECONDS)
                theirs.add(round_number, runc.run().milliseconds)
    comparison = Comparison("runc running true", theirs, Ratio.FASTER, COLD_TARGET)
    return Result("Container cold start", "ms", ours, comparison, shows_p95=True)


def _warm(plan: Plan) -> list[Result]:
    with plan.server() as server, serve_hello() as hello, serve_behind_nginx(hello.endpoint) as proxy:
        service = server.serve_image("hello", min_scale="1", max_scale="1")
        hearth = Contender([server.pid], service.endpoint)
        nginx, direct = (
            Contender([proxy.pid, hello.pid], proxy.endpoint),
            Contender([hello.pid], hello.endpoint),
        )
        race(plan, [hearth, nginx, direct])
        added = added_latency(plan, service.endpoint, hello.endpoint, "Container")
    return [
        *compare("Container", hearth, "nginx", nginx, WARM_TARGET),
        compare("Container", hearth, "no proxy", direct)[0],
        *added,
    ]


def added_latency(plan: Plan, through: Endpoint, direct: Endpoint, subject: str) -> list[Result]:
    rate, p50, p99 = Series(), Series(), Series()
    for round_number, _ in plan.interleave([through]):
        ours, bare = (apply_load(it, 1, plan.seconds, PAUSE_MS) for it in (through, direct))
        rate.add(round_number, ours.per_second)
        p50.add(round_number, ours.p50_us - bare.p50_us)
        p99.add(round_number, ours.p99_us - bare.p99_us)
    title = f"{subject} at {rate.median().value:,.0f} req/s, latency added"
    return [
        Result(f"{title} at p50", "µs", p50, under=ADDED_P50_TARGET_US),
        Result(f"{title} at p99", "µs", p99, under=ADDED_P99_TARGET_US),
    ]


def _idle(plan: Plan) -> Result:
    series, count = Series(), plan.pods or IDLE_INSTANCES
    with plan.server() as server:
        service = server.serve_image("hello", min_scale=str(count))
        greet(service.endpoint)
        procfs.wait_until(lambda: len(server.containers()) == count, f"{count} instances")
        for round_number, _ in plan.interleave([service]):
            before, began = server.own_cpu_seconds(), time.monotonic()
            time.sleep(plan.seconds)
            series.add(round_number, (server.own_cpu_seconds() - before) / (time.monotonic() - began) * 100)
    return Result(f"{count} idle containers, hearth's CPU", "% of a core", series, under=IDLE_TARGET_PERCENT)
