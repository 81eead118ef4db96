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


@pytest.mark.both_backends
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


def test_a_handler_that_the_module_lacks_is_named_in_the_status(home, language):
    ready = home.outcome(function("it", language, returning(language, "1"), handler="main.absent"))
    assert (ready["status"], ready["reason"]) == ("False", "LoadFailed") and "absent" in ready["message"]
    assert home.call("it").status >= 500


@pytest.mark.parametrize(
    ("field", "value"), [("handler", "nodot"), ("runtime", "cobol85"), ("checksum", "md5:abc")]
)
def test_what_could_never_run_is_refused_at_creation(home, field, value):
    reply = home.post(saying("never", **{field: value}))
    assert reply.status == 422 and f"spec.{field}" in reply.json()["message"]


def test_a_call_that_outlasts_the_timeout_gets_408(home, language):
    endless = {"python": "__import__('threading').Event().wait()", "node": "new Promise(() => {})"}
    home.deploy(function("it", language, returning(language, endless[language]), timeout="1"))
    assert home.call("it").status == 408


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


@pytest.mark.both_backends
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


def test_unknown_fields_stop_nothing(home):
    junk = saying(
        "fine", type="HTTP", novelty={"a": [1]}, horizontalPodAutoscaler={"spec": {"maxReplicas": 0}}
    )
    junk["metadata"] |= {"creationTimestamp": None, "label": {"a": "b"}}
    home.deploy(junk | {"status": {}}, kubeless.cron_trigger("it", novelty=7))
    assert home.call("it").text == "fine"
    assert home.verdict("CronJobTrigger", "it")["reason"] == "NotFired"


@pytest.mark.both_backends
def test_deleting_a_function_deletes_its_http_and_cron_triggers(home):
    triggers = [kubeless.topic_trigger(kind, "its", "it") for kind in ("KafkaTrigger", "NATSTrigger")]
    for name, target in (("its", "it"), ("others", "other")):
        triggers += [kubeless.http_trigger(name, target, path=f"{home.name}/{name}")]
        triggers += [kubeless.cron_trigger(name, target)]
    home.put(saying("gone"))
    for trigger in triggers:
        assert home.outcome(trigger)["reason"] == "NotFired" or trigger["kind"] == "HTTPTrigger"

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
    # Its instance and a full pool.
    wait_until(lambda: len(server.workers()) >= 4)
    home.delete("Function", "b")
    wait_until(lambda: not server.workers())


def test_kubeless_config_is_made_and_its_changes_reach_the_functions(private_home):
    home = private_home
    assert '"ID": "nodejs"' in home.api.call("GET", SETTINGS)["data"]["runtime-images"]
    home.deploy(function("it", "python", returning("python", "os.environ.get('WORD', 'none')")))
    assert home.call("it").text == "none"

    default = json.dumps(deployment(env=manifests.variables(WORD="inherited")))
    home.api.call("PATCH", SETTINGS, {"data": {"deployment": default}})
    wait_until(lambda: home.call("it").text == "inherited")
    home.restart()
    assert home.call("it").text == "inherited"

    home.api.call("PATCH", SETTINGS, {"data": {"functions-namespace": "elsewhere"}})
    wait_until(lambda: "functions-namespace" in home.verdict("Function", "it")["message"])
    assert home.call("it").status >= 500
