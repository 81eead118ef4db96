"""What holds for every language and convention, seen through a server."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import wait_until
from languages.rows import FILE, LARGE, ROWS, TEXT, Row

pytestmark = pytest.mark.both_backends

ECHO = {"event-type": "echo", "Content-Type": TEXT}


def assert_serves(deployed, suffix: str = "") -> None:
    reply = deployed.call(ROWS["sibling"], suffix)
    assert (reply.status, reply.text) == (200, "from another file")


def assert_same(found: bytes, wanted: str | bytes) -> None:
    """pytest would take minutes to show how two large bodies differ."""
    wanted = wanted.encode() if isinstance(wanted, str) else wanted
    assert (found[:200], len(found)) == (wanted[:200], len(wanted))
    if found != wanted:
        pytest.fail("the bodies differ further on")


@pytest.mark.parametrize("row_name", ROWS)
def test_row(deployed, row_name):
    row = deployed.subject.row(row_name)
    reply = deployed.call(row)

    assert reply.status == row.status, f"{reply}\n{deployed.log()}"
    if isinstance(row.body, dict):
        assert reply.json() == row.body
    elif row.body is not None:
        assert_same(reply.body, row.body)
    assert {name: reply.headers.get(name, "").partition(";")[0] for name in row.headers} == row.headers
    for text in (it.replace(FILE, deployed.subject.file_name) for it in row.log):
        try:
            wait_until(lambda text=text: text in deployed.log_of(reply))
        except AssertionError:
            pytest.fail(f"{text!r} is not under the request's id in the log:\n{deployed.log()}")
    assert_serves(deployed)


def test_concurrent_requests_each_get_their_own_reply(deployed):
    bodies = [f"request {number};" * 10 ** (number % 5) for number in range(24)]
    with ThreadPoolExecutor(6) as callers:
        replies = list(callers.map(lambda body: deployed.call(Row("echo", body)), bodies))
    for reply, body in zip(replies, bodies, strict=True):
        assert_same(reply.body, body)


def test_concurrent_requests_each_log_under_their_own_id(deployed):
    names = [f"<{number}>" for number in range(12)]
    with ThreadPoolExecutor(6) as callers:
        replies = list(callers.map(lambda name: deployed.call(Row("log", name)), names))
    texts = [f"{stream} {name}" for name in names for stream in ("out", "err")]
    wait_until(lambda: all(map(deployed.log().__contains__, texts)))

    lines = deployed.request_ids()
    for name, reply in zip(names, replies, strict=True):
        own = reply.headers[deployed.id_header]
        for stream in ("out", "err"):
            allowed = {own, None} if stream in deployed.subject.hasIdOnlyAlone else {own}
            assert {request for text, request in lines.items() if f"{stream} {name}" in text} <= allowed


def test_callers_that_leave_midway_do_no_harm(deployed):
    with deployed.connect() as sender:
        sender.send("", "POST", LARGE[:100_000], ECHO | {"Content-Length": str(len(LARGE))})
    with deployed.connect() as reader:
        assert reader.send("", "POST", LARGE, ECHO).response().read(100) == LARGE[:100]
    assert_serves(deployed)


def test_a_call_that_hangs_times_out_and_the_function_recovers(deployed):
    def answers() -> bool:
        # On a busy machine, the start of an instance may itself take longer than the timeout.
        return deployed.call(ROWS["sibling"], "-hasty").status == 200

    with deployed.applied(deployed.variant("-hasty", timeout=2)):
        wait_until(answers)
        reply = deployed.call(Row("hang"), "-hasty")
        assert (reply.status, reply.reason) == (deployed.timeout_status, "function_timeout")
        wait_until(answers)


def test_a_wrong_entrypoint_fails_apply_and_is_named(deployed):
    wrong = deployed.subject.wrongEntrypoint
    with deployed.applied(deployed.variant("-astray", wrong or "absent"), check=False) as result:
        if wrong:
            assert result.returncode == 1
            assert "absent" in result.stderr.lower()
        else:
            assert_serves(deployed, "-astray")


def test_a_compile_error_fails_in_the_compilers_words_and_the_old_version_serves(deployed, tmp_path):
    subject, project = deployed.subject, shutil.copytree(deployed.project, tmp_path / "project")
    with (project / subject.file).open("a") as source:
        print(subject.fault["append"], file=source)
    try:
        for result in deployed.send_in_every_way(project):
            assert result.returncode == 1
            assert subject.fault["message"] in result.stderr
            assert subject.file_name in result.stderr
            assert_serves(deployed)
    finally:
        deployed.hearth.apply(*deployed.objects(deployed.archive))
