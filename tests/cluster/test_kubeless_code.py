"""A Kubeless Function's code on its way into pods: downloads, builds, the pool, and a new controller."""

import json

import pytest
from e2e.builds.sources import GREETING_CODE
from harness import node, wait_until
from harness.kubeless import Home, checksum, function, returning
from harness.origin import Origin, wheel
from harness.paths import tarred
from harness.waiting import PATIENCE

WHEEL_NAME, WHEEL = wheel("greeting", "1.0", GREETING_CODE)
# Pods reach no index, so each archive brings its dependency along.
PYTHON = {"main.py": returning("python", "__import__('greeting').TEXT"), WHEEL_NAME: WHEEL}
NODE = {
    "main.js": returning("node", "require('greeting')"),
    "package.json": json.dumps({"dependencies": {"greeting": "file:vendor"}}),
    "vendor/package.json": json.dumps({"name": "greeting", "version": "1.0.0"}),
    "vendor/index.js": "module.exports = 'from a dependency';",
}


@pytest.fixture
def home(hearth, name):
    with Home(hearth, f"{name}-k") as own:
        yield own


def test_code_is_fetched_and_built_once_and_outlives_a_bad_update_and_the_controller(hearth, home):
    archive, place, controller = tarred(NODE, "gz"), hearth.within(home.name), hearth.controller().name
    with Origin(host=node.ADDRESS) as origin:
        remote = {"function": origin.put("/code", archive), "checksum": checksum(archive)}
        home.deploy(
            function("given", "python", PYTHON, deps=f"./{WHEEL_NAME}"),
            function("fetched", "node", "", function_content_type="url+compressedtar+deps", **remote),
        )
    assert {home.call(it).text for it in ("given", "fetched")} == {"from a dependency"}
    built = home.get("Function", "fetched")["status"]
    assert built["buildstatus"] == "succeeded"

    ready = home.outcome(function("given", "python", PYTHON, deps="./absent.whl"))
    assert ready["reason"] == "BuildFailed" and "absent.whl" in ready["message"]
    wait_until(lambda: not any("builder" in it["metadata"]["name"] for it in place.items("deployments")))
    assert home.outcome(function("given", "python", "raise ValueError('bad')"))["reason"] == "LoadFailed"
    assert home.call("given").text == "from a dependency"

    home.put(function("doomed", "python", returning("python", "1")))
    hearth.system.kubectl("scale", "deployment/hearth-controller", "--replicas=0")
    try:
        hearth.system.kubectl("wait", "--for=delete", f"pod/{controller}", f"--timeout={PATIENCE}s")
        home.delete("Function", "doomed")
        assert home.names("Function") == ["fetched", "given"]
    finally:
        hearth.system.kubectl("scale", "deployment/hearth-controller", "--replicas=1")
        hearth.await_installation()
    for pod in place.pods("function"):
        pod.delete(force=True)
    for name in ("given", "fetched"):
        wait_until(lambda name=name: home.call(name).text == "from a dependency")
    assert home.get("Function", "fetched")["status"] == built
