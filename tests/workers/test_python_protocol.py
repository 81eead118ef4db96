"""Tickets, credit and cancellation, against the real Python worker."""

import pytest
from workers.frames import MAX_PAYLOAD, RESPONSE_CREDIT, Frame, Kind, Worker
from workers.python_worker import PythonWorkers


@pytest.fixture
def workers(python_libraries, tmp_path):
    with PythonWorkers(python_libraries, tmp_path) as workers:
        yield workers


CHUNKED = [("transfer-encoding", "chunked")]

FUNCTION = """
    import itertools
    from flask import Response, request, stream_with_context

    calls = []

    def endless():
        try:
            for number in itertools.count():
                yield f"{number},"
        finally:
            print("generator closed")

    def echo_lines():
        yield "ready"
        yield from request.stream

    def broken():
        yield "start"
        raise ValueError("midway")

    def with_failing_cleanup():
        response = Response("sent")
        response.call_on_close(lambda: 1 / 0)
        return response

    def main():
        calls.append(request.path)
        return {
            "/calls": lambda: " ".join(calls),
            "/size": lambda: str(len(request.get_data())),
            "/first-byte": lambda: request.stream.read(1),
            "/bytearray": lambda: bytearray(b"abc"),
            "/large": lambda: b"x" * 3_000_000,
            "/endless": endless,
            "/echo": lambda: stream_with_context(echo_lines()),
            "/broken": broken,
            "/cleanup": with_failing_cleanup,
            "/name": lambda: ("", {"a\\nb": "c"}),
            "/huge-header": lambda: ("", {"a": "b" * 2_000_000}),
            "/not-latin": lambda: ("", {"a": "€"}),
            "/status": lambda: ("", 70_000),
        }.get(request.path, lambda: request.path)()
"""


@pytest.fixture
def worker(workers):
    return workers.run(FUNCTION)


def hold(worker: Worker) -> int:
    """Starts a request whose handler waits for its body."""
    credit = worker.call("/size", method="POST", headers=CHUNKED, more=True)
    assert credit.kind == Kind.CREDIT
    return credit.id


def read_body(worker: Worker, first: Frame, size: int) -> None:
    received = len(first.body)
    while received < size:
        received += len(worker.receive().body)
    assert received == size


def test_a_plain_answer_is_one_frame(worker):
    frame = worker.call("/a")
    assert (frame.kind, frame.status, frame.more, frame.body) == (Kind.RESPONSE, 200, False, b"/a")
    assert frame.headers == [("content-type", "text/html; charset=utf-8")]


def test_a_bytearray_is_a_body(worker):
    assert worker.call("/bytearray").body == b"abc"


def test_requests_are_answered_in_order(worker):
    sent = [(worker.request(f"/{number}"), f"/{number}") for number in range(100)]
    assert [(frame.id, frame.text) for frame in (worker.receive() for _ in sent)] == sent
    assert worker.recall_tickets() == 0


def test_frames_may_arrive_in_pieces(worker):
    worker.add_ticket()
    for byte in Frame(Kind.REQUEST, 7, b"POST\n/sizeabc", argument=10).encode():
        worker.send_bytes(bytes([byte]))
    assert worker.receive().text == "3"


def test_a_request_may_fill_a_frame(worker):
    size = MAX_PAYLOAD - len("POST\n/size")
    assert worker.call("/size", method="POST", body=bytes(size)).text == str(size)


def test_recalled_requests_are_skipped_and_never_run(worker):
    held = hold(worker)
    queued = [worker.request("/recalled") for _ in range(3)]
    assert worker.recall_tickets() == 3
    worker.send(Frame(Kind.DATA, held))
    assert worker.receive().id == held
    assert [worker.receive() for _ in queued] == [Frame(Kind.SKIPPED, each) for each in queued]
    assert worker.call("/calls").text == "/size /calls"


def test_requests_wait_while_a_handler_reads_its_body(worker):
    held = hold(worker)
    queued = worker.request("/queued")
    # An empty body needs no credit, so it can end before its request starts.
    empty = worker.request("/size", "POST", CHUNKED, more=True)
    worker.send(Frame(Kind.DATA, empty))
    worker.send(Frame(Kind.DATA, held, b"abc"))
    answers = [worker.receive() for _ in range(3)]
    assert [(frame.id, frame.text) for frame in answers] == [(held, "3"), (queued, "/queued"), (empty, "0")]


