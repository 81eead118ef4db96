"""kubeless-config, and the Deployment and autoscaler that a Function brings."""

import json

import pytest
from harness import apps, manifests, phases, wait_until, web
from harness.kubeless import Home, deployment, function, returning
from harness.phases import SETTINGS, box, configure, entry, own_image, serving

HOST_PATH = {"volumes": [{"name": "host", "hostPath": {"path": "/nowhere"}}]}


@pytest.fixture
def home(home, server_image):
    with phases.settings_restored(home):
        yield home


def instances(home: Home) -> int:
    return home.observation("it")["instances"]


@pytest.mark.both_backends
def test_a_bad_kubeless_config_is_refused_and_changes_nothing(home):
    before = home.api.call("GET", SETTINGS)["data"]
    for key, value, words in [
        ("runtime-images", "- ID: [unclosed", "neither YAML nor JSON"),
        ("runtime-images", "[]", "lists no runtime"),
        ("runtime-images", [entry("toy", serving(""))], "[0].versions[0].images[0].image"),
        (
            "runtime-images",
            [entry("toy", serving() | {"phase": "run"})],
            "installation, compilation, runtime",
        ),
        ("deployment", {"spec": {"replica": 2}}, "spec.replica"),
        ("deployment", deployment(HOST_PATH), "hostPath"),
        ("functions-namespace", "Not One", "name a namespace"),
        ("enable-build-step", "perhaps", "true or false"),
    ]:
        reply = configure(home, **{key: value})
        assert reply.status in (400, 422), (value, reply)
        assert f"data[{key}]" in reply.json()["message"] and words in reply.json()["message"]
    assert home.api.call("GET", SETTINGS)["data"] == before


@pytest.mark.both_backends
def test_the_keys_that_kubeless_ships_are_taken_and_the_idle_ones_named(home):
    shipped = {"deployment": "{}", "enable-build-step": "false", "function-registry-tls-verify": "true"}
    shipped |= {"provision-image": "kubeless/unzip", "builder-image": "kubeless/function-image-builder"}
    shipped |= {"provision-image-secret": "", "builder-image-secret": "", "service-type": "ClusterIP"}
    reply = configure(home, **shipped, deployments="{}")
    warnings = " ".join(reply.headers.get_all("Warning"))
    assert reply.status == 200 and warnings.count("has no effect") == 3
    assert all(it in warnings for it in ("[provision-image]", "[builder-image]", "did you mean deployment?"))


@pytest.mark.both_backends
def test_a_function_follows_the_default_deployment_and_the_functions_namespace(home):
    home.put(manifests.secret("words", word="from a Secret"))
    manifest = function("it", "python", returning("python", "{it: os.environ.get(it) for it in 'ABC'}"))
    manifest["spec"]["deployment"] = deployment(env=manifests.variables(A="own"))
    home.deploy(manifest)
    assert home.call("it").json() == {"A": "own", "B": None, "C": None}

    of_secret = {"name": "C", "valueFrom": {"secretKeyRef": {"name": "words", "key": "word"}}}
    default = deployment(env=[*manifests.variables(A="default", B="default"), of_secret])
    assert configure(home, deployment=default).status == 200
    wait_until(lambda: home.call("it").json() == {"A": "own", "B": "default", "C": "from a Secret"})

    assert configure(home, functions_namespace="elsewhere").status == 200
    wait_until(lambda: "functions-namespace" in home.verdict("Function", "it")["message"])
    wait_until(lambda: home.call("it").status >= 500)
    configure(home, functions_namespace=home.name)
    wait_until(lambda: home.call("it").status == 200)


@pytest.mark.both_backends
def test_an_own_image_runs_as_it_is_beside_a_sidecar(home):
    mounts = [{"name": "shared", "mountPath": "/shared"}]
    sidecar = {"name": "side", "image": apps.SERVER_IMAGE, "args": ["box", "write=/shared/note=hello"]}
    sidecar |= {"env": manifests.variables(PORT="9000"), "volumeMounts": mounts}
    pod = {"volumes": [{"name": "shared", "emptyDir": {}}], "securityContext": {"runAsUser": 1234}}
    manifest = own_image("it", pod=pod, volumeMounts=mounts)
    manifest["spec"]["deployment"]["spec"]["template"]["spec"]["containers"].append(sidecar)
    manifest["spec"] |= {"runtime": "anything", "handler": "main.handle"}
    home.deploy(manifest)

    wait_until(lambda: box(home, "it", "read", path="/shared/note") == "hello")
    assert box(home, "it", "self")["user"] == 1234
    assert box(home, "it", "stat", path="/kubeless") is None
    assert {"MOD_NAME": "main", "FUNC_PORT": "8080"}.items() <= phases.variables(home, "it").items()


@pytest.mark.both_backends
def test_fields_that_reach_the_host_are_refused(home):
    for field, pod, container in [
        ("hostPath", HOST_PATH, {}),
        ("hostNetwork", {"hostNetwork": True}, {}),
        ("hostPID", {"hostPID": True}, {}),
        ("privileged", {}, {"securityContext": {"privileged": True}}),
    ]:
        on_worker = function("it", "python", "code", deployment=deployment(pod, **container))
        for manifest in (on_worker, own_image("it", pod=pod, **container)):
            reply = home.api.request("POST", f"{home.path('Function')}?dryRun=All", manifest)
            assert reply.status in (400, 422) and field in reply.json()["message"], reply


def test_a_default_deployment_gives_volumes_limits_and_replicas_to_images_and_workers(home):
    pod = {"volumes": [{"name": "words", "configMap": {"name": "words"}}], "nodeSelector": {"a": "b"}}
    mounts, limits = [{"name": "words", "mountPath": "/words"}], {"limits": {"memory": "200Mi"}}
    default = deployment(pod, replicas=2, volumeMounts=mounts, resources=limits)
    assert configure(home, deployment=json.dumps(default, indent="\t")).status == 200
    code = returning("python", "open('/words/word').read() + ' ' + context['memory-limit']")
    worker = function("worker", "python", code, deployment={"spec": {"replicas": 1}})
    home.deploy(manifests.config_map("words", word="mounted"), own_image("it"), worker)
    assert home.call("worker").text == "mounted 200Mi"
    assert box(home, "it", "read", path="/words/word") == "mounted"
    wait_until(lambda: instances(home) == 2)
    assert home.observation("worker")["instances"] == 1


def test_an_autoscaler_keeps_its_minimum_and_adds_instances_for_cpu(home):
    manifest = own_image("it", resources={"requests": {"cpu": "10m"}})
    manifest["spec"]["horizontalPodAutoscaler"] = phases.autoscaler("it", minReplicas=2, maxReplicas=3)
    home.deploy(manifest)
    wait_until(lambda: instances(home) == 2)
    wait_until(lambda: web.get(f"{home.url('it')}/load/compute") and instances(home) == 3)

    manifest["spec"]["horizontalPodAutoscaler"] = phases.autoscaler("it", minReplicas=2, maxReplicas=1)
    assert "horizontalPodAutoscaler.spec.maxReplicas" in home.post(manifest).json()["message"]
