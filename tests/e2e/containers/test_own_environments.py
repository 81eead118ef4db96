"""Fission environments that run an image of their own, and their builders."""

import base64
import json

import pytest
from harness import Server, apps, images, manifests, wait_until, web
from harness.kubernetes import CORE, FISSION
from harness.paths import zipped

RUNTIME = "dev.local/environment:1"
BUILDER = "dev.local/builder:1"


@pytest.fixture(scope="module", autouse=True)
def imported(server):
    apps.load(server, RUNTIME, apps.image("environment"))
    apps.load(server, BUILDER, apps.image("builder", Entrypoint=["/not-run"]))


def objects(name: str, code, environment: dict | None = None, **function) -> list[dict]:
    return [
        manifests.image_environment(name, RUNTIME, **(environment or {})),
        manifests.package(name, name, code),
        manifests.function(name, name, **function),
        manifests.trigger(name),
    ]


def from_source(name: str, text: str, builder: dict | None = None, **package) -> list[dict]:
    builder = {"image": BUILDER, "command": "builder"} | (builder or {})
    made = objects(name, "", {"builder": builder}, entrypoint="main")
    source = {"literal": base64.b64encode(zipped({"main": text})).decode()}
    made[1]["spec"] = {"environment": {"name": name}, "source": source} | package
    return made


def serve(server: Server, *made: dict) -> str:
    return server.apply(*made).stdout.strip()


def refusal(server: Server, *made: dict) -> str:
    result = server.apply(*made, check=False)
    assert result.returncode == 1, result.stderr
    return result.stderr


def claim(name: str) -> dict:
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}}
    return {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name}, "spec": spec}


def noting(text: str, volume: str) -> dict:
    """An init container that adds a line to the file `notes` of a volume."""
    mounts = [{"name": volume, "mountPath": "/data"}]
    return {"name": "init", "image": RUNTIME, "args": ["note", "/data/notes", text], "volumeMounts": mounts}


@pytest.mark.both_backends
def test_version_1_gets_one_file_and_an_empty_request(server, name):
    told = web.get(serve(server, *objects(name, "the code", {"version": 1}))).json()
    del told["instance"]
    assert told == {"path": "/specialize", "contentType": "text/plain", "request": "", "code": "the code"}


@pytest.mark.both_backends
def test_later_versions_get_a_folder_a_description_and_their_files(server, name):
    mounts, variables = [{"name": name}], manifests.variables(OWN="value")
    made = objects(
        name, {"a/b": "the code"}, entrypoint="a/b", secrets=mounts, configmaps=mounts, env=variables
    )
    url = serve(server, manifests.secret(name, key="hidden"), manifests.config_map(name, key="shown"), *made)
    told = web.get(url).json()
    assert (told["path"], told["contentType"], told["code"]) == (
        "/v2/specialize",
        "application/json",
        "the code",
    )
    metadata = server.kubernetes().call("GET", f"{FISSION}/functions/{name}")["metadata"]
    assert json.loads(told["request"]) == {
        "filepath": "/userfunc/deployarchive",
        "functionName": "a/b",
        "url": "",
        "FunctionMetadata": {key: metadata[key] for key in ("name", "namespace", "uid", "creationTimestamp")},
        "envVersion": 3,
    }
    # On a cluster, the pod of the trial load may still be there.
    pod = web.get(f"{url}/file?path=/etc/podinfo/name").text
    wait_until(lambda: pod in server.kubernetes().names(f"{CORE}/pods?labelSelector=functionName%3D{name}"))
    for path, content in {
        f"/secrets/default/{name}/key": "hidden",
        f"/configs/default/{name}/key": "shown",
        "/etc/podinfo/namespace": "default",
    }.items():
        assert web.get(f"{url}/file?path={path}").text == content
    assert web.get(f"{url}/variable?name=OWN").text == "value"


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        pytest.param(
            {"other": ""},
            ["500 Internal Server Error", "main: no such file", "this is what the log says"],
            marks=pytest.mark.both_backends,
        ),
        pytest.param({"main": "crash"}, ["crashing as asked"], marks=pytest.mark.both_backends),
        # A cluster's pool may take longer than this one's timeout to have a pod again.
        ({"main": "hang"}, ["/v2/specialize"]),
    ],
)
def test_a_failed_specialization_says_why_and_the_previous_version_serves(server, name, code, expected):
    url = serve(server, *objects(name, {"main": "good"}, entrypoint="main"))
    hurry = {"ExecutionStrategy": {"SpecializationTimeout": 3 if code == {"main": "hang"} else 120}}
    said = refusal(server, *objects(name, code, entrypoint="main", InvokeStrategy=hurry))
    assert all(part in said for part in expected), said
    assert web.get(url).json()["code"] == "good"
    server.run("delete", name)


def test_a_server_that_has_ended_is_never_called_unspecialized(server, name):
    url = serve(server, *objects(name, "the code"))
    first = web.get(url).json()
    assert web.request(f"{url}/exit").status == 500
    after = wait_until(lambda: (it := web.request(url)).status != 500 and it)
    assert after.json()["code"] == "the code" and after.json()["instance"] != first["instance"]


