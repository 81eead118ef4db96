"""What only Kubernetes makes of a Kubeless Function's Deployment and autoscaler."""

import pytest
from harness import phases, wait_until
from harness.kubeless import Home, deployment, function, returning
from harness.phases import entry, serving, step

TOLERATION = {"key": "functions", "operator": "Exists"}


@pytest.fixture
def home(server, name):
    with Home(server, name) as own, phases.settings_restored(own):
        yield own


def test_an_autoscaler_is_a_real_one_and_pod_fields_reach_the_pod(server, home):
    cluster = server.within(home.name)
    default = deployment({"tolerations": [TOLERATION]})
    default["spec"]["template"]["metadata"] = {"annotations": {"team": "default", "floor": "3"}}
    assert phases.configure(home, deployment=default).status == 200
    own = deployment({"nodeSelector": {"kubernetes.io/os": "linux"}}, resources={"requests": {"cpu": "10m"}})
    own["spec"]["template"]["metadata"] = {"annotations": {"team": "own"}}
    scaler = phases.autoscaler("it", minReplicas=2, maxReplicas=3)
    selector = {"matchLabels": {"verb": "GET"}}
    calls = {"metricName": "function_calls", "selector": selector, "targetValue": "2k"}
    calls["target"] = {"apiVersion": "v1", "kind": "Service", "name": "it"}
    scaler["spec"]["metrics"].append({"type": "Object", "object": calls})
    code = returning("node", "'scaled'")
    home.deploy(function("it", "node", code, deployment=own, horizontalPodAutoscaler=scaler))
    assert home.call("it").text == "scaled"

    pod, _ = (it.manifest for it in cluster.await_pods("function=it", 2))
    assert {"team": "own", "floor": "3"}.items() <= pod["metadata"]["annotations"].items()
    assert TOLERATION in pod["spec"]["tolerations"] and pod["spec"]["nodeSelector"]
    path = f"/apis/autoscaling/v2/namespaces/{home.name}/horizontalpodautoscalers"
    [real] = (it["spec"] for it in home.api.call("GET", path)["items"])
    assert pod["metadata"]["name"].startswith(real["scaleTargetRef"]["name"])
    assert (real["minReplicas"], real["maxReplicas"]) == (2, 3)
    assert real["metrics"][0]["resource"]["target"] == {"type": "Utilization", "averageUtilization": 50}
    assert real["metrics"][1]["object"] == {
        "describedObject": calls["target"],
        "metric": {"name": "function_calls", "selector": selector},
        "target": {"type": "Value", "value": "2k"},
    }

    home.patch("Function", "it", spec={"horizontalPodAutoscaler": None})
    wait_until(lambda: not home.api.names(path))


def test_a_build_says_what_its_pod_waits_for_and_leaves_nothing_behind(server, home):
    cluster, image = server.within(home.name), f"localhost:1/{home.name}:1"
    secrets = [{"imageSecret": "login"}]
    phases.offer(home, entry("late", step("compilation", "true", image), serving(), imagePullSecrets=secrets))
    resources = {"limits": {"memory": "64Mi"}}
    own = deployment({"initContainers": [{"resources": resources}]})
    home.put(function("it", "late1", "code", deployment=own))
    wait_until(lambda: "pull" in cluster.condition("functions.kubeless.io", "it").get("message", "").lower())

    [pod] = (it.manifest["spec"] for it in cluster.pods("hearth/build-of=it"))
    assert pod["imagePullSecrets"] == [{"name": "login"}]
    assert pod["initContainers"][-1]["resources"]["limits"] == resources["limits"]
    home.delete("Function", "it")
    wait_until(lambda: not cluster.items("deployments"))
