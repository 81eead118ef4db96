"""The Node.js worker's side of the protocol: tickets, credit, cancellation, failures and exit."""

import hashlib
import json
import shutil
import signal
from pathlib import Path

import pytest
from workers.frames import MAX_PAYLOAD, RESPONSE_CREDIT, Frame, Kind, Worker

MAIN = Path(__file__).parents[2] / "crates/runtimes/workers/node/main.js"
CHUNKED = [("transfer-encoding", "chunked")]

FUNCTION = """\
const fs = require("fs");
const { Readable, pipeline } = require("stream");
const ok = (body) => ({ status: 200, body });
const gate = (request) => `${__dirname}/${request.query.gate}`;
let release;
let calls = 0;

const routes = {
  "/throw"() {
    throw new TypeError("boom");
  },
  "/": () => ok("hello"),
  "/calls": () => ok(String(++calls)),
  "/reject": () => Promise.reject("just text"),
  "/nothing": async () => {},
  "/text": async () => "hello",
  "/sized": ({ request }) => ok(Buffer.alloc(Number(request.query.size), "x")),
  "/sized-itself": ({ request, response }) => response.send(Buffer.alloc(Number(request.query.size), "x")),
  "/huge-header": () => ({ status: 200, headers: { big: "x".repeat(2 ** 20) } }),
  "/block"({ request }) {
    console.log("blocking");
    while (!fs.existsSync(gate(request))) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 2);
    return ok("unblocked");
  },
  async "/awaits"() {
    for (let turn = 0; turn < 50; turn++) await new Promise(process.nextTick);
    return ok("done");
  },
  "/wait": () => new Promise((resolve) => (release = () => resolve(ok("released")))),
  "/release"() {
    release();
    return ok("");
  },
  async "/digest"({ request }) {
    const hash = require("crypto").createHash("sha256");
    for await (const chunk of request) hash.update(chunk);
    return ok(hash.digest("hex"));
  },
  "/read-once": ({ request }) => new Promise(() => request.once("readable", () => {})),
  "/events"({ request, response }) {
    response.on("close", () => console.log("response closed"));
    request.on("close", () => console.log("request closed"));
    response.type("text/event-stream").flushHeaders();
    release = () => response.write("data: 1\\n\\n");
  },
  "/long-poll": ({ response }) => void response.on("close", () => console.log("response closed")),
  "/pressure"({ response }) {
    let written = 0;
    const pump = () => {
      while (written < 2 ** 21) {
        written += 1024;
        if (!response.write("x".repeat(1024))) return void response.once("drain", pump);
      }
      response.end();
    };
    routes["/written"] = () => ok(String(written));
    pump();
  },
  "/endless"() {
    const source = new Readable({ read: () => source.push("x".repeat(4096)) });
    return ok(source.on("close", () => console.log("source closed")));
  },
  "/broken-source"({ response }) {
    const source = new Readable({ read() {} });
    source.push("start");
    release = () => source.destroy(new Error("source broke"));
    pipeline(source, response, () => {});
  },
  "/broken-body"() {
    const source = new Readable({ read: () => source.destroy(new Error("source broke")) });
    return ok(source);
  },
  "/answer-then-throw"({ response }) {
    response.send(Buffer.alloc(2 ** 19, "x"));
    throw new Error("too late");
  },
  async "/throw-on-close"({ response }) {
    await require("events").once(response, "close");
    response.end("unheard");
    throw new Error("too late");
  },
  "/timeout": ({ response }) => void response.setTimeout(1, () => response.status(503).end()),
  "/stray"() {
    setImmediate(() => { throw new Error("stray throw"); });
    Promise.reject(new Error("stray rejection"));
    return ok("");
  },
  "/child": () => ok(require("child_process").execSync("readlink /proc/self/fd/* || true").toString()),
  "/descriptors": () => ok([3, 4].map((fd) => fs.readlinkSync(`/proc/self/fd/${fd}`))),
  "/loaded": ({ request }) => ok({
    read: [request.headers.host, request.get("host"), request.query, request.body],
    modules: [...process.moduleLoadList, ...Object.keys(require.cache)],
  }),
};
module.exports = (context) => routes[context.request.path](context);
"""


