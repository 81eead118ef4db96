"""The Python worker as a process: errors, logs, children and exits."""

import gzip
import http.server
import re
import threading

import pytest
from workers.frames import PATIENCE_SECONDS, Kind
from workers.python_worker import PythonWorkers


@pytest.fixture
def workers(python_libraries, tmp_path):
    with PythonWorkers(python_libraries, tmp_path) as workers:
        yield workers


HOOK = """
        import flask
        flask.current_app.before_request(lambda: None)
"""


@pytest.mark.parametrize("extra", ["", HOOK], ids=["plain", "hooked"])
def test_an_exception_is_reported_with_the_users_frames_only(workers, extra):
    source = """
        def helper():
            raise ValueError("boom\\nand more")

        def main():
            helper()
    """
    worker = workers.run(source + extra)
    for _ in range(2):
        failure = worker.call()
        assert failure.kind == Kind.FAILED
        assert failure.text.splitlines()[0] == "ValueError: boom (main.py, line 2)"
        assert re.findall(r", in (\S+)", failure.text) == ["main", "helper"]
    assert worker.log() == ""


@pytest.mark.parametrize(
    ("body", "start"),
    [
        ("pass", "TypeError: The view function"),
        ("main()", "RecursionError"),
        ("raise ValueError('x' * 3_000_000)", "ValueError: xxx"),
        ("raise ValueError('\\ud800')", "ValueError: \\ud800"),
        ("raise KeyboardInterrupt", "KeyboardInterrupt"),
        ("raise BrokenPipeError('its own')", "BrokenPipeError: its own"),
    ],
)
def test_awkward_failures_have_a_place(workers, body, start):
    summary = workers.run(f"def main(): {body}").call().text.splitlines()[0]
    assert summary.startswith(start) and summary.endswith("(main.py, line 1)")


def test_output_reaches_the_log_at_once(workers):
    worker = workers.run("""
        import logging, sys
        from flask import current_app

        def main():
            print("é ✓")
            print("to stderr", file=sys.stderr)
            sys.stdout.buffer.write(b"raw\\n")
            current_app.logger.debug("from the app")
            logging.info("from the root")
            return ""
    """)
    worker.call()
    expected = r"é ✓\nto stderr\nraw\n[\d-]+ [\d:,]+ - DEBUG - from the app\nINFO:root:from the root\n"
    assert re.fullmatch(expected, worker.log())


@pytest.mark.parametrize(("call", "status"), [("exit(3)", 3), ("quit()", 0), ("sys.exit('why')", 1)])
def test_a_handler_can_exit_the_process(workers, call, status):
    worker = workers.run(f"import sys\ndef main(): {call}")
    worker.request()
    assert worker.exit_status() == status


WITH_EXIT_FUNCTION = """
    import atexit, threading
    atexit.register(print, "goodbye", end="")
    threading.Thread(target=threading.Event().wait).start()

    def main():
        print("stuck")
        while True:
            try:
                threading.Event().wait(0.05)
            except BaseException:
                pass
"""


def test_it_exits_when_the_socket_closes(workers):
    unloaded, failed, loaded = workers.start(), workers.start(), workers.run(WITH_EXIT_FUNCTION)
    assert failed.load(workers.write({"a": "1 / 0"}) / "a").kind == Kind.FAILED
    for worker in (unloaded, failed, loaded):
        worker.disconnect()
        assert worker.exit_status() == 0
    assert loaded.log() == "goodbye"


@pytest.mark.parametrize("busy", [False, True])
def test_it_exits_on_sigterm(workers, busy):
    worker = workers.run(WITH_EXIT_FUNCTION)
    if busy:
        worker.request()
        worker.wait_for_log("stuck")
    worker.process.terminate()
    assert worker.exit_status() == 0
    assert worker.log().endswith("goodbye")


def test_programs_do_not_inherit_the_protocols_descriptors(workers):
    worker = workers.run("""
        import os
        def main():
            return str(os.system("test -e /proc/$$/fd/3 || test -e /proc/$$/fd/4") != 0)
    """)
    assert worker.call().text == "True"


def test_a_fork_that_returns_from_the_handler_is_not_heard(workers):
    worker = workers.run("""
        import os
        def main():
            child = os.fork()
            if child == 0:
                return "child"
            return f"parent saw {os.waitpid(child, 0)[1]}"
    """)
    sent = [(worker.request(), "parent saw 0") for _ in range(3)]
    assert [(frame.id, frame.text) for frame in (worker.receive() for _ in sent)] == sent


def test_multiprocessing_works(workers):
    worker = workers.run("""
        import multiprocessing

        def square(number):
            return number * number

        def main():
            with multiprocessing.Pool(2) as pool:
                return pool.map(square, [1, 2, 3])
    """)
    assert [worker.call().text for _ in range(2)] == ["[1,4,9]\n"] * 2


def test_gevents_monkey_patching_works(workers):
    source = """
        from gevent import monkey
        monkey.patch_all()
        import gevent, time
        from flask import request

        def main():
            gevent.joinall([gevent.spawn(time.sleep, 0) for _ in range(3)])
            return iter([request.path, "!"])
    """
    worker = workers.run(source)
    assert (worker.call("/a").text, worker.receive().text) == ("/a", "!")


def test_a_hook_added_by_a_handler_applies_to_later_requests(workers):
    worker = workers.run("""
        from flask import request_finished

        def mark(_, response):
            response.status_code = 202

        def main():
            request_finished.connect(mark)
            return ""
    """)
    worker.call()
    assert worker.call().status == 202


def test_sentry_hears_of_exceptions(workers):
    reported = threading.Event()

    class Sentry(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            envelope = gzip.decompress(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(200)
            self.end_headers()
            if b"ZeroDivisionError" in envelope and b'"release":"v7"' in envelope:
                reported.set()

    with http.server.HTTPServer(("127.0.0.1", 0), Sentry) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            env = {"SENTRY_DSN": f"http://key@127.0.0.1:{server.server_port}/1", "SENTRY_RELEASE": "v7"}
            assert workers.run("def main(): 1 / 0", env=env).call().kind == Kind.FAILED
            assert reported.wait(PATIENCE_SECONDS)
        finally:
            server.shutdown()
