"""Builds and fetches, just under and just over each limit. scripts/test-limits runs these."""

import functools

import pytest
from e2e.builds.sources import Source, script
from harness import wait_until
from harness.capped import GIB, KIB, MIB, zeros
from harness.kubernetes import FISSION
from harness.origin import Handler, Origin, reply

MADE = "echo built > made"
# Seconds. With a debug binary, the largest results take minutes to pack and unpack.
LONG = 600


@pytest.fixture
def origin():
    with Origin() as own:
        yield own


@pytest.fixture
def source(capped_server, origin) -> Source:
    return Source(capped_server, origin, "edge")


def outcome(source: Source, code: dict | None, **spec) -> str:
    """Nothing if the Package becomes ready. No function loads it."""
    environment, package, *_ = source.objects(code, **spec)
    api = source.server.kubernetes()
    source.server.apply(environment)
    api.call("POST", f"{FISSION}/packages", package)
    wait_until(lambda: source.status().get("buildstatus") in ("succeeded", "failed", "none"), LONG)
    status = source.status()
    source.server.remove(package)
    return str(status) if status["buildstatus"] == "failed" else ""


def test_the_time_of_a_build(make_capped, origin):
    source = Source(make_capped("--build-timeout=10"), origin, "edge")
    assert source.apply(script("sleep 8", MADE)) == "built"
    assert "did not finish within 10 s" in source.refusal(script("sleep 11", MADE))


def test_builds_at_once(make_capped, origin):
    server = make_capped("--parallel-builds=3")
    *running, last = (Source(server, origin, f"edge-{number}") for number in range(4))
    for it in running:
        it.create(script(f"echo {it.name}", "sleep 600"))
        it.wait_for_status("running")
    last.create(script(MADE))
    api = server.kubernetes()
    wait_until(lambda: api.ready_condition(f"{FISSION}/packages/{last.name}").get("reason") == "BuildPending")
    wait_until(lambda: sum(it.command.startswith("sleep") for it in server.descendants()) == 3)
    assert last.status()["buildstatus"] == "pending"
    running[0].call("DELETE")
    last.wait_for_answer("built")


def test_the_memory_of_a_build(source):
    builder = {"container": {"name": "builder", "resources": {"limits": {"memory": "128Mi"}}}}

    def holding(mebibytes: int) -> dict:
        return script(f"python3 -c 'held = b\"x\" * ({mebibytes} << 20)'", MADE)

    assert source.apply(holding(108), builder=builder) == "built"
    assert "memory" in source.refusal(holding(129), builder=builder)


def printing(size: int) -> dict:
    return script("echo first", f"yes $(printf %0999d 0) | head -c {size - len('first') - 1}", MADE)


def test_the_output_of_a_build(source):
    assert source.apply(printing(16 * MIB)) == "built"
    assert "printed more than 16 MiB" in source.refusal(printing(16 * MIB + 1))


def test_what_buildlog_keeps(source):
    source.apply(printing(31 * KIB))
    assert "first\n" in source.status()["buildlog"]
    source.apply(printing(33 * KIB))
    log = source.status()["buildlog"]
    assert "first\n" not in log and "earlier lines are left out" in log and 30 * KIB < len(log) < 33 * KIB


def leaving(line: str) -> dict:
    """Its result is only what `line` makes."""
    return {"build.sh": f"#!/bin/sh\nset -e\nmkdir $DEPLOY_PKG\ncd $DEPLOY_PKG\n{line}\n"}


def test_the_size_of_a_result(source):
    assert "more than 2048 MiB" in outcome(source, leaving(f"truncate -s {2 * GIB + 1} zeros"))
    assert outcome(source, leaving(f"truncate -s {2 * GIB} zeros")) == ""


def test_the_entries_of_a_result(source):
    assert "more than 200000 entries" in outcome(source, leaving("seq 200001 | xargs touch"))
    assert outcome(source, leaving("seq 200000 | xargs touch")) == ""


def verdict_on_url(source: Source, url: str) -> str:
    """Nothing if it is fetched."""
    environment, package, *_ = source.objects(None, deployment={"type": "url", "url": url})
    result = source.server.apply(environment, package, check=False)
    return result.stderr if result.returncode else ""


def test_the_redirects_of_a_fetch(source, origin):
    origin.put("/0", b"# code")
    for left in range(1, 12):
        origin.put(f"/{left}", functools.partial(reply, status=302, Location=f"/{left - 1}"))
    assert "redirects more than 10 times" in verdict_on_url(source, f"{origin.url}/11")
    assert origin.hits["/0"] == 0
    assert verdict_on_url(source, f"{origin.url}/10") == "" and origin.hits["/0"] == 1


@pytest.mark.parametrize("is_announced", [True, False], ids=["announced", "unannounced"])
def test_the_size_of_a_fetch(source, origin, is_announced):
    def send(size: int, handler: Handler) -> None:
        handler.send_response(200)
        if is_announced:
            handler.send_header("Content-Length", str(size))
        handler.end_headers()
        handler.wfile.writelines(zeros(size))

    under, over = (origin.put(f"/{it}", functools.partial(send, it)) for it in (512 * MIB, 512 * MIB + 1))
    assert "more than 512 MiB" in verdict_on_url(source, over)
    assert verdict_on_url(source, under) == "" and origin.hits[f"/{512 * MIB}"] == 1