def start(tmp_path, node_libraries, *flags):
    (tmp_path / "code").mkdir()
    (tmp_path / "code/index.js").write_text(FUNCTION)
    worker = Worker([shutil.which("node"), MAIN, node_libraries, *flags], tmp_path / "log")
    assert worker.load(tmp_path / "code") == Frame(Kind.LOADED)
    return worker


@pytest.fixture(params=[[], ["--warm"]], ids=["cold", "warm"])
def worker(request, tmp_path, node_libraries):
    with start(tmp_path, node_libraries, *request.param) as started:
        yield started


def request_frame(request_id, path):
    head = f"GET\n{path}".encode()
    return Frame(Kind.REQUEST, request_id, head, argument=len(head)).encode()


def send_together(worker, *paths):
    """Sends requests 101, 102, ... in one write, so that the worker reads them at once."""
    for _ in paths:
        worker.add_ticket()
    worker.send_bytes(b"".join(request_frame(101 + index, path) for index, path in enumerate(paths)))


def frames_before_reply(worker, path="/"):
    """What the worker sends for other requests before it answers a new one."""
    request_id = worker.request(path)
    frames = []
    while (frame := worker.receive()).id != request_id:
        frames.append(frame)
    return frames


def spend_first_credit(worker, path):
    first = worker.call(path)
    received = len(first.body)
    while received < RESPONSE_CREDIT:
        received += len(worker.receive().body)
    assert received == RESPONSE_CREDIT
    return first


def rest_of_body(worker, request_id):
    worker.send(Frame(Kind.CREDIT, request_id, argument=64 * MAX_PAYLOAD))
    body = b""
    while True:
        frame = worker.receive()
        assert (frame.kind, frame.id) == (Kind.DATA, request_id)
        body += frame.body
        if not frame.more:
            return body


def test_a_reply_is_one_frame_and_the_log_stays_empty(worker):
    for path, body in [("/", b"hello"), ("/sized-itself?size=3", b"xxx")]:
        reply = worker.call(path)
        assert (reply.kind, reply.status, reply.more, reply.body) == (Kind.RESPONSE, 200, False, body)
    assert worker.log() == ""


def test_a_frame_may_arrive_in_pieces(worker):
    second = request_frame(102, "/")
    for cut in (1, 15, 16, 17):
        worker.add_ticket()
        worker.add_ticket()
        worker.send_bytes(request_frame(101, "/") + second[:cut])
        assert worker.receive().id == 101
        worker.send_bytes(second[cut:])
        assert worker.receive().id == 102
    body = bytes(range(256)) * 4000
    assert worker.call("/digest", method="POST", body=body).text == hashlib.sha256(body).hexdigest()


def test_recalled_requests_are_skipped_and_never_run(worker, tmp_path):
    send_together(worker, "/block?gate=open", "/calls", "/calls")
    worker.wait_for_log("blocking")
    assert worker.recall_tickets() == 2
    (tmp_path / "code/open").touch()
    frames = [worker.receive() for _ in range(3)]
    assert [(it.id, it.kind) for it in frames] == [
        (101, Kind.RESPONSE),
        (102, Kind.SKIPPED),
        (103, Kind.SKIPPED),
    ]
    assert worker.call("/calls").text == "1"


@pytest.mark.parametrize("path", ["/awaits", "/sized-itself?size=5", f"/sized?size={RESPONSE_CREDIT}"])
def test_a_finished_reply_does_not_wait_for_a_blocking_handler(worker, path):
    send_together(worker, path, path, "/block?gate=never")
    assert [(frame.id, frame.more) for frame in (worker.receive(), worker.receive())] == [
        (101, False),
        (102, False),
    ]
    worker.wait_for_log("blocking")


def test_requests_overlap(worker):
    send_together(worker, "/wait", "/", "/release")
    assert worker.receive().id == 102
    assert {worker.receive().id, worker.receive().id} == {101, 103}


