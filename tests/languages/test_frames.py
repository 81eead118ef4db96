"""What the protocol asks of every worker, and a server would show only by chance."""

import re
import signal

import pytest
from harness import processes
from languages.launcher import Launcher
from languages.rows import LARGE, TEXT
from workers.frames import RESPONSE_CREDIT, Frame, Kind, Worker

ECHO = [("host", "localhost"), ("event-type", "echo"), ("content-type", TEXT)]
# More than a reply's first credit, and less than a frame.
BODY = LARGE[: 3 * RESPONSE_CREDIT]
PIECE = 50_000


@pytest.fixture(scope="session")
def launcher(deployed, tmp_path_factory) -> Launcher:
    return Launcher(deployed, tmp_path_factory.mktemp("launcher"))


@pytest.fixture
def unloaded(launcher, tmp_path):
    with launcher.start(tmp_path) as worker:
        yield worker


@pytest.fixture
def worker(launcher, unloaded) -> Worker:
    load(launcher, unloaded)
    return unloaded


def load(launcher: Launcher, worker: Worker) -> None:
    outcome = launcher.load(worker)
    assert (outcome.kind, outcome.id) == (Kind.LOADED, 0), outcome.text


def echo(worker: Worker, body: bytes, ticket: bool = True) -> int:
    headers = [*ECHO, ("content-length", str(len(body)))]
    return worker.request("/", "POST", headers, body, ticket=ticket)


def begin_upload(worker: Worker) -> int:
    return worker.request("/", "POST", [*ECHO, ("transfer-encoding", "chunked")], more=True)


def is_last(frame: Frame) -> bool:
    return frame.kind != Kind.CREDIT and not frame.more


def rest_of(worker: Worker, request: int) -> list[Frame]:
    """Up to the request's end. Any frame for another, such as a second end, is a fault."""
    frames = [worker.receive()]
    while not is_last(frames[-1]):
        frames.append(worker.receive())
    assert {it.id for it in frames} == {request}
    return frames


def body_of(frames: list[Frame]) -> bytes:
    return b"".join(it.body for it in frames if it.kind in (Kind.RESPONSE, Kind.DATA))


def assert_serves(worker: Worker) -> None:
    frames = rest_of(worker, echo(worker, b"still here"))
    assert (frames[0].kind, frames[0].status, body_of(frames)) == (Kind.RESPONSE, 200, b"still here")
    assert frames[0].elapsed > 0


def test_a_warm_worker_logs_nothing_of_its_rehearsal_and_serves(launcher, tmp_path):
    with launcher.start(tmp_path, "--warm") as worker:
        assert worker.log() == ""
        load(launcher, worker)
        assert_serves(worker)


def test_a_load_for_the_other_platform_fails(launcher, unloaded):
    other = "kubeless" if launcher.entry["convention"] == "fission" else "fission"
    outcome = launcher.load(unloaded, other)
    assert (outcome.kind, outcome.id) == (Kind.FAILED, 0)
    assert other in outcome.text.lower()


def test_each_request_takes_one_ticket_and_is_skipped_without(worker):
    for recalled in [echo(worker, b"recalled", ticket=False) for _ in range(3)]:
        assert worker.receive() == Frame(Kind.SKIPPED, recalled)

    sent = {echo(worker, body): body for body in (b"number %d" % it for it in range(8))}
    frames = []
    while sum(map(is_last, frames)) < len(sent):
        frames.append(worker.receive())
    assert {request: body_of([it for it in frames if it.id == request]) for request in sent} == sent

    for _ in range(2):
        worker.add_ticket()
    assert_serves(worker)
    assert worker.recall_tickets() == 2


def test_bodies_flow_both_ways_on_credit(worker):
    request, sent, allowed, frames = begin_upload(worker), 0, 0, []
    while not (frames and is_last(frames[-1])):
        frames.append(frame := worker.receive())
        if frame.kind == Kind.CREDIT:
            allowed = min(allowed + frame.argument, len(BODY))
        elif frame.more and frame.body:
            worker.send(Frame(Kind.CREDIT, request, argument=len(frame.body)))
        while sent < allowed:
            piece = BODY[sent : min(sent + PIECE, allowed)]
            sent += len(piece)
            worker.send(Frame(Kind.DATA, request, piece, more=sent < len(BODY)))
    is_whole = body_of(frames) == BODY
    assert is_whole, frames[-1].text[:1000]
    assert_serves(worker)


def test_a_cancelled_request_ends_once_and_later_frames_for_it_are_ignored(worker):
    upload = begin_upload(worker)
    while worker.receive().kind != Kind.CREDIT:
        pass
    worker.send(Frame(Kind.DATA, upload, b"a", more=True))
    worker.send(Frame(Kind.CANCEL, upload))
    rest_of(worker, upload)

    download = echo(worker, BODY)
    begun = worker.receive()
    assert (begun.kind, begun.id, begun.more) == (Kind.RESPONSE, download, True)
    worker.send(Frame(Kind.CANCEL, download))
    assert len(body_of([begun, *rest_of(worker, download)])) <= RESPONSE_CREDIT

    worker.send(Frame(Kind.DATA, upload, b"late"))
    worker.send(Frame(Kind.CREDIT, download, argument=RESPONSE_CREDIT))
    worker.send(Frame(Kind.CANCEL, download))
    assert_serves(worker)


@pytest.mark.parametrize("state", ["unloaded", "worker"], ids=["unloaded", "loaded"])
class TestEnding:
    @pytest.fixture
    def idle(self, launcher, request, state) -> Worker:
        return request.getfixturevalue(state)

    def test_it_handles_sigterm_which_process_1_would_otherwise_ignore(self, idle):
        status = processes.find(idle.process.pid).read("status")
        masks = re.findall(r"^Sig(?:Cgt|Blk):\t(\w+)$", status, re.MULTILINE)
        assert any(int(mask, 16) & (1 << (signal.SIGTERM - 1)) for mask in masks)
        idle.process.terminate()
        # Go's handler sends the signal again, and exits only if that does nothing.
        assert idle.exit_status() in (0, 128 + signal.SIGTERM, -signal.SIGTERM)

    def test_it_exits_when_the_socket_closes(self, idle):
        idle.disconnect()
        assert idle.exit_status() == 0, idle.log()
