"""The shim's two workers: `commands`, which runs a process for each request, and `launch`."""

import contextlib
import itertools
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from harness.paths import write_files
from harness.waiting import wait_until
from workers.frames import RESPONSE_CREDIT, Frame, Kind, Worker

ENV = Path(shutil.which("env")).read_bytes()
RISC_V = ENV[:18] + (243).to_bytes(2, "little") + ENV[20:]
EVENTS = [("accept", "text/event-stream")]
# Prints the id of a process that only a signal to its group will end.
LINGER = "sleep 600 & echo $! >pid.partial; mv pid.partial pid;"


@pytest.fixture
def start(hearth_binary, tmp_path):
    """Returns a worker and its answer to LOAD. No file has its execute bit."""
    with contextlib.ExitStack() as workers:

        def start(files, entrypoint="run", command=("commands",), **load):
            shim = [hearth_binary, "shim", *command]
            worker = workers.enter_context(Worker(shim, tmp_path / "log", {"PATH": os.defpath}))
            return worker, worker.load(write_files(tmp_path / "code", files), entrypoint, **load)

        yield start


@pytest.fixture
def serve(start):
    def serve(script: str | bytes, **load) -> Worker:
        worker, answer = start({"run": script}, **load)
        assert answer.kind == Kind.LOADED, answer.text
        return worker

    return serve


@pytest.fixture
def lingering(tmp_path):
    """Waits until LINGER has run, and returns a test for the end of its process."""

    def find():
        wait_until((tmp_path / "code/pid").exists)
        command = Path("/proc", (tmp_path / "code/pid").read_text().strip(), "cmdline")

        def has_ended() -> bool:
            with contextlib.suppress(OSError):
                return not command.read_bytes()
            return True

        return has_ended

    return find


@pytest.mark.parametrize(
    "script",
    [
        b'[[ -f $0 ]] && echo "${0##*/}"',
        b'#!/bin/sh\n[[ -f $0 ]] && echo "${0##*/}"',
        b'\xef\xbb\xbf#!/bin/bash -e\r\nif true; then\r\n  echo "${0##*/}"\r\nfi\r\n',
        b'#!/elsewhere/awk -f\nBEGIN { print "run" }',
        b'#!/usr/bin/env perl\r\nprint "run\\n";\r\n',
    ],
)
def test_any_script_runs(serve, script):
    reply = serve(script).call()
    assert (reply.status, reply.text) == (200, "run\n")


@pytest.mark.parametrize(
    ("files", "entrypoint", "cause"),
    [
        ({"a": "", "b": ""}, "", "set the entrypoint"),
        ({"bin/a": ""}, "bin", "has no file bin"),
        ({"run": "#!/usr/bin/env absent"}, "run", "run needs absent, which is not installed"),
        ({"run": RISC_V}, "run", "run is built for riscv64"),
        ({"run": b"\x1f\x8b\x08\0"}, "run", "neither a script nor a program"),
        ({"run": b"true\r\n" * 30_000}, "run", "save it with LF"),
    ],
    ids=itertools.count(),
)
def test_what_cannot_run_fails_the_load(start, files, entrypoint, cause):
    _, answer = start(files, entrypoint)
    assert answer.kind == Kind.FAILED and cause in answer.text


@pytest.mark.parametrize("entrypoint", ["project/run", "run", ""])
def test_an_entrypoint_may_start_inside_a_lone_folder(start, entrypoint):
    worker, _ = start({"project/run": "echo found"}, entrypoint)
    assert worker.call().text == "found\n"


def test_a_program_gets_the_request_and_the_functions_own_variables(serve, tmp_path):
    headers = [
        ("x_id", "forged"),
        ("x-id", "7"),
        ("cookie", "a=1"),
        ("cookie", "b=2"),
        ("proxy", "elsewhere"),
    ]
    headers += [("http-key", "$(id)"), ("token", "of the caller"), ("content-type", "text/csv")]
    worker = serve(ENV, entrypoint="", env={"HTTP_TOKEN": "own"})
    reply = worker.call("/a%20b?c=d?", method="PUT", headers=headers, body=b"12345")
    assert dict(line.split("=", 1) for line in reply.text.splitlines()) == {
        "REQUEST_METHOD": "PUT",
        "REQUEST_URI": "/a%20b?c=d?",
        "QUERY_STRING": "c=d?",
        "CONTENT_LENGTH": "5",
        "CONTENT_TYPE": "text/csv",
        "PATH": f"{os.defpath}:{tmp_path}/code",
        "PWD": f"{tmp_path}/code",
        "HTTP_COOKIE": "a=1; b=2",
        "HTTP_TOKEN": "own",
        **dict.fromkeys(["HTTP_X-ID", "HTTP_X_ID"], "7"),
        **dict.fromkeys(["HTTP_HTTP-KEY", "HTTP_HTTP_KEY"], "$(id)"),
        **dict.fromkeys(["HTTP_CONTENT-TYPE", "HTTP_CONTENT_TYPE"], "text/csv"),
    }


def test_a_process_has_only_its_standard_streams(serve):
    # The fourth is the listing's own.
    assert serve("exec ls /proc/self/fd").call().text.split() == ["0", "1", "2", "3"]


def test_the_type_of_the_output_is_guessed(serve):
    worker = serve("cat")
    for body, kind in {
        b"<about> \xc3\xa9": "text/plain; charset=utf-8",
        b"\n<!DOCTYPE html>": "text/html; charset=utf-8",
        b"\x89PNG\r\n\x1a\n": "image/png",
        b"a\0": "application/octet-stream",
        b"": None,
    }.items():
        assert dict(worker.call(body=body).headers).get("content-type") == kind


