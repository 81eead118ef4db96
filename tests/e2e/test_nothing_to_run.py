"""In every dialect, what could never run is refused at once, and no command waits for what has failed."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import knative, kubeless, manifests
from harness.kubeless import Home

HELLO = kubeless.returning("python", "'hello'")
OF_REVISION = "spec.template.spec.containers"
OF_DEPLOYMENT = "spec.deployment.spec.template.spec.containers"


def without_spec(manifest: dict) -> dict:
    return {key: value for key, value in manifest.items() if key != "spec"}


def with_runtime(manifest: dict, runtime: str) -> dict:
    return manifest | {"metadata": manifest["metadata"] | {"annotations": {"hearth/runtime": runtime}}}


def of_kubeless(**spec) -> dict:
    return kubeless.function("f", "python", HELLO, **spec)


def with_image(image: str) -> dict:
    return of_kubeless(function="", deployment=kubeless.deployment(image=image))


ENVIRONMENT = manifests.environment("e", "python")
# Each with the field that is to blame, and a part of what is said about it.
REFUSED = [
    (with_runtime(ENVIRONMENT, "cobol"), "metadata.annotations[hearth/runtime]", "node"),
    (manifests.image_environment("e", ""), "spec.runtime.image", "required"),
    (manifests.image_environment("e", " "), "spec.runtime.image", "image"),
    (manifests.function("f", "e", entrypoint="main.run()"), "spec.package.functionName", "main.handler"),
    (manifests.function("f", ""), "spec.environment.name", "required"),
    (manifests.package("p", "e", ""), "spec.deployment", "literal or a url"),
    (manifests.container_function("f", {"image": ""}), "spec.podspec.containers[0].image", "required"),
    (without_spec(ENVIRONMENT), "spec", "required"),
    (without_spec(manifests.package("p", "e", "")), "spec", "required"),
    (without_spec(manifests.function("f", "e")), "spec", "required"),
    (knative.service("s", knative.container("")), f"{OF_REVISION}[0].image", "missing"),
    (knative.service("s", knative.container(" ")), f"{OF_REVISION}[0].image", "image"),
    (
        knative.service("s", knative.container(ports=[{"name": "cobol"}])),
        f"{OF_REVISION}[0].ports[0].name",
        "h2c",
    ),
    (without_spec(knative.service("s")), OF_REVISION, "missing"),
    (without_spec(manifests.knative("Configuration", "c", {})), OF_REVISION, "missing"),
    (without_spec(manifests.knative("Revision", "r", {})), "spec.containers", "missing"),
    (of_kubeless(runtime="cobol1"), "spec.runtime", "python3.8"),
    (of_kubeless(runtime=""), "spec.runtime", "nodejs14"),
    (with_runtime(of_kubeless(), "cobol"), "metadata.annotations[hearth/runtime]", "node"),
    (of_kubeless(handler="main"), "spec.handler", "module.function"),
    (of_kubeless(handler=""), "spec.handler", "module.function"),
    (with_image(""), "spec.function", "name an image"),
    (with_image(" "), f"{OF_DEPLOYMENT}[0].image", "image"),
    (without_spec(of_kubeless()), "spec", "required"),
    (without_spec(kubeless.http_trigger("t")), "spec", "required"),
]


@pytest.fixture
def home(server, name):
    with Home(server, name) as own:
        yield own


@pytest.mark.both_backends
def test_the_api_refuses_it_with_the_field_and_the_choices(home):
    for manifest, field, words in REFUSED:
        path = f"/apis/{manifest['apiVersion']}/namespaces/{home.name}/{manifest['kind'].lower()}s"
        reply = home.api.request("POST", path, manifest)
        # Knative's own webhook says 400.
        assert reply.status == (400 if "knative" in path else 422), (manifest, reply)
        assert all(part in reply.json()["message"] for part in (field, words)), (manifest, reply)


def test_check_refuses_it_alike(server):
    for manifest, field, words in REFUSED:
        checked = server.run("check", "-", "-o", "json", stdin=json.dumps(manifest), check=False)
        errors = [it for it in json.loads(checked.stdout)["findings"] if it["severity"] == "error"]
        assert any(it["field"] == field and words in it["message"] for it in errors), (manifest, errors)


@pytest.mark.parametrize(("family", "form"), [("python", "module.function"), ("node", "file.export")])
def test_apply_refuses_an_entrypoint_that_the_environment_s_language_cannot_have(home, family, form):
    objects = manifests.routed_function("f", family, "code", entrypoint="main:run")
    refusal = home.server.apply(*objects, namespace=home.name, check=False).stderr
    assert "spec.package.functionName: " in refusal and form in refusal
    assert home.api.names(f"/apis/fission.io/v1/namespaces/{home.name}/environments") == []


@pytest.mark.both_backends
def test_no_command_waits_for_an_image_that_cannot_be_pulled(home, name, dead_registry):
    image = f"{dead_registry}/absent:1"
    inputs = {
        "pooled": [
            manifests.image_environment("pooled", image, poolsize=1),
            manifests.package("pooled", "pooled", "code"),
            manifests.function("pooled", "pooled"),
        ],
        "container": [
            manifests.container_function("container", {"image": image}),
            manifests.trigger("container", prefix=f"/{name}/container"),
        ],
        "service": [knative.service("service", knative.container(image))],
        "own": [
            kubeless.function("own", "python", "", deployment=kubeless.deployment(image=image)),
            kubeless.http_trigger("own", path=f"{name}/own"),
        ],
    }

    def try_to_use(function: str) -> None:
        applied = home.server.apply(*inputs[function], namespace=home.name, check=False)
        invoked = home.server.run("invoke", "-n", home.name, function, check=False)
        for result in applied, invoked:
            assert result.returncode == 1 and "absent:1" in result.stderr, (function, result.stderr)
            assert "still not ready" not in result.stderr

    with ThreadPoolExecutor() as threads:
        list(threads.map(try_to_use, inputs))
