"""hearth's own commands, for images and Knative Services."""

import json
import subprocess

import pytest
from harness import apps, knative, manifests, wait_until, web
from harness.knative import SERVING
from harness.registry import Registry, pull_secret

CLUSTER_LOCAL = {"networking.knative.dev/visibility": "cluster-local"}


def deploy(server, image: str, *flags: str, check: bool = True) -> subprocess.CompletedProcess:
    return server.run("deploy", "--image", image, *flags, check=check)


def greeting(text: str, **config):
    return apps.image(Env=[f"GREETING={text}"], **config)


def stored(server, name: str) -> dict:
    return server.kubernetes().call("GET", f"{SERVING}/services/{name}")


def texts(log: str) -> list[str]:
    return [line.split()[2] for line in log.splitlines() if not line.split()[1].endswith("/hearth")]


def test_an_image_gives_the_name_and_the_port_and_a_moved_tag_is_followed(server, name):
    image = apps.load(server, f"localhost/team/{name}:1", greeting("one", ExposedPorts={"3000/tcp": {}}))
    first = deploy(server, image)
    url = first.stdout.strip()
    assert url == server.gateway.replace("127.0.0.1", f"{name}.default.localhost")
    assert (web.get(url).text, "port 3000" in first.stderr) == ("one", True)
    assert f"Service {name} unchanged" in deploy(server, image).stderr
    apps.load(server, image, greeting("two"))
    assert "port 8080" in deploy(server, image).stderr
    assert web.get(url).text == "two"


def test_deploying_again_replaces_its_own_variables_and_keeps_the_rest(server, server_image, name):
    container = knative.container(env={"OWN": "1"}, ports=[{"containerPort": 4000}])
    server.apply(knative.service(name, container, timeoutSeconds=7))
    url = deploy(server, server_image, f"--name={name}", "--env=GREETING=$(OWN) $$").stdout.strip()
    assert web.get(url).text == "$(OWN) $$"
    assert "no longer set" in deploy(server, server_image, f"--name={name}").stderr
    spec = stored(server, name)["spec"]["template"]["spec"]
    assert (web.get(url).text, spec["timeoutSeconds"]) == ("hello", 7)
    assert container.items() <= spec["containers"][0].items()


def test_a_private_image_is_pulled_with_progress_and_again_once_it_is_pushed_anew(server, name):
    with Registry("ada:secret") as registry:
        image = registry.publish(name, greeting("one", Labels={"test": name}))
        refused = deploy(server, image, check=False)
        assert (refused.returncode, "--pull-secret" in refused.stderr) == (1, True)
        assert name not in server.kubernetes().names(f"{SERVING}/services")
        server.apply(pull_secret(name, registry.address, "ada:secret"))
        pulled = deploy(server, image, f"--pull-secret={name}")
        assert f"pulling {image}" in pulled.stderr
        registry.publish(name, greeting("two"))
        assert web.get(deploy(server, image).stdout.strip()).text == "two"


@pytest.mark.both_backends
def test_a_crash_fails_with_the_logs_tail_while_the_last_revision_serves(server, server_image, name):
    url = deploy(server, server_image, f"--name={name}").stdout.strip()
    failed = deploy(server, server_image, f"--name={name}", "--env=LISTEN=nonsense", check=False)
    assert (failed.returncode, failed.stdout) == (1, "")
    assert f"Service {name} is not ready: Revision {name}-00002" in failed.stderr
    assert "address nonsense: missing port" in failed.stderr
    assert web.get(url).text == "hello"
    assert "an earlier one answers" in server.run("invoke", name).stderr
    description = server.run("describe", name).stdout
    assert ["100%", f"{name}-00001"] in [line.split()[:2] for line in description.splitlines()]
    assert "not ready: ExitCode1" in description


def test_a_port_that_does_not_open_is_named_long_before_the_deadline(server, server_image, name, tmp_path):
    said = tmp_path / "stderr"
    command = server.command("deploy", f"--image={server_image}", f"--name={name}", "--env=LISTEN=:9999")
    with said.open("w") as file, subprocess.Popen(command, env=server.env, stderr=file) as waiting:
        try:
            wait_until(lambda: "nothing listens on port 8080" in said.read_text())
            assert "is not ready" in server.run("invoke", name, check=False).stderr
            server.run("delete", name)
            assert waiting.wait() == 1
        finally:
            waiting.kill()


@pytest.mark.parametrize(
    ("flags", "status", "expected"),
    [
        (["--route=/a"], 2, "a Service has a host of its own"),
        (["--entrypoint=a.b"], 2, "set `command` in a manifest"),
        (["source.py"], 2, "cannot be used with"),
        (["--port=8012"], 1, "choose a port with --port"),
        (["--env=PORT=1"], 1, 'variable "PORT"'),
        (["--name=1st"], 1, "choose another --name"),
        ([], 1, "hearth image import"),
    ],
)
def test_a_deployment_that_cannot_work_is_refused_in_terms_of_its_flags(server, flags, status, expected):
    refused = deploy(server, "dev.local/absent", *flags, check=False)
    assert (refused.returncode, expected in refused.stderr) == (status, True), refused.stderr
    assert "absent" not in server.kubernetes().names(f"{SERVING}/services")


