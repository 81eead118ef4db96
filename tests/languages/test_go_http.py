"""What a Go handler sees of net/http. One instance of one build serves nearly all of it."""

import http.client
import json
from pathlib import Path
from urllib.parse import urlencode

import pytest
from harness import PATIENCE, wait_until, web
from harness.paths import zipped_folder
from languages.go_functions import applied, environment, package, routed
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

pytestmark = [pytest.mark.family("go"), pytest.mark.one_machine]

PROBE = Path(__file__).parent / "go/probe"
NAME = "go-probe"
HANDLERS = "its handlers are Concrete, Handler, Late, Routes, Variable, WithContext"


@pytest.fixture(scope="module")
def url(hearth):
    function = routed(NAME, NAME, "Routes", concurrency=1, requestsPerPod=10)
    with applied(hearth, environment(), package(hearth, NAME, zipped_folder(PROBE)), *function):
        yield f"{hearth.gateway}/{NAME}"


@pytest.fixture
def logged(hearth):
    return lambda text: wait_until(lambda: text in hearth.logs(NAME))


def test_every_signature_is_a_handler(hearth, url):
    replies = {it: it for it in ("Variable", "Late", "WithContext")} | {"Concrete": "routes", "": "Handler"}
    names = {entrypoint: f"go-as-{entrypoint.lower() or 'default'}" for entrypoint in replies}
    objects = [it for entrypoint, name in names.items() for it in routed(name, NAME, entrypoint)]
    with applied(hearth, *objects):
        assert {it: web.get(f"{hearth.gateway}/{name}").text for it, name in names.items()} == replies


@pytest.mark.parametrize(
    ("entrypoint", "error"),
    [
        ("handler", f'exports no handler named "handler"; {HANDLERS}'),
        ("Limit", f"Limit is no handler, as its type is int; {HANDLERS}"),
        ("Unset", "Unset is nil: set it in its declaration or in init"),
    ],
)
def test_a_wrong_entrypoint_is_explained(hearth, url, name, entrypoint, error):
    with applied(hearth, *routed(name, NAME, entrypoint), check=False) as result:
        assert result.returncode == 1
        assert error in result.stderr


@pytest.mark.parametrize("method", ["GET", "HEAD"])
def test_replies_are_those_of_the_standard_server(url, method):
    def comparable(headers, ignored: set[str]) -> list[tuple[str, str]]:
        return sorted((key.lower(), value) for key, value in headers if key.lower() not in ignored)

    names = web.get(f"{url}/replies").text.split()
    assert len(names) > 10
    for name in names:
        target = f"/reply/{name}?a=%20b"
        real = web.get(f"{url}/reference?{urlencode({'method': method, 'target': target})}").json()
        real_headers = [(key, value) for key, values in real["headers"].items() for value in values]
        ignored = {"date", "transfer-encoding", "x-fission-request-id"}
        # hearth may know a length that the standard server does not give.
        ignored |= {"content-length"} - {key.lower() for key in real["headers"]}
        ours = web.request(url + target, method)
        assert (ours.status, ours.text) == (real["status"], real["body"]), name
        assert comparable(ours.headers.items(), ignored) == comparable(real_headers, ignored), name


def test_flush_streams_while_other_requests_run_and_the_context_ends_with_the_caller(url, logged):
    with web.Connection(url) as listener:
        stream = listener.send("/listen").response()
        for line in ("one", "two"):
            web.get(f"{url}/say?line={line}")
            assert stream.readline() == f"{line}\n".encode()
        stream.close()
    logged("the listener has gone")


def test_the_context_ends_before_any_reply_too(url, logged):
    with web.Connection(url) as connection:
        connection.send("/wait")
        logged("waiting")
    logged("the wait ended with context canceled")


def test_a_read_deadline_ends_the_wait_for_a_body(url):
    with web.Connection(url) as connection:
        reply = connection.request("/impatient", "POST", body=b"start", headers={"Content-Length": "9999999"})
    assert reply.text == "i/o timeout"


def test_a_panic_names_the_functions_own_line(url, logged):
    lines = (PROBE / "streams.go").read_text().splitlines()
    line = next(number for number, text in enumerate(lines, 1) if "It panics" in text)
    assert web.request(f"{url}/nil-map").status == 500
    logged(f"panic: assignment to entry in nil map (streams.go, line {line})")


def test_a_panic_cuts_off_a_reply_that_has_begun(url, logged):
    with web.Connection(url) as connection:
        stream = connection.send("/panic-midway").response()
        web.get(f"{url}/say?line=midway")
        with pytest.raises((http.client.IncompleteRead, ConnectionResetError)):
            stream.read()
    logged("panic: midway")


def test_a_body_short_of_its_declared_length_is_an_error(url, logged):
    assert web.request(f"{url}/short").status == 500
    logged("the handler wrote 5 bytes, but its Content-Length is 9")


def test_a_child_started_during_initialisation_inherits_no_descriptor(url):
    assert web.get(f"{url}/inherited").text == ""


def dial(url: str):
    return connect(url.replace("http", "ws", 1), proxy=None, open_timeout=PATIENCE, max_size=None)


@pytest.mark.parametrize("library", ["gorilla", "coder"])
def test_websocket_libraries_hijack_the_connection(url, logged, library):
    with dial(f"{url}/{library}") as socket:
        for message in ("Grüße", bytes(range(256)) * 8192):
            socket.send(message)
            is_same = socket.recv(PATIENCE) == message
            assert is_same
        socket.close(4000, f"bye {library}")
        assert socket.close_code == 4000
    logged(f"bye {library}")


def test_a_panic_closes_a_websocket(url):
    with dial(f"{url}/coder") as socket:
        socket.send("panic")
        with pytest.raises(ConnectionClosed):
            socket.recv(PATIENCE)
        assert socket.close_code == 1011


def test_a_plain_request_cannot_be_hijacked(url):
    assert "only a request for a WebSocket" in web.get(f"{url}/hijack").text


def test_a_requests_goroutines_log_under_its_id_and_an_older_one_under_none(hearth, url, logged):
    web.get(f"{url}/start-chores")
    own = web.get(f"{url}/log").headers["X-Fission-Request-ID"]
    logged("a chore, printed")
    lines = hearth.run("logs", NAME, "--grep", "of its own|a chore", "-o", "json").stdout.splitlines()
    assert [json.loads(line).get("request") for line in lines] == [own, None, None]
