"""What a log keeps, and how `hearth logs` selects from it and shows it."""

import contextlib
import json
import signal
import subprocess
from urllib.parse import urlencode

import pytest
from e2e.knative.proxied import Proxied
from e2e.knative.space import Space
from harness import PATIENCE, Server, apps, knative, kubeless, wait_until, web
from harness.kubeless import Home
from harness.metrics import Scrape

REQUEST_ID = "X-Fission-Request-Id"
MIB = 1 << 20
# Enough for an exception to overtake the output before it, if it can.
FAILURES = 60
FLOOD = """
import os
from flask import request

def main():
    for number in range(int(request.args["from"]), int(request.args["to"])):
        os.write(1, b"%d %s\\n" % (number, b"x" * 16000))
    return "done"
"""


@pytest.fixture
def language() -> str:
    return "python"


def lines(server: Server, name: str, *flags: str) -> list[dict]:
    return [json.loads(line) for line in server.run("logs", name, "-o", "json", *flags).stdout.splitlines()]


def texts(server: Server, name: str, *flags: str) -> list[str]:
    return [line["text"] for line in lines(server, name, *flags)]


def say(probe, text: str) -> str:
    """Returns the request's id, once the line is in the log."""
    request = probe.request(f"/say?{urlencode({'text': text})}").headers[REQUEST_ID]
    wait_until(lambda: lines(probe.server, probe.name, f"--request={request}"))
    return request


def files(server: Server, name: str) -> list:
    return sorted(server.data_dir.glob(f"state/logs/*/*/{name}/*.jsonl"))


@contextlib.contextmanager
def following(server: Server, output, *args: str):
    with output.open("w") as file, output.with_suffix(".errors").open("w") as errors:
        command = server.command("logs", "-f", *args)
        follower = subprocess.Popen(command, env=server.env, stdout=file, stderr=errors)
    try:
        yield follower
    finally:
        follower.kill()
        follower.wait()


@pytest.mark.both_backends
def test_lines_are_selected_by_time_pattern_and_request_and_come_before_their_exception(probe, server, name):
    probe.apply()
    said = ["order 1 & co", "Refund 2", "order 3"]
    ids = [say(probe, text) for text in said]
    printed = [line for line in lines(server, name) if "request" in line]
    assert [(line["request"], line["text"]) for line in printed] == list(zip(ids, said, strict=True))

    assert texts(server, name, "--grep", r"^order \d") == [said[0], said[2]]
    assert texts(server, name, "--grep=1 & co|(?i)refund", "--tail=1", "--since=1d") == [said[1]]
    assert texts(server, name, f"--request={ids[1]}") == [said[1]]
    by_start = server.run("logs", name, f"--request={ids[1][:8]}")
    assert (by_start.stdout.split(" ", 2)[2], by_start.stderr) == (f"{said[1]}\n", "")
    too_short = server.run("logs", name, f"--request={ids[1][:7]}")
    assert too_short.stdout == "" and "has no line of request" in too_short.stderr
    assert "8 characters" in too_short.stderr
    assert texts(server, name, f"--since={printed[1]['time']}", r"--grep=^\w+ \d") == said[1:]
    assert texts(server, name, "--since=2999-01-01T00:00:00+02:00") == []

    for number in range(FAILURES):
        probe.request(f"/throw?text=step+{number}%0Ahalf+a+line")
    wanted = [it for n in range(FAILURES) for it in (f"step {n}", "half a line", "Traceback")]

    def failures() -> list[str]:
        return [it.split(" (")[0] for it in texts(server, name, "--grep=^(step|half|Traceback)")]

    wait_until(lambda: len(failures()) == len(wanted))
    assert failures() == wanted


def test_a_filter_holds_while_following_and_a_failure_has_its_requests_id(probe, server, name, tmp_path):
    probe.apply()
    for text in "wanted 1", "wanted 2", "other":
        say(probe, text)
    output = tmp_path / "followed"
    with following(server, output, name, "--grep=wanted", "--tail=1", "-o", "json") as follower:
        wait_until(output.read_text)
        for text in "other", "wanted 3":
            say(probe, text)
        for path, cause in [("/throw", "a private particular"), ("/exit", "the instance exited")]:
            request = probe.request(path).json()["requestId"]
            wait_until(
                lambda it=request, cause=cause: cause in "\n".join(texts(server, name, "--request", it))
            )
        server.run("delete", name)
        wait_until(lambda: follower.poll() == 0)
    assert [json.loads(line)["text"] for line in output.read_text().splitlines()] == ["wanted 2", "wanted 3"]


