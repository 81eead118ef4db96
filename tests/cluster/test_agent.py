"""The sidecar in each pod: what it guards, how it drains, and what it loads and collects."""

import contextlib
import http.client
import json
import socket
import ssl
import struct
import subprocess

import pytest
from harness import apps, knative, manifests, wait_until, web
from harness.load import Load
from harness.pods import Pod
from harness.waiting import PATIENCE

AGENT = "hearth-agent"
DATA_PORT, CONTROL_PORT, KUBELET_PORT = 8012, 8013, 8022
ALWAYS_ON = knative.scaling(min_scale=1)
# Says all that a function can find out about its own pod.
LOOK_AROUND = """
import glob, os, urllib.request

def read(path):
    try:
        with open(path, errors="replace") as file:
            return file.read()
    except OSError:
        return ""

def main():
    places = ["/proc/[0-9]*/environ", "/proc/[0-9]*/cmdline", "/secrets/**", "/configs/**", "/etc/podinfo/*"]
    places += ["/var/run/secrets/**", "/var/lib/hearth/**"]
    files = {path: read(path) for place in places for path in glob.glob(place, recursive=True)}
    return repr([files, dict(os.environ)])
"""


def of_function(name: str) -> str:
    return f"functionName={name}"


def serve_image_environment(hearth, name: str, version: int = 3) -> str:
    hearth.create(
        manifests.image_environment(name, apps.ENVIRONMENT_IMAGE, version=version, poolsize=1),
        manifests.package(name, name, "the code"),
        manifests.function(name, name),
        manifests.trigger(name),
    )
    await_ready(hearth, "function", name)
    url = f"{hearth.gateway}/{name}"
    wait_until(lambda: web.request(url).status != 404)
    return url


def serve_container(hearth, *containers: dict, **spec) -> tuple[str, Pod]:
    hearth.create(knative.service("it", *containers, annotations=ALWAYS_ON, **spec))
    await_ready(hearth, "ksvc", "it")
    [pod] = hearth.await_pods("serving.knative.dev/service=it", 1)
    return hearth.url("it"), pod


def await_ready(hearth, kind: str, name: str) -> None:
    wait_until(lambda: hearth.condition(kind, name).get("status") == "True")


def metric(pod: Pod, name: str) -> float:
    lines = web.get(f"http://{pod.ip}:{KUBELET_PORT}/metrics").text.splitlines()
    return sum(float(line.split()[-1]) for line in lines if line.startswith(f"hearth_agent_{name}"))


def test_a_call_without_credentials_is_refused_on_both_ports(hearth, name):
    serve_image_environment(hearth, name)
    [spare] = hearth.await_pods("managed=true", 1)
    [claimed] = hearth.await_pods(of_function(name), 1)

    assert web.request(f"http://{claimed.ip}:{DATA_PORT}/").status == 421
    assert metric(claimed, "requests_total") == 1
    with pytest.raises((OSError, http.client.HTTPException)):
        web.request(f"http://{spare.ip}:{CONTROL_PORT}/")

    anonymous = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    anonymous.check_hostname, anonymous.verify_mode = False, ssl.CERT_NONE
    target = {"resource": "functions.fission.io", "namespace": hearth.namespace, "name": name}
    claim = json.dumps({"target": target, "version": "0" * 64, "grant": "none"}).encode()
    with anonymous.wrap_socket(socket.create_connection((spare.ip, CONTROL_PORT), PATIENCE)) as line:
        with contextlib.suppress(OSError):
            line.sendall(struct.pack(">I", len(claim)) + claim)
        with pytest.raises((ssl.SSLError, ConnectionResetError)):
            line.recv(1)
    assert hearth.pods("managed=true") == [spare]


def test_a_function_finds_its_own_secret_and_neither_another_s_nor_the_agent_s(hearth, name):
    hearth.create(manifests.environment(name, "python"), manifests.package(name, name, LOOK_AROUND))
    for own in ["one", "two"]:
        hearth.create(
            manifests.secret(own, password=f"secret of {own}"),
            manifests.function(own, name, name, secrets=[{"name": own, "namespace": hearth.namespace}]),
            manifests.trigger(f"{name}-{own}", own),
        )
        await_ready(hearth, "function", own)
        url = f"{hearth.gateway}/{name}-{own}"
        wait_until(lambda url=url: web.request(url).status != 404)
        found = web.get(url).text
        assert f"secret of {own}" in found
    assert "secret of one" not in found

    [pod] = hearth.await_pods(of_function("two"), 1)
    [agent] = (it for it in pod.manifest["spec"]["containers"] if it["name"] == AGENT)
    [source] = (it["valueFrom"]["secretKeyRef"] for it in agent["env"] if it["name"] == "HEARTH_TICKET")
    template = f"--template={{{{.data.{source['key']} | base64decode}}}}"
    ticket = hearth.kubectl("get", "secret", source["name"], template).stdout
    assert len(ticket) == 64
    assert ticket not in found + web.get(f"http://{pod.ip}:{KUBELET_PORT}/metrics").text
    assert "serviceaccount" not in found