@pytest.mark.parametrize("headers", [CHUNKED, [("content-length", "5000000")]])
def test_a_body_is_asked_for_a_little_at_a_time(worker, headers):
    frame = worker.call("/size", method="POST", headers=headers, more=True)
    left = 5_000_000
    while frame.kind == Kind.CREDIT:
        assert 0 < frame.argument <= 256 * 1024
        if size := min(left, frame.argument):
            left -= size
            worker.send(Frame(Kind.DATA, frame.id, bytes(size), more=left > 0))
        frame = worker.receive()
    assert frame.text == "5000000"


def test_a_body_that_is_not_read_gets_no_credit(worker):
    assert worker.call("/a", method="POST", headers=CHUNKED, more=True).kind == Kind.RESPONSE


def test_frames_for_an_ended_request_are_ignored(worker):
    ended = worker.call("/first-byte", method="POST", headers=CHUNKED, more=True).id
    worker.send(Frame(Kind.DATA, ended, b"abc", more=True))
    assert worker.receive().text == "a"
    late = [
        Frame(Kind.DATA, ended, b"late"),
        Frame(Kind.CREDIT, ended, argument=1),
        Frame(Kind.CANCEL, ended),
    ]
    for frame in late:
        worker.send(frame)
    held = hold(worker)
    for frame in (*late, Frame(Kind.DATA, held, b"12")):
        worker.send(frame)
    assert worker.receive().text == "2"


def test_a_large_response_stops_at_its_credit(worker):
    first = worker.call("/large")
    assert first.more and ("content-length", "3000000") in first.headers
    read_body(worker, first, RESPONSE_CREDIT)
    queued = worker.request("/queued")
    worker.send(Frame(Kind.CREDIT, first.id, argument=10))
    assert worker.receive() == Frame(Kind.DATA, first.id, b"x" * 10, more=True)
    worker.send(Frame(Kind.CREDIT, first.id, argument=10_000_000))
    read_body(worker, worker.receive(), 3_000_000 - RESPONSE_CREDIT - 10)
    assert worker.receive() == Frame(Kind.DATA, first.id)
    assert worker.receive().id == queued


def test_each_chunk_is_sent_before_the_next_is_made(worker):
    first = worker.call("/echo", method="POST", headers=CHUNKED, more=True)
    assert (first.text, worker.receive().kind) == ("ready", Kind.CREDIT)
    for line in (b"one\n", b"two\n"):
        worker.send(Frame(Kind.DATA, first.id, line, more=True))
        assert worker.receive().body == line
    worker.send(Frame(Kind.DATA, first.id))
    assert worker.receive() == Frame(Kind.DATA, first.id)


def test_cancel_closes_a_generator_that_has_credit(worker):
    frame = worker.call("/endless")
    worker.send(Frame(Kind.CREDIT, frame.id, argument=2**32 - 1))
    worker.send(Frame(Kind.CANCEL, frame.id))
    while frame.more:
        frame = worker.receive()
    assert frame.kind == Kind.DATA
    assert worker.call("/next").text == "/next"
    assert worker.log() == "generator closed\n"


def test_cancel_ends_a_wait_for_credit(worker):
    first = worker.call("/large")
    read_body(worker, first, RESPONSE_CREDIT)
    worker.send(Frame(Kind.CANCEL, first.id))
    assert worker.receive() == Frame(Kind.DATA, first.id)


def test_cancel_ends_a_wait_for_the_body_even_if_it_came_early(worker):
    held = hold(worker)
    queued = worker.request("/size", "POST", CHUNKED, more=True)
    worker.send(Frame(Kind.CANCEL, queued))
    worker.send(Frame(Kind.CANCEL, held))
    ends = [worker.receive(), worker.receive()]
    assert [(frame.id, frame.status, frame.more) for frame in ends] == [
        (held, 499, False),
        (queued, 499, False),
    ]


def test_a_stream_can_fail_midway(worker):
    assert worker.call("/broken").text == "start"
    failure = worker.receive()
    assert failure.kind == Kind.FAILED and failure.text.startswith("ValueError: midway (main.py, line ")


def test_an_error_after_the_end_goes_to_the_log(worker):
    assert worker.call("/cleanup").text == "sent"
    assert worker.call("/next").text == "/next"
    assert "ZeroDivisionError" in worker.log()


def test_a_head_that_cannot_be_sent_fails_only_its_request(worker):
    for path in ("/name", "/huge-header", "/not-latin", "/status"):
        assert worker.call(path).kind == Kind.FAILED
    assert worker.call("/next").text == "/next"


def test_head_keeps_the_length_of_the_body(worker):
    frame = worker.call("/abc", method="HEAD")
    assert (frame.body, frame.more) == (b"", False) and ("content-length", "4") in frame.headers
