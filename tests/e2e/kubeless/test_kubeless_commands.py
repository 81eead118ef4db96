"""hearth's commands, given Kubeless's objects."""

import json
import re

import pytest
from harness import apps, kubeless, manifests, wait_until, web
from harness.kubeless import Home
from harness.origin import Origin

HELLO = kubeless.returning("python", "'hello'")
ECHO = """
    def handle(event, context):
        print("called with", event["data"])
        del event["extensions"]
        return event | {"data": repr(event["data"])}
"""
RUNTIME = {"phase": "runtime", "image": apps.SERVER_IMAGE, "env": {"PORT": "8080"}}
SNAKE = {"ID": "snake", "fileNameSuffix": ".py", "versions": [{"version": "1", "images": [RUNTIME]}]}
CONFIG = {
    "apiVersion": "v1",
    "kind": "ConfigMap",
    "metadata": {"name": "kubeless-config", "namespace": "kubeless"},
    "data": {"runtime-images": json.dumps([SNAKE])},
}


def run(home: Home, command: str, *args: str, check: bool = True):
    return home.server.run(command, "-n", home.name, *args, check=check)


def apply(home: Home, *objects: dict, check: bool = True):
    return home.server.apply(*objects, namespace=home.name, check=check)


@pytest.mark.both_backends
def test_a_function_is_applied_listed_described_invoked_and_deleted(home, name):
    triggers = [kubeless.http_trigger("f", path=name), kubeless.cron_trigger("f", schedule="@yearly")]
    [url] = apply(home, *triggers, kubeless.function("f", "python", ECHO, timeout="7")).stdout.split()
    assert url.endswith(f"/{name}")
    home.put(kubeless.topic_trigger("KafkaTrigger", "f"))
    assert web.get(f"{home.server.gateway}/{name}").status == 200

    listed = home.server.function("f", home.name)
    assert [listed[it] for it in ("dialect", "language", "ready", "url")] == ["kubeless", "python", True, url]
    described = " ".join(run(home, "describe", "f").stdout.split())
    for fact in ("Kubeless Function", "handler main.handle", "timeout 7 s", url, "@yearly", "news"):
        assert fact in described

    event = json.loads(run(home, "invoke", "f", "--data", '{"a": 1}').stdout)
    assert (event["data"], event["event-type"]) == ("{'a': 1}", "application/json")
    assert (event["event-namespace"], len(event["event-id"])) == ("cli.kubeless.io", 15)
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", event["event-time"])
    event = json.loads(run(home, "invoke", "f", "--data", "[1]", "-H", "event-id: mine").stdout)
    assert (event["event-type"], event["event-id"]) == ("application/x-www-form-urlencoded", "mine")
    wait_until(lambda: "called with {'a': 1}" in home.server.logs("f", home.name))
    assert "has no build" in run(home, "logs", "--build", "-f", "f", check=False).stderr

    run(home, "delete", "f")
    assert [home.names(it) for it in ("Function", "HTTPTrigger", "CronJobTrigger", "KafkaTrigger")] == [
        []
    ] * 4


def test_a_name_that_fission_has_too_is_told_apart(home):
    fissions = manifests.routed_function("twin", "python", "def main():\n    return 'fission'\n")
    apply(
        home,
        *(it for it in fissions if it["kind"] != "HTTPTrigger"),
        kubeless.function("twin", "python", HELLO),
    )
    for command in ("invoke", "describe", "logs", "delete"):
        assert "fission/twin or as kubeless/twin" in run(home, command, "twin", check=False).stderr
    assert [line.split()[0] for line in run(home, "list").stdout.splitlines()[1:]] == [
        "fission/twin",
        "kubeless/twin",
    ]
    assert [run(home, "invoke", f"{it}/twin").stdout for it in ("fission", "kubeless")] == [
        "fission",
        "hello",
    ]
    assert "list them all with -A" in home.server.run("list", "-n", f"{home.name}-empty").stderr
    run(home, "delete", "fission/twin")
    assert run(home, "invoke", "twin").stdout == "hello"


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ({"function": "import absent_module"}, "absent_module"),
        ({"handler": "main.other"}, "other"),
        ({"runtime": "cobol1"}, "python3.8"),
        ({"runtime": "nodejs14", "deps": "{,}"}, "package.json, and is not valid JSON"),
        (
            {"deployment": kubeless.deployment(envFrom=[{"secretRef": {"name": "absent-keys"}}])},
            "absent-keys",
        ),
    ],
)
def test_apply_ends_with_the_cause_and_not_with_a_timeout(home, name, spec, cause):
    broken = kubeless.function("f", "python", HELLO, **spec)
    failed = apply(home, broken, kubeless.http_trigger("f", path=name), check=False)
    assert (failed.returncode, failed.stdout) == (1, "")
    assert cause in failed.stderr
    assert "still not ready" not in failed.stderr
    assert run(home, "invoke", "f", check=False).returncode == 1