def test_apply_prints_every_url_and_delete_takes_the_mappings_along(server, server_image, name):
    service = knative.service(name, traffic=[{"latestRevision": True, "percent": 100, "tag": "new"}])
    reference = {"apiVersion": service["apiVersion"], "kind": "Service", "name": name}
    mapping = manifests.knative("DomainMapping", f"{name}.localhost", {"ref": reference}, "v1beta1")
    urls = server.apply(mapping, service).stdout.split()
    hosts = [f"{name}.default", f"new-{name}.default", name]
    assert urls == [server.gateway.replace("127.0.0.1", f"{host}.localhost") for host in hosts]
    assert [web.get(url).text for url in urls] == ["hello"] * 3
    expected = {"kind": "Service", "image": server_image, "ready": True, "urls": urls, "requests": 3}
    assert expected.items() <= server.function(name).items()
    row = [name, "default", "container", "yes"]
    assert row in [line.split()[:4] for line in server.run("list").stdout.splitlines()]
    assert f"DomainMapping {name}.localhost deleted" in server.run("delete", name).stderr
    wait_until(lambda: [web.request(url).status for url in urls] == [404] * 3)


def test_apply_succeeds_when_it_brings_what_a_failed_service_lacked(server, server_image, name):
    service = knative.service(name, knative.container(envFrom=[{"secretRef": {"name": name}}]))
    assert f"Secret default/{name} does not exist" in server.apply(service, check=False).stderr
    assert web.get(server.apply(service, manifests.secret(name, GREETING="hi")).stdout.strip()).text == "hi"


def test_a_rollout_is_waited_for_only_until_it_begins(server, server_image, name):
    metadata = {"name": name, "annotations": {"serving.knative.dev/rollout-duration": "3600s"}}
    server.apply({**knative.service(name), "metadata": metadata})
    assert "gradual rollout" in deploy(server, server_image, f"--name={name}").stderr


def test_a_revision_that_the_traffic_passes_by_is_pointed_out(server, server_image, name):
    server.apply(knative.service(name, traffic=[{"revisionName": f"{name}-00001", "percent": 100}]))
    assert f"Revision {name}-00002 gets no requests" in deploy(server, server_image, f"--name={name}").stderr


def test_a_cluster_local_service_is_invoked_at_any_path(server, server_image, name):
    applied = server.apply({**knative.service(name), "metadata": {"name": name, "labels": CLUSTER_LOCAL}})
    assert applied.stdout == f"http://{name}.default.svc.cluster.local\n"
    assert f"hearth invoke {name}" in applied.stderr
    seen = json.loads(server.run("invoke", name, "--path=request/a?b", "--data={}").stdout)
    assert (seen["method"], seen["uri"]) == ("POST", "/request/a?b")
    assert server.run("invoke", name, "--path=/hearth/v1/targets").stdout == "hello"


def test_a_log_spans_revisions_and_is_followed_until_the_service_goes(server, server_image, name, tmp_path):
    def roll_out_and_say(text: str) -> None:
        deploy(server, server_image, f"--name={name}", f"--env=ANNOUNCE={text}")
        wait_until(lambda: text in texts(server.logs(name)))

    roll_out_and_say("one")
    roll_out_and_say("two")
    output, command = tmp_path / "followed", server.command("logs", "-f", name)
    with output.open("w") as file, subprocess.Popen(command, env=server.env, stdout=file) as follower:
        try:
            roll_out_and_say("three")
            wait_until(lambda: "three" in output.read_text())
            assert len(server.run("logs", name, "--tail=2").stdout.splitlines()) == 2
            server.run("delete", name)
            wait_until(lambda: follower.poll() == 0)
        finally:
            follower.kill()
    assert texts(output.read_text()) == ["one", "two", "three"]
    assert f" {name}-00003/" in output.read_text()


def test_a_name_that_is_both_must_say_which(server, server_image, name):
    server.serve(name, "python", "def main():\n    return 'function'\n")
    assert f"Function {name} exists too" in deploy(server, server_image, f"--name={name}").stderr
    for command in ["invoke", "logs", "describe", "delete"]:
        refused = server.run(command, name, check=False)
        assert (refused.returncode, f"function/{name} or as service/{name}" in refused.stderr) == (1, True)
    assert [server.run("invoke", f"{kind}/{name}").stdout for kind in ["function", "ksvc"]] == [
        "function",
        "hello",
    ]
    server.run("delete", f"service/{name}")
    assert server.run("invoke", name).stdout == "function"
