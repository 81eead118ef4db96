"""A Service, its children and their Revisions."""

import hashlib
from concurrent.futures import ThreadPoolExecutor

import pytest
from e2e.knative.space import LABEL, conditions, greeter, share, shares, verdicts
from harness import apps, knative, manifests, wait_until, web

CHILDREN = ("Configuration", "Route", "Revision")


@pytest.mark.both_backends
def test_a_service_answers_at_its_url_the_moment_it_is_ready(space):
    service = space.serve(greeter("app", "one", labels={"team": "a"}))
    status = service["status"]
    assert web.get(status["url"]).text == "one"
    assert verdicts(service) == {"ConfigurationsReady": "True", "Ready": "True", "RoutesReady": "True"}
    assert status["url"] == space.url("app")
    assert status["address"] == {"url": f"http://app.{space.name}.svc.cluster.local"}
    assert status["latestCreatedRevisionName"] == status["latestReadyRevisionName"] == "app-00001"
    assert status["traffic"] == [{"revisionName": "app-00001", "latestRevision": True, "percent": 100}]

    configuration, route, revision = (space.get(kind, *space.names(kind)) for kind in CHILDREN)
    for child, parent in [(configuration, service), (route, service), (revision, configuration)]:
        owner = {"apiVersion": parent["apiVersion"], "kind": parent["kind"], "name": "app"}
        owner |= {"uid": parent["metadata"]["uid"], "controller": True, "blockOwnerDeletion": True}
        assert child["metadata"]["ownerReferences"] == [owner]
        assert child["metadata"]["annotations"][f"{LABEL}creator"] == space.server.user
    of_service = {f"{LABEL}service": "app", f"{LABEL}serviceUID": service["metadata"]["uid"]}
    assert route["metadata"]["labels"] == {"team": "a", f"{LABEL}service": "app"}
    assert configuration["metadata"]["labels"] == {"team": "a", **of_service}
    assert revision["metadata"]["labels"] == of_service | {
        f"{LABEL}configuration": "app",
        f"{LABEL}configurationUID": configuration["metadata"]["uid"],
        f"{LABEL}configurationGeneration": "1",
        f"{LABEL}routingState": "active",
    }
    assert revision["metadata"]["annotations"][f"{LABEL}routes"] == "app"
    assert verdicts(route) == {
        "AllTrafficAssigned": "True",
        "CertificateProvisioned": "True TLSNotEnabled",
        "IngressReady": "True",
        "Ready": "True",
    }


def test_any_change_of_the_template_makes_a_revision_and_no_other_change_does(space):
    space.serve(greeter("app", "one"))
    space.serve(greeter("app", "two"))
    assert space.answers("app") == {"two"}
    for number, place in [(3, "labels"), (4, "annotations")]:
        space.patch("Service", "app", spec={"template": {"metadata": {place: {"new": "key"}}}})
        assert shares(space.await_verdict("Service", "app")) == [(f"app-0000{number}", 100)]
        assert space.get("Revision", f"app-0000{number}")["metadata"][place]["new"] == "key"
    space.patch("Service", "app", metadata={"labels": {"top": "x"}}, spec={"traffic": [share(100, tag="t")]})
    space.await_verdict("Service", "app")
    expected = {"app-00001": "reserve", "app-00002": "reserve", "app-00003": "reserve", "app-00004": "active"}
    wait_until(lambda: space.routing_states() == expected)
    assert "top" not in space.get("Revision", "app-00004")["metadata"]["labels"]
    assert f"{LABEL}routes" not in space.get("Revision", "app-00001")["metadata"]["annotations"]


@pytest.mark.parametrize("place", ["labels", "annotations"])
def test_metadata_reaches_the_children_and_never_leaves_the_core_service(space, place):
    def values() -> list[str | None]:
        core = space.api.call("GET", f"/api/v1/namespaces/{space.name}/services/app")
        assert (
            core["metadata"]["labels"].items() >= {f"{LABEL}route": "app", f"{LABEL}service": "app"}.items()
        )
        objects = [space.get("Configuration", "app"), space.get("Route", "app"), core]
        return [it["metadata"][place].get("flavour") for it in objects]

    space.serve(greeter("app", "one"))
    space.patch("Service", "app", metadata={place: {"flavour": "lime"}})
    wait_until(lambda: values() == ["lime"] * 3)
    space.patch("Service", "app", metadata={place: {"flavour": None}})
    wait_until(lambda: values() == [None, None, "lime"])


def test_what_is_edited_or_deleted_beneath_a_service_comes_back(space):
    space.serve(greeter("app", "one"))
    wanted = space.get("Route", "app")["spec"]
    space.patch("Route", "app", metadata={"labels": {"stray": "x"}}, spec={"traffic": [share(100, "other")]})
    wait_until(lambda: space.get("Route", "app")["spec"] == wanted)
    assert "stray" not in space.get("Route", "app")["metadata"]["labels"]
    for kind, name in [("Revision", "app-00001"), ("Route", "app"), ("Configuration", "app")]:
        before = space.await_verdict(kind, name)["metadata"]["uid"]
        space.delete(kind, name)
        assert space.await_verdict(kind, name)["metadata"]["uid"] != before
        wait_until(lambda: space.answers("app") == {"one"})
    assert space.names("Revision") == ["app-00001"]


