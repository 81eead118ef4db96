"""When a Package is built, and what can be seen meanwhile."""

import subprocess

import pytest
from e2e.builds.sources import Source, literal, script
from harness import PATIENCE, manifests, wait_until
from harness.kubernetes import FISSION


def counted(source: Source, answer: str):
    return script(source.visit(), f"echo {answer} > made")


def test_changing_only_the_source_rebuilds_and_the_same_content_builds_nothing(source):
    assert source.apply(counted(source, "one")) == "one"
    before = source.call("GET")
    assert (
        f"Package {source.name} unchanged"
        in source.server.apply(*source.objects(counted(source, "one"))).stderr
    )
    assert source.call("GET") == before

    patched = source.call("PATCH", {"spec": {"source": literal(counted(source, "two"))}})
    assert patched["status"]["buildstatus"] == "pending"
    source.wait_for_answer("two")
    assert source.apply(counted(source, "one")) == "one"
    assert source.builds() == 2


def test_identical_packages_share_one_build(source):
    twin = Source(source.server, source.origin, f"{source.name}-twin")
    source.server.apply(*source.objects(counted(source, "a")), *twin.objects(counted(source, "a")))
    assert (source.answer(), twin.answer(), source.builds()) == ("a", "a", 1)


def test_a_failed_build_shows_its_log_and_leaves_the_old_version_serving(source):
    source.apply(counted(source, "old"))
    said = source.refusal(script("echo something is amiss >&2", "exit 3"))
    assert "exited with status 3" in said and "something is amiss" in said
    status = source.status()
    assert status["buildstatus"] == "failed" and "something is amiss" in status["buildlog"]
    assert source.answer() == "old"
    wait_until(lambda: "previous version is still serving" in source.server.function(source.name)["message"])


@pytest.mark.parametrize("part", ["/status", ""], ids=["since-1.25", "before-1.25"])
def test_fissions_cli_asks_for_a_rebuild(source, part):
    def ask(year: int) -> None:
        request = {"buildstatus": "pending", "lastUpdateTimestamp": f"{year}-01-01T00:00:00Z"}
        package = source.call("GET")
        source.call("PUT", package | {"status": (package["status"] if part else {}) | request}, part)

    files = script(source.visit("/needed"), source.visit(), "echo built > made")
    del source.origin.paths[f"/{source.name}/needed"]
    source.create(files)
    source.wait_for_status("failed")
    source.visit("/needed")
    ask(2000)
    source.wait_for_answer("built")
    source.wait_for_status("succeeded")
    ask(2999)
    wait_until(lambda: source.builds() == 2)
    source.wait_for_status("succeeded")


def test_the_archive_that_was_changed_last_decides(source):
    given = literal({"main.py": "def main():\n    return 'given'\n"})
    assert source.apply(counted(source, "one"), deployment=given) == "given"
    assert source.status()["buildstatus"] == "none"
    source.call("PATCH", {"spec": {"source": literal(counted(source, "two"))}})
    source.wait_for_answer("two")
    source.call("PATCH", {"spec": {"deployment": given | {"url": None, "checksum": None}}})
    source.wait_for_answer("given")
    assert source.builds() == 1


def test_an_export_is_built_again_where_its_deployment_is_missing(source, private_source):
    source.apply(counted(source, "a"))
    spec = source.call("GET")["spec"]
    assert private_source().apply(None, **spec) == "a"


def test_a_build_that_cannot_start_says_why_and_starts_once_it_can(source):
    objects = source.objects(counted(source, "a"), configmaps=[{"name": source.name}])
    environment, api = objects[0], source.server.kubernetes()
    without_builder = manifests.environment(source.name, "python")
    for applied, cause in [
        (objects[1:], f"Environment default/{source.name} does not exist"),
        ([without_builder, *objects[1:]], "has no builder; set its spec.builder.image"),
        (objects, f"ConfigMap default/{source.name} does not exist"),
    ]:
        assert cause in source.server.apply(*applied, check=False).stderr
        wait_until(lambda cause=cause: cause in source.status()["buildlog"])
        assert source.status()["buildstatus"] == "failed"
    api.call("PATCH", f"{FISSION}/environments/{source.name}", environment)
    source.server.apply(manifests.config_map(source.name))
    source.wait_for_answer("a")