def test_a_pool_is_started_in_advance_and_serves_only_functions_that_add_nothing(server, name):
    def pods(label: str) -> set[str]:
        found = server.kubernetes().names(f"{CORE}/pods?labelSelector={label}")
        return {pod.rpartition("-")[2] for pod in found}

    def full_pool() -> set[str]:
        return wait_until(lambda: len(it := pods(f"environmentName%3D{name},managed%3Dtrue")) == 2 and it)

    server.apply(manifests.image_environment(name, RUNTIME, poolsize=2), manifests.secret(name, key="hidden"))
    url = serve(server, *objects(name, "the code", {"poolsize": 2}, secrets=[{"name": name}]))
    waiting = full_pool()
    assert web.get(f"{url}/file?path=/secrets/default/{name}/key").text == "hidden"
    [taken] = pods(f"functionName%3D{name}")
    assert taken in waiting and taken not in (waiting := full_pool())
    web.get(f"{url}/say?text=after-it-was-taken")
    log = f"{CORE}/pods/{name}-{taken}/log"
    wait_until(lambda: "after-it-was-taken" in server.kubernetes().request("GET", log).text)

    serve(server, *objects(name, "the code", {"poolsize": 2}, env=manifests.variables(OWN="value")))
    assert web.get(f"{url}/variable?name=OWN").text == "value" and full_pool() == waiting
    server.kubernetes().call("DELETE", f"{FISSION}/environments/{name}")
    wait_until(lambda: not pods(f"environmentName%3D{name},managed%3Dtrue"))


def test_a_podspec_adds_a_sidecar_an_init_container_and_a_claim(server, server_image, name):
    sidecar = {
        "name": "sidecar",
        "image": server_image,
        "env": manifests.variables(PORT="9000", GREETING="from the side"),
        "readinessProbe": {"tcpSocket": {"port": 9000}},
    }
    podspec = {
        "containers": [sidecar, {"name": name, "volumeMounts": [{"name": "kept", "mountPath": "/kept"}]}],
        "initContainers": [noting("started", "kept")],
        "volumes": [{"name": "kept", "persistentVolumeClaim": {"claimName": name}}],
    }
    environment = {"runtime": {"image": RUNTIME, "podspec": podspec}}
    assert f"PersistentVolumeClaim default/{name} does not exist" in refusal(
        server, *objects(name, "first", environment)
    )
    url = serve(server, claim(name), *objects(name, "first", environment))
    assert web.get(f"{url}/relay?url=http://localhost:9000/").text == "from the side"
    notes = web.get(f"{url}/file?path=/kept/notes").text
    serve(server, *objects(name, "second", environment))
    assert web.get(f"{url}/file?path=/kept/notes").text == notes + "started\n"


def test_the_builder_gets_its_variables_files_and_volumes_and_its_log_keeps_secrets(server, name):
    token = {"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": name, "key": "token"}}}
    mounts = [{"name": "shared", "mountPath": "/shared"}]
    builder = {
        "container": {"env": [token, *manifests.variables(SUFFIX="!")], "volumeMounts": mounts},
        "podspec": {
            "initContainers": [noting("init", "shared")],
            "volumes": [{"name": "shared", "emptyDir": {}}],
        },
    }
    command = f"/bin/builder /configs/default/{name}/key /shared/notes"
    made = from_source(name, "text", builder, buildcmd=command, configmaps=[{"name": name}])
    url = serve(
        server, manifests.secret(name, token="hunter2hunter2"), manifests.config_map(name, key="?"), *made
    )
    assert web.get(url).json()["code"] == "TEXT!?init\n"
    log = server.kubernetes().call("GET", f"{FISSION}/packages/{name}")["status"]["buildlog"]
    assert "building with token ****" in log


def test_a_build_fails_with_its_cause(server, name):
    said = refusal(server, *from_source(name, "fail"))
    assert "this source is faulty" in said and "exited with status 1" in said
    assert "missing-command" in refusal(server, *from_source(name, "text", buildcmd="missing-command"))


def test_another_builder_image_builds_again_and_a_restart_or_a_prune_does_not(make_server):
    server = make_server()
    apps.load(server, RUNTIME, apps.image("environment"))
    apps.load(server, BUILDER, apps.image("builder"))
    url = serve(server, *from_source("it", "text"))
    apps.load(server, BUILDER, apps.image("builder", Env=["PATH=/bin", "SUFFIX=2"]))
    wait_until(lambda: web.get(url).json()["code"] == "TEXT2")
    server.apply(*from_source("it", "text"))
    before = server.kubernetes().call("GET", f"{FISSION}/packages/it")

    server.stop()
    server.start()
    server.run("image", "prune")
    assert {RUNTIME, BUILDER} <= set(images.stored(server))
    assert web.get(f"{server.gateway}/it").json()["code"] == "TEXT2"
    assert server.kubernetes().call("GET", f"{FISSION}/packages/it") == before


def test_a_build_that_takes_too_long_is_ended(make_server):
    server = make_server("--build-timeout=1")
    apps.load(server, RUNTIME, apps.image("environment"))
    apps.load(server, BUILDER, apps.image("builder"))
    assert "did not finish within 1 s" in refusal(server, *from_source("it", "hang"))
    wait_until(lambda: not [it for it in server.descendants() if "builder" in it.command])
