"""WebSocket handlers, with a real client."""

import os
import signal
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from e2e.probe import EXTENSIONS, Probe
from harness import PATIENCE, manifests, wait_until
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.frames import Frame, Opcode
from websockets.sync.client import ClientConnection, connect

MEBIBYTE = 1 << 20
MEBIBYTES = 128
# A stall can be seen only as a time with no progress. A slow machine makes that easier, not harder.
QUIET_SECONDS = 1
GEVENT = manifests.variables(WSGI_FRAMEWORK="GEVENT")
HANDSHAKE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "dGhlIHNhbXBsZSBub25jZQ==",
}

python_only = pytest.mark.parametrize("language", ["python"])
node_only = pytest.mark.parametrize("language", ["node"])


def open_room(probe: Probe, version: str = "first", **spec) -> Probe:
    source = (Path(__file__).parent / f"functions/room.{EXTENSIONS[probe.language]}").read_text()
    spec = {"env": GEVENT, "streaming": {}, **spec}
    return probe.apply(code=source.replace('"first"', f'"{version}"'), **spec)


def dial(probe: Probe, path: str = "", **options) -> ClientConnection:
    url = probe.url.replace("http", "ws", 1) + path
    settings = {
        "proxy": None,
        "open_timeout": PATIENCE,
        "ping_interval": None,
        "max_size": None,
        "max_queue": 2,
    }
    return probe.enter_context(connect(url, **settings | options))


def join(probe: Probe) -> ClientConnection:
    ws = dial(probe)
    ws.served_by, ws.instance = ws.recv(PATIENCE).split()
    return ws


def ask(ws: ClientConnection, message) -> str | bytes:
    ws.send(message)
    return ws.recv(PATIENCE)


def close_code(ws: ClientConnection) -> int | None:
    """Waits for the other side to close. None if it sent no Close frame."""
    with pytest.raises(ConnectionClosed) as closed:
        ws.recv(PATIENCE)
    return closed.value.rcvd and closed.value.rcvd.code


def refusal(probe: Probe):
    with pytest.raises(InvalidStatus) as refused:
        dial(probe)
    return refused.value.response


@pytest.mark.both_backends
def test_messages_of_every_kind_come_back_whole(probe):
    ws = join(open_room(probe))
    for message in ["hello", "", b"", "é☃" * 100_000, b"\x00\xff", os.urandom(3 * MEBIBYTE)]:
        assert ask(ws, message) == message
    assert ask(ws, ["in", "-three-", "parts"]) == "in-three-parts"
    assert ws.ping(b"there?").wait(PATIENCE)


def test_a_broadcast_reaches_all_that_connected_at_once_and_not_those_that_left(probe):
    open_room(probe, requestsPerPod=8)
    with ThreadPoolExecutor(8) as threads:
        leaver, *others = threads.map(join, [probe] * 8)
    assert {ws.instance for ws in others} == {leaver.instance}
    assert ask(leaver, "count") == "8"
    leaver.close()
    wait_until(lambda: ask(others[0], "count") == "7")
    others[0].send("all hello")
    assert [ws.recv(PATIENCE) for ws in others] == ["hello"] * 7


def test_a_caller_waits_for_a_busy_instance_that_has_room(probe):
    first = join(open_room(probe, requestsPerPod=2))
    assert ask(first, "block 0.5") == "blocking"
    assert join(probe).instance == first.instance


def test_a_socket_holds_its_slot_and_its_instance(probe):
    open_room(probe, concurrency=2, idletimeout=0)
    first, second = join(probe), join(probe)
    assert first.instance != second.instance
    with ThreadPoolExecutor(1) as threads:
        third = threads.submit(join, probe)
        probe.wait_for(inFlight=2, waiting=1)
        first.close()
        third.result().close()
    probe.wait_for(instances=1, inFlight=1)
    assert ask(second, "still-here") == "still-here"
    second.close()
    probe.wait_for(instances=0)


@pytest.mark.both_backends
def test_closes_travel_both_ways(probe):
    ws = join(open_room(probe))
    ws.send("close 4001")
    assert close_code(ws) == 4001
    ws = join(probe)
    ws.close(4002)
    assert ws.close_code == 4002
    wait_until(lambda: "closed with 4002" in probe.logs())
    probe.wait_for(inFlight=0)


def test_a_caller_that_drops_its_connection_frees_the_slot(probe):
    ws = join(open_room(probe, concurrency=1))
    ws.socket.shutdown(socket.SHUT_RDWR)
    assert join(probe).instance == ws.instance
    wait_until(lambda: "closed with" in probe.logs())