def test_a_trigger_without_a_working_function_fails_and_a_secret_that_mends_one_is_waited_for(home, name):
    trigger = kubeless.http_trigger("f", path=name)
    assert "is not ready" in apply(home, trigger, check=False).stderr
    needy = kubeless.deployment(envFrom=[{"secretRef": {"name": "keys"}}])
    home.outcome(
        kubeless.function("f", "python", kubeless.returning("python", "os.environ['KEY']"), deployment=needy)
    )
    assert "keys" in apply(home, trigger, check=False).stderr
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "keys"}, "stringData": {"KEY": "k"}}
    assert web.get(apply(home, secret).stdout.strip()).text == "k"


def test_a_failed_build_shows_its_log_and_the_next_apply_tries_again(make_server, home):
    function = kubeless.function("f", "python", HELLO, deps="latecomer==1.0")
    # The workers' own libraries come from the real index.
    home.deploy(kubeless.function("f", "python", HELLO))
    with Origin() as index:
        server = make_server(env=index.settings())
        failed = server.apply(function, check=False)
        assert "latecomer" in failed.stderr
        assert "hearth logs --build f" in failed.stderr
        assert "latecomer" in server.run("logs", "--build", "-f", "f").stdout
        index.publish_wheel("latecomer", "1.0", "")
        server.apply(function)


def test_a_runtime_counts_if_the_server_s_catalogue_or_the_input_s_has_it(private_home):
    def check(*objects: dict) -> int:
        return private_home.server.run("check", "-", stdin=json.dumps(objects), check=False).returncode

    first, second = (kubeless.function(it, "snake1", HELLO) for it in ("first", "second"))
    assert (check(first), check(first, CONFIG)) == (1, 0)
    apps.load(private_home.server)
    apply(private_home, first, CONFIG)
    apply(private_home, second)
    assert run(private_home, "invoke", "second").stdout == "hello"


def test_check_forgives_what_kubeless_s_own_tools_wrote(server):
    dump = kubeless.function("f", "python", HELLO, type="HTTP") | {"status": {}}
    dump["metadata"] |= {
        "creationTimestamp": None,
        "label": {"a": "b"},
        "finalizers": ["kubeless.io/function"],
    }
    dump["spec"]["horizontalPodAutoscaler"] = {"spec": {"maxReplicas": 0, "scaleTargetRef": {"name": ""}}}
    dump["spec"]["deployment"] = {
        "spec": {"selector": None, "template": {"spec": {"containers": [{"name": ""}]}}}
    }
    report = json.loads(server.run("check", "-", "-o", "json", stdin=json.dumps(dump)).stdout)
    assert "metadata.label" in [it["field"] for it in report["findings"]]
    assert report["differences"] == []


def test_check_finds_routes_that_conflict(server):
    triggers = [kubeless.http_trigger(it, path="same") for it in ("first", "second")]
    report = json.loads(
        server.run("check", "-", "-o", "json", stdin=json.dumps(triggers), check=False).stdout
    )
    errors = [(it["object"], it["field"]) for it in report["findings"] if it["severity"] == "error"]
    assert errors == [("HTTPTrigger second", "spec.path")]
