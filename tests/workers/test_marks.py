"""The marks by which Python's, Node.js's and the shim's workers give output its request's id."""

import os
import shutil
from pathlib import Path

import pytest
from harness.paths import write_files
from workers.frames import Frame, Kind, Worker
from workers.python_worker import PythonWorkers

NODE_MAIN = Path(__file__).parents[2] / "crates/runtimes/workers/node/main.js"
# Another header has the id's name for its value, and Kubeless's header is not Fission's.
HEADERS = [("x-decoy", "x-fission-request-id"), ("x-request-id", "other"), ("x-fission-request-id", "r1")]
LATER = [("x-fission-request-id", "r2")]


@pytest.fixture
def python(python_libraries, tmp_path):
    with PythonWorkers(python_libraries, tmp_path) as workers:
        yield workers.run


def test_python_marks_its_calls_threads_but_not_older_ones_or_forks(python):
    worker = python("""
        import flask, multiprocessing
        from concurrent.futures import ThreadPoolExecutor
        pool = ThreadPoolExecutor(1)
        print("loading")

        def main():
            if "quiet" not in flask.request.args:
                flask.current_app.logger.error("logged")
                pool.submit(print, "in the pool").result()
                fork = multiprocessing.get_context("fork").Process(target=print, args=["in a fork"])
                fork.start()
                fork.join()
            return ""
    """)
    worker.call("/?quiet", headers=HEADERS)
    assert worker.log() == "loading\n"

    for headers in (HEADERS, LATER):
        assert worker.call(headers=headers).status == 200
    assert [(request, line.split()[-1]) for request, line in worker.lines()[1:]] == [
        *[("r1", "logged"), ("r1", "pool"), ("", "fork")],
        *[("r2", "logged"), ("", "pool"), ("", "fork")],
    ]


def test_node_marks_bytes_and_what_follows_a_streamed_body_or_the_reply(node_libraries, tmp_path):
    source = """
        module.exports = async ({ request, response }) => {
          if (request.method === "GET") return { status: 200 };
          await new Promise((resolve) => process.stdout.write(Buffer.from(`${request.body.a}\\n`), resolve));
          process.stdout.write("6865780a", "hex");
          response.end();
          console.log("replied");
          throw "late";
        };
    """
    with Worker([shutil.which("node"), NODE_MAIN, node_libraries], tmp_path / "log") as worker:
        assert worker.load(write_files(tmp_path / "code", {"a.js": source}), "a").kind == Kind.LOADED
        worker.call(headers=LATER)
        assert worker.log() == ""

        headers = [*HEADERS, ("content-type", "application/json"), ("transfer-encoding", "chunked")]
        credit = worker.call(method="POST", headers=headers, more=True)
        worker.send(Frame(Kind.DATA, credit.id, '{"a": "é"}'.encode()))
        worker.wait_for_log("late")
        late = "After the reply: Error: the function threw 'late'"
        assert worker.lines() == [("r1", "é"), ("r1", "hex"), ("r1", "replied"), ("r1", late)]


def test_a_process_that_a_command_leaves_running_still_logs_but_with_no_id(hearth_binary, tmp_path):
    script = """#!/bin/sh
        [ "$REQUEST_METHOD" = GET ] || { echo >fifo; exit; }
        mkfifo fifo
        echo during >/dev/stderr
        (read -r _ <fifo; echo afterwards >&2) >/dev/null &
    """
    with Worker([hearth_binary, "shim", "commands"], tmp_path / "log", {"PATH": os.defpath}) as worker:
        assert worker.load(write_files(tmp_path / "code", {"run": script}), "run").kind == Kind.LOADED
        assert worker.call(headers=HEADERS).status == 200
        assert worker.lines() == [("r1", "during")]

        worker.call(method="POST", headers=LATER)
        worker.wait_for_log("afterwards")
        assert worker.lines() == [("r1", "during"), ("", "afterwards")]
