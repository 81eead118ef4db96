"""`invoke`, `logs`, `list`, `describe` and `delete`."""

import hashlib
import json
import re
import subprocess

import pytest
from harness import manifests, wait_until, web
from harness.kubernetes import FISSION
from harness.origin import Origin


@pytest.mark.both_backends
def test_invoke_needs_no_route_and_passes_on_its_flags(probe):
    probe.server.apply(*(it for it in probe.objects() if it["kind"] != "HTTPTrigger"))

    def invoke(*flags):
        return json.loads(probe.server.run("invoke", probe.name, *flags).stdout)

    plain = invoke()
    assert (plain["method"], plain["url"]) == ("GET", "/")
    posted = invoke("--data", '{"a": 1}')
    assert (posted["method"], posted["headers"]["content-type"]) == ("POST", "application/json")
    custom = invoke("-X", "PUT", "-H", "X-Mine: yes", "--path", "/a?b=c")
    assert (custom["method"], custom["url"], custom["headers"]["x-mine"]) == ("PUT", "/a?b=c", "yes")
    digested = invoke("--path", "/digest", "-H", "Content-Type: image/png", "--data", "body")
    assert digested["sha256"] == hashlib.sha256(b"body").hexdigest()


@pytest.mark.both_backends
def test_invoke_exits_1_on_an_error_and_shows_its_cause(probe):
    probe.apply()
    own = probe.server.run("invoke", probe.name, "--path", "/status?code=418", check=False)
    assert (own.returncode, own.stdout) == (1, "my own words")
    assert "418" in own.stderr
    thrown = probe.server.run("invoke", probe.name, "--path", "/throw", check=False)
    assert (thrown.returncode, thrown.stdout) == (1, "")
    assert "a private particular" in thrown.stderr


@pytest.mark.both_backends
def test_a_printed_line_is_in_the_log_and_stays_after_scale_to_zero(probe):
    probe.apply(idletimeout=1)
    for text in "one", "two é":
        probe.get("/say", text=text)
    wait_until(lambda: "two é" in probe.logs())
    probe.wait_for(instances=0)
    assert re.findall(r"^\d{4}-\S+ \S+ (one|two é)$", probe.logs(), re.MULTILINE) == ["one", "two é"]
    last = probe.server.run("logs", probe.name, "--tail", "1").stdout
    assert last.splitlines() == probe.logs().splitlines()[-1:]


def test_output_with_no_final_newline_shows_while_its_instance_lives(server, name):
    web.get(server.serve(name, "python", "def main(): return str(print('so far', end='', flush=True))"))
    wait_until(lambda: "so far" in server.logs(name))
    assert server.function(name)["instances"] == 1


def test_following_a_log_shows_old_lines_and_new_ones_across_an_update(probe, tmp_path):
    probe.apply().get("/say", text="before")
    output, command = tmp_path / "followed", probe.server.command("logs", "-f", probe.name)
    with output.open("w") as file, subprocess.Popen(command, env=probe.server.env, stdout=file) as follower:
        try:
            wait_until(lambda: "before" in output.read_text())
            probe.apply(version="second").get("/say", text="after")
            wait_until(lambda: "after" in output.read_text())
            assert output.read_text().count("before") == 1
        finally:
            follower.kill()


@pytest.mark.both_backends
def test_list_shows_each_function_with_its_live_counts(probe, gate):
    probe.apply(concurrency=1).get()
    requests = [probe.hold(gate), probe.hold(gate)]
    probe.wait_for(instances=1, inFlight=1, waiting=1)
    # A cluster's has a node's address.
    url = probe.server.function(probe.name)["url"]
    row = [probe.name, "default", probe.language, "yes", "1", url]
    assert row in [line.split() for line in probe.server.run("list").stdout.splitlines()]
    for _ in requests:
        gate.arrival().release()
    probe.wait_for(ready=True, inFlight=0, waiting=0, requests=3)
    assert web.get(url).json()["instance"] == probe.get()["instance"]


def test_list_keeps_to_its_namespace_unless_asked_for_all(server, name):
    def listed(*flags):
        return [entry["name"] for entry in json.loads(server.run("list", "-o", "json", *flags).stdout)]

    server.apply(*manifests.routed_function(name, "python", "def main(): return ''"), namespace=name)
    assert listed("-n", name) == [name]
    assert name not in listed()
    assert name in listed("-A")


def test_describe_shows_settings_and_the_last_failure_but_no_value(probe):
    secret, env = manifests.secret(probe.name, key="s3cret"), manifests.variables(SHOWN_NAME="hidden-value")
    probe.apply(secret, secrets=[{"name": probe.name}], env=env, functionTimeout=17).request("/throw")
    text = probe.server.run("describe", probe.name).stdout
    assert re.search(r"functionTimeout +17 s", text)
    assert all(words in text for words in (probe.url, "SHOWN_NAME", "a private particular")), text
    assert "s3cret" not in text
    assert "hidden-value" not in text


@pytest.mark.both_backends
def test_delete_removes_the_function_with_its_route_and_package(probe, tmp_path):
    probe.deploy(tmp_path).get()
    probe.server.run("delete", probe.name)
    wait_until(lambda: probe.request().reason == "route_not_found")
    api = probe.server.kubernetes()
    for kind in "functions", "httptriggers", "packages":
        assert [it for it in api.names(f"{FISSION}/{kind}") if it.startswith(probe.name)] == []


@pytest.mark.parametrize("command", ["invoke", "logs", "describe", "delete"])
def test_an_unknown_function_exits_1_and_is_named(server, name, command):
    result = server.run(command, name, check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert name in result.stderr


@pytest.mark.parametrize("words", ["frobnicate", "deploy", "list -o xml", "logs a --tail many"])
def test_a_mistake_in_the_flags_exits_2(server, words):
    result = server.run(*words.split(), check=False)
    assert (result.returncode, result.stdout) == (2, "")
    assert "--help" in result.stderr


def test_a_cluster_without_hearth_and_a_damaged_kubeconfig_are_named(server, tmp_path):
    kubeconfig = tmp_path / "bare"
    with Origin() as cluster:
        cluster.put("/api/v1/configmaps", b'{"items": []}')
        contexts = [{"name": "a", "context": {"cluster": "a"}}]
        clusters = [{"name": "a", "cluster": {"server": cluster.url}}]
        kubeconfig.write_text(
            json.dumps({"current-context": "a", "contexts": contexts, "clusters": clusters})
        )
        absent = server.run("list", "--kubeconfig", kubeconfig, check=False)
    assert absent.returncode == 1
    assert "hearth is not installed" in absent.stderr and "hearth install" in absent.stderr

    damaged = tmp_path / "kubeconfig"
    damaged.write_text("users: [{name: a, user: {token: hunter2, : [}")
    refused = server.run("list", "--kubeconfig", damaged, check=False)
    assert "is not a valid kubeconfig" in refused.stderr and "hunter2" not in refused.stderr


def test_env_runs_a_command_with_its_variables_and_passes_on_its_status(server):
    result = server.run("env", "--", "sh", "-c", 'echo "$FISSION_ROUTER_URL"; exit 3', check=False)
    assert (result.returncode, result.stdout) == (3, f"{server.internal}\n")
