"""hearth on Kubernetes, with two gateways, against plain pods on the same node."""

import json
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing
from functools import partial

from bench import image, procfs
from bench.client import Endpoint, Span, greet
from bench.cluster import PODS, Cluster, is_ready, start_cluster
from bench.errors import BenchError
from bench.languages import LANGUAGES
from bench.load import apply_load
from bench.measures import containers, crowd
from bench.measures.warm import CONNECTIONS
from bench.operator_api import OBJECTS, SERVICES
from bench.plan import Plan
from bench.processes import say
from bench.results import Comparison, Ratio, Result
from bench.server import knative_service
from bench.stats import Series

POOLED_TARGET = 50
# At most 0.8 of a plain pod's time.
FROM_ZERO_TARGET = 1.25
WARM_TARGET = 0.35
AGENT_TARGET_MIB = 8
SYSTEM_TARGET_MIB = 60
# A real API server takes about a minute for each 500.
CROWD = 500
# A node takes 110, and hearth has three of its own.
IDLE_PODS = 100
# The longest period of anything that an idle agent does.
IDLE_SECONDS = 120
PORT = 8080
NO_BUILDERS = "!envName"
# Kubernetes is never quite idle.
QUIET_SHARE_OF_A_CORE = 0.25
QUIET_SECONDS = 0.3


def measure(plan: Plan) -> list[Result]:
    with start_cluster(plan.binary) as cluster:
        return [*_cold(plan, cluster), *_warm(plan, cluster), *_crowd(plan, cluster), _idle(plan, cluster)]


def _cold(plan: Plan, cluster: Cluster) -> list[Result]:
    say("  cold starts")
    calls: dict[str, tuple[Endpoint, float]] = {}
    for language in LANGUAGES:
        name = f"hello-{language.environment}"
        cluster.run("deploy", language.source("hello"), f"--name={name}")
        cluster.call("PATCH", f"{OBJECTS}/functions/{name}", {"spec": {"idletimeout": 1}})
        calls[f"{language.title} cold start, pool ready"] = cluster.public(f"/{name}"), POOLED_TARGET
    cluster.apply(knative_service("zero", window="6s"))
    calls["Service from zero"] = cluster.public(service="zero"), FROM_ZERO_TARGET

    environments = cluster.call("GET", f"{OBJECTS}/environments")["items"]
    spare = sum(it["spec"]["poolsize"] for it in environments)

    def has_only_pools() -> bool:
        pods = cluster.pods(NO_BUILDERS)
        return len(pods) == spare == len(cluster.pods("managed=true")) and all(map(is_ready, pods))

    def plain() -> Span:
        span = _start_plain_pod(cluster)
        cluster.call("DELETE", f"{PODS}/plain")
        return span

    turns: dict[str, Callable[[], Span]] = {title: partial(greet, it) for title, (it, _) in calls.items()}
    turns["plain"] = plain
    series: defaultdict[str, Series] = defaultdict(Series)
    for round_number, title in plan.interleave(list(turns)):
        procfs.wait_until(has_only_pools, "all pods but the pools' to go", pause=QUIET_SECONDS)
        _wait_until_quiet(cluster)
        series[title].add(round_number, turns[title]().milliseconds)
        if title in calls:
            # A claimed pod's labels trail the call.
            procfs.wait_until(lambda: not has_only_pools(), "the call to have taken a pod")

    for path in (f"{OBJECTS}/functions", f"{OBJECTS}/environments", SERVICES):
        cluster.call("DELETE", path)
    procfs.wait_until(lambda: not cluster.pods(), "the pools to go", pause=QUIET_SECONDS)
    against = partial(Comparison, "plain pod to Ready", series["plain"], Ratio.FASTER)
    return [Result(f"Cluster: {it}", "ms", series[it], against(target)) for it, (_, target) in calls.items()]


def _start_plain_pod(cluster: Cluster) -> Span:
    """From its creation until a watcher sees it Ready."""
    variables = [{"name": "HOST", "value": "0.0.0.0"}, {"name": "PORT", "value": str(PORT)}]
    spec = {"containers": [{"name": "hello", "image": image.NAME, "env": variables}]}
    with closing(cluster.connect()) as watch:
        watch.request("GET", f"{PODS}?watch=true&resourceVersion=0&fieldSelector=metadata.name=plain")
        events = watch.getresponse()
        start = time.perf_counter()
        cluster.call("POST", PODS, {"metadata": {"name": "plain"}, "spec": spec})
        if any(is_ready(json.loads(line)["object"]) for line in events):
            return Span(start, time.perf_counter())
    raise BenchError("the watch ended before the plain pod was Ready")


