"""`hearth deploy --canary` and `hearth traffic`."""

import json
import subprocess

import pytest
from e2e.observability.released import Released
from harness import manifests, wait_until, web
from harness.kubernetes import FISSION
from harness.load import Load

QUICK = ("--canary", "50", "--canary-interval", "200ms")
HELD = ("--canary", "50", "--hold")
# It has a CanaryConfig, which takes no step during a test.
SLOW = ("--canary", "50", "--canary-interval", "1h")
# Both halves of a split are missed once in 10^12 times.
ENOUGH = 40


@pytest.fixture
def app(server, name, tmp_path) -> Released:
    released = Released(server, name, tmp_path)
    assert "no canary" in released.deploy("'old'", "--canary").stderr
    return released


def await_state(app: Released, state: str | None) -> None:
    """Keeps calling, as a canary moves only on evidence."""
    wait_until(lambda: app.answers(10) and (app.history()["canary"] or {}).get("state") == state)


def assert_alone(app: Released, text: str) -> None:
    wait_until(lambda: (app.objects("functions"), app.objects("canaryconfigs")) == ([app.name], []))
    assert (app.answers(ENOUGH), app.run("invoke").stdout.strip()) == ({text}, text)


@pytest.mark.both_backends
def test_a_canary_that_does_well_becomes_the_function_and_fails_no_request(app):
    app.deploy("os.environ['WORD']", "--env", "WORD=new", *QUICK)
    # With no requests it has not moved.
    app.patch(functionTimeout=7)
    with Load(app.url) as load:
        app.run("traffic", "--wait")
        load.await_more(2)
    assert_alone(app, "new")
    assert app.spec()["functionTimeout"] == 7
    app.run("rollback")
    assert app.answers() == {"old"}


def test_a_canary_that_fails_is_withdrawn_and_stays_for_its_log(app):
    app.deploy("print('the cause') or 1 / 0", *QUICK)
    await_state(app, "failed")
    assert app.answers(ENOUGH) == {"old"}
    assert "over the threshold of 10%" in app.refusal("traffic", "--wait")
    line = json.loads(app.server.run("logs", app.canary, "--grep=^the c", "--tail=1", "-o", "json").stdout)
    found = app.run("logs", "--request", line["request"][:8]).stdout
    assert f" {app.canary}/{line['instance']} the cause\n" in found
    # The runtime has another name for the file.
    assert 'File "app.py"' in app.run("logs", "--request", line["request"], "--grep=app.py").stdout
    assert app.server.run("logs", app.canary, "--grep=deployarchive").stdout == ""
    assert app.shares("rollback") == {"1": 100}
    assert_alone(app, "old")


def test_a_canary_is_promoted_after_a_restart_with_no_command_running(make_server, tmp_path):
    app = Released(make_server(), "app", tmp_path)
    app.deploy("'old'")
    app.deploy("'new'", *QUICK)
    app.server.kill()
    app.url = f"{app.server.start().gateway}/app"
    await_state(app, None)
    assert_alone(app, "new")


def test_a_canary_never_overwrites_newer_code(app):
    app.deploy("'canary'", *QUICK)
    package = f"{app.name}-newer"
    app.server.apply(
        manifests.package(package, app.spec()["environment"]["name"], "def main(): return 'newer'")
    )
    app.patch(package={"packageref": {"name": package}, "functionName": ""})
    assert "spec.package" in app.refusal("traffic", "--promote")
    await_state(app, "failed")
    assert "spec.package" in app.history()["canary"]["message"]
    wait_until(lambda: app.answers(ENOUGH) == {"newer"})


def test_shares_are_set_by_hand_and_a_second_canary_replaces_the_first(app):
    app.deploy("'first'", *SLOW)
    assert (app.answers(ENOUGH), app.history()["canary"]["state"]) == ({"old", "first"}, "running")
    assert app.shares("traffic", "canary=0") == {"canary": 0, "1": 100}
    assert (app.answers(ENOUGH), app.objects("canaryconfigs")) == ({"old"}, [])
    assert "is held" in app.refusal("traffic", "--wait")
    assert app.shares("traffic", "current=70") == {"canary": 30, "1": 70}
    assert "add up to 120%" in app.refusal("traffic", "canary=60", "1=60")

    with Load(app.url) as load:
        broken = app.deploy("(", *HELD, check=False)
        assert (broken.returncode, "keeps all its requests" in broken.stderr) == (1, True)
        assert "SyntaxError" in app.refusal("traffic", "--promote")
        app.deploy("'second'", *HELD)
        assert app.answers(ENOUGH) == {"old", "second"}
        assert app.shares("traffic", "--promote") == {"2": 100}
        load.await_more(2)
    assert_alone(app, "second")

    assert (app.shares("traffic", "1=50"), app.answers(ENOUGH)) == ({"2": 50, "1": 50}, {"old", "second"})
    assert app.shares("traffic", "1=100") == {"3": 100}
    assert_alone(app, "old")


