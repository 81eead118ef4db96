"""How a Revision finds, pins and keeps its images."""

import threading

import pytest
from harness import PATIENCE, apps, images, knative, wait_until
from harness.registry import Registry, path_of
from harness.revisions import Subject


@pytest.fixture
def registry():
    with Registry() as made:
        yield made


def greeter(greeting: str) -> images.Blob:
    return apps.image(Env=[f"GREETING={greeting}"])


def test_a_tag_is_resolved_once_for_each_revision(subject, registry, name):
    image = registry.publish(name, greeter("first"), "v1")
    subject.create(knative.container(image)).serving()
    pinned = [
        {"name": "user-container", "imageDigest": f"{registry.address}/{name}@{greeter('first').digest}"}
    ]
    assert subject.status()["containerStatuses"] == pinned

    registry.publish(name, greeter("second"), "v1")
    subject.server.run("image", "pull", image)
    subject.annotate(knative.scaling(min_scale=2))
    wait_until(lambda: subject.status()["actualReplicas"] == 2)
    assert (subject.get(), subject.status()["containerStatuses"]) == ("first", pinned)

    registry.publish(name, greeter("third"), "v1")
    assert subject.update(again="1").serving().get() == "third"


@pytest.mark.parametrize("policy", ["", "IfNotPresent", "Never"])
def test_an_imported_image_needs_no_registry(subject, registry, name, policy):
    image = apps.load(subject.server, registry.publish(name, greeter("a stranger's")))
    assert subject.create(knative.container(image, imagePullPolicy=policy)).serving().get() == "hello"
    assert not registry.hits


def test_a_stored_image_stands_in_for_an_absent_registry_unless_the_policy_is_always(subject, name):
    with Registry() as registry:
        image = registry.publish(name, greeter("stored"))
        subject.server.run("image", "pull", image)
    assert subject.create(knative.container(image)).serving().get() == "stored"
    assert "using the stored image" in subject.log()
    subject.delete()
    subject.create(knative.container(image, imagePullPolicy="Always"))
    subject.message_once("ContainerMissing", "imagePullPolicy: IfNotPresent would use")


def test_a_pull_shows_its_progress_in_place_of_an_earlier_failure(subject, registry, name):
    subject.create(knative.container(f"{registry.address}/{name}")).message_once("ContainerMissing")
    top = apps.image("server", images.tar_of({name: ""}))
    last, released = top.parts[-1], threading.Event()
    registry.publish(name, top, "early")
    registry.put(
        path_of(name, last), lambda handler: released.wait(PATIENCE) and registry.send(last, handler)
    )
    image = f"{registry.address}/{name}:latest"
    registry.put(f"/v2/{name}/manifests/latest", lambda handler: registry.send(top, handler))
    subject.message_once("Deploying", f"Pulling {image}: 1 of 2 layers")
    released.set()
    subject.serving()


def test_a_restart_asks_no_registry_and_starts_nothing_and_a_prune_spares_the_image(make_server, registry):
    subject, image = Subject(make_server(), "kept"), registry.publish("kept", greeter("kept"))
    became_ready = subject.create(knative.container(image)).serving().condition()
    registry.hits.clear()
    subject.server.kill()
    subject.server.start()

    subject.message_once("NoTraffic", kind="Active")
    assert (subject.condition(), subject.pods()) == (became_ready, [])
    subject.server.run("image", "prune")
    assert (subject.get(), registry.hits) == ("kept", {})

    subject.delete()
    wait_until(lambda: subject.server.run("image", "prune") and not images.stored(subject.server))
    assert subject.whole_log().status == 404
