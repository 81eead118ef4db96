"""What only Kubernetes makes of a Kubeless Function's Deployment and autoscaler."""

import pytest
from harness import phases, wait_until
from harness.kubeless import Home, deployment, function, returning
from harness.phases import entry, serving, step
from harness.registry import Registry, pull_secret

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


def test_a_builds_pod_has_the_pull_secrets_and_the_init_containers_resources(server, home):
    limit = {"name": "LIMIT", "valueFrom": {"resourceFieldRef": {"resource": "limits.memory"}}}
    own = deployment({"initContainers": [{"resources": {"limits": {"memory": "64Mi"}}}]}, env=[limit])
    with Registry(login="ada:correct-horse") as registry:
        tools = registry.publish(f"{home.name}/tools", phases.tools_image())
        compilation = step("compilation", "echo limit $LIMIT", tools)
        phases.offer(home, entry("far", compilation, serving(), imagePullSecrets=[{"imageSecret": "login"}]))
        ready = home.outcome(function("it", "far1", "code", deployment=own))
        assert ready["reason"] == "BuildFailed" and f"{tools} cannot be pulled" in ready["message"]
        home.put(pull_secret("login", registry.address, registry.login))
        wait_until(lambda: home.verdict("Function", "it")["status"] == "True")
    assert f"limit {64 << 20}" in home.get("Function", "it")["status"]["buildlog"]
    wait_until(lambda: not server.within(home.name).pods("hearth/build-of=it"))
