"""Which of this machine's ports a function can reach."""

import contextlib
import http.server
import ssl
import threading

import pytest
from e2e.sandbox.probes import UNREACHABLE, Probe, canary
from harness import web

HELLO = """
    def main():
        return "hello"
"""


class Greeter(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"from the host")


@contextlib.contextmanager
def host_server():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Greeter) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_port
        server.shutdown()


@pytest.fixture(scope="module")
def given_port():
    with host_server() as port:
        yield port


@pytest.fixture(scope="module")
def other_port():
    with host_server() as port:
        yield port


@pytest.fixture(scope="module")
def hearth(user, given_port):
    with user.serve(f"--host-port={given_port}") as server:
        assert "network" not in server.warnings()
        server.serve("hello", "python", HELLO)
        yield server


@pytest.fixture(scope="module")
def probes(hearth):
    return Probe.serve_each_language(hearth, "probe")


def test_it_reaches_its_own_server(probe):
    text = canary()
    port = probe.do("listen", text)
    assert probe.fetch(f"http://localhost:{port}/")["text"] == text


def test_it_cannot_reach_a_port_of_another_function(hearth, probe, name, language):
    neighbour = Probe.serve(hearth, name, language)
    url = f"http://127.0.0.1:{neighbour.do('listen', 'the neighbour')}/"
    assert neighbour.fetch(url)["text"] == "the neighbour"
    # Each has its own ports, so the probe may by chance have one with that number.
    outcome = probe.attempt("fetch", url, {})
    assert outcome.get("error") in UNREACHABLE or outcome["value"]["text"] != "the neighbour"


@pytest.mark.parametrize("listener", ["internal", "api"])
def test_it_cannot_reach_the_operators_listeners(hearth, probe, listener):
    url = f"{getattr(hearth, listener)}/"
    assert web.request(url, tls=ssl._create_unverified_context()).status in {200, 401}
    assert probe.fetch_error(url, unverified=True) in UNREACHABLE


@pytest.mark.parametrize("host", ["localhost", "127.0.0.1"])
def test_it_reaches_only_the_host_port_that_was_given(probe, host, given_port, other_port):
    assert probe.fetch(f"http://{host}:{given_port}/")["text"] == "from the host"
    assert web.get(f"http://127.0.0.1:{other_port}/").text == "from the host"
    assert probe.fetch_error(f"http://{host}:{other_port}/") in UNREACHABLE


@pytest.mark.parametrize("host", ["router.fission", "router.fission.svc.cluster.local"])
def test_the_router_serves_it_public_and_private_routes(probe, host):
    assert probe.fetch(f"http://{host}/hello")["text"] == "hello"
    assert probe.fetch(f"http://{host}/fission-function/hello")["text"] == "hello"


@pytest.mark.parametrize("path", ["/hearth/v1/targets", "/v1/archive"])
def test_the_router_does_not_serve_it_the_operators_paths(hearth, probe, path):
    assert web.request(hearth.internal + path).status == 401
    reply = probe.fetch(f"http://router.fission{path}")
    assert reply["status"] == 404
    assert "route_not_found" in reply["text"]