def test_a_deploy_a_rollback_or_a_delete_ends_a_canary_and_leaves_the_route_whole(app):
    with Load(app.url):
        for end, text in (
            (lambda: app.run("rollback"), "old"),
            (lambda: app.server.run("delete", app.canary), "old"),
            (lambda: app.deploy("'plain'"), "plain"),
            (lambda: app.run("rollback", "--to", "1"), "old"),
        ):
            app.deploy("'canary'", *SLOW)
            end()
            assert_alone(app, text)
    app.deploy("'canary'", *SLOW)
    app.server.kubernetes().call("DELETE", f"{FISSION}/functions/{app.canary}")
    app.run("rollback")
    assert_alone(app, "old")
    app.deploy("'canary'", *SLOW)
    app.run("delete")
    assert [app.objects(it) for it in ("functions", "httptriggers", "canaryconfigs", "packages")] == 4 * [[]]


def test_one_who_waits_for_a_canary_learns_that_it_was_ended(app):
    app.deploy("'canary'", *SLOW)
    command = app.server.command("traffic", app.name, "--wait")
    with subprocess.Popen(command, env=app.server.env, stderr=subprocess.PIPE, text=True) as waiter:
        try:
            assert "has 50%" in waiter.stderr.readline()
        finally:
            app.run("rollback")
    assert waiter.returncode == 1


def test_what_a_canary_cannot_do_is_refused_before_anything_is_written(app):
    for flags, words in (["--route", "/moved"], "cannot move it"), (["--cron", "@daily"], "schedule"):
        assert words in app.deploy("'new'", *HELD, *flags, check=False).stderr
    assert "has no canary" in app.refusal("traffic", "--promote")
    app.server.deploy(app.file, "--name", app.canary)
    assert "needs that name" in app.deploy("'new'", *HELD, check=False).stderr
    assert (app.answers(), len(app.changes())) == ({"old"}, 1)
    app.run("delete")
    assert app.objects("functions") == [app.canary]
    app.name = app.name.ljust(63, "x")
    app.deploy("'long'")
    assert "over 56 characters" in app.deploy("'new'", *HELD, check=False).stderr


def test_a_route_that_its_owner_has_split_between_functions_gets_new_weights(app):
    other = f"{app.name}-other"
    app.file.write_text("def main(): return 'other'")
    app.server.deploy(app.file, "--name", other)
    app.server.apply(manifests.weighted_trigger(app.name, {app.name: 3, other: 1}))
    assert app.shares() == {"1": 75, other: 25}
    assert (app.shares("traffic", f"{other}=100"), app.answers(ENOUGH)) == ({"1": 0, other: 100}, {"other"})


def test_an_image_s_canary_has_a_url_and_is_held_until_it_is_promoted(server, server_image, name, tmp_path):
    app = Released(server, name, tmp_path)

    def deploy(word: str, *flags: str) -> None:
        app.deploy_as("--image", server_image, "--env", f"GREETING={word}", *flags)

    deploy("one")
    deploy("two", "--canary", "0")
    [tag] = app.history()["versions"][0]["tags"]
    assert (app.answers(ENOUGH), web.get(tag["url"]).text) == ({"one"}, "two")
    deploy("three", "--canary", "50")
    assert (app.shares(), app.answers(ENOUGH)) == ({"3": 50, "1": 50}, {"one", "three"})
    assert (app.shares("traffic", "--promote"), app.answers(ENOUGH)) == ({"3": 100}, {"three"})
    assert app.shares("traffic", "1=20", "2=30") == {"3": 50, "2": 30, "1": 20}
    deploy("four")
    assert (app.shares(), app.answers(ENOUGH)) == ({"4": 100}, {"four"})
    app.run("delete")
