"""Fission's container executor."""

import json

import pytest
from harness import Server, apps, images, manifests, wait_until, web
from harness.kubernetes import CORE, FISSION
from harness.registry import Registry, pull_secret

REVISIONS = "/apis/apps/v1/namespaces/default/controllerrevisions"


def greeter(text: str) -> images.Blob:
    return apps.image(Env=[f"GREETING={text}"])


def crasher() -> images.Blob:
    """Its server cannot listen there, and says so."""
    return apps.image(Env=["LISTEN=nowhere"])


def serve(server: Server, name: str, container: dict, *more: dict, **spec) -> str:
    function = manifests.container_function(name, container, **spec)
    return server.apply(*more, function, manifests.trigger(name)).stdout.strip()


def wait_for(server: Server, name: str, reason: str) -> str:
    """Returns the message."""
    path = f"{FISSION}/functions/{name}"
    ready = wait_until(
        lambda: (it := server.kubernetes().ready_condition(path)).get("reason") == reason and it
    )
    return ready["message"]


def wait_for_text(url: str, text: str) -> None:
    wait_until(lambda: web.request(url).text == text)


@pytest.mark.both_backends
def test_it_is_called_by_fissions_conventions_with_its_secrets_as_variables(server, server_image, name):
    configs = [manifests.secret(name, GREETING="from the secret"), manifests.config_map(name, GREETING="no")]
    mounts = [{"name": name}]
    url = serve(server, name, {"image": server_image}, *configs, secrets=mounts, configmaps=mounts)
    assert web.get(url).text == "from the secret"
    seen = web.get(f"{url}/request/a?b=c").json()
    assert (seen["uri"], seen["headers"]["X-Fission-Function-Name"]) == ("/request/a?b=c", [name])
    assert seen["headers"]["X-Fission-Full-Url"] == [f"/{name}/request/a?b=c"]

    server.apply(manifests.secret(name, GREETING="changed"))
    wait_for_text(url, "changed")
    assert f"images {server_image}" in " ".join(server.run("describe", name).stdout.split())


def test_its_minimum_runs_and_shows_as_pods(server, server_image, name):
    strategy = {"ExecutionStrategy": {"ExecutorType": "container", "MinScale": 2, "MaxScale": 3}}
    serve(server, name, {"image": server_image}, InvokeStrategy=strategy)

    def pods() -> list[dict]:
        return server.kubernetes().call("GET", f"{CORE}/pods?labelSelector=functionName%3D{name}")["items"]

    pod, _ = wait_until(lambda: len(found := pods()) == 2 and found)
    assert pod["spec"]["containers"] == [{"name": name, "image": server_image}]
    assert pod["metadata"]["labels"]["executorType"] == "container"
    deployment = server.kubernetes().call(
        "GET", f"/apis/apps/v1/namespaces/default/deployments/container-{name}"
    )
    assert deployment["status"]["readyReplicas"] == 2
    server.run("delete", name)


@pytest.mark.both_backends
def test_it_scales_to_zero_and_wakes(server, server_image, name):
    url = serve(server, name, {"image": server_image}, idletimeout=1)
    first = web.get(url).headers["X-Instance"]
    wait_until(lambda: server.function(name)["instances"] == 0)
    assert web.get(url).headers["X-Instance"] != first


def test_a_missing_image_and_then_a_crash_are_explained_and_mended_by_an_import(server, name):
    image = f"dev.local/{name}:1"
    function = manifests.container_function(name, {"image": image, "imagePullPolicy": "Never"})
    result = server.apply(function, manifests.trigger(name), check=False)
    assert result.returncode == 1 and image in result.stderr
    assert "hearth image import" in wait_for(server, name, "ImageUnavailable")

    apps.load(server, image, crasher())
    assert "missing port in address" in wait_for(server, name, "LoadFailed")
    apps.load(server, image, greeter("mended"))
    wait_for(server, name, "Serving")
    assert web.get(f"{server.gateway}/{name}").text == "mended"


def test_a_port_that_never_opens_is_named_long_before_the_timeout(server, server_image, name):
    function = manifests.container_function(name, {"image": server_image})
    function["spec"]["podspec"]["containers"][0]["env"] = manifests.variables(LISTEN=":4000")
    server.kubernetes().call("POST", f"{FISSION}/functions", function)
    wait_until(lambda: "It listens on port 4000" in wait_for(server, name, "Loading"))
    assert "$PORT" not in wait_for(server, name, "Loading")
    assert web.get(serve(server, name, {"image": server_image})).text == "hello"


def test_a_wrong_password_is_explained_and_mended(server, name):
    with Registry(login="me:right") as registry:
        image = registry.publish(name, greeter("private"))
        function = manifests.container_function(
            name, {"image": image}, {"imagePullSecrets": [{"name": name}]}
        )
        server.apply(
            pull_secret(name, registry.address, "me:wrong"), function, manifests.trigger(name), check=False
        )
        assert "refused the user name or password" in wait_for(server, name, "ImageUnavailable")
        server.apply(pull_secret(name, registry.address, "me:right"))
        wait_for(server, name, "Serving")
    assert web.get(f"{server.gateway}/{name}").text == "private"


@pytest.mark.parametrize(("policy", "expected"), [("", "first"), ("Always", "second")])
def test_a_changed_spec_asks_the_registry_again_if_its_policy_says_so(server, name, policy, expected):
    with Registry() as registry:
        container = {"image": registry.publish(name, greeter("first")), "imagePullPolicy": policy}
        serve(server, name, container)
        registry.publish(name, greeter("second"))
        assert web.get(serve(server, name, container, functionTimeout=9)).text == expected


def test_the_last_good_image_outlives_its_tag_a_prune_and_a_restart(make_server):
    server, good = make_server(), greeter("good")
    image = apps.load(server, "dev.local/app:1", good)
    unused = apps.load(server, "dev.local/unused:1", greeter("unused"))
    serve(server, "it", {"image": image}, idletimeout=0)
    assert f"dev.local/app@{good.digest}" in json.dumps(server.kubernetes().call("GET", REVISIONS))

    apps.load(server, image, crasher())
    assert "previous version is still serving" in wait_for(server, "it", "LoadFailed")
    for _ in range(2):
        server.run("image", "prune")
        assert image in images.stored(server) and unused not in images.stored(server)
        server.stop()
        server.start()
        assert web.get(f"{server.gateway}/it").text == "good"

    server.run("delete", "it")
    wait_until(lambda: server.run("image", "prune") and not images.stored(server))
