"""`hearth secret` and `hearth deploy --secret`."""

import base64
import json
import os
import pty
import subprocess
import termios

import pytest
from e2e.observability.released import Released
from harness import wait_until
from harness.knative import SERVING
from harness.kubernetes import CORE


@pytest.fixture
def app(server, name, tmp_path) -> Released:
    return Released(server, name, tmp_path)


def put(server, name: str, value: str, check: bool = True) -> subprocess.CompletedProcess:
    return server.run("secret", "set", name, stdin=value, check=check)


def stored(server, name: str) -> dict[str, str]:
    data = server.kubernetes().call("GET", f"{CORE}/secrets/{name}").get("data", {})
    return {key: base64.b64decode(value).decode() for key, value in data.items()}


def test_a_function_has_a_new_value_when_set_returns_and_keeps_its_earlier_versions(app):
    server, name = app.server, app.name
    flags = "--secret", name, "--secret", f"TOKEN={name}"
    reply = f"os.environ['TOKEN'] + ' ' + open('/secrets/default/{name}/value').read()"
    assert f"hearth secret set {name}" in app.deploy(reply, *flags, check=False).stderr
    app.deploy("'without'")
    put(server, name, "hunter0\n")
    app.deploy(reply, *flags)
    for number in range(1, 6):
        said = put(server, name, f"hunter{number}").stderr
        assert (app.answers(), "hunter" in said) == ({f"hunter{number} hunter{number}"}, False)
    assert app.changes()["7"] == "a Secret or ConfigMap"

    listed = server.run("secret", "list", "-o", "json").stdout
    [entry] = [it for it in json.loads(listed) if it["name"] == name]
    assert (entry["keys"], entry["usedBy"]) == (["value"], [f"Function {name}"])
    assert "hunter" not in listed + server.run("secret", "list").stdout
    assert f"used by Function {name}" in server.run("secret", "delete", name, check=False).stderr

    app.run("rollback")
    assert app.answers() == {"without"}
    server.run("secret", "delete", name)
    assert f"needs Secret {name}" in app.refusal("rollback", "--to", "7")


def test_a_value_that_a_function_cannot_load_with_is_reported(app):
    server, name = app.server, app.name
    put(server, f"{name}/PORT", "1")
    put(server, f"{name}/spare", "x")
    app.file.write_text("import os\n\nPORT = int(os.environ['N'])\n\n\ndef main():\n    return str(PORT)\n")
    assert "has the keys PORT, spare" in app.deploy_as(app.file, "--secret", f"N={name}", check=False).stderr
    app.deploy_as(app.file, "--secret", f"N={name}/PORT")
    failed = put(server, f"{name}/PORT", "many", check=False)
    assert (failed.returncode, "ValueError" in failed.stderr, app.answers()) == (1, True, {"1"})
    assert "many" not in failed.stderr
    assert "name one" in put(server, name, "2", check=False).stderr
    server.run("secret", "delete", f"{name}/spare")
    put(server, name, "2")
    assert (app.answers(), stored(server, name)) == ({"2"}, {"PORT": "2"})
    assert server.run("secret", "delete", f"{name}/PORT", check=False).returncode == 1
    assert "still used" in server.run("secret", "delete", name, "--force").stderr


def test_a_value_is_kept_exactly_and_never_taken_from_the_command_line(server, name):
    put(server, f"{name}/key.pem", "one\ntwo\n")
    assert "empty" in put(server, f"{name}/key.pem", "\n", check=False).stderr
    assert "1 MiB" in put(server, f"{name}/key.pem", "x" * ((1 << 20) + 1), check=False).stderr
    for arguments in [name, "hunter2"], [f"{name}=hunter2"], ["Hunter2!"]:
        refused = server.run("secret", "set", *arguments, check=False)
        assert (refused.returncode, "unter2" in refused.stderr) == (2, False)
    assert stored(server, name) == {"key.pem": "one\ntwo\n"}


def test_the_prompt_does_not_show_what_is_typed(server, name):
    keyboard, terminal = pty.openpty()
    command = server.command("secret", "set", name)
    process = subprocess.Popen(command, env=server.env, stdin=terminal, stderr=terminal)
    try:
        wait_until(lambda: not termios.tcgetattr(terminal)[3] & termios.ECHO)
        os.write(keyboard, b"hunter2\n")
        assert wait_until(lambda: process.poll() is not None) and process.returncode == 0
        shown = os.read(keyboard, 1 << 16)
    finally:
        process.kill()
        os.close(keyboard)
        os.close(terminal)
    assert (b"not shown" in shown, b"hunter2" in shown) == (True, False)
    assert stored(server, name) == {"value": "hunter2"}


def test_an_image_gets_a_secret_until_a_deploy_leaves_it_out(app, server_image):
    server, name = app.server, app.name

    def pod() -> dict:
        return server.kubernetes().call("GET", f"{SERVING}/services/{name}")["spec"]["template"]["spec"]

    put(server, name, "one")
    app.deploy_as("--image", server_image, "--secret", name, "--secret", f"GREETING={name}")
    assert app.answers() == {"one"}
    assert [it["mountPath"] for it in pod()["containers"][0]["volumeMounts"]] == [f"/secrets/default/{name}"]
    assert f"Service {name} reads it" in put(server, name, "two").stderr
    wait_until(lambda: app.answers() == {"two"})
    assert "no longer mounted" in app.deploy_as("--image", server_image).stderr
    assert (app.answers(), "volumes" in pod()) == ({"hello"}, False)
    app.run("delete")