def test_an_evicted_container_finishes_its_requests_and_loses_none(hearth, gate):
    url, pod = serve_container(hearth)
    with Load(url) as load, web.Connection(url) as held:
        held.send(f"/wait?{gate.query}", "POST")
        arrival = gate.arrival()
        pod.evict()
        [successor] = hearth.await_pods("serving.knative.dev/service=it", 1)
        wait_until(lambda: metric(successor, "requests_total") > 0)
        assert metric(pod, "requests_in_flight") == 1
        arrival.release()
        assert held.reply().status == 200
        wait_until(lambda: not pod.exists())
        load.await_more()


def test_a_log_has_both_sides_of_a_liveness_restart_and_follows_a_sidecar_s_probe(hearth, tmp_path):
    def probe(port: int) -> dict:
        health = {"path": "/box/health", "port": port}
        return {"httpGet": health, "periodSeconds": 1, "failureThreshold": 1, "timeoutSeconds": 30}

    # The kubelet's first liveness probe could otherwise come before the server listens.
    probes = {"startupProbe": probe(8080) | {"failureThreshold": 60}, "livenessProbe": probe(8080)}
    main = knative.container(args=["box", "say=born"], ports=[{"containerPort": 8080}], **probes)
    sidecar = knative.container(name="sidecar", env={"LISTEN": ":9000"}, readinessProbe=probe(9000))
    url, pod = serve_container(hearth, main, sidecar)
    web.get(f"{url}/box/sicken?value=yes")
    wait_until(lambda: [(it, it.restarts) for it in hearth.pods()] == [(pod, 1)])
    assert web.get(url).text == "hello"

    output, command = tmp_path / "followed", hearth.command("logs", "-f", "it")
    with output.open("w") as file, subprocess.Popen(command, env=hearth.env, stdout=file) as follower:
        try:
            wait_until(lambda: output.read_text().count("born") > 1)
            web.get(f"{url}/box/step?path=say=later")
            web.get(f"http://{pod.ip}:9000/box/sicken?value=yes")
            for line in ["later", "the container sidecar failed its readiness probe"]:
                wait_until(lambda line=line: line in output.read_text())
        finally:
            follower.kill()
    assert output.read_text().count("born") == 2
    assert web.request(f"http://{pod.ip}:{KUBELET_PORT}/ready").status == 503


def test_an_evicted_function_loses_no_request(hearth, name):
    url = hearth.serve(name, "python", "def main():\n    return 'hello'\n")
    with Load(url) as load:
        pods = wait_until(lambda: hearth.pods(of_function(name)))
        for pod in pods:
            pod.evict()
        wait_until(lambda: not any(pod.exists() for pod in pods))
        load.await_more()


@pytest.mark.parametrize(("version", "path"), [(1, "/specialize"), (3, "/v2/specialize")])
def test_an_image_s_own_server_is_specialized_and_never_serves_without_that(hearth, name, version, path):
    url = serve_image_environment(hearth, name, version)
    first = web.get(url).json()
    assert (first["path"], first["code"]) == (path, "the code")

    [pod] = hearth.await_pods(of_function(name), 1)
    [main] = (it for it in pod.containers if it != AGENT)
    pod.kill(main)
    wait_until(lambda: all(it != pod or it.restarts for it in hearth.pods(of_function(name))))
    second = web.get(url).json()
    assert second["code"] == "the code"
    assert second["instance"] != first["instance"]


def test_a_pool_s_server_on_the_wrong_port_is_named_in_the_function_s_status(hearth, name):
    container = {"name": name, "env": manifests.variables(LISTEN=":3000")}
    runtime = {"image": apps.ENVIRONMENT_IMAGE, "container": container}
    hearth.create(
        manifests.image_environment(name, apps.ENVIRONMENT_IMAGE, poolsize=1, runtime=runtime),
        manifests.package(name, name, "the code"),
        manifests.function(name, name),
    )
    words = "nothing listens on port 8888. It listens on port 3000"
    wait_until(lambda: words in hearth.condition("function", name).get("message", ""))


@pytest.mark.disruptive
def test_the_request_log_and_var_log_are_printed_and_reach_the_controller(hearth, request):
    settings = {
        "logging.enable-request-log": "true",
        "logging.request-log-template": "served {{.Request.URL.Path}} {{.Response.Code}} {{.Revision.PodIP}}",
        "logging.enable-var-log-collection": "true",
    }
    request.addfinalizer(lambda: knative.configure(hearth, "observability", {}))
    knative.configure(hearth, "observability", settings)
    url, pod = serve_container(hearth)
    web.get(f"{url}/box/write?path=/var/log/app.log&value=from+a+file%0A")
    for line in [f"served /box/write 200 {pod.ip}", "from a file"]:
        wait_until(lambda line=line: line in pod.log(AGENT))
        wait_until(lambda line=line: line in hearth.logs("it"))