def test_an_error_closes_its_own_socket_and_an_exit_closes_all(probe):
    open_room(probe, requestsPerPod=3)
    thrower, quitter, bystander = (join(probe) for _ in range(3))
    thrower.send("throw")
    assert close_code(thrower) == 1011
    assert "particular" not in thrower.close_reason
    wait_until(lambda: "a private particular" in probe.logs())
    wait_until(lambda: ask(bystander, "count") == "2")
    quitter.send("exit")
    assert close_code(quitter) == close_code(bystander) == 1011


def test_a_caller_that_breaks_the_protocol_loses_only_its_own_socket(probe):
    open_room(probe, requestsPerPod=2)
    breaker, bystander = join(probe), join(probe)
    unmasked = b"\x81\x01a"
    breaker.socket.sendall(unmasked)
    assert close_code(breaker) == 1002
    assert ask(bystander, "fine") == "fine"
    probe.wait_for(inFlight=1)


def test_a_large_download_waits_for_its_reader_and_holds_up_no_other_socket(probe):
    open_room(probe, requestsPerPod=2)
    slow, other = join(probe), join(probe)
    slow.send(f"download {MEBIBYTES}")
    wait_until(lambda: "producing" in probe.logs())
    produced = None
    while produced != (produced := probe.logs().count("producing")):
        time.sleep(QUIET_SECONDS)
    assert produced < MEBIBYTES // 2
    assert ask(other, "fine") == "fine"
    assert all(slow.recv(PATIENCE) == bytes([number]) * MEBIBYTE for number in range(MEBIBYTES))


def test_a_large_upload_waits_for_the_handler(probe):
    ws, sent = join(open_room(probe)), []

    def upload():
        for number in range(MEBIBYTES):
            # The client cannot receive while its own `send` is blocked.
            ws.socket.sendall(Frame(Opcode.BINARY, bytes([number]) * MEBIBYTE).serialize(mask=True))
            sent.append(number)

    threading.Thread(target=upload, daemon=True).start()
    count = None
    while count != (count := len(sent)):
        time.sleep(QUIET_SECONDS)
    assert count < MEBIBYTES * 3 // 4
    assert all(ws.recv(PATIENCE) == bytes([number]) * MEBIBYTE for number in range(MEBIBYTES))


@pytest.mark.parametrize(
    "limit", [{"streaming": None, "functionTimeout": 3}, {"streaming": {"maxDurationSeconds": 3}}], ids=str
)
def test_a_time_limit_closes_a_socket(probe, limit):
    assert close_code(join(open_room(probe, **limit))) == 1008
    wait_until(lambda: " 3 s" in probe.logs())
    probe.wait_for(inFlight=0)


@node_only
def test_a_silent_socket_of_a_streaming_function_outlives_the_timeouts(probe):
    open_room(probe, streaming={"idleTimeoutSeconds": 2}, functionTimeout=2, requestsPerPod=2)
    lasting = join(probe)
    # A later socket with a longer limit serves as the clock.
    open_room(probe, streaming={"maxDurationSeconds": 3}, requestsPerPod=2)
    assert close_code(join(probe)) == 1008
    assert ask(lasting, "still-here") == "still-here"


@pytest.mark.both_backends
def test_an_update_sends_callers_to_the_new_version(probe):
    old = join(open_room(probe))
    assert join(open_room(probe, "second")).served_by == "second"
    assert close_code(old) == 1001
    probe.wait_for(instances=1)


@node_only
def test_deleting_the_function_closes_its_sockets(probe):
    ws = join(open_room(probe))
    probe.server.run("delete", probe.name)
    assert close_code(ws) == 1001


@node_only
def test_a_shutdown_closes_sockets_and_does_not_wait_for_them(private_probe):
    ws = join(open_room(private_probe))
    private_probe.server.process.send_signal(signal.SIGTERM)
    assert close_code(ws) == 1001
    assert private_probe.server.wait() == 0


def test_a_bad_handshake_is_refused(probe):
    open_room(probe)
    for change in {"Sec-WebSocket-Version": "7"}, {"Sec-WebSocket-Key": ""}:
        assert probe.request(headers=HANDSHAKE | change).status == 400
    probe.wait_for(inFlight=0)


def test_no_other_upgrade_reaches_the_function(probe):
    reply = probe.apply().request(headers={"Connection": "Upgrade", "Upgrade": "h2c"})
    assert "upgrade" not in reply.json()["headers"]


