"""The Ingresses and Services of Kubeless's objects."""

import secrets

import pytest
from harness import kubeless, phases, wait_until, web
from harness.kubeless import Home

HELLO = kubeless.returning("node", "'hello'")


@pytest.fixture(scope="module")
def shared(server):
    """Its one Function keeps the pool and the doorway."""
    with Home(server, f"addresses-{secrets.token_hex(3)}") as own:
        own.deploy(kubeless.function("other", "node", kubeless.returning("node", "'private'")))
        yield own


@pytest.fixture
def home(shared, server):
    yield shared
    shared.api.request("DELETE", shared.path("Function", "it"))
    made = "ingress,service,endpoints,endpointslice,httptriggers.kubeless.io"
    left = {"other", "other.hearth"}
    wait_until(lambda: {it["metadata"]["name"] for it in server.within(shared.name).items(made)} == left)


def answers(url: str, **details) -> bool:
    try:
        return web.request(url, **details).text == "hello"
    except OSError:
        return False


def as_owner(stored: dict) -> list[dict]:
    """As Kubeless writes it, with no `controller`."""
    metadata = {key: stored["metadata"][key] for key in ("name", "uid")}
    return [{"apiVersion": stored["apiVersion"], "kind": stored["kind"], **metadata}]


def test_an_ingress_and_a_service_lead_to_the_gateways(home, server, name):
    cluster, host = server.within(home.name), f"{name}.example"
    service = {"type": "NodePort", "ports": [{"port": 80}]}
    trigger = kubeless.http_trigger("it", host_name=host, path="hi", gateway="nginx", tls_secret="own")
    home.deploy(kubeless.function("it", "node", HELLO, service=service), trigger)

    ingress = cluster.get("ingress", "it")
    [rule] = ingress["spec"]["rules"]
    [path] = rule["http"]["paths"]
    assert (rule["host"], path["path"]) == (host, "/hi")
    assert ingress["spec"]["tls"] == [{"hosts": [host], "secretName": "own"}]
    assert ingress["metadata"]["annotations"]["kubernetes.io/ingress.class"] == "nginx"
    assert home.get("HTTPTrigger", "it")["status"]["url"] == f"https://{host}/hi"
    backend = cluster.get("service", path["backend"]["service"]["name"])["spec"]["externalName"]
    assert answers(f"http://{backend}/hi", headers={"Host": host})

    def node_url() -> str:
        return f"http://127.0.0.1:{cluster.get('service', 'it')['spec']['ports'][0]['nodePort']}"

    wait_until(lambda: answers(node_url()))
    # Its port is open to the outside, so it must lead to nothing else.
    assert answers(
        f"{node_url()}/kubeless-function/{home.name}/other", headers={"Host": f"other.{home.name}"}
    )

    home.patch("Function", "it", spec={"service": {"type": "LoadBalancer", "loadBalancerIP": "192.0.2.7"}})
    wait_until(lambda: "loadBalancerIP" in cluster.get("service", "it")["spec"])
    home.patch("Function", "it", spec={"service": {"loadBalancerIP": None}})
    wait_until(lambda: "loadBalancerIP" not in cluster.get("service", "it")["spec"])

    cluster.kubectl("delete", "ingress/it", "service/it")
    wait_until(lambda: len(cluster.items("ingress,service", "created-by=kubeless")) == 4)
    wait_until(lambda: answers(node_url()))


def test_a_service_of_kubeless_s_making_is_taken_over_and_another_s_is_not(home, server):
    cluster = server.within(home.name)
    spec = {"selector": {"function": "it"}, "ports": [{"name": "http-function-port", "port": 8080}]}
    cluster.create({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "it"}, "spec": spec})
    home.deploy(kubeless.function("it", "node", HELLO))
    assert "is another's" in cluster.condition("functions.kubeless.io", "it", "ServiceAvailable")["message"]

    owned = {"metadata": {"ownerReferences": as_owner(home.get("Function", "it"))}}
    home.api.call("PATCH", cluster.path("service", "it"), owned)
    wait_until(lambda: not cluster.condition("functions.kubeless.io", "it", "ServiceAvailable"))
    assert "selector" not in cluster.get("service", "it")["spec"]
    wait_until(lambda: answers(f"http://it.{home.name}.svc.cluster.local:8080"))


def test_the_settings_choose_the_type_of_services_and_whether_there_are_ingresses(home, server, name):
    cluster = server.within(home.name)

    def state() -> tuple[str, int]:
        return cluster.get("service", "it")["spec"]["type"], len(cluster.items("ingress"))

    home.deploy(kubeless.function("it", "node", HELLO), kubeless.http_trigger("it", path=name))
    assert state() == ("ClusterIP", 1)
    with phases.settings_restored(home):
        assert phases.configure(home, service_type="NodePort", ingress_enabled="false").status == 200
        wait_until(lambda: state() == ("NodePort", 0))
        wait_until(lambda: "ingress-enabled" in home.verdict("HTTPTrigger", "it")["message"])
        assert answers(f"{server.gateway}/{name}")
    wait_until(lambda: state() == ("ClusterIP", 1))


@pytest.mark.disruptive
def test_a_service_outlives_its_pods_and_a_doorway_its_deletion_but_not_the_last_function(server, name):
    cluster = server.within(name)

    def listed() -> set[str]:
        slices = cluster.items("endpointslice", "kubernetes.io/service-name=it")
        return {it["addresses"][0] for each in slices for it in each["endpoints"]}

    with Home(server, name) as home:
        home.deploy(kubeless.function("it", "node", HELLO))
        before = cluster.get("service", "it")["spec"]
        server.gateways()[0].pod.delete()
        server.controller().delete()
        cluster.kubectl("delete", "deployment/hearth-doorway", "--cascade=foreground")
        server.await_installation()

        wait_until(lambda: listed() == {it.pod.ip for it in server.gateways()})
        wait_until(lambda: answers(f"http://it.{name}.svc.cluster.local:8080"))
        assert cluster.get("service", "it")["spec"] == before
        wait_until(
            lambda: home.api.request("GET", cluster.path("service", "it:8080/proxy") + "/").text == "hello"
        )

        home.delete("Function", "it")
        wait_until(lambda: not cluster.items("deployment", "app.kubernetes.io/name=hearth-doorway"))
