"""A Function's way from its spec to serving, and back."""

import json

import pytest
from harness import kubeless, manifests, wait_until
from harness.kubeless import Home, deployment, function, returning

VARIABLE = {"python": "os.environ['{}']", "node": "process.env.{}"}
SETTINGS = "/api/v1/namespaces/kubeless/configmaps/kubeless-config"


def saying(text: str, name: str = "it", **spec) -> dict:
    return function(name, "python", returning("python", repr(text)), **spec)


def showing(variable: str, language: str = "python", **spec) -> dict:
    return function("it", language, returning(language, VARIABLE[language].format(variable)), **spec)


def instances(home: Home) -> int:
    return home.observation("it")["instances"]


def revisions(home: Home) -> list[str]:
    return home.api.names(f"/apis/apps/v1/namespaces/{home.name}/controllerrevisions")


def test_a_bad_update_leaves_the_last_good_version_serving(home, language):
    home.deploy(function("it", language, returning(language, "'good'")))
    assert home.call("it").text == "good"

    ready = home.outcome(function("it", language, returning(language, "'unclosed")))
    assert (ready["status"], ready["reason"]) == ("False", "LoadFailed")
    assert "SyntaxError" in ready["message"] and "previous version is still serving" in ready["message"]
    assert home.call("it").text == "good"

    home.deploy(function("it", language, returning(language, "'mended'")))
    assert home.call("it").text == "mended"
    assert len(revisions(home)) == 2


@pytest.mark.both_backends
def test_what_could_never_run_is_refused_at_creation_with_the_field_and_the_choices(home):
    no_image = deployment(image="")
    cases = [
        (saying("never", handler="nodot"), "spec.handler", "module.function"),
        (saying("never", runtime="cobol85"), "spec.runtime", "nodejs14, "),
        (saying("never", runtime="python2.7"), "spec.runtime", "hearth/runtime: python"),
        (saying("never", checksum="md5:abc"), "spec.checksum", "sha256:"),
        (function("it", "", "", deployment=no_image), "spec.runtime", "containers[0].image"),
        (function("it", "python", "", deployment=no_image), "spec.function", "containers[0].image"),
        (saying("never") | {"spec": None}, "spec", "runtime, handler, function"),
        (kubeless.cron_trigger("it", schedule=""), "spec.schedule", "0 6 * * *"),
        (kubeless.topic_trigger("KafkaTrigger", "it", "no label"), "spec.functionSelector", "letters"),
        (kubeless.topic_trigger("NATSTrigger", "it") | {"spec": {}}, "spec.topic", "is required"),
    ]
    for manifest, field, advice in cases:
        reply = home.post(manifest)
        assert reply.status == 422, reply
        assert field in reply.json()["message"] and advice in reply.json()["message"]
    assert home.names("Function") == []


@pytest.mark.both_backends
def test_a_function_reads_back_as_it_was_sent(home):
    scaler = {"apiVersion": "autoscaling/v2beta1", "spec": {"maxReplicas": 0, "scaleTargetRef": {"name": ""}}}
    sent = function(
        "it",
        "node14",
        returning("node", "1"),
        deps="",
        timeout="30",
        deployment=deployment(name="", env=manifests.variables(WORD="kept"), resources={}) | {"status": {}},
        service={"ports": [{"name": "http", "port": 80, "targetPort": 8080}], "type": "ClusterIP"},
        horizontalPodAutoscaler=scaler,
    )
    home.put(sent)
    stored = home.get("Function", "it")
    assert (stored["spec"], stored["metadata"].get("finalizers")) == (sent["spec"], None)


def test_python_2_code_is_tried_on_python_3_when_that_is_asked_for(home):
    manifest = saying("tried", runtime="python2.7")
    manifest["metadata"]["annotations"] = {"hearth/runtime": "python"}
    assert "python2.7 runs on this machine's Python" in home.outcome(manifest)["message"]
    assert home.call("it").text == "tried"


def test_the_last_good_version_outlives_a_restart_and_the_five_newest_are_kept(make_server):
    home = Home(make_server("--keep-unused=1"), "own")
    blobs, artifacts = home.server.data_dir / "state/artifacts/blobs", []
    for number in range(1, 7):
        home.deploy(saying(f"good {number}"))
        artifacts.append(home.get("Function", "it")["status"]["prepared"])
    assert home.outcome(function("it", "python", "raise ValueError('bad')"))["reason"] == "LoadFailed"
    wait_until(lambda: [(blobs / it).exists() for it in artifacts] == [False] + 5 * [True])

    home.restart()
    assert home.call("it").text == "good 6"
    wait_until(lambda: "previous version is still serving" in home.verdict("Function", "it")["message"])
    kept = home.api.call("GET", f"/apis/apps/v1/namespaces/{home.name}/controllerrevisions")["items"]
    assert {it["revision"]: it["data"]["artifact"] for it in kept} == dict(enumerate(artifacts[1:], 2))


def test_a_change_of_the_runtime_alone_takes_effect(home):
    for runtime in ("python3.7", "python3.8"):
        home.deploy(showing("FUNC_RUNTIME", runtime=runtime))
        assert home.call("it").text == runtime


