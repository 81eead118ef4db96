"""A Revision that cannot start says why, and turns Ready by itself once the cause is mended."""

import pytest
from harness import apps, knative, manifests, wait_until, web
from harness.kubernetes import CORE
from harness.revisions import Subject, claim


def test_a_missing_image_fails_the_service_until_it_is_imported(subject, name):
    image = f"dev.local/{name}:latest"
    subject.create(knative.container(image))
    message = subject.message_once("ContainerMissing", f'Unable to fetch image "{image}"')
    assert "hearth image import" in message
    wait_until(lambda: subject.condition(path=subject.service_path).get("status") == "False")
    assert [pod["status"]["reason"] for pod in subject.pods()] == ["ImagePullBackOff"]

    apps.load(subject.server, image)
    assert subject.serving().get() == "hello"


def test_a_missing_secret_key_config_map_and_claim_are_named_in_turn(subject, name):
    greeting = {"name": "GREETING", "valueFrom": {"secretKeyRef": {"name": name, "key": "greeting"}}}
    mounts = [{"name": "settings", "mountPath": "/settings"}, {"name": "data", "mountPath": "/data"}]
    volumes = [
        {"name": "settings", "configMap": {"name": name}},
        {"name": "data", "persistentVolumeClaim": {"claimName": name}},
    ]
    subject.create(knative.container(volumeMounts=mounts) | {"env": [greeting]}, volumes=volumes)
    for reason, cause, remedy in [
        ("Unschedulable", "PersistentVolumeClaim {} does not exist", claim(name)),
        ("CreateContainerConfigError", "Secret {} does not exist", manifests.secret(name, other="")),
        (
            "CreateContainerConfigError",
            'Secret {} has no key "greeting"',
            manifests.secret(name, greeting="hi"),
        ),
        ("CreateContainerConfigError", "ConfigMap {} does not exist", manifests.config_map(name)),
    ]:
        subject.message_once(reason, cause.format(f"default/{name}"))
        subject.server.apply(remedy)
    assert subject.serving().get() == "hi"


def test_a_crash_at_start_shows_its_code_and_its_last_words(subject, name):
    subject.server.apply(manifests.config_map(name, GREETING="crash"))
    subject.create(knative.container(envFrom=[{"configMapRef": {"name": name}}]))
    subject.message_once("ExitCode3", "cannot go on like this", "ContainerHealthy")
    wait_until(
        lambda: "cannot go on like this" in subject.condition(path=subject.service_path).get("message", "")
    )
    assert "cannot go on like this" in subject.log()
    events = subject.call("GET", f"{CORE}/events?fieldSelector=involvedObject.name={subject.revision}")[
        "items"
    ]
    assert ("Warning", "ExitCode3") in [(event["type"], event["reason"]) for event in events]

    subject.server.apply(manifests.config_map(name, GREETING="mended"))
    assert subject.serving().get() == "mended"


def test_a_port_that_never_opens_is_named_before_the_deadline_and_after(subject, name):
    subject.server.apply(manifests.config_map(name, LISTEN=":81", ANNOUNCE="listening on 81"))
    subject.create(knative.container(envFrom=[{"configMapRef": {"name": name}}]))
    assert "8080" in subject.message_once("Deploying", "listening on 81")

    subject.annotate({"serving.knative.dev/progress-deadline": "2s"})
    subject.server.apply(manifests.config_map(name, LISTEN=":82", ANNOUNCE="listening on 82"))
    assert "8080" in subject.message_once("ProgressDeadlineExceeded", "listening on 82")

    subject.server.apply(manifests.config_map(name))
    assert subject.serving().get() == "hello"


def test_a_failed_wake_leaves_the_revision_ready_and_routed(subject, name):
    subject.server.apply(claim(name))
    container = knative.container(
        env={"POISON": "/data/poison"}, volumeMounts=[{"name": "d", "mountPath": "/data"}]
    )
    subject.create(container, volumes=[{"name": "d", "persistentVolumeClaim": {"claimName": name}}]).serving()
    subject.update(**knative.scaling(window="6s")).serving()
    subject.get("/box/write?path=/data/poison")
    subject.message_once("NoTraffic", kind="Active")
    wait_until(lambda: subject.pods() == [] and subject.status()["actualReplicas"] == 0)

    reply = web.request(subject.url)
    assert (reply.status, reply.reason) == (503, "instance_exited")
    assert reply.json()["message"] == "the instance exited"
    subject.message_once("TimedOut", "cannot go on like this", "Active")
    assert subject.condition()["status"] == "True"
    assert subject.serving().status(subject.service_path)["latestReadyRevisionName"] == subject.revision


@pytest.mark.parametrize(
    ("fault", "routed", "unrouted", "cause"),
    [
        ({"LISTEN": ":81"}, "Deploying", "Unrouted", "It listens on port 81"),
        ({"GREETING": "crash"}, "ExitCode3", "ExitCode3", "cannot go on like this"),
    ],
)
def test_a_superseded_revision_that_never_started_rests_until_a_route_refers_to_it(
    make_server, fault, routed, unrouted, cause
):
    server = make_server()
    apps.load(server)
    server.apply(manifests.config_map("first", **fault))
    first = Subject(server, "shop").create(knative.container(envFrom=[{"configMapRef": {"name": "first"}}]))
    first.message_once(routed, cause)
    second = Subject(server, "shop")
    second.revision = "shop-00002"
    template = {"spec": {"containers": [knative.container()]}}
    second.call("PATCH", second.service_path, {"spec": {"template": template}})
    second.serving()

    def is_running() -> bool:
        return any(f"K_REVISION={first.revision}\0" in it.read("environ") for it in server.descendants())

    first.message_once("Unrouted", kind="Active")
    first.message_once(unrouted, cause)
    wait_until(lambda: not is_running())
    deployment = f"/apis/apps/v1/namespaces/default/deployments/{first.revision}-deployment"
    assert (first.call("GET", deployment)["spec"]["replicas"], first.pods()) == (0, [])

    given_up = first.status()
    server.stop()
    server.start()
    assert second.get() == "hello"
    assert (first.status(), is_running()) == (given_up, False)
    assert first.call("GET", deployment)["spec"]["replicas"] == 0

    server.apply(manifests.config_map("first", GREETING="mended"))
    traffic = [{"revisionName": first.revision, "percent": 100}]
    first.call("PATCH", first.service_path, {"spec": {"traffic": traffic}})
    assert first.serving().get() == "mended"
