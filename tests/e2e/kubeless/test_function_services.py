"""A Function's Service, and on one machine its Pods and Deployment."""

import time

import pytest
from harness import kubeless, manifests, wait_until, web
from harness.kubeless import Home

MIRROR = """
exports.handle = (event) => {
    const { originalUrl, headers } = event.extensions.request;
    console.log(`asked for ${originalUrl}`);
    return { url: originalUrl, data: event.data, authorization: headers.authorization ?? null };
};
"""
CALLER = "exports.handle = async (event) => (await fetch(event.data)).text();"
OWN_PORT = {"ports": [{"name": "web", "port": 9000, "targetPort": 9001}]}


def core(home: Home, path: str) -> str:
    return f"/api/v1/namespaces/{home.name}/{path}"


def pods(home: Home, function: str) -> list[dict]:
    return home.api.call("GET", core(home, f"pods?labelSelector=function%3D{function}"))["items"]


@pytest.mark.both_backends
def test_a_service_leads_to_its_function_through_the_proxy_and_from_other_functions(home):
    mirror = kubeless.function("mirror", "node", MIRROR, service=OWN_PORT)
    mirror["metadata"]["labels"] = {"team": "shop"}
    home.deploy(mirror, kubeless.function("caller", "node", CALLER))
    services = {it: home.api.call("GET", core(home, f"services/{it}")) for it in ("mirror", "caller")}
    ports = [(port["name"], port["port"]) for it in services.values() for port in it["spec"]["ports"]]
    assert ports == [("web", 9000), ("http-function-port", 8080)]
    labels = {"function": "mirror", "created-by": "kubeless", "team": "shop"}
    assert labels.items() <= services["mirror"]["metadata"]["labels"].items()

    # On a cluster the proxy needs a pod of its own, which Ready does not wait for.
    wait_until(lambda: home.api.request("GET", core(home, "services/mirror:web/proxy/")).status == 200)
    for port in ("web", "9000"):
        seen = home.api.call("POST", core(home, f"services/mirror:{port}/proxy/a/b?c=1"), {"n": 1})
        assert seen == {"url": "/a/b?c=1", "data": {"n": 1}, "authorization": None}
    assert home.api.request("GET", core(home, "services/mirror:80/proxy/")).status == 503
    assert web.request(home.api.url + core(home, "services/mirror:web/proxy/"), tls=home.api.tls).status in (
        401,
        403,
    )

    def from_caller(host: str) -> web.Reply:
        return home.call("caller", "POST", body=f"http://{host}:9000/x".encode())

    # A cluster's proxy rules follow a new Service a moment later.
    wait_until(lambda: from_caller(f"mirror.{home.name}").status == 200)
    for host in ("mirror", f"mirror.{home.name}.svc", f"mirror.{home.name}.svc.cluster.local"):
        assert from_caller(host).json()["url"] == "/x", host
    assert web.request(home.server.gateway + "/x", headers={"Host": f"mirror.{home.name}"}).status == 404

    home.delete("Function", "mirror")
    wait_until(lambda: home.api.request("GET", core(home, "services/mirror:web/proxy/")).status == 404)


def test_a_function_always_has_a_pod_that_shows_its_state_and_its_log(home):
    def states() -> list[tuple[str, bool]]:
        named = [(it["metadata"]["name"], it["status"]["containerStatuses"][0]) for it in pods(home, "nap")]
        return [(name.removeprefix("nap-kubeless-"), status["ready"]) for name, status in named]

    nap = kubeless.function("nap", "node", MIRROR)
    home.deploy(nap)
    home.call("nap")
    wait_until(lambda: (now := states()) and all(is_ready and id != "idle" for id, is_ready in now))

    home.patch("Function", "nap", metadata={"annotations": {"hearth/idle-timeout": "0"}})
    wait_until(lambda: states() == [("idle", True)])
    assert "asked for /" in home.api.request("GET", core(home, "pods/nap-kubeless-idle/log")).text
    status = home.api.call("GET", f"/apis/apps/v1/namespaces/{home.name}/deployments/nap")["status"]
    assert (status["replicas"], status["readyReplicas"]) == (1, 1)

    home.put(kubeless.function("nap", "node", "throw new Error('no database');"))
    wait_until(lambda: ("failed", False) in states())
    assert "no database" in pods(home, "nap")[0]["status"]["message"]

    home.delete("Function", "nap")
    wait_until(lambda: not states() and not home.api.names(core(home, "services")))


def test_a_name_that_a_knative_service_has_is_left_to_it(home, server_image):
    services = f"/apis/serving.knative.dev/v1/namespaces/{home.name}/services"
    home.server.apply(manifests.knative_service("both", server_image), namespace=home.name)
    created = home.api.call("GET", f"{services}/both")["metadata"]["creationTimestamp"]
    # The older has the name, and ages are whole seconds.
    wait_until(lambda: time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() - 1)) > created)
    home.deploy(kubeless.function("both", "node", MIRROR))

    def complaints() -> list[str]:
        conditions = home.get("Function", "both")["status"]["conditions"]
        return [it["message"] for it in conditions if it["type"] == "ServiceAvailable"]

    assert "serves all paths of the host both." in complaints()[0]
    assert home.api.names(core(home, "services")) == ["both"]
    proxied = home.api.request("POST", core(home, "services/both/proxy/protocols/echo"), {"to": "knative"})
    assert proxied.json() == {"to": "knative"}
    home.api.call("DELETE", f"{services}/both")
    wait_until(lambda: not complaints())
    assert home.api.call("GET", core(home, "services/both:8080/proxy/"))["url"] == "/"