def test_a_changed_secret_rolls_the_function(home):
    reference = {"secretKeyRef": {"name": "words", "key": "word"}}
    manifest = showing("WORD", deployment=deployment(env=[{"name": "WORD", "valueFrom": reference}]))
    assert home.outcome(manifest)["reason"] == "ReferenceMissing"
    for word in ("first", "second"):
        home.put(manifests.secret("words", word=word))
        wait_until(lambda word=word: home.call("it").text == word)


def test_the_deployment_overrides_the_pod(home):
    pod = {"volumes": [{"name": "words", "configMap": {"name": "words"}}]}
    mounts, limits = [{"name": "words", "mountPath": "/words"}], {"limits": {"memory": "200Mi"}}
    code = returning("python", "open('/words/word').read() + ' ' + context['memory-limit']")
    overrides = deployment(pod, replicas=2, volumeMounts=mounts, resources=limits)
    home.deploy(
        manifests.config_map("words", word="mounted"), function("it", "python", code, deployment=overrides)
    )
    assert home.call("it").text == "mounted 200Mi"
    wait_until(lambda: instances(home) == 2)


@pytest.mark.both_backends
def test_an_idle_function_holds_no_instance_and_wakes_for_a_request(home):
    manifest = saying("awake")
    manifest["metadata"]["annotations"] = {"hearth/idle-timeout": "0"}
    home.deploy(manifest)
    wait_until(lambda: instances(home) == 0)
    assert home.call("it").text == "awake"


@pytest.mark.both_backends
def test_unknown_fields_stop_nothing(home):
    junk = saying(
        "fine", type="HTTP", novelty={"a": [1]}, horizontalPodAutoscaler={"spec": {"maxReplicas": 0}}
    )
    junk["metadata"] |= {"creationTimestamp": None, "label": {"a": "b"}}
    home.deploy(junk | {"status": {}}, kubeless.cron_trigger("it", novelty=7))
    assert home.call("it").text == "fine"
    wait_until(lambda: home.verdict("CronJobTrigger", "it")["reason"] == "Scheduled")


@pytest.mark.both_backends
def test_deleting_a_function_deletes_its_http_and_cron_triggers(home):
    triggers = [kubeless.topic_trigger(kind, "its", "it") for kind in ("KafkaTrigger", "NATSTrigger")]
    for name, target in (("its", "it"), ("others", "other")):
        triggers += [kubeless.http_trigger(name, target, path=f"{home.name}/{name}")]
        triggers += [kubeless.cron_trigger(name, target)]
    home.put(saying("gone"))
    for trigger in triggers:
        home.outcome(trigger)

    home.delete("Function", "it")
    wait_until(lambda: home.names("HTTPTrigger") == home.names("CronJobTrigger") == ["others"])
    assert home.names("KafkaTrigger") == home.names("NATSTrigger") == ["its"]
    wait_until(lambda: home.call("it").status == 404 and not revisions(home))


@pytest.mark.both_backends
def test_kubeless_s_finalizers_hold_up_neither_an_object_nor_its_namespace(home):
    others = [kubeless.http_trigger("it", path=home.name), kubeless.cron_trigger("it")]
    others += [kubeless.topic_trigger(kind, "it") for kind in ("KafkaTrigger", "NATSTrigger")]
    for manifest in (saying("a"), saying("b", "single"), *others):
        manifest["metadata"]["finalizers"] = [f"kubeless.io/{manifest['kind'].lower()}"]
        home.put(manifest)

    home.delete("Function", "single")
    wait_until(lambda: home.names("Function") == ["it"])
    home.api.call("DELETE", f"/api/v1/namespaces/{home.name}")
    wait_until(lambda: home.api.request("GET", f"/api/v1/namespaces/{home.name}").status == 404)


def test_a_pool_is_there_only_while_a_function_would_use_it(private_home):
    home, server = private_home, private_home.server
    assert server.workers() == []
    home.deploy(saying("a", "a"), saying("b", "b"))
    home.delete("Function", "a")
    wait_until(lambda: len(server.workers()) == 3)
    waiting = {it.pid for it in server.workers()}
    assert home.call("b").text == "b"
    # One of those serves, and another has taken its place.
    wait_until(lambda: len(server.workers()) == 4)
    assert waiting < {it.pid for it in server.workers()}
    home.delete("Function", "b")
    wait_until(lambda: not server.workers())


def test_kubeless_config_is_made_and_its_changes_reach_the_functions(private_home):
    home = private_home
    assert '"ID": "nodejs"' in home.api.call("GET", SETTINGS)["data"]["runtime-images"]
    home.deploy(function("it", "python", returning("python", "os.environ.get('WORD', 'none')")))
    assert home.call("it").text == "none"

    default = json.dumps(deployment(env=manifests.variables(WORD="inherited")))
    home.api.call("PATCH", SETTINGS, {"data": {"deployment": default}})
    wait_until(lambda: home.call("it").text == "inherited" and len(revisions(home)) == 2)
    home.restart()
    assert home.call("it").text == "inherited"