def test_control_characters_reach_a_terminal_only_if_asked_and_bad_options_are_named(probe, server, name):
    text = "\x1b[31mred\x1b[0m \x1b]0;title\x07 \x9b2J\té"
    say(probe.apply(), text)
    assert probe.logs().endswith(" red \\x1b]0;title\\x07 \\x9b2J\té\n")
    assert server.run("logs", name, "--raw").stdout.endswith(f" {text}\n")
    as_json = server.run("logs", name, "-o", "json", "--tail=1").stdout
    assert json.loads(as_json)["text"] == text
    assert as_json.rstrip().isprintable()

    url = f"{server.internal}/hearth/v1/logs/functions.fission.io/default/{name}"
    for option, value, advice in [("since", "yesterday", "10m"), ("grep", "(", "regular expression")]:
        refused = server.run("logs", name, f"--{option}={value}", check=False)
        assert refused.returncode != 0 and advice in refused.stderr
        reply = web.request(f"{url}?{option}={value}", headers=server.authorization)
        assert reply.status == 400 and advice in reply.json()["message"]
    assert web.request(url).status == 401


def test_every_dialects_log_outlives_the_server_and_goes_with_its_owner(private_probe, name, tmp_path):
    server = private_probe.server
    apps.load(server)
    home = Home(server, "own")
    inside = server.within(home.name)
    home.deploy(kubeless.function("less", "python", kubeless.returning("python", "str(print('kubeless'))")))
    inside.run("invoke", "less")
    knative.configure(server, "observability", {"logging.enable-request-log": "true"})
    service = Proxied.serve(Space(server, "serving"))
    request = web.request(service.url + "/protocols/abort", "POST").json()["requestId"]
    serving = server.within("serving")
    wait_until(lambda: len(texts(serving, "it", "--request", request)) == 2)
    wait_until(lambda: texts(inside, "less") == ["kubeless"])

    say(private_probe.apply(), "before a stop")
    outputs = [tmp_path / "function", tmp_path / "service"]
    with following(server, outputs[0], name) as one, following(serving, outputs[1], "it") as other:
        wait_until(lambda: all(it.read_text() for it in outputs))
        server.process.send_signal(signal.SIGTERM)
        assert (server.wait(), one.wait(PATIENCE), other.wait(PATIENCE)) == (0, 1, 1)
    for output in outputs:
        assert "lost contact with the server" in output.with_suffix(".errors").read_text()
    server.start()
    assert texts(inside, "less", "--grep=less") == ["kubeless"]
    assert len(texts(serving, "it", "--request", request)) == 2
    assert texts(serving, "it", "--request", request, "--grep=requestUrl")

    say(private_probe, "before a crash")
    wait_until(lambda: "before a crash" in files(server, name)[-1].read_text())
    server.kill()
    with files(server, name)[-1].open("a") as file:
        file.write('{"time":"2026-01-01T00:00:00Z","instance":"a","text":"to')
    orphan = files(server, name)[0].parent.with_name("orphan")
    orphan.mkdir()
    (orphan / files(server, name)[0].name).write_bytes(files(server, name)[0].read_bytes())
    server.start()
    pod = f"/api/v1/namespaces/default/pods/{name}-idle/log"
    assert wait_until(lambda: (it := server.kubernetes().request("GET", pod)).status == 200 and it).text == (
        "before a stop\nbefore a crash\n"
    )
    say(private_probe, "after")
    assert texts(server, name) == ["before a stop", "before a crash", "after"]
    assert not orphan.exists()

    server.run("delete", name)
    wait_until(lambda: not files(server, name))
    assert texts(private_probe.apply().server, name) == []


def test_a_flood_is_bounded_and_accounted_for_and_keeps_its_end(make_probe, server):
    loud, quiet = make_probe("-loud").apply(code=FLOOD), make_probe("-quiet").apply()
    say(quiet, "still here")

    def flood(start: int, end: int) -> None:
        web.get(f"{loud.url}?from={start}&to={end}")
        wait_until(lambda: any(it.startswith(f"{end - 1} ") for it in texts(server, loud.name, "--tail=1")))

    # How many are lost depends on the machine's speed, but each is either kept or counted.
    flood(0, 600)
    kept = lines(server, loud.name)
    dropped = sum(line.get("dropped", 0) for line in kept)
    assert len([line for line in kept if "dropped" not in line]) + dropped == 600
    assert Scrape(server, name=loud.name).total("hearth_log_lines_dropped_total") == dropped

    first, printed = wait_until(lambda: files(server, loud.name))[0], 600
    while first.exists():
        assert printed < 20_000, "the oldest file never made room"
        flood(printed, printed + 250)
        printed += 250

    def stored() -> int:
        with contextlib.suppress(FileNotFoundError):
            return sum(file.stat().st_size for file in files(server, loud.name))
        return 0

    wait_until(lambda: 14 * MIB < stored() <= 16 * MIB)
    assert texts(server, quiet.name) == ["still here"]

    def is_told(name: str, *flags: str) -> bool:
        return "were removed to make room" in server.run("logs", name, *flags).stderr

    assert is_told(loud.name, "--grep=^0 ", "--since=1d", "--tail=1")
    assert not is_told(loud.name, "--tail=1")
    assert not is_told(loud.name, f"--since={lines(server, loud.name, '--tail=1')[0]['time']}")
    assert not is_told(quiet.name)