def test_a_failure_discards_the_output_and_is_named(serve):
    worker = serve('echo partial; echo why >&2; eval "$(cat)"')
    for ending, cause in {
        b"exit 3": "run exited with status 3",
        b"kill -9 $$": "run was ended by signal 9",
    }.items():
        reply = worker.call(body=ending)
        assert (reply.kind, reply.text) == (Kind.FAILED, cause)
    assert worker.log() == "why\nwhy\n"


def test_a_process_that_waits_holds_up_no_other_and_finishes_though_its_caller_leaves(serve, tmp_path):
    worker = serve('if [ "$REQUEST_URI" = /open ]; then echo >gate; else cat gate; touch finished; fi')
    os.mkfifo(tmp_path / "code/gate")
    waiting = worker.request("/wait")
    worker.send(Frame(Kind.CANCEL, waiting))
    opening = worker.request("/open")
    assert {worker.receive().id, worker.receive().id} == {waiting, opening}
    assert (tmp_path / "code/finished").exists()


def test_a_body_that_is_not_read_holds_up_nothing(serve):
    worker = serve("echo done")
    assert worker.call(body=bytes(900_000)).text == "done\n"


def test_endless_output_keeps_to_its_credit_and_ends_with_its_caller(serve, lingering):
    worker = serve(f"{LINGER} yes")
    first = worker.call()
    assert (first.status, first.more, len(first.body)) == (200, True, RESPONSE_CREDIT)
    worker.send(Frame(Kind.CREDIT, first.id, argument=4))
    assert worker.receive().body == b"y\ny\n"
    worker.send(Frame(Kind.CANCEL, first.id))
    assert worker.receive() == Frame(Kind.DATA, first.id)
    wait_until(lingering())


def test_endless_output_that_starts_after_its_caller_has_left_ends_too(serve, tmp_path):
    worker = serve('[ "$REQUEST_URI" = /late ] || exit 0; cat gate; while :; do printf %999s; done')
    os.mkfifo(tmp_path / "code/gate")
    worker.send(Frame(Kind.CANCEL, worker.request("/late")))
    assert worker.call().status == 200
    (tmp_path / "code/gate").write_text("")
    assert "its caller had left" in worker.receive().text


def test_events_come_as_they_are_written(serve):
    worker = serve("cat")
    request = worker.call(headers=EVENTS, more=True).id
    for text in (b"data: 1\n\n", b"data: 2\n\n"):
        worker.send(Frame(Kind.DATA, request, text, more=True))
        reply = next(it for it in iter(worker.receive, None) if it.kind != Kind.CREDIT)
        assert (reply.body, reply.more) == (text, True)
        assert reply.kind == Kind.DATA or reply.headers == [("content-type", "text/event-stream")]


def test_half_a_body_is_never_taken_for_the_whole(serve, lingering, tmp_path):
    worker = serve(f"{LINGER} cat; touch finished")
    request = worker.call(more=True).id
    has_ended = lingering()
    worker.send(Frame(Kind.CANCEL, request))
    assert "its caller had left" in worker.receive().text
    wait_until(has_ended)
    assert not (tmp_path / "code/finished").exists()


@pytest.mark.parametrize("end", [Worker.disconnect, lambda worker: worker.process.terminate()])
def test_processes_end_with_the_worker(serve, lingering, end):
    worker = serve(f"{LINGER} wait")
    worker.request()
    has_ended = lingering()
    end(worker)
    assert worker.exit_status() == 0
    wait_until(has_ended)


@pytest.mark.parametrize("files", [{"main": ENV, "data": ""}, {"only": ENV}], ids=["named", "only"])
def test_launch_becomes_the_program(hearth_binary, tmp_path, files):
    code = write_files(tmp_path / "code", files)
    load = {"convention": "kubeless", "code": str(code), "entrypoint": "a.B", "env": {"OWN": "1"}}
    with Worker([hearth_binary, "shim", "launch", "main", "--warm"], tmp_path / "log") as worker:
        worker.send(Frame(Kind.LOAD, payload=json.dumps(load).encode()))
        assert worker.exit_status() == 0
        wanted = {"OWN=1", "HEARTH_CONVENTION=kubeless", "HEARTH_ENTRYPOINT=a.B", f"HEARTH_CODE={code}"}
        assert wanted <= set(worker.log().split())


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"a": ENV, "b": ENV}, "no executable named main"),
        ({"user": "package main"}, "is not compiled"),
        ({"main": RISC_V}, "is built for riscv64"),
        ({"main": ENV[:100]}, "is damaged"),
    ],
    ids=itertools.count(),
)
def test_launch_says_what_it_cannot_run(start, files, cause):
    _, answer = start(files, command=("launch", "main"))
    assert answer.kind == Kind.FAILED and cause in answer.text


def test_launch_knows_a_plugin(start, tmp_path):
    source = b"#include <stdio.h>\nvoid Handler() { puts(0); }"
    # Older linkers give a shared object an entry point.
    compiler = ["cc", "-shared", "-fPIC", "-eHandler", "-xc", "-", "-o", tmp_path / "plugin"]
    subprocess.run(compiler, input=source, check=True, capture_output=True)
    _, answer = start({"user": (tmp_path / "plugin").read_bytes()}, command=("launch", "main"))
    assert (
        answer.kind == Kind.FAILED and "is a plugin" in answer.text and "hearth/runtime: image" in answer.text
    )