@pytest.mark.parametrize(
    ("language", "code"),
    [
        ("python", "def main(): return 'plain'"),
        ("node", "module.exports = async () => ({ status: 200, body: 'plain' });"),
        ("node", "module.exports = async (context) => ({ status: 200, body: context.request.url });"),
        ("node", "module.exports = (context, callback) => callback(200, 'plain');"),
    ],
    ids=["python", "node-returns", "node-reads", "node-calls-back"],
)
def test_a_handler_for_plain_requests_refuses_a_socket(probe, code):
    response = refusal(probe.apply(code=code, env=GEVENT))
    assert (response.status_code, response.headers["X-Hearth-Reason"]) == (500, "websocket_refused")
    wait_until(lambda: "(ws, clients)" in probe.logs())
    assert probe.request().status == 200


@python_only
def test_without_gevent_an_offer_is_an_ordinary_request_and_a_socket_handler_does_not_load(probe):
    with probe.apply().connect() as connection:
        assert connection.request("/digest", headers=HANDSHAKE).status == 200
        assert connection.request().status == 200
    result = probe.try_apply(code="def main(ws, clients): pass")
    assert result.returncode == 1
    assert "WSGI_FRAMEWORK=GEVENT" in result.stderr


@python_only
def test_a_plain_request_to_a_socket_handler_is_told_to_upgrade(probe):
    assert open_room(probe).request().status == 426


@python_only
def test_a_python_handler_has_the_request_and_closes_by_returning(probe):
    code = """
        import threading
        from flask import request

        def main(ws, clients):
            ws.send(f"{ws.path} {ws.origin} {request.args['user']}")
            thread = threading.Thread(target=ws.send, args=[b"x" * 1000])
            thread.start()
            thread.join()
    """
    ws = dial(probe.apply(code=code, env=GEVENT), "/room?user=ada", origin="http://a.example")
    assert [ws.recv(PATIENCE), ws.recv(PATIENCE)] == ["/room http://a.example ada", b"x" * 1000]
    assert close_code(ws) == 1000


@python_only
@pytest.mark.parametrize("loop", ["ws.receive()", "ws.send('a')", "gevent.sleep(1)"])
def test_a_python_handler_that_ignores_the_close_keeps_no_slot(probe, loop):
    code = f"import gevent\ndef main(ws, clients):\n    while True: {loop}"
    probe.apply(code=code, env=GEVENT, concurrency=1, streaming={"idleTimeoutSeconds": 600})
    for _ in range(2):
        with probe.connect() as connection:
            assert connection.send(headers=HANDSHAKE).response().status == 101
    probe.wait_for(inFlight=0, coldStarts=1)


@python_only
def test_giving_up_on_a_send_drops_that_caller(probe):
    code = """
        import gevent

        def main(ws, clients):
            with gevent.Timeout(0.1, False):
                while True:
                    ws.send(bytes(1 << 20))
            print("closed:", ws.closed, len(clients))
    """
    assert probe.apply(code=code, env=GEVENT).connect().send(headers=HANDSHAKE).response().status == 101
    wait_until(lambda: "closed: True 0" in probe.logs())
    probe.wait_for(inFlight=0)


@node_only
@pytest.mark.parametrize(("ending", "code"), [("close(4003)", 4003), ("terminate()", None)])
def test_a_node_handler_can_end_a_socket_at_once(probe, ending, code):
    ws = dial(probe.apply(code=f"module.exports = (ws) => {{ ws.send('bye'); ws.{ending}; }};"))
    assert (ws.recv(PATIENCE), close_code(ws)) == ("bye", code)
    probe.wait_for(inFlight=0)


@python_only
def test_a_python_handler_can_limit_messages(probe):
    code = "def main(ws, clients):\n    ws.set_max_message_length(4)\n    while True: ws.send(ws.receive())"
    ws = dial(probe.apply(code=code, env=GEVENT))
    assert ask(ws, "four") == "four"
    ws.send(["fi", "ve!"])
    assert close_code(ws) == 1009


@node_only
def test_a_caller_that_answers_no_pings_is_dropped(probe):
    open_room(probe, env=manifests.variables(TIMEOUT="50"))
    assert probe.connect().send(headers=HANDSHAKE).response().status == 101
    wait_until(lambda: "closed with 1006" in probe.logs())
    probe.wait_for(inFlight=0)


def test_a_newdeploy_instance_takes_any_number_of_sockets(probe):
    open_room(probe, **manifests.newdeploy(MinScale=1, MaxScale=1))
    assert len({join(probe).instance for _ in range(5)}) == 1
    probe.wait_for(instances=1, inFlight=5)
