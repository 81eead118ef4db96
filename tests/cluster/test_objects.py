"""What a user's objects become on a cluster, and what becomes of those that were there before hearth."""

import json

import pytest
from e2e.knative.space import LABEL, greeter, mapping, share
from harness import apps, knative, manifests, wait_until, web
from harness.cluster import Cluster

SHOW_SECRET = """
import os, pathlib
def main():
    return " ".join([os.environ["WORD"], os.environ["POD_IP"], pathlib.Path("/words/word").read_text()])
"""


def ready(hearth: Cluster, kind: str, name: str, status: str = "True", wanted: str = "Ready") -> dict:
    return wait_until(lambda: (it := hearth.condition(kind, name, wanted)).get("status") == status and it)


def names(hearth: Cluster, kind: str) -> set[str]:
    return {it["metadata"]["name"] for it in hearth.items(kind)}


def core_service(name: str, spec: dict, **metadata) -> dict:
    spec = {"ports": [{"name": "http2", "port": 80}], **spec}
    return {"apiVersion": "v1", "kind": "Service", "metadata": {"name": name, **metadata}, "spec": spec}


def test_an_environments_pod_fields_reach_its_functions_and_a_secret_is_followed(hearth, name):
    container = {
        "env": [
            {"name": "WORD", "valueFrom": {"secretKeyRef": {"name": "words", "key": "word"}}},
            {"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}},
        ],
        "volumeMounts": [{"name": "words", "mountPath": "/words"}],
    }
    pod = {
        "serviceAccountName": "reader",
        "tolerations": [{"key": "spot", "operator": "Exists"}],
        "volumes": [{"name": "words", "secret": {"secretName": "words"}}],
        "containers": [{"name": "side", "image": apps.SERVER_IMAGE, "imagePullPolicy": "Never"}],
    }
    objects = manifests.routed_function(name, "python", SHOW_SECRET)
    objects[0]["spec"]["runtime"] |= {"container": container, "podspec": pod}
    hearth.kubectl("create", "serviceaccount", "reader")
    hearth.create(manifests.secret("words", word="tangerine"))
    assert "warning" not in hearth.apply(*objects).stderr

    word, address, in_file = web.get(f"{hearth.gateway}/{name}").text.split()
    [claimed] = wait_until(lambda: hearth.pods(f"functionName={name},managed=false"))
    spec = claimed.manifest["spec"]
    assert (word, address, in_file) == ("tangerine", claimed.ip, "tangerine")
    assert (spec["serviceAccountName"], spec["tolerations"][0]["key"]) == ("reader", "spot")
    assert claimed.containers[:2] == [name, "side"]
    assert "tangerine" not in json.dumps(hearth.items("deployments,pods,controllerrevisions"))

    hearth.create(manifests.secret("words", word="plum"))
    wait_until(lambda: web.get(f"{hearth.gateway}/{name}").text.split()[::2] == ["plum", "plum"])
    wait_until(lambda: len(hearth.items("controllerrevisions")) == 2)
    hearth.kubectl("delete", "function", name)
    wait_until(lambda: not hearth.items("controllerrevisions"))


def test_a_pod_that_would_reach_its_node_is_refused(hearth):
    service = knative.service("app", hostNetwork=True)
    refusal = hearth.kubectl("apply", "--filename=-", stdin=json.dumps(service), check=False)
    assert refusal.returncode == 1 and "--allow-host-access" in refusal.stderr


def test_another_namespaces_environment_is_out_of_reach(hearth):
    function = manifests.function("far", "python")
    function["spec"]["environment"]["namespace"] = "default"
    hearth.create(function)
    assert ready(hearth, "function", "far", "False")["reason"] == "ReferenceForbidden"


def test_each_host_of_a_route_has_a_name_in_the_cluster(hearth):
    hearth.create(core_service("app", {"clusterIP": "None"}), greeter("app", "hello", share(100, tag="next")))
    taken = ready(hearth, "ksvc", "app", "False")
    assert taken["reason"] == "NotOwned" and f"Service {hearth.namespace}/app" in taken["message"]
    hearth.kubectl("delete", "service", "app")
    ready(hearth, "ksvc", "app")

    status = hearth.get("ksvc", "app")["status"]
    assert status["url"] == hearth.url("app")
    assert status["address"]["url"] == f"http://app.{hearth.namespace}.svc.cluster.local"
    tagged = status["address"]["url"].replace("//", "//next-")
    assert [web.get(url).text for url in (status["address"]["url"], tagged)] == ["hello", "hello"]
    assert [it["spec"]["type"] for it in hearth.items("services")] == ["ExternalName"] * 2
    assert hearth.get("revision", "app-00001")["status"]["containerStatuses"] == [{"name": "user-container"}]

    hearth.kubectl("label", "service", "next-app", "networking.knative.dev/visibility=cluster-local")
    wait_until(lambda: web.request(hearth.url("next-app")).status == 404)
    web.get(tagged)

    hearth.kubectl("delete", "service", "app")
    hearth.create(greeter("app", "hello", share(100)))
    wait_until(lambda: names(hearth, "services") == {"app"})
    hearth.kubectl("delete", "ksvc", "app")
    wait_until(lambda: not hearth.items("services,deployments,revisions"))


def test_createingress_makes_an_ingress_that_follows_its_trigger(hearth, name):
    config = {"host": "api.example.com", "tls": "api-tls", "annotations": {"example.com/size": "8m"}}
    function = manifests.container_function(name, {"image": apps.SERVER_IMAGE})
    hearth.apply(function, manifests.trigger(name, createingress=True, ingressconfig=config))
    ingress = hearth.get("ingress", name)
    [rule] = ingress["spec"]["rules"]
    [path] = rule["http"]["paths"]
    assert (rule["host"], ingress["metadata"]["annotations"]["example.com/size"]) == ("api.example.com", "8m")
    assert ingress["spec"]["tls"] == [{"hosts": ["api.example.com"], "secretName": "api-tls"}]
    backend = path["backend"]["service"]
    address = f"{backend['name']}.{hearth.namespace}.svc.cluster.local:{backend['port']['number']}"
    assert web.get(f"http://{address}{path['path']}", headers={"Host": rule["host"]}).text == "hello"

    hearth.kubectl("delete", f"ingress/{name}", f"service/{backend['name']}", "--wait=false")
    wait_until(lambda: len(hearth.items("ingresses,services")) == 2)

    hearth.apply(manifests.trigger(name, createingress=True))
    wait_until(lambda: "tls" not in hearth.get("ingress", name)["spec"])
    assert "example.com/size" not in hearth.get("ingress", name)["metadata"]["annotations"]
    hearth.apply(manifests.trigger(name))
    wait_until(lambda: not hearth.items("ingresses,services"))


def test_an_environment_says_what_keeps_its_pool_and_its_builder_from_running(hearth):
    nowhere = {"podspec": {"nodeSelector": {"example.com/size": "huge"}}}
    environment = manifests.environment("python", "python")
    environment["spec"]["runtime"] |= nowhere
    environment["spec"]["builder"] = {"image": "ghcr.io/fission/python-builder", **nowhere}
    hearth.create(environment)
    for condition in ("Ready", "BuilderAvailable"):
        assert "selector" in ready(hearth, "environment", "python", "False", condition)["message"]

    hearth.create(manifests.environment("python", "python"))
    ready(hearth, "environment", "python")
    wait_until(lambda: not hearth.condition("environment", "python", "BuilderAvailable"))
    wait_until(lambda: not hearth.items("deployments", "owner=buildermgr"))


def left_by_knative(hearth: Cluster) -> None:
    """A Service that was never given its defaults, with the children and the status that Knative makes."""

    def make(manifest: dict, parent: dict | None = None, **labels: str) -> dict:
        if parent:
            owner = {"apiVersion": parent["apiVersion"], "kind": parent["kind"], "controller": True}
            owner |= {key: parent["metadata"][key] for key in ("name", "uid")}
            manifest["metadata"]["ownerReferences"] = [owner]
        manifest["metadata"]["labels"] = {LABEL + key: value for key, value in labels.items()}
        made = hearth.kubectl("create", "--filename=-", "--output=json", stdin=json.dumps(manifest))
        return json.loads(made.stdout)

    service = make(greeter("app", "adopted"))
    template, of_service = (
        service["spec"]["template"],
        {"service": "app", "serviceUID": service["metadata"]["uid"]},
    )
    configuration = make(
        manifests.knative("Configuration", "app", {"template": template}), service, **of_service
    )
    labels = {"configuration": "app", "configurationUID": configuration["metadata"]["uid"], **of_service}
    revision = manifests.knative("Revision", "app-00001", template["spec"])
    make(revision, configuration, configurationGeneration="1", routingState="active", **labels)
    traffic = [{"configurationName": "app", "latestRevision": True, "percent": 100}]
    route = make(manifests.knative("Route", "app", {"traffic": traffic}), service, **of_service)
    make(core_service("app", {"clusterIP": "None"}), route, route="app")

    condition = {"type": "Ready", "status": "True", "lastTransitionTime": "2024-01-01T00:00:00Z"}
    status = {"observedGeneration": 1, "conditions": [condition], "serviceName": "app-00001"}
    patch = f"--patch={json.dumps({'status': status})}"
    hearth.kubectl("patch", "revision", "app-00001", "--subresource=status", "--type=merge", patch)
    mapped = mapping(f"{hearth.namespace}.example.com", "app")
    mapped["metadata"]["finalizers"] = ["domainmappings.serving.knative.dev"]
    make(mapped)


@pytest.mark.disruptive
def test_what_another_platform_left_is_adopted(hearth, name):
    controller = hearth.controller()
    hearth.system.kubectl("scale", "deployment", "hearth-controller", "--replicas=0")
    hearth.kubectl("delete", "mutatingwebhookconfigurations,validatingwebhookconfigurations", "hearth")
    wait_until(lambda: not controller.exists())
    left_by_knative(hearth)
    function = manifests.container_function(name, {"image": apps.SERVER_IMAGE}, IdleTimeout=5, retired=True)
    hearth.create(function, manifests.trigger(name))
    hearth.install()

    host = f"{hearth.namespace}.example.com"
    for kind, own_name in (("ksvc", "app"), ("domainmapping", host), ("httptrigger", name)):
        ready(hearth, kind, own_name)
    assert [web.get(f"{it.public}/{name}").text for it in hearth.gateways()] == ["hello", "hello"]
    assert web.get(hearth.gateway, headers={"Host": host}).text == "adopted"
    assert names(hearth, "revisions") == {"app-00001"}
    wait_until(lambda: hearth.get("service", "app")["spec"]["type"] == "ExternalName")
    assert web.get(f"http://app.{hearth.namespace}.svc.cluster.local").text == "adopted"
    hearth.kubectl("delete", "domainmapping", host)
