"""What goes on serving while hearth, or Kubernetes itself, is in trouble."""

import json
from contextlib import ExitStack

import pytest
from e2e.knative.space import greeter
from e2e.probe import source
from harness import manifests, wait_until, web
from harness.cluster import Cluster
from harness.load import Load

POOL = "managed=true"


def serve_both(hearth: Cluster, name: str) -> tuple[str, str]:
    """The URLs of a pooled function and of a Knative Service, each with a pod."""
    function = manifests.routed_function(name, "python", source("python"), idletimeout=600)
    service = greeter("app", "first")
    service["spec"]["template"]["metadata"]["annotations"] = {"autoscaling.knative.dev/min-scale": "1"}
    hearth.apply(*function, service)
    urls = f"{hearth.gateway}/{name}", hearth.url("app")
    for url in urls:
        web.get(url)
    return urls


def loads(stack: ExitStack, *urls: str) -> list[Load]:
    return [stack.enter_context(Load(url, clients=1)) for url in urls]


def instances(load: Load) -> set[str]:
    return {json.loads(text)["instance"] for text in load.texts}


@pytest.mark.disruptive
def test_no_request_fails_while_the_controller_is_killed(hearth, name):
    with ExitStack() as stack:
        function, service = loads(stack, *serve_both(hearth, name))
        controller = hearth.controller()
        controller.kill()
        wait_until(lambda: (it := hearth.controller()).restarts > controller.restarts and it.is_ready)

        # The new one is in charge, and has left the old pods alone.
        hearth.apply(greeter("app", "second"))
        wait_until(lambda: "second" in service.texts)
        function.await_more()
    assert len(instances(function)) == 1


@pytest.mark.disruptive
def test_no_request_fails_during_an_upgrade_and_old_agents_go_on(hearth, name):
    with ExitStack() as stack:
        function, service = loads(stack, *serve_both(hearth, name))
        before = hearth.await_pods("serving.knative.dev/service=app", 1)
        newer = hearth.new_image()
        hearth.install(image=newer)
        function.await_more()
        service.await_more()

    own = [hearth.controller(), *(gateway.pod for gateway in hearth.gateways())]
    assert {pod.manifest["spec"]["containers"][0]["image"] for pod in own} == {newer}
    assert hearth.pods("serving.knative.dev/service=app") == before
    assert hearth.image in [it["image"] for it in before[0].manifest["spec"]["containers"]]
    assert len(instances(function)) == 1


@pytest.mark.disruptive
def test_the_last_good_version_outlives_a_bad_update_and_a_restart_of_everything(hearth, name):
    function, service = serve_both(hearth, name)
    crashing = greeter("app", "never")
    crashing["spec"]["template"]["spec"]["containers"][0]["env"].append(
        {"name": "LISTEN", "value": "nowhere"}
    )
    assert hearth.apply(manifests.package(name, name, "def main(:"), check=False).returncode == 1
    assert hearth.apply(crashing, check=False).returncode == 1

    for pod in [*hearth.system.pods(), *hearth.pods()]:
        pod.delete()
    hearth.await_installation()

    assert web.get(function).json()["version"] == "first"
    assert web.get(service).text == "first"
    wait_until(lambda: "SyntaxError" in hearth.condition("functions", name).get("message", ""))


@pytest.mark.disruptive
def test_warm_requests_and_claims_need_no_api_server(hearth, name):
    warm = serve_both(hearth, name)
    cold = f"cold-{name}"
    hearth.apply(manifests.function(cold, name, package=name, idletimeout=1), manifests.trigger(cold))
    wait_until(lambda: not hearth.pods(f"functionName={cold}") and not hearth.function(cold)["instances"])
    [spare] = hearth.await_pods(POOL, 1)

    with hearth.api_paused(), ExitStack() as stack:
        running = loads(stack, *warm, f"{hearth.gateway}/{cold}")
        for load in running:
            load.await_more(50)

    # Its labels follow when they can.
    wait_until(lambda: spare not in hearth.pods(POOL))


def test_a_changed_environment_replaces_its_pool_with_no_failed_request(hearth, name):
    def environment(word: str) -> dict:
        runtime = {"image": manifests.IMAGES["python"], "container": {"env": manifests.variables(WORD=word)}}
        return manifests.environment(name, "python", runtime=runtime)

    _, *rest = manifests.routed_function(name, "python", "import os\ndef main(): return os.environ['WORD']")
    hearth.apply(environment("old"), *rest)
    with Load(f"{hearth.gateway}/{name}") as load:
        before = hearth.pods()
        hearth.apply(environment("new"))
        wait_until(lambda: "new" in load.texts)
        wait_until(lambda: not any(pod.exists() for pod in before))
        load.await_more()

    assert load.texts.keys() == {"old", "new"}
    assert len(hearth.items("deployments")) == 1
