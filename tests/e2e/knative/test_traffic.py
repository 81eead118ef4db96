"""Routes: splits, tags, visibility, rollouts, and what outlasts a restart."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from e2e.knative.space import LABEL, conditions, greeter, mapping, share, shares, verdicts
from harness import knative, manifests, wait_until, web

ONE, TWO = "app-00001", "app-00002"


@pytest.fixture
def two_revisions(space):
    space.serve(greeter("app", "one"))
    space.serve(greeter("app", "two"))


def route(name: str, *traffic: dict) -> dict:
    return manifests.knative("Route", name, {"traffic": list(traffic)})


@pytest.mark.both_backends
def test_each_tag_has_a_host_and_the_rest_is_split(space, two_revisions):
    traffic = [share(50, ONE, tag="current"), share(50, TWO, tag="candidate"), share(0, tag="latest")]
    assert space.serve(greeter("app", "two", *traffic))["status"]["traffic"] == [
        {
            "tag": tag,
            "revisionName": name,
            "percent": percent,
            "latestRevision": tag == "latest",
            "url": space.url(f"{tag}-app"),
        }
        for tag, name, percent in [("current", ONE, 50), ("candidate", TWO, 50), ("latest", TWO, 0)]
    ]
    assert space.answers("app", 60) == {"one", "two"}
    assert [space.answers(f"{it['tag']}-app", 10) for it in traffic] == [{"one"}, {"two"}, {"two"}]
    assert space.answers("app", 60, Knative_Serving_Tag="current") == {"one", "two"}

    assert shares(space.serve(greeter("app", "two", share(30, ONE), share(70, ONE)))) == [(ONE, 100)]
    assert (space.answers("app", 10), space.answers("latest-app")) == ({"one"}, {404})
    wait_until(lambda: space.routing_states() == {ONE: "active", TWO: "reserve"})


@pytest.mark.both_backends
def test_no_request_is_lost_while_traffic_moves_back_and_forth(space, two_revisions):
    done = threading.Event()

    def load() -> set[int]:
        with web.Connection(space.url("app")) as connection:
            return {connection.request().status for _ in iter(done.is_set, True)}

    with ThreadPoolExecutor() as pool:
        clients = [pool.submit(load) for _ in range(2)]
        try:
            for revision, greeting in [(ONE, "one"), (TWO, "two")] * 5:
                space.serve(greeter("app", "two", share(100, revision)))
                assert space.answers("app") == {greeting}
        finally:
            done.set()
    assert [client.result() for client in clients] == [{200}, {200}]


def test_a_route_keeps_its_traffic_until_every_new_target_is_ready(space):
    space.serve(greeter("foreign", "foreign"))
    space.serve(greeter("app", "one"))
    for revision, reason in [("app-absent", "RevisionMissing"), ("foreign-00001", "RevisionNotOwned")]:
        service = space.serve(greeter("app", "one", share(50), share(50, revision)), f"False {reason}")
        assert revision in conditions(service)["Ready"]["message"]
        assert (shares(service), space.answers("app", 10)) == ([(ONE, 100)], {"one"})


def test_a_bare_route_follows_a_bare_configuration(space):
    def configuration(greeting: str) -> dict:
        return manifests.knative("Configuration", "app", greeter("app", greeting)["spec"])

    space.serve(configuration("one"))
    assert space.routing_states() == {ONE: "pending"}
    space.serve(route("door", share(100, configurationName="absent")), "False ConfigurationMissing")
    space.serve(route("door", share(100, configurationName="app")))
    assert space.answers("door") == {"one"}
    space.put(configuration("two"))
    wait_until(lambda: space.answers("door") == {"two"})
    wait_until(lambda: space.routing_states() == {ONE: "reserve", TWO: "active"})
    assert space.get("Configuration", "app")["metadata"]["annotations"][f"{LABEL}routes"] == "door"
    space.delete("Route", "door")
    wait_until(lambda: space.routing_states() == {ONE: "reserve", TWO: "reserve"})
    wait_until(lambda: f"{LABEL}routes" not in space.get("Configuration", "app")["metadata"]["annotations"])


@pytest.mark.parametrize("label", ["networking.knative.dev/visibility", "serving.knative.dev/visibility"])
def test_a_cluster_local_service_is_reached_only_from_inside(space, label):
    space.serve(greeter("caller", ""))
    status = space.serve(greeter("app", "inside", share(100, tag="t"), labels={label: "cluster-local"}))[
        "status"
    ]
    assert status["url"] == status["address"]["url"] == f"http://app.{space.name}.svc.cluster.local"
    assert status["traffic"][0]["url"] == f"http://t-app.{space.name}.svc.cluster.local"
    for name, ending in itertools.product(["app", "t-app"], ["", ".svc", ".svc.cluster.local"]):
        host = f"{name}.{space.name}{ending}"
        assert space.answers(host) == space.answers(name) == {404}
        assert space.answers(host, side=space.server.internal) == {"inside"}
        assert space.answers("caller", path=f"/fetch?url=http://{host}") == {"inside"}
    space.patch("Service", "app", metadata={"labels": {label: None}})
    wait_until(lambda: space.answers("app") == {"inside"})


def test_one_tag_can_be_hidden_and_the_tag_header_follows_its_gate(private_space):
    space = private_space
    knative.configure(space.server, "features", {"tag-header-based-routing": "enabled"})
    space.serve(greeter("app", "one"))
    traffic = [share(0, ONE, tag="old"), share(0, ONE, tag="secret"), share(100)]
    space.serve(greeter("app", "two", *traffic, annotations={"hearth/cluster-local-tags": "secret"}))
    assert (space.answers("old-app"), space.answers("secret-app")) == ({"one"}, {404})
    core = space.api.call("GET", "/api/v1/namespaces/own/services/secret-app")
    assert core["metadata"]["labels"]["networking.knative.dev/visibility"] == "cluster-local"

    for tag, greeting in [("old", "one"), ("unknown", "two"), ("secret", "two")]:
        assert space.answers("app", Knative_Serving_Tag=tag) == {greeting}
        headers = space.request("app", "/request/", Knative_Serving_Tag=tag).json()["headers"]
        assert headers.get("Knative-Serving-Default-Route") == (None if tag == "old" else ["true"])
    assert space.answers("app.own.svc", side=space.server.internal, Knative_Serving_Tag="secret") == {"one"}
    assert space.request("old-app", "/request/").json()["headers"]["Knative-Serving-Tag"] == ["old"]

    mistyped = {"metadata": {"annotations": {"hearth/cluster-local-tags": "secert"}}}
    assert "has no such tag" in space.api.request("PATCH", space.path("Service", "app"), mistyped).text


def test_a_host_stays_with_the_route_that_serves_it(space):
    space.serve(greeter("app", "older"))
    space.serve(greeter("new-app", "holder"))
    loser = space.serve(greeter("app", "older", share(100, tag="new")), "False NotOwned")
    assert f"{space.name}/new-app" in conditions(loser)["Ready"]["message"]
    assert (space.answers("app"), space.answers("new-app")) == ({"older"}, {"holder"})
    space.delete("Service", "new-app")
    space.await_verdict("Service", "app")
    assert space.answers("new-app") == {"older"}


def test_a_host_owns_all_its_paths_against_fission(space, name):
    path = f"/{name}"
    code = "def main():\n    return 'function'\n"
    on_host = manifests.trigger("on-host", name, host=space.host("app"), relativeurl=path, prefix=None)
    space.server.apply(*manifests.routed_function(name, "python", code), on_host, namespace=space.name)
    assert space.answers("app", path=path) == {"function"}
    space.serve(greeter("app", "service"))
    assert (space.answers("app", path=path), space.answers("other", path=path)) == ({"service"}, {"function"})
    trigger = f"/apis/fission.io/v1/namespaces/{space.name}/httptriggers/on-host"
    wait_until(lambda: space.api.ready_condition(trigger)["reason"] == "HostClaimed")
    space.delete("Service", "app")
    wait_until(lambda: space.api.ready_condition(trigger)["status"] == "True")


def test_a_gradual_rollout_goes_on_after_a_restart(private_space):
    space = private_space
    space.serve(greeter("app", "one"))
    slow = greeter("app", "two", annotations={f"{LABEL}rollout-duration": "100h"})
    assert shares(space.serve(slow, "Unknown RolloutInProgress")) == [(ONE, 99), (TWO, 1)]
    begun = space.get("Route", "app")["status"]["annotations"]["hearth/rollouts"]
    space.restart()
    assert "one" in space.answers("app", 10)
    wait_until(lambda: space.get("Route", "app")["status"]["url"] == space.url("app"))
    assert space.get("Route", "app")["status"]["annotations"]["hearth/rollouts"] == begun
    assert space.routing_states() == {ONE: "active", TWO: "active"}

    space.patch("Service", "app", metadata={"annotations": {f"{LABEL}rollout-duration": "4s"}})
    assert shares(space.await_verdict("Service", "app")) == [(TWO, 100)]
    assert space.answers("app", 10) == {"two"}


def test_the_last_good_routing_serves_as_soon_as_a_restart_opens_the_doors(private_space):
    space = private_space
    space.serve(greeter("app", "one"))
    space.serve(greeter("app", "two", share(100, ONE), share(0, tag="next")))
    space.serve(greeter("app", "two", share(100, "app-absent")), "False RevisionMissing")
    space.restart()
    assert (space.answers("app"), space.answers("next-app")) == ({"one"}, {"two"})
    assert verdicts(space.get("Service", "app"))["Ready"] == "False RevisionMissing"


def test_a_revision_that_cannot_wake_keeps_its_traffic(private_space):
    space = private_space
    secret = manifests.secret("needed", GREETING="two")
    space.server.apply(secret, namespace="own")
    space.serve(greeter("app", "one"))
    space.serve(knative.service("app", knative.container(envFrom=[{"secretRef": {"name": "needed"}}])))
    space.serve(mapping("app.example.com", "app"))
    space.api.call("DELETE", "/api/v1/namespaces/own/secrets/needed")
    space.restart()
    service = space.await_verdict("Service", "app", "False RevisionFailed")
    assert (service["status"]["latestReadyRevisionName"], shares(service)) == (TWO, [(TWO, 100)])
    assert space.request("app").status >= 500
    space.await_verdict("DomainMapping", "app.example.com", "False RevisionMissing")
    space.server.apply(secret, namespace="own")
    space.await_verdict("Service", "app")
    assert space.answers("app") == {"two"}


def test_unused_revisions_are_collected_by_number_and_by_age(private_space):
    space = private_space
    for number in range(1, 6):
        space.serve(greeter("app", str(number), share(100), share(0, ONE, tag="first")))
    space.patch("Revision", TWO, metadata={"annotations": {f"{LABEL}no-gc": "true"}})
    knative.configure(space.server, "gc", {"min-non-active-revisions": "0", "max-non-active-revisions": "1"})
    wait_until(lambda: space.names("Revision") == [ONE, TWO, "app-00004", "app-00005"])
    ages = {"retain-since-create-time": "disabled", "retain-since-last-active-time": "2s"}
    knative.configure(space.server, "gc", {"min-non-active-revisions": "0", **ages})
    space.serve(greeter("app", "6", share(100), share(0, ONE, tag="first")))
    wait_until(lambda: space.names("Revision") == [ONE, TWO, "app-00006"])
