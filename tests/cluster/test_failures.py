"""What keeps pods from running shows in the object's own status, and what is deleted leaves nothing."""

from harness import apps, knative, manifests, wait_until, web

OURS = "hearth/installation"
MADE = "deployments,replicasets,pods,secrets,horizontalpodautoscalers"
TOO_MUCH = {"requests": {"cpu": "900"}}


def environment(name: str, **spec) -> dict:
    return manifests.image_environment(name, apps.ENVIRONMENT_IMAGE, poolsize=1, **spec)


def function(name: str) -> list[dict]:
    return [
        manifests.package(name, name, "the code"),
        manifests.function(name, name),
        manifests.trigger(name),
    ]


def await_words(hearth, kind: str, name: str, words: str, condition: str = "Ready") -> dict:
    seen = {}

    def is_said() -> bool:
        seen.update(hearth.condition(kind, name, condition))
        return words in seen.get("message", "")

    try:
        wait_until(is_said)
    except AssertionError:
        raise AssertionError(f"{kind} {name} does not say {words!r}: {seen}") from None
    return seen


def await_health(hearth, kind: str, name: str) -> None:
    wait_until(lambda: hearth.condition(kind, name).get("status") == "True")
    wait_until(lambda: not hearth.condition(kind, name, "PodsAvailable"))


def await_event(hearth, name: str, reason: str) -> None:
    selector = f"--field-selector=involvedObject.name={name},reason={reason},source=hearth"
    wait_until(lambda: hearth.kubectl("get", "events", selector, "--output=name").stdout)


def made_by_hearth(hearth) -> set[str]:
    return {it["kind"] for it in hearth.items(MADE, OURS)}


def test_a_pod_that_fits_no_node_is_named_in_each_kind(hearth, name):
    big = knative.service("big", knative.container(resources=TOO_MUCH))
    hearth.create(environment(name, resources=TOO_MUCH), *function(name), big)
    await_words(hearth, "environment", name, "cannot be scheduled")
    await_words(hearth, "function", name, "Insufficient cpu")
    await_words(hearth, "ksvc", "big", "Insufficient cpu")

    hearth.create(environment(name))
    await_health(hearth, "environment", name)
    await_health(hearth, "function", name)


def test_an_image_that_cannot_be_pulled_is_named_until_it_is_there(hearth, name, dead_registry):
    image = f"{dead_registry}/{name}:1"
    hearth.create(knative.service("absent", knative.container(image)))
    said = await_words(hearth, "ksvc", "absent", f"the image {image} cannot be pulled")
    assert said["status"] == "False" and "connection refused" in said["message"]

    hearth.load_image(image, apps.image("server"))
    await_health(hearth, "revision", "absent-00001")


def test_a_crash_and_a_kill_for_memory_are_named(hearth):
    small = {"limits": {"memory": "32Mi"}}
    hearth.create(
        knative.service("crash", knative.container(env={"GREETING": "crash"})),
        knative.service("greedy", knative.container(args=["box", "allocate=128"], resources=small)),
        knative.service("later", knative.container(resources=small)),
    )
    await_words(hearth, "ksvc", "crash", "exited with code 3\ncannot go on like this")
    await_words(hearth, "ksvc", "greedy", "memory limit of 32Mi")

    await_health(hearth, "ksvc", "later")
    assert web.request(f"{hearth.url('later')}/load/keep-memory?mib=128").status >= 500
    await_words(hearth, "revision", "later-00001", "memory limit of 32Mi", "PodsAvailable")
    assert web.request(hearth.url("later")).text == "hello"
    for revision, reason in (("crash", "InstanceExited"), ("later", "OutOfMemory"), ("later", "Ready")):
        await_event(hearth, f"{revision}-00001", reason)
    assert "memory limit of 32Mi" in hearth.run("describe", "later").stdout


def test_a_quota_s_refusal_is_named_until_it_is_lifted(hearth):
    quota = {"metadata": {"name": "none"}, "spec": {"hard": {"pods": "0"}}}
    hearth.create({"apiVersion": "v1", "kind": "ResourceQuota", **quota})
    wait_until(lambda: hearth.get("resourcequota", "none").get("status"))
    hearth.create(knative.service("hello"))
    await_words(hearth, "ksvc", "hello", "resource quota does not allow another pod")

    hearth.kubectl("delete", "resourcequota", "none")
    await_health(hearth, "ksvc", "hello")
    await_health(hearth, "revision", "hello-00001")


def test_what_hearth_makes_lasts_as_long_as_its_object_and_its_namespace(hearth, name):
    by_cpu = knative.scaling(**{"class": "hpa.autoscaling.knative.dev"}, metric="cpu", max_scale=2)
    talker = knative.container(env={"ANNOUNCE": "I am here"}, resources={"requests": {"cpu": "10m"}})
    hearth.apply(knative.service("scaled", talker, annotations=by_cpu), environment(name), *function(name))
    assert web.request(f"{hearth.gateway}/{name}").status == 200
    assert "I am here" in hearth.logs("scaled")
    assert made_by_hearth(hearth) == {"Deployment", "ReplicaSet", "Pod", "Secret", "HorizontalPodAutoscaler"}
    [claimed] = hearth.await_pods(f"functionName={name}", 1)
    assert [it["kind"] for it in claimed.manifest["metadata"]["ownerReferences"]] == ["Function"]

    of_revision = hearth.items("deployments", "serving.knative.dev/service=scaled")[0]["metadata"]["name"]
    for kind in ("horizontalpodautoscaler", "secret", "deployment"):
        hearth.kubectl("delete", kind, of_revision, "--wait=false")
        wait_until(lambda: sum(it["metadata"]["name"] == of_revision for it in hearth.items(MADE, OURS)) == 3)

    hearth.kubectl("delete", "ksvc/scaled", f"function/{name}")
    wait_until(lambda: not claimed.exists())
    wait_until(lambda: len(hearth.items(MADE, OURS)) == len(["the pool", "its ReplicaSet", "pod", "ticket"]))

    hearth.kubectl("delete", "namespace", hearth.namespace, "--wait=false")
    wait_until(lambda: not made_by_hearth(hearth))
    targets = f"{hearth.internal}/hearth/v1/targets"
    assert hearth.namespace not in web.request(targets, headers=hearth.authorization).text