@pytest.mark.parametrize("path", ["/sized", "/sized-itself"])
def test_a_large_reply_is_split_by_credit_and_frame_size(worker, path):
    size = 3 * MAX_PAYLOAD
    first = spend_first_credit(worker, f"{path}?size={size}")
    assert ("content-length", str(size)) in first.headers
    assert frames_before_reply(worker) == []
    worker.send(Frame(Kind.CREDIT, first.id, argument=10))
    assert worker.receive() == Frame(Kind.DATA, first.id, b"x" * 10, more=True)
    assert rest_of_body(worker, first.id) == b"x" * (size - RESPONSE_CREDIT - 10)


def test_a_writer_is_held_back_until_it_gets_credit(worker):
    first = spend_first_credit(worker, "/pressure")
    assert int(worker.call("/written").text) < 2 * RESPONSE_CREDIT
    assert len(rest_of_body(worker, first.id)) == 2**21 - RESPONSE_CREDIT


def test_a_streamed_body_arrives_by_credit(worker):
    body = bytes(range(256)) * 12_000
    request_id = worker.request("/digest", "POST", CHUNKED, more=True)
    sent = 0
    while sent < len(body):
        credit = worker.receive()
        assert credit.kind == Kind.CREDIT
        worker.send(Frame(Kind.DATA, request_id, body[sent : sent + credit.argument], more=True))
        sent += credit.argument
    worker.send(Frame(Kind.DATA, request_id))
    while (reply := worker.receive()).kind == Kind.CREDIT:
        pass
    assert reply.text == hashlib.sha256(body).hexdigest()


def test_an_empty_streamed_body_may_end_before_the_request_starts(worker):
    head = b"POST\n/digest\ntransfer-encoding\nchunked"
    worker.add_ticket()
    frames = [Frame(Kind.REQUEST, 7, head, more=True, argument=len(head)), Frame(Kind.DATA, 7)]
    worker.send_bytes(b"".join(frame.encode() for frame in frames))
    assert worker.receive().text == hashlib.sha256().hexdigest()


def test_a_body_that_is_not_read_gets_no_more_credit(worker):
    worker.request("/wait", "POST", CHUNKED, more=True)
    assert frames_before_reply(worker) == []
    request_id = worker.request("/read-once", "POST", CHUNKED, more=True)
    worker.send(Frame(Kind.DATA, request_id, b"x" * worker.receive().argument, more=True))
    assert frames_before_reply(worker) + frames_before_reply(worker) == []


def test_cancel_fails_the_reading_of_a_body(worker):
    request_id = worker.request("/digest", "POST", CHUNKED, more=True)
    assert worker.receive().kind == Kind.CREDIT
    worker.send(Frame(Kind.CANCEL, request_id))
    failure = worker.receive()
    assert (failure.kind, failure.text.splitlines()[0]) == (Kind.FAILED, "Error: aborted")


def test_cancel_ends_a_request_whose_body_is_being_parsed(worker):
    request_id = worker.request("/calls", "POST", [*CHUNKED, ("content-type", "text/plain")], more=True)
    assert worker.receive().kind == Kind.CREDIT
    worker.send(Frame(Kind.CANCEL, request_id))
    end = worker.receive()
    assert (end.id, end.more) == (request_id, False)
    assert worker.call("/calls").text == "1"


def test_a_cancelled_request_ends_when_its_handler_answers_and_throws(worker):
    request_id = worker.request("/throw-on-close")
    assert frames_before_reply(worker) == []
    worker.send(Frame(Kind.CANCEL, request_id))
    end = worker.receive()
    assert (end.id, end.more) == (request_id, False)


def test_events_are_flushed_and_cancel_closes_the_stream(worker):
    head = worker.call("/events")
    assert (head.status, head.more, head.body) == (200, True, b"")
    worker.request("/release")
    assert Frame(Kind.DATA, head.id, b"data: 1\n\n", more=True) in [worker.receive(), worker.receive()]
    worker.send(Frame(Kind.CANCEL, head.id))
    assert worker.receive() == Frame(Kind.DATA, head.id)
    worker.wait_for_log("response closed")
    worker.wait_for_log("request closed")
    assert frames_before_reply(worker, "/release") + frames_before_reply(worker) == []