def test_the_log_can_be_read_while_the_build_runs(source):
    release = source.origin.hold(f"/{source.name}")
    source.create(script("echo first", source.visit(), "echo last | tee made"))
    command = source.server.command("logs", "--build", source.name, "-f")
    with subprocess.Popen(command, env=source.server.env, stdout=subprocess.PIPE, text=True) as follower:
        try:
            assert "first\n" in iter(follower.stdout.readline, "")
            wait_until(lambda: "first\n" in source.status().get("buildlog", ""))
            assert source.status()["buildstatus"] == "running"
            assert source.server.run("logs", "--build", source.name, "--tail=1").stdout == "first\n"
        finally:
            release.set()
        assert follower.stdout.read() == "last\nhearth: the build succeeded\n"
        assert follower.wait(PATIENCE) == 0


def test_following_a_log_fails_if_the_server_stops_before_the_build_does(private_source):
    source = private_source()
    source.create(script("echo first", "sleep 600"))
    command = source.server.command("logs", "--build", source.name, "-f")
    with subprocess.Popen(command, env=source.server.env, stdout=subprocess.PIPE, text=True) as follower:
        assert "first\n" in iter(follower.stdout.readline, "")
        source.server.process.terminate()
        assert follower.wait(PATIENCE) == 1


def test_a_newer_source_ends_the_build_of_the_older(source):
    source.create(script(source.visit(), f"exec -a {source.name} sleep 600"))
    wait_until(lambda: any(it.command.startswith(source.name) for it in source.server.descendants()))
    assert source.apply(counted(source, "newer")) == "newer"
    wait_until(lambda: not any(it.command.startswith(source.name) for it in source.server.descendants()))


def test_a_restart_resumes_a_running_build_and_repeats_no_finished_one(private_source):
    source = private_source()
    release = source.origin.hold(f"/{source.name}")
    source.create(counted(source, "a"))
    source.wait_for_status("running")
    wait_until(source.builds)
    source.server.kill()
    release.set()
    source.server.start()
    source.wait_for_answer("a")
    status = source.wait_for_status("succeeded")

    source.server.kill()
    source.server.start()
    assert source.apply(counted(source, "a")) == "a"
    assert (source.builds(), source.status()) == (2, status)


def test_builds_wait_their_turn(private_source):
    first = private_source("--parallel-builds=1")
    second = Source(first.server, first.origin, f"{first.name}-second")
    release = first.origin.hold(f"/{first.name}")
    first.create(counted(first, "a"))
    wait_until(first.builds)
    second.create(counted(second, "b"))
    ready = f"{FISSION}/packages/{second.name}"
    wait_until(lambda: first.server.kubernetes().ready_condition(ready).get("reason") == "BuildPending")
    assert (second.status()["buildstatus"], second.builds()) == ("pending", 0)
    release.set()
    second.wait_for_answer("b")


def test_a_build_has_a_time_limit(private_source):
    source = private_source("--build-timeout=1")
    assert "did not finish within 1 s" in source.refusal(script("sleep 600 &", "sleep 600"))
    wait_until(lambda: not any("sleep" in it.command for it in source.server.descendants()))
    wait_until(lambda: not list(source.server.data_dir.glob("state/instances/*/build-*")))


def test_the_log_is_bounded(source):
    source.apply(script("seq 50000", "touch made"))
    log = source.status()["buildlog"]
    assert len(log) < 40_000 and "earlier lines are left out" in log and "\n50000\n" in log
    assert "printed more than 16 MiB" in source.refusal(script("yes $(printf %08000d 0)"))
