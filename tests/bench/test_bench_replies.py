import json
import os
import shutil
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import count

import pytest

from bench.client import LOOPBACK, Endpoint, Reply, greet, parse_reply
from bench.errors import WrongReply
from bench.load import Load, apply_load, judge

CLEAN_RUN = {
    "replies": 10,
    "correct": 10,
    "socket_errors": 0,
    "timeouts": 0,
    "duration_us": 2e6,
    "p50_us": 7,
    "p99_us": 9,
}
WRONG_REPLIES = [(500, "hello {}"), (200, "hello somebody else"), (200, "hello {}\n"), (200, "")]
needs_wrk = pytest.mark.skipif(
    not shutil.which("wrk") and os.environ.get("CI") != "true", reason="wrk is not installed"
)


@contextmanager
def serving(reply_to: Callable[[int], tuple[int, str]]) -> Iterator[Endpoint]:
    """`reply_to` is given the request's number. `{}` in its body becomes the caller's name."""
    numbers = count()

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def handle(self) -> None:
            # wrk hangs up in the middle of a request.
            with suppress(ConnectionError):
                super().handle()

        def do_GET(self) -> None:
            status, template = reply_to(next(numbers))
            body = template.format(self.headers["x-name"])
            self.wfile.write(f"HTTP/1.1 {status} X\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())

    with HTTPServer((LOOPBACK, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield Endpoint(server.server_port)
        finally:
            server.shutdown()


def test_a_reply_is_complete_only_with_its_last_byte() -> None:
    whole = b"HTTP/1.1 200 OK\r\ncontent-length: 7\r\n\r\nhello a"
    assert all(parse_reply(whole[:end]) is None for end in range(len(whole)))
    assert parse_reply(whole) == Reply(200, b"hello a")


def test_a_correct_reply_is_timed() -> None:
    with serving(lambda _: (200, "hello {}")) as endpoint:
        assert greet(endpoint).milliseconds > 0


@pytest.mark.parametrize("wrong", WRONG_REPLIES)
def test_a_wrong_status_or_body_fails_a_call(wrong: tuple[int, str]) -> None:
    with serving(lambda _: wrong) as endpoint, pytest.raises(WrongReply):
        greet(endpoint)


def test_a_clean_run_gives_its_rate() -> None:
    assert judge("wrk's own lines\n" + json.dumps(CLEAN_RUN)) == Load(
        replies=10, per_second=5, p50_us=7, p99_us=9
    )


@pytest.mark.parametrize(
    "fault", [{"correct": 9}, {"socket_errors": 1}, {"timeouts": 1}, {"replies": 0, "correct": 0}]
)
def test_any_fault_fails_a_run(fault: dict[str, int]) -> None:
    with pytest.raises(WrongReply):
        judge(json.dumps(CLEAN_RUN | fault))


@needs_wrk
@pytest.mark.parametrize("wrong", WRONG_REPLIES[:2])
def test_one_wrong_reply_among_many_is_found_under_load(wrong: tuple[int, str]) -> None:
    with (
        serving(lambda number: wrong if number == 3 else (200, "hello {}")) as endpoint,
        pytest.raises(WrongReply, match=r"^1 wrong replies under load"),
    ):
        apply_load(endpoint, connections=1, seconds=1)
