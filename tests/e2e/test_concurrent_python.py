"""The two Python workers whose calls overlap: Flask under gevent, and FastAPI."""

from pathlib import Path

import pytest
from e2e import test_streams
from e2e.probe import Probe, source
from harness import manifests, wait_until

FASTAPI_PROBE = (Path(__file__).parent / "functions/probe_fastapi.py").read_text()
PATCH = "from gevent import monkey\nmonkey.patch_all()\n"


class GeventProbe(Probe):
    def objects(self, *extras, **options):
        variables = manifests.variables(WSGI_FRAMEWORK="GEVENT")
        return super().objects(*extras, **{"code": PATCH + source("python"), "env": variables, **options})


class FastApiProbe(Probe):
    def objects(self, *extras, **options):
        return super().objects(*extras, **{"code": FASTAPI_PROBE, **options})


KINDS = {"gevent": (GeventProbe, "python"), "fastapi": (FastApiProbe, "python-fastapi")}
only_fastapi = pytest.mark.parametrize("probe", ["fastapi"], indirect=True)


@pytest.fixture(params=KINDS)
def probe(request, server, name):
    kind, language = KINDS[request.param]
    with kind(server, name, language) as own:
        yield own
    server.run("delete", name, check=False)


# All that holds for the other workers' streams holds for these.
globals().update({name: test for name, test in vars(test_streams).items() if name.startswith("test_")})


def test_calls_that_wait_share_one_instance_up_to_requests_per_pod(probe, gate):
    probe.apply(concurrency=1, requestsPerPod=5)
    requests = [probe.hold(gate) for _ in range(6)]
    arrivals = gate.arrivals(5)
    probe.wait_for(inFlight=5, waiting=1)
    for arrival in arrivals:
        arrival.release()
    gate.arrival().release()
    assert {request.reply().json()["instance"] for request in requests} == {arrivals[0].instance}


def test_an_exception_fails_only_its_own_request(probe, gate):
    held = probe.apply(concurrency=1, requestsPerPod=2).hold(gate)
    arrival = gate.arrival()
    reply = probe.request("/throw")
    assert (reply.status, reply.reason) == (500, "function_error")
    wait_until(lambda: "ValueError: a private particular (deployarchive, line" in probe.logs())
    arrival.release()
    assert held.reply().status == 200


def test_an_exit_ends_the_instance(probe):
    before = probe.apply().get()["instance"]
    assert probe.request("/exit").reason == "instance_exited"
    assert probe.get()["instance"] != before


def test_a_call_that_blocks_the_loop_does_not_hold_up_the_next(probe, gate):
    code = """
        import socket

        def main(request=None):
            query = request.query_params if request else __import__("flask").request.args
            with socket.create_connection(("127.0.0.1", int(query["port"]))) as connection:
                connection.sendall(f"{query['gate']} any\\n".encode())
                return connection.recv(1)
    """
    probe.apply(code=code, requestsPerPod=10)
    for _ in range(3):
        probe.hold(gate)
        gate.arrival()
    probe.wait_for(instances=3)


@only_fastapi
def test_a_background_task_runs_after_the_reply(probe, gate):
    instance = probe.apply().request(f"/later?{gate.query}").json()["instance"]
    assert gate.arrival().instance == instance


@only_fastapi
def test_the_function_is_imported_in_the_loop_that_serves_it(probe):
    assert probe.apply().get("/loop")["same"]


@only_fastapi
@pytest.mark.parametrize("level", ["", "DEBUG"])
def test_logging_starts_at_info_unless_log_level_says_otherwise(probe, level):
    probe.apply(env=manifests.variables(LOG_LEVEL=level)).get("/say", text="aloud")
    wait_until(lambda: probe.logs().count("aloud") == 2)
    assert "INFO - logged aloud" in probe.logs()
    assert ("too quiet" in probe.logs()) == (level == "DEBUG")
    assert "hearth could not" not in probe.server.stderr()


@only_fastapi
@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("def main(): pass", "takes one argument, the Request"),
        ("def other(request): pass", "has no function 'main'; it defines other"),
        ("\nimport flask", "No module named 'flask' (main.py, line 1)"),
    ],
    ids=["signature", "name", "import"],
)
def test_a_load_error_names_its_cause(probe, code, cause):
    result = probe.try_apply(code={"main.py": code})
    assert result.returncode == 1
    assert cause in result.stderr


@only_fastapi
def test_the_annotation_selects_fastapi_for_any_image_and_it_starts_without_a_pool(probe):
    environment = manifests.environment(probe.name, "python", runtime={"image": "me/mine"}, poolsize=0)
    environment["metadata"]["annotations"] = {"hearth/runtime": "python-fastapi"}
    code = {"shop/orders.py": "def handle(request): return {'path': request.url.path}"}
    for variables in [], manifests.variables(PYTHONHASHSEED="1"):
        probe.apply(environment, code=code, entrypoint="shop.orders.handle", env=variables)
        assert probe.get("/a") == {"path": "/a"}
