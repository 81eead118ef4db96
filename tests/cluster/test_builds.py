"""Builds in an Environment's builder pod."""

import json

import pytest
from e2e.builds.sources import GREETING_CODE, PROJECTS, literal, script
from harness import apps, images, manifests, wait_until, web
from harness.origin import wheel

BUILDERS = "owner=buildermgr"
TOKEN = {"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "login", "key": "token"}}}
LOGIN = manifests.secret("login", token="hunter2hunter2")
WHEEL_NAME, WHEEL = wheel("greeting", "1.0", GREETING_CODE)
# Pods reach no index, so each project brings its dependency along.
VENDORED = {
    "python": {"requirements.txt": f"./{WHEEL_NAME}", WHEEL_NAME: WHEEL},
    "node": {
        "package.json": json.dumps({"dependencies": {"greeting": "file:vendor"}}),
        "vendor/package.json": json.dumps({"name": "greeting", "version": "1.0.0"}),
        "vendor/index.js": "module.exports = 'from a dependency';",
    },
}


def source(name: str, environment: str, files: dict, command: str = "", **spec) -> dict:
    package = manifests.package(name, environment, "")
    package["spec"] = {"environment": {"name": environment}, "source": literal(files), "buildcmd": command}
    package["spec"] |= spec
    return package


def with_builder(name: str, language: str = "python", poolsize: int = 0, **builder) -> dict:
    builder = {"image": f"ghcr.io/fission/{language}-builder", **builder}
    return manifests.environment(name, language, builder=builder, poolsize=poolsize)


def outcome(hearth, package: str, wanted: str = "succeeded") -> str:
    """The build's log, and its verdict."""
    ends = ("succeeded", "failed")
    status = wait_until(
        lambda: (it := hearth.get("package", package).get("status", {})).get("buildstatus") in ends and it
    )
    assert status["buildstatus"] == wanted, status
    return status.get("buildlog", "") + hearth.condition("package", package)["message"]


@pytest.mark.parametrize("language", PROJECTS)
def test_the_default_build_installs_dependencies_as_any_user(hearth, name, language):
    environment = with_builder(name, language, 1, container={"securityContext": {"runAsUser": 4242}})
    package = source(name, name, PROJECTS[language] | VENDORED[language])
    hearth.apply(environment, package, manifests.function(name, name), manifests.trigger(name))
    assert web.get(f"{hearth.gateway}/{name}").text == "from a dependency"


def test_a_build_leaves_only_its_cache_for_the_next_and_its_log_keeps_secrets(hearth, name):
    first = script(
        "umask 077",
        "echo token $TOKEN, setting $(cat /configs/*/settings/key) >/dev/stderr",
        "mkdir $HOME/private && echo $TOKEN >$HOME/private/token && cp $HOME/private/token made",
        "echo cached earlier >$CACHE_DIR/download",
        "bash -mc 'sleep 4242 &'",
    )
    package = source("first", name, first, "./build.sh", configmaps=[{"name": "settings"}])
    environment = with_builder(name, container={"env": [TOKEN]})
    hearth.create(LOGIN, manifests.config_map("settings", key="on"), environment, package)
    assert "token ****, setting on" in outcome(hearth, "first")
    [builder] = hearth.pods(BUILDERS)

    second = script("ls -RA /configs /packages", "cat /proc/[0-9]*/comm $CACHE_DIR/download", "exit 3")
    hearth.create(source("second", name, second, "./build.sh"))
    seen = outcome(hearth, "second", "failed")
    assert "`./build.sh` exited with status 3" in seen and "main.py" in seen and "cached earlier" in seen
    assert not {"token", "key", "made", "deployarchive", "sleep"} & set(seen.split())
    assert hearth.pods(BUILDERS) == [builder]


def test_a_build_outlives_its_pod_and_ends_with_its_package(hearth, name, gate):
    query = dict(pair.split("=") for pair in gate.query.split("&"))
    wait = f"""python3 -c 'import socket
with socket.create_connection(("{query["host"]}", {query["port"]})) as it:
    it.sendall(b"{query["gate"]} build\\n"); it.recv(1)'"""
    hearth.create(with_builder(name), source("moved", name, script(wait), "./build.sh"))
    gate.arrival()
    hearth.pods(BUILDERS)[0].delete(force=True)
    gate.arrival().release()
    assert "has gone" in outcome(hearth, "moved")

    hearth.create(source("cancelled", name, script("true", wait), "./build.sh"))
    held = gate.arrival().connection
    hearth.kubectl("delete", "package", "cancelled")
    held.settimeout(60)
    assert held.recv(1) == b""


def test_a_builder_that_cannot_start_is_named(hearth, name):
    builder = {"image": "dev.local/absent:1", "container": {"imagePullPolicy": "Never"}}
    hearth.create(with_builder(name, **builder), source(name, name, script()))
    assert "dev.local/absent:1" in outcome(hearth, name, "failed")


def test_an_images_own_builder_builds_fails_and_is_replaced_to_end_a_build(hearth, name):
    links = images.tar(images.symlink("builder", "bin/builder"), images.symlink("bin/chmod", "builder"))
    image = hearth.load_image("dev.local/builder-server:1", apps.image("builder", links))
    builder = {"image": image, "command": "builder", "container": {"env": [TOKEN]}}
    hearth.apply(
        LOGIN,
        manifests.config_map("settings", key="!"),
        manifests.image_environment(name, apps.ENVIRONMENT_IMAGE, poolsize=1, builder=builder),
        source(
            name,
            name,
            {"main": "text"},
            f"builder /configs/{name}/settings/key",
            configmaps=[{"name": "settings"}],
        ),
        manifests.function(name, name, entrypoint="main"),
        manifests.trigger(name),
    )
    assert web.get(f"{hearth.gateway}/{name}").json()["code"] == "TEXT!"
    assert "building with token ****" in outcome(hearth, name)
    [first] = hearth.pods(BUILDERS)

    hearth.create(source("faulty", name, {"main": "fail"}))
    assert "this source is faulty" in outcome(hearth, "faulty", "failed")
    assert hearth.pods(BUILDERS) == [first]

    hearth.create(source("endless", name, {"main": "hang"}))
    wait_until(lambda: "running `builder`" in str(hearth.get("package", "endless").get("status")))
    hearth.kubectl("delete", "package", "endless")
    hearth.create(source("next", name, {"main": "next"}))
    outcome(hearth, "next")
    assert first not in hearth.pods(BUILDERS)
