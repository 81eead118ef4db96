"""How many connections the public may have, and how long it may hold them up."""

import contextlib
import http.client
import select
import socket
import time
from collections.abc import Iterator

import pytest
from e2e.knative.proxied import read_until
from e2e.public.fronted import HTTPS, call_from, dial, fronted, https_url
from harness import http2, wait_until, web

ROOM, SHARE, PROXY = 10, 3, "127.0.0.9"
LIMITS = [f"--max-connections={ROOM}", f"--max-connections-per-address={SHARE}", "--client-timeout=2"]
MAX_HEAD, MAX_STREAMS = 128 << 10, 128
# Seconds between the steps of a caller that is slow, but has not stalled.
PACE = 0.05


@pytest.fixture(scope="module")
def service(hearth_binary, tmp_path_factory):
    folder = tmp_path_factory.mktemp("connections")
    with fronted(hearth_binary, folder, HTTPS, f"--trusted-proxies={PROXY}", *LIMITS) as served:
        yield served


class Callers(contextlib.ExitStack):
    def __init__(self, service):
        super().__init__()
        self.service = service

    def admitted(self, source: str = PROXY) -> web.Connection:
        """Waits, since the last test's connections may still be closing."""

        def attempt() -> web.Connection | None:
            connection = self.enter_context(call_from(self.service, source))
            return connection if connection.request().status == 200 else None

        return wait_until(attempt)

    def busy(self, source: str = PROXY) -> socket.socket:
        connection = self.open("GET /protocols/stall?first=begun", source=source)
        read_until(connection, b"begun\r\n")
        return connection

    def open(self, request_line: str, *headers: str, source: str = PROXY) -> socket.socket:
        connection = self.admitted(source).http.sock
        lines = [f"{request_line} HTTP/1.1", f"Host: {self.service.authority}", *headers, "", ""]
        connection.sendall("\r\n".join(lines).encode())
        return connection

    def once(self, source: str, path: str = "") -> web.Reply:
        with call_from(self.service, source) as connection:
            return connection.request(path)

    def http2(self) -> http2.Session:
        connection = self.enter_context(dial(self.service.space.server.gateway))
        return self.enter_context(contextlib.closing(http2.Session(connection)))


@pytest.fixture
def callers(service) -> Iterator[Callers]:
    with Callers(service) as own:
        yield own


def reply_on(connection: socket.socket) -> web.Reply:
    response = http.client.HTTPResponse(connection)
    response.begin()
    return web.Reply.read(response)


def has_news(connection: socket.socket) -> bool:
    return bool(select.select([connection], [], [], 0)[0])


def test_a_body_that_stalls_gets_408_while_slow_ones_and_quiet_streams_go_on(callers):
    slow = callers.open("POST /bulk/count", "Transfer-Encoding: chunked")
    duplex = callers.open("POST /protocols/echo", "Transfer-Encoding: chunked")
    duplex.sendall(b"3\r\none\r\n")
    read_until(duplex, b"one\r\n")
    upgraded = callers.open("GET /protocols/upgrade", "Connection: Upgrade", "Upgrade: echo")
    read_until(upgraded, b"\r\n\r\n")
    events = callers.busy()
    handshake = callers.enter_context(dial(https_url(callers.service.space.server), PROXY))
    handshake.sendall(b"\x16\x03\x01")
    framings = ["Content-Length: 100", "Content-Length: 1000000", "Transfer-Encoding: chunked"]
    stalled = [callers.open("POST /bulk/count", framing) for framing in framings]
    for connection in stalled:
        connection.sendall(b"1\r\na\r\n")

    sent = 0
    while not all(map(has_news, stalled)):
        assert sent < 1000, "the bodies that stalled are still awaited"
        slow.sendall(b"1\r\na\r\n")
        sent += 1
        time.sleep(PACE)
    assert [(it.status, it.reason) for it in map(reply_on, stalled)] == [(408, "slow_client")] * 3
    assert [it.recv(1) for it in [*stalled, handshake]] == [b""] * 4

    slow.sendall(b"0\r\n\r\n")
    assert reply_on(slow).text == str(sent)
    duplex.sendall(b"3\r\ntwo\r\n")
    read_until(duplex, b"two\r\n")
    upgraded.sendall(b"still open")
    read_until(upgraded, b"still open")
    assert not has_news(events)


