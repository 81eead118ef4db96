"""A real Prometheus scrapes hearth, and answers every query of the Grafana dashboard."""

import json
import math
import re
import subprocess

import pytest
from e2e.builds.sources import Source, script
from e2e.probe import Probe
from full.prometheus import program, scraping
from harness import REPOSITORY, Server, manifests, web
from harness.metrics import Scrape

DASHBOARD = json.loads((REPOSITORY / "docs/grafana-dashboard.json").read_text())
VARIABLES = {"$namespace": "default", "$name": ".+", "$__rate_interval": "10m"}
AWKWARD_PATH = '/say"é"/{id:\\d+}'


def filled(query: str) -> str:
    return re.sub(r"\$\w+", lambda variable: VARIABLES[variable[0]], query)


def exercise(probe: Probe) -> None:
    """Has a cold start, replies of each sort and an instance that exits."""
    assert [probe.request(it).status for it in ("/", "/throw", "/exit", "/")] == [200, 500, 500, 200]
    web.get(f"{probe.server.gateway}/say%22%C3%A9%22/7")


@pytest.fixture(scope="module")
def scene(hearth_binary, python_libraries, tmp_path_factory):
    """A server that has done all things twice, since a rate needs a sample from before."""
    server = Server(hearth_binary, tmp_path_factory.mktemp("scraped"))
    try:
        with scraping(server.start(), server.folder) as prometheus, Probe(server, "probe", "python") as probe:
            probe.apply(
                manifests.trigger("awkward", "probe", relativeurl=AWKWARD_PATH),
                manifests.event_trigger("TimeTrigger", "tick", "probe", cron="@every 2s"),
                concurrency=1,
            )
            exercise(probe)
            prometheus.values('fission_function_calls_total{path=~"/say.*"}')
            Source(server, None, "built").apply(script("echo built > made"))
            exercise(probe)
            prometheus.values('fission_function_calls_total{path=~"/say.*"} == 2')
            yield server, prometheus
    finally:
        server.stop()


def test_promtool_finds_no_fault_and_every_metric_has_samples_and_docs(scene):
    server, _ = scene
    text = web.get(f"{server.internal}/metrics").text
    checked = subprocess.run(
        [program("promtool"), "check", "metrics"], input=text, capture_output=True, text=True
    )
    assert (checked.returncode, checked.stdout + checked.stderr) == (0, "")
    docs = (REPOSITORY / "docs/metrics.md").read_text()
    for metric in re.findall(r"^# TYPE (\w+)", text, re.MULTILINE):
        assert f"\n{metric}" in text and f"`{metric}`" in docs, metric


def test_prometheus_stores_what_happened(scene):
    server, prometheus = scene
    assert prometheus.values('sum(fission_function_errors_total{function_name="probe",code="500"})') == [4]
    assert prometheus.values('hearth_request_errors_total{name="probe",reason="instance_exited"}') == [2]
    assert prometheus.values('hearth_builds_total{outcome="succeeded"}') == [1]
    assert AWKWARD_PATH in prometheus.ask("label/path/values")
    bounds = Scrape(server, name="probe").by("hearth_request_duration_seconds_bucket", "le")
    assert sorted(prometheus.ask("label/le/values"), key=float) == list(bounds)


def test_every_query_of_the_dashboard_gives_numbers(scene):
    _, prometheus = scene
    queries = [target["expr"] for panel in DASHBOARD["panels"] for target in panel.get("targets", [])]
    assert queries
    for query in map(filled, queries):
        assert all(map(math.isfinite, prometheus.values(query))), query

    choices = {}
    for variable in (it for it in DASHBOARD["templating"]["list"] if it["type"] == "query"):
        selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", filled(variable["query"])).groups()
        choices[label] = prometheus.ask(f"label/{label}/values", **{"match[]": selector})
    assert choices == {"namespace": ["default"], "name": ["built", "probe"]}
