"""The operator's paths and the workloads share the internal listener."""

from urllib.parse import urlsplit

import pytest
from harness import kubeless, manifests, wait_until, web
from harness.metrics import Scrape

OWN_POLICY = "img-src 'none'"
PAGE = f'def main():\n    return "mine", 200, {{"Content-Security-Policy": "{OWN_POLICY}"}}\n'


@pytest.fixture(scope="module")
def page(server):
    """A function whose routes begin as the operator's paths do, or are those."""
    paths = ["/metrics", "/metrics-x", "/console-y"]
    triggers = [manifests.trigger(f"page-at-{it[1:]}", "own-page", relativeurl=it) for it in paths]
    server.apply(*manifests.routed_function("own-page", "python", PAGE), *triggers)
    yield "/own-page"
    server.remove(*triggers)
    server.run("delete", "own-page")


def test_metrics_need_no_token_and_take_only_their_own_path(server, page):
    reply = web.get(f"{server.internal}/metrics")
    assert reply.headers["Content-Type"].startswith("text/plain; version=0.0.4")
    assert "# TYPE hearth_request_duration_seconds histogram\n" in reply.text
    assert web.get(f"{server.gateway}/metrics").text == "mine"
    for path in ("/metrics-x", "/console-y"):
        assert web.get(server.internal + path).text == "mine"


def test_a_functions_page_does_not_get_the_consoles_origin(server, page):
    def policies(base: str, headers: dict) -> list[str]:
        return web.get(base + page, headers=headers).headers.get_all("Content-Security-Policy")

    for browser in ({"User-Agent": "Mozilla/5.0"}, {"Accept": "text/html"}, {"Sec-Fetch-Dest": "iframe"}):
        assert policies(server.internal, browser) == [OWN_POLICY, "sandbox"]
        assert policies(server.gateway, browser) == [OWN_POLICY]
    assert policies(server.internal, {}) == [OWN_POLICY]


def test_a_workloads_host_keeps_its_own_metrics(server, subject, name):
    subject.create().serving()
    own = subject.get("/metrics")
    for host in (urlsplit(subject.url).netloc, f"{name}.default"):
        for path in ("/metrics", "/console/"):
            assert web.get(server.internal + path, headers={"Host": host}).text == own
    wait_until(
        lambda: Scrape(server, name=subject.revision).by("hearth_responses_total", "code") == {"200": 5}
    )
    assert not Scrape(server, function_name=subject.revision).samples


def test_a_kubeless_function_keeps_its_own_metrics(server, name):
    function = kubeless.function(name, "python", kubeless.returning("python", "'mine'"))
    server.apply(function)
    try:
        by_host = web.get(f"{server.internal}/metrics", headers={"Host": f"{name}.default"})
        by_path = web.get(f"{server.internal}/kubeless-function/default/{name}/metrics")
        assert all(
            "function_calls_total" in it.text and "hearth_" not in it.text for it in (by_host, by_path)
        )
    finally:
        server.run("delete", name)
