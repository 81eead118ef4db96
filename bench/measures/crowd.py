"""Whether a deploy is any slower on a server that holds thousands of idle Services."""

import time

from bench import image, procfs
from bench.plan import Plan
from bench.processes import say
from bench.results import Comparison, Ratio, Result
from bench.server import Server, knative_service
from bench.stats import Series

SERVICES = 5000
BATCH = 100
SAMPLES_PER_ROUND = 6
# At most 20 % slower.
TARGET = 0.84
AT_ZERO = {
    "apiVersion": "v1",
    "kind": "ConfigMap",
    "metadata": {"name": "config-autoscaler", "namespace": "knative-serving"},
    "data": {"allow-zero-initial-scale": "true"},
}


def measure(plan: Plan) -> list[Result]:
    image.build()
    memory, count = Series(), plan.crowd or SERVICES
    with plan.server() as empty, plan.server() as crowded:
        series = {empty: Series(), crowded: Series()}
        for server in series:
            server.serve_image("first")
        say(f"  making {count} Services")
        crowded.apply(AT_ZERO)
        for first in range(0, count, BATCH):
            names = [f"idle-{number}" for number in range(first, min(first + BATCH, count))]
            for name in names:
                crowded.api.create_service(knative_service(name, initial_scale="0"))
            for name in names:
                crowded.api.wait_for_service(name)
        memory.add(1, procfs.rss_mib(crowded.pid))
        for number, (round_number, server) in enumerate(plan.interleave([*series] * SAMPLES_PER_ROUND)):
            empty.wait_until_idle()
            crowded.wait_until_idle()
            series[server].add(round_number, _deploy_milliseconds(server, f"new-{number}"))
    comparison = Comparison("none", series[empty], Ratio.FASTER, TARGET)
    return [
        Result(f"Deploy among {count:,} idle Services", "ms", series[crowded], comparison),
        Result(f"Server with {count:,} idle Services, RSS", "MiB", memory),
    ]


def _deploy_milliseconds(server: Server, name: str) -> float:
    start = time.perf_counter()
    server.apply(knative_service(name))
    return (time.perf_counter() - start) * 1000