def _warm(plan: Plan, cluster: Cluster) -> list[Result]:
    say("  warm requests")
    cluster.apply(knative_service("warm", min_scale="1", max_scale="1"))
    _start_plain_pod(cluster)
    through = cluster.public(service="warm")
    direct = Endpoint(PORT, address=cluster.call("GET", f"{PODS}/plain")["status"]["podIP"])
    rates = {through: Series(), direct: Series()}
    _wait_until_quiet(cluster)
    for endpoint in rates:
        apply_load(endpoint, CONNECTIONS, plan.seconds)
    for round_number, endpoint in plan.interleave(list(rates)):
        rates[endpoint].add(round_number, apply_load(endpoint, CONNECTIONS, plan.seconds).per_second)
    comparison = Comparison("the pod itself", rates[direct], Ratio.AS_MANY, WARM_TARGET)
    results = [
        Result(f"Cluster: warm, {CONNECTIONS} connections", "req/s", rates[through], comparison),
        *containers.added_latency(plan, through, direct, "Cluster:"),
        *_memory(cluster),
    ]
    cluster.call("DELETE", f"{PODS}/plain")
    cluster.call("DELETE", SERVICES)
    return results


def _memory(cluster: Cluster) -> list[Result]:
    [agent], [controller] = cluster.processes("agent"), cluster.processes("controller")
    rollup = f"/proc/{agent.pid}/smaps_rollup"
    private = procfs.mib_in(rollup, "Private_Clean") + procfs.mib_in(rollup, "Private_Dirty")
    system = procfs.rss_mib(controller.pid) + max(
        procfs.rss_mib(it.pid) for it in cluster.processes("gateway")
    )
    return [
        Result("Cluster: agent after load, private memory", "MiB", _once(private), under=AGENT_TARGET_MIB),
        Result("Cluster: controller and a gateway, RSS", "MiB", _once(system), under=SYSTEM_TARGET_MIB),
    ]


def _crowd(plan: Plan, cluster: Cluster) -> list[Result]:
    def deploys(prefix: str) -> Series:
        series = Series()
        for round_number, _ in plan.interleave([prefix]):
            procfs.wait_until(lambda: not cluster.pods(), "all pods to go", pause=QUIET_SECONDS)
            _wait_until_quiet(cluster)
            name, start = f"{prefix}-{round_number}", time.perf_counter()
            cluster.apply(knative_service(name))
            series.add(round_number, Span(start, time.perf_counter()).milliseconds)
            cluster.call("DELETE", f"{SERVICES}/{name}")
        return series

    def cluster_ips() -> int:
        return sum(
            bool(it["spec"].get("clusterIP")) for it in cluster.call("GET", "/api/v1/services")["items"]
        )

    count = plan.crowd or CROWD
    say(f"  deploys before and after {count} idle Services")
    cluster.apply(crowd.AT_ZERO)
    alone, ips_before = deploys("alone"), cluster_ips()
    for first in range(0, count, crowd.BATCH):
        names = [f"idle-{number}" for number in range(first, min(first + crowd.BATCH, count))]
        for name in names:
            cluster.call("POST", SERVICES, knative_service(name, initial_scale="0"))
        for name in names:
            _wait_for_service(cluster, name)
    among = deploys("among")
    [controller] = cluster.processes("controller")
    subject = f"{count:,} idle Services"
    return [
        Result(
            f"Cluster: deploy among {subject}",
            "ms",
            among,
            Comparison("none", alone, Ratio.FASTER, crowd.TARGET),
        ),
        Result(f"Cluster: cluster IPs of {subject}", "IPs", _once(cluster_ips() - ips_before), under=1),
        Result(f"Cluster: controller with {subject}, RSS", "MiB", _once(procfs.rss_mib(controller.pid))),
    ]


def _wait_for_service(cluster: Cluster, name: str) -> None:
    path = f"{SERVICES}/{name}"
    procfs.wait_until(lambda: is_ready(cluster.call("GET", path)), f"{name} to be ready", pause=QUIET_SECONDS)


def _idle(plan: Plan, cluster: Cluster) -> Result:
    count = plan.pods or IDLE_PODS
    say(f"  {count} idle pods")
    cluster.call("POST", SERVICES, knative_service("many", min_scale=str(count)))
    procfs.wait_until(
        lambda: sum(map(is_ready, cluster.pods())) == count, f"{count} Ready pods", pause=2, patience=300
    )
    _wait_for_service(cluster, "many")
    greet(cluster.public(service="many"))

    def cpu_seconds() -> float:
        return sum(
            it.cpu_seconds for role in ("controller", "gateway", "agent") for it in cluster.processes(role)
        )

    before, began = cpu_seconds(), time.monotonic()
    time.sleep(IDLE_SECONDS)
    series = _once((cpu_seconds() - before) / (time.monotonic() - began) * 100)
    title = f"Cluster: {count} idle pods, CPU of agents, gateways and controller"
    return Result(title, "% of a core", series, under=containers.IDLE_TARGET_PERCENT)


def _wait_until_quiet(cluster: Cluster) -> None:
    def is_quiet() -> bool:
        before = cluster.cpu_seconds()
        time.sleep(QUIET_SECONDS)
        return abs(cluster.cpu_seconds() - before) < QUIET_SECONDS * QUIET_SHARE_OF_A_CORE

    procfs.wait_until(is_quiet, "the cluster to be quiet")


def _once(value: float) -> Series:
    return Series({1: [value]})
