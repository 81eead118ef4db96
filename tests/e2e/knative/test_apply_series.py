"""A file that holds one Service several times: only its last document ever decides what serves."""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from harness import knative, web
from harness.knative import SERVING


def document(name: str, suffix: str, traffic: list[dict] | None = None, **container) -> dict:
    service = knative.service(name, knative.container(env={"GREETING": suffix}, **container), traffic=traffic)
    service["spec"]["template"]["metadata"]["name"] = f"{name}-{suffix}"
    return service


@contextmanager
def replies(*urls: str) -> Iterator[list[set[str]]]:
    """All that each URL answers meanwhile."""
    seen: list[set[str]] = [set() for _ in urls]
    done = threading.Event()

    def watch(url: str, texts: set[str]) -> None:
        with web.Connection(url) as connection:
            texts.add(connection.request().text)
            while not done.wait(0.002):
                texts.add(connection.request().text)

    with ThreadPoolExecutor(len(urls)) as pool:
        watchers = [pool.submit(watch, *pair) for pair in zip(urls, seen, strict=True)]
        try:
            yield seen
        finally:
            done.set()
    for watcher in watchers:
        watcher.result()


def test_applying_it_again_changes_nothing(server, server_image, name):
    def generation() -> int:
        return server.kubernetes().call("GET", f"{SERVING}/services/{name}")["metadata"]["generation"]

    traffic = [{"revisionName": f"{name}-old", "percent": 0}, {"latestRevision": True, "percent": 100}]
    old, new = document(name, "old"), document(name, "new", traffic)
    urls, before = server.apply(old, new).stdout, generation()
    again = server.apply(old, new)
    assert (again.stdout, generation()) == (urls, before)
    assert again.stderr == f"Revision {name}-old unchanged\nService {name} unchanged\n"
    edited = server.apply(document(name, "old", args=["other"]), new)
    assert f"differs from Revision {name}-old, which cannot change" in edited.stderr


def test_an_earlier_document_never_gets_the_traffic_of_a_service_that_serves(server, server_image, name):
    traffic = [{"latestRevision": True, "percent": 100, "tag": "top"}]
    urls = server.apply(document(name, "live", traffic)).stdout.split()
    slow = {"readinessProbe": {"tcpSocket": {}, "initialDelaySeconds": 1}}
    with replies(*urls) as seen:
        server.apply(document(name, "between"), document(name, "last", traffic, **slow))
    assert [texts - {"last"} for texts in seen] == [{"live"}] * 2
    assert [web.get(url).text for url in urls] == ["last"] * 2
    assert server.kubernetes().call("GET", f"{SERVING}/services/{name}")["spec"]["traffic"] == traffic


def test_the_traffic_stays_where_it_was_if_the_last_document_fails(server, server_image, name):
    url = server.apply(document(name, "live")).stdout.strip()
    for _ in range(2):
        failed = server.apply(document(name, "between"), document(name, "crash"), check=False)
        assert (failed.returncode, web.get(url).text) == (1, "live")
        assert "keeps its traffic where it was" in failed.stderr
        assert "cannot go on like this" in failed.stderr
    server.apply(document(name, "between"), document(name, "mended"))
    assert web.get(url).text == "mended"


def test_a_revision_that_will_never_be_made_is_not_waited_for(server, server_image, name):
    squatter = document(name, "squatter") | {"kind": "Configuration"}
    squatter["spec"] = {"template": squatter["spec"]["template"]}
    server.apply(squatter)
    failed = server.apply(document(name, "old"), document(name, "new"), check=False)
    assert failed.returncode == 1
    assert f"Service {name} is not ready: " in failed.stderr