def test_a_reader_that_stalls_is_cut_and_a_slow_one_is_not(callers):
    def is_flooding(name: str) -> bool:
        return callers.once(PROXY, f"/bulk/is-flooding?{name}").json()

    host, session = callers.service.authority, callers.http2()
    slow = callers.open("GET /bulk/flood?slow")
    session.send(http2.widen(0, 1 << 30) + http2.get(1, host, "/bulk/flood?slow2"))
    session.send(http2.get(3, host, "/bulk/flood?stalled2"))
    read_until(callers.open("GET /bulk/flood?stalled"), b"\r\n\r\n")
    session.outcome(3)

    for _ in range(1000):
        if not is_flooding("stalled") and not is_flooding("stalled2"):
            break
        assert slow.recv(64 << 10)
        session.send(http2.widen(1, 16 << 10))
        time.sleep(PACE)
    assert list(map(is_flooding, ["stalled", "stalled2", "slow", "slow2"])) == [False, False, True, True]
    session.send(http2.get(5, host, "/"))
    assert session.outcome(5).payload == b"hello"


def test_one_address_has_only_its_share(callers):
    held = [callers.busy("127.0.0.2") for _ in range(SHARE)]
    refusal = callers.once("127.0.0.2")
    assert (refusal.status, refusal.reason, refusal.headers["Connection"]) == (503, "at_capacity", "close")
    assert callers.once("127.0.0.3").status == 200
    assert "refusing connections" in callers.service.space.server.stderr()
    held[0].close()
    callers.admitted("127.0.0.2")


def test_when_all_connections_are_busy_the_next_is_refused_but_the_operator_gets_in(callers):
    for _ in range(ROOM):
        callers.busy()
    assert callers.once(PROXY).reason == callers.once("127.0.0.3").reason == "at_capacity"
    space = callers.service.space
    assert space.request(callers.service.name, side=space.server.internal).status == 200


def test_idle_connections_give_way_and_busy_ones_do_not(callers):
    busy = [callers.busy() for _ in range(ROOM - 2)]
    kept_alive, half_sent = (callers.admitted().http.sock for _ in range(2))
    half_sent.sendall(b"GET / HTTP/1.1\r\nHo")
    callers.busy("127.0.0.3")
    assert kept_alive.recv(1) == b"" and not has_news(half_sent)
    callers.busy("127.0.0.3")
    assert half_sent.recv(1) == b"" and not any(map(has_news, busy))


def test_a_head_may_have_128_kibibytes_and_100_headers(callers):
    def status(*headers: str) -> int:
        return reply_on(callers.open("GET /", *headers)).status

    assert [status("X: " + "a" * size) for size in (MAX_HEAD - 1024, MAX_HEAD)] == [200, 431]
    assert [status(*(f"X-{n}: a" for n in range(count - 1))) for count in (100, 101)] == [200, 431]


def test_an_http2_header_list_may_have_128_kibibytes(callers):
    session = callers.http2()
    for stream, size in (1, MAX_HEAD - 1024), (3, MAX_HEAD):
        session.send(http2.get(stream, callers.service.authority, "/", {"x": "a" * size}))
        outcome = session.outcome(stream)
        status_431 = b"\x69\x90\xff"
        assert outcome.payload == b"hello" if stream == 1 else status_431 in outcome.payload


def test_an_http2_connection_carries_128_requests_at_once(callers):
    session, last = callers.http2(), 2 * MAX_STREAMS - 1

    def stall(stream: int) -> bytes:
        return http2.get(stream, callers.service.authority, "/protocols/stall?first=begun")

    session.send(b"".join(map(stall, range(1, last + 1, 2))))
    assert session.outcome(last).payload == b"begun"
    session.send(stall(last + 2))
    assert session.outcome(last + 2).error == http2.REFUSED_STREAM


def test_an_http2_caller_may_cancel_all_its_requests_at_once_but_no_more(callers):
    def after_cancelling(count: int) -> http2.Frame:
        session, streams = callers.http2(), range(1, 2 * count, 2)
        cancelled = b"".join(http2.get(it, "a", "/") + http2.cancel(it) for it in streams)
        session.send(cancelled + http2.get(2 * count + 1, callers.service.authority, "/"))
        return session.outcome(2 * count + 1)

    assert after_cancelling(MAX_STREAMS).payload == b"hello"
    refusal = after_cancelling(MAX_STREAMS + 1)
    assert (refusal.kind, refusal.error) == (http2.GOAWAY, http2.ENHANCE_YOUR_CALM)