def test_cancel_destroys_a_readable_body(worker):
    first = spend_first_credit(worker, "/endless")
    worker.send(Frame(Kind.CANCEL, first.id))
    assert worker.receive() == Frame(Kind.DATA, first.id)
    worker.wait_for_log("source closed")


def test_cancel_leaves_a_running_handler_to_finish(worker):
    request_id = worker.request("/wait")
    worker.send(Frame(Kind.CANCEL, request_id))
    assert frames_before_reply(worker) == []
    worker.request("/release")
    ends = {frame.id: frame.more for frame in (worker.receive(), worker.receive())}
    assert ends[request_id] is False


def test_cancel_ends_a_request_whose_handler_has_returned(worker):
    request_id = worker.request("/long-poll")
    assert frames_before_reply(worker) == []
    worker.send(Frame(Kind.CANCEL, request_id))
    end = worker.receive()
    assert (end.id, end.kind, end.more) == (request_id, Kind.RESPONSE, False)
    worker.wait_for_log("response closed")


def test_frames_for_an_ended_request_are_ignored(worker):
    request_id = worker.call().id
    for kind in (Kind.DATA, Kind.CREDIT, Kind.CANCEL):
        worker.send(Frame(kind, request_id))
    assert frames_before_reply(worker) == []


def test_a_throw_is_reported_with_the_functions_own_stack(worker):
    failure = worker.call("/throw")
    summary, *stack = failure.text.splitlines()
    assert (failure.kind, summary) == (Kind.FAILED, "TypeError: boom (index.js, line 10)")
    assert len(stack) == 2
    assert all("code/index.js" in line for line in stack)
    assert worker.call().status == 200
    assert worker.log() == ""


def test_other_failures_say_what_went_wrong(worker):
    for path, cause in {
        "/reject": "threw 'just text'",
        "/nothing": "returned undefined",
        "/text": "returned a value with no status",
        "/huge-header": "headers take more than",
        "/broken-body": "source broke",
    }.items():
        failure = worker.call(path)
        assert failure.kind == Kind.FAILED
        assert cause in failure.text.splitlines()[0]


def test_a_stream_that_breaks_fails_its_request(worker):
    first = worker.call("/broken-source")
    assert (first.body, first.more) == (b"start", True)
    worker.request("/release")
    (failure,) = [frame for frame in (worker.receive(), worker.receive()) if frame.id == first.id]
    assert failure.kind == Kind.FAILED
    assert "source broke" in failure.text


def test_a_reply_outlives_a_later_throw(worker):
    first = spend_first_credit(worker, "/answer-then-throw")
    assert len(rest_of_body(worker, first.id)) == 2**19 - RESPONSE_CREDIT
    worker.wait_for_log("too late")


def test_a_response_can_time_out(worker):
    assert worker.call("/timeout").status == 503


def test_uncaught_errors_are_logged_and_survived(worker):
    worker.call("/stray")
    worker.wait_for_log("stray throw")
    worker.wait_for_log("stray rejection")
    assert worker.call().status == 200


def test_child_processes_inherit_neither_descriptor(worker):
    inherited = worker.call("/child").text.splitlines()
    assert inherited
    assert not set(json.loads(worker.call("/descriptors").body)) & set(inherited)


def test_it_exits_when_the_socket_closes(worker):
    worker.call("/events")
    worker.disconnect()
    assert worker.exit_status() == 0


def test_it_exits_on_sigterm(worker):
    worker.process.send_signal(signal.SIGTERM)
    assert worker.exit_status() == 0


def test_an_unwarmed_worker_serves_plain_requests_without_express(tmp_path, node_libraries):
    headers = [("host", "h"), ("content-type", "application/json"), ("content-length", "7")]
    with start(tmp_path, node_libraries) as worker:
        worker.call()
        reply = json.loads(worker.call("/loaded?q=1", method="POST", headers=headers, body=b'{"a":1}').body)
    assert reply["read"] == ["h", "h", {"q": "1"}, {"a": 1}]
    assert not {"NativeModule http", "NativeModule crypto"} & set(reply["modules"])
    assert [name for name in reply["modules"] if "node_modules" in name] == []