def test_a_child_of_another_owner_is_not_adopted(space):
    service = greeter("app", "mine")
    space.put(manifests.knative("Route", "app", {"traffic": [share(100, "elsewhere")]}))
    assert verdicts(space.serve(service, "False NotOwned"))["RoutesReady"] == "False NotOwned"
    assert space.get("Route", "app")["spec"]["traffic"][0]["revisionName"] == "elsewhere"
    space.delete("Route", "app")
    space.await_verdict("Service", "app")
    assert space.answers("app") == {"mine"}


def test_generated_and_long_names_work(space):
    generated = greeter("", "short") | {"metadata": {"generateName": "g" * 44}}
    assert web.get(space.serve(generated)["status"]["url"]).text == "short"
    long = "x" * 63
    status = space.serve(greeter(long, "long"))["status"]
    assert status["latestReadyRevisionName"] == f"{long[:25]}{hashlib.md5(long.encode()).hexdigest()}-00001"
    assert web.get(status["url"]).text == "long"


def test_a_named_revision_is_used_again_only_for_the_same_spec(space):
    space.serve(greeter("app", "one", revision="app-one"))
    space.serve(greeter("app", "two", share(100, "app-two"), revision="app-two"))
    taken = space.serve(greeter("app", "three", revision="app-one"), "False RevisionFailed")
    assert verdicts(taken)["RoutesReady"] == "False RevisionNameTaken"
    assert space.answers("app") == {"two"}
    space.serve(greeter("app", "two", revision="app-two"))
    space.serve(greeter("app", "one", revision="app-one"))
    assert (space.answers("app"), space.names("Revision")) == ({"one"}, ["app-one", "app-two"])


def test_a_missing_image_fails_all_the_way_up_and_recovers_unprompted(space):
    image = f"dev.local/{space.name}:late"
    service = space.serve(knative.service("app", knative.container(image)), "False RevisionFailed")
    assert verdicts(service)["RoutesReady"] == "False RevisionMissing"
    assert service["status"]["url"] == space.url("app")
    cause = conditions(space.get("Revision", "app-00001"))["Ready"]["message"]
    assert image in cause
    for kind in ("Service", "Configuration", "Route"):
        ready = conditions(space.get(kind, "app"))["Ready"]
        assert ready["status"] == "False" and cause in ready["message"]
    apps.load(space.server, image)
    assert shares(space.await_verdict("Service", "app")) == [("app-00001", 100)]
    assert space.answers("app") == {"hello"}


@pytest.mark.both_backends
def test_a_failed_update_leaves_the_last_revision_serving_and_shows_the_log(space):
    space.serve(greeter("app", "one"))
    crashing = knative.service("app", knative.container(env={"LISTEN": "no-port-here"}))
    service = space.serve(crashing, "False RevisionFailed")
    assert "no-port-here: missing port in address" in conditions(service)["Ready"]["message"]
    assert service["status"]["latestCreatedRevisionName"] == "app-00002"
    assert (service["status"]["latestReadyRevisionName"], space.answers("app")) == ("app-00001", {"one"})


@pytest.mark.parametrize("policy", ["Background", "Foreground"])
@pytest.mark.both_backends
def test_deleting_a_service_takes_everything_with_it_and_frees_its_name(space, policy):
    for greeting in ("one", "two"):
        assert shares(space.serve(greeter("app", greeting))) == [("app-00001", 100)]
        assert space.answers("app") == {greeting}
        space.delete("Service", "app", policy)
        wait_until(lambda: space.names("Service") == [])
    wait_until(lambda: not any(map(space.names, CHILDREN)) and space.answers("app", path="/") == {404})
    wait_until(lambda: space.api.names(f"/api/v1/namespaces/{space.name}/services") == [])


@pytest.mark.both_backends
def test_a_replacement_that_omits_the_user_annotations_keeps_them(space):
    space.put(greeter("app", "one"))
    for greeting in ("one", "two"):
        annotations = space.put(greeter("app", greeting))["metadata"]["annotations"]
        assert annotations == {f"{LABEL}{role}": space.server.user for role in ("creator", "lastModifier")}


def test_100_services_made_together_all_become_ready_and_a_further_one_touches_none_of_them(private_space):
    space = private_space
    knative.configure(space.server, "autoscaler", {"allow-zero-initial-scale": "true", "initial-scale": "0"})

    def versions() -> dict[tuple[str, str], str]:
        lists = ((kind, space.api.call("GET", space.path(kind))["items"]) for kind in ("Service", *CHILDREN))
        return {
            (kind, it["metadata"]["name"]): it["metadata"]["resourceVersion"]
            for kind, all in lists
            for it in all
        }

    names = [f"app-{number}" for number in range(100)]
    with ThreadPoolExecutor(8) as clients:
        list(clients.map(lambda name: space.put(greeter(name, name)), names))
    for name in names:
        space.await_verdict("Service", name)
    before = versions()
    space.serve(greeter("further", "further"))
    assert before.items() <= versions().items()
    for name in names[::25]:
        assert space.answers(name) == {name}
