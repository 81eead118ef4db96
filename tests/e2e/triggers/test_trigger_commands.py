"""`hearth trigger` and `deploy --cron`, and what the other commands make of event triggers."""

import json

import pytest
from e2e.triggers.recorder import (
    FISSION_FUNCTION,
    KUBELESS_FUNCTION,
    cron_trigger,
    time_trigger,
    watch_trigger,
)
from harness import Server, kubeless, manifests, write_files

both_backends = pytest.mark.both_backends
RARELY = "0 0 29 2 *"


def listed(hearth: Server, *args: str) -> list[dict]:
    return json.loads(hearth.run("trigger", "list", *args, "-o", "json").stdout)


def failing(hearth: Server, *args: str) -> str:
    result = hearth.run(*args, check=False)
    assert result.returncode == 1, result
    return result.stderr


def queue_trigger(name: str, broker: str = "kafka", **spec) -> dict:
    spec |= {"messageQueueType": broker, "topic": "orders"}
    return manifests.event_trigger("MessageQueueTrigger", name, FISSION_FUNCTION, **spec)


@pytest.fixture
def source(recorder, hearth, name, tmp_path):
    yield write_files(tmp_path, {f"{name}.py": recorder.fission_code}) / f"{name}.py"
    hearth.run("delete", name, check=False)


@both_backends
def test_deploy_adds_changes_and_removes_a_schedule(recorder, hearth, name, source):
    assert "created (@every 1s, next run 2" in hearth.run("deploy", source, "--cron", "@every 1s").stderr
    recorder.await_calls(name)

    changed = hearth.run("deploy", source, "--cron", RARELY).stderr
    [trigger] = listed(hearth)
    assert (trigger["function"], trigger["nextRunTime"][4:]) == (name, "-02-29T00:00:00Z")
    assert f"configured ({RARELY}, next run {trigger['nextRunTime']})" in changed
    assert f"unchanged ({RARELY}" in hearth.run("deploy", source, "--cron", RARELY).stderr

    assert "deleted, since this deploy has no --cron" in hearth.run("deploy", source).stderr
    assert listed(hearth) == []
    hearth.deploy(source, "--cron", RARELY)
    assert f"TimeTrigger {recorder.name}/{name} deleted" in hearth.run("delete", name).stderr
    assert listed(hearth) == []


def test_a_deploy_that_fails_leaves_the_schedule(recorder, hearth, name, source):
    hearth.deploy(source, "--cron", RARELY)
    source.write_text("def main(:")
    for flags in ([], ["--cron", "@daily"]):
        assert "SyntaxError" in failing(hearth, "deploy", source, *flags)
        assert recorder.get("TimeTrigger", name)["spec"]["cron"] == RARELY


def test_deploy_leaves_a_schedule_that_it_did_not_make(recorder, hearth, name, source):
    hearth.apply(time_trigger(name, RARELY))
    assert "exists already, and leads to" in failing(hearth, "deploy", source, "--cron", "@daily")
    hearth.deploy(source)
    hearth.apply(manifests.event_trigger("TimeTrigger", name, cron=RARELY))
    hearth.deploy(source)
    assert recorder.names("TimeTrigger") == [name]


@pytest.mark.parametrize(
    ("cron", "words"), [("0 25 * * *", "at character 3"), ("daily", "five fields"), ("", "is required")]
)
def test_deploy_writes_nothing_if_the_expression_is_bad(server, name, source, cron, words):
    said = failing(server, "deploy", source, "-n", name, "--cron", cron)
    assert words in said and "--cron" in said
    assert name not in server.kubernetes().names("/api/v1/namespaces")


def test_an_image_takes_no_schedule(server):
    result = server.run("deploy", "--image", "localhost/app", "--cron", "@daily", check=False)
    assert result.returncode == 2 and "--cron is for source" in result.stderr


@both_backends
def test_fire_prints_the_reply_and_list_and_describe_show_the_run(recorder, hearth, name):
    hearth.apply(time_trigger(name, RARELY, subpath="/report"))
    assert hearth.run("trigger", "fire", name, "--data", "é").stdout == "got é"
    [call] = recorder.await_calls(name)
    assert (call.url, call.headers["x-fission-timer-name"]) == ("/report", name)

    failed = hearth.run("trigger", "fire", name, "-d", "fail", check=False)
    assert (failed.returncode, failed.stdout) == (1, "got fail\n")
    assert f"function {FISSION_FUNCTION} failed: 500" in failed.stderr

    recorder.await_status("TimeTrigger", name, "lastError")
    [it] = listed(hearth, name)
    expected = {
        "kind": "TimeTrigger",
        "source": f"schedule {RARELY}",
        "function": FISSION_FUNCTION,
        "ready": True,
        "connected": None,
        "lastRunResult": "500 Internal Server Error",
        "recordedFailures": 0,
    }
    assert {field: it[field] for field in expected} == expected
    facts = ("name", "kind", "source", "lastRunTime", "lastRunResult", "nextRunTime", "lastError")
    for command in (["trigger", "list"], ["trigger", "list", name], ["describe", FISSION_FUNCTION]):
        shown = hearth.run(*command).stdout
        assert [fact for fact in facts if it[fact] not in shown] == [], shown


@both_backends
def test_a_name_that_two_kinds_have_needs_its_kind(hearth):
    hearth.apply(time_trigger("twin", RARELY), cron_trigger("twin", RARELY, payload=[1]))
    assert "timetrigger/twin or as cronjobtrigger/twin" in failing(hearth, "trigger", "fire", "twin")
    assert hearth.run("trigger", "fire", "CronJobTrigger/twin").stdout == "got [1]"
    assert hearth.run("trigger", "fire", "cronjob/twin", "-d", "[2]").stdout == "got [2]"
    assert hearth.run("trigger", "fire", "timetrigger/twin").stdout == "got "


def test_a_wrong_name_gets_a_hint(server, hearth, name):
    assert "There are no event triggers" in hearth.run("trigger", "list").stderr
    hearth.apply(time_trigger(name, RARELY))
    assert f"did you mean {name}?" in failing(hearth, "trigger", "replay", name + "x")
    assert f"has timetrigger/{name}" in failing(hearth, "trigger", "fire", FISSION_FUNCTION)
    assert f"{name} -n {hearth.namespace}?" in failing(server, "trigger", "list", name)
    assert "not a kind of event trigger" in failing(hearth, "trigger", "list", f"route/{name}")
    everywhere = [line.split()[:2] for line in server.run("trigger", "list", "-A").stdout.splitlines()]
    assert [hearth.namespace, name] in everywhere


@both_backends
def test_an_empty_record_is_listed_replayed_and_discarded(hearth, name):
    hearth.apply(watch_trigger(name, "service", labelselector={"no": "such"}))
    assert "connected" in hearth.run("trigger", "list").stdout
    assert "has no recorded failures" in hearth.run("trigger", "failures", name).stderr
    assert json.loads(hearth.run("trigger", "failures", name, "-o", "json").stdout) == []
    assert hearth.run("trigger", "replay", name).stdout.endswith(": 0 succeeded, 0 failed\n")
    assert hearth.run("trigger", "discard", name).stdout.endswith(": 0 discarded\n")


@both_backends
def test_apply_fails_with_the_cause_of_each_trigger_that_cannot_fire(recorder, hearth):
    triggers = [
        manifests.event_trigger("TimeTrigger", "orphan", "absent", cron=RARELY),
        queue_trigger("brokerless"),
        kubeless.topic_trigger("NATSTrigger", "unmatched", "absent"),
    ]
    applied = hearth.apply(*triggers, check=False)
    assert applied.returncode == 1
    states, table = {it["name"]: it for it in listed(hearth)}, hearth.run("trigger", "list").stdout
    for name, it in states.items():
        assert f"{it['kind']} {recorder.name}/{name} is not ready: {it['message']}" in applied.stderr
        assert f"{it['kind']} {name}: not ready: {it['message']}" in table
    assert "absent" in states["orphan"]["message"]
    assert states["brokerless"]["reason"] == "BrokerUnavailable"
    assert (states["unmatched"]["reason"], states["unmatched"]["selector"]) == (
        "ReferenceMissing",
        "function=absent",
    )
    assert states["brokerless"]["message"] in hearth.run("describe", FISSION_FUNCTION).stdout
    assert states["unmatched"]["message"] in failing(hearth, "trigger", "fire", "unmatched")


def test_apply_blames_a_broken_function_alone_and_succeeds_once_it_is_mended(recorder, hearth, name):
    trigger = manifests.event_trigger("TimeTrigger", name, cron="@every 1s")

    def apply(code: str):
        function = [manifests.package(name, "python", code), manifests.function(name, "python")]
        return hearth.apply(*function, trigger, check=False)

    broken = apply("def main(:")
    assert (broken.returncode, broken.stderr.count("is not ready")) == (1, 1)
    assert "SyntaxError" in broken.stderr
    mended = apply(recorder.fission_code)
    assert mended.returncode == 0, mended.stderr
    recorder.await_calls(name)


def test_a_serverless_yml_s_schedule_fires(recorder, hearth, name, tmp_path):
    service = {
        "service": "shop",
        "provider": {"name": "kubeless", "runtime": "python3.8"},
        "functions": {name: {"handler": "main.handle", "events": [{"schedule": "@every 1s"}]}},
    }
    code = recorder.kubeless_function()["spec"]["function"]
    hearth.run("apply", write_files(tmp_path, {"serverless.yml": json.dumps(service), "main.py": code}))
    assert listed(hearth, name)[0]["ready"]
    recorder.await_calls(name)


@both_backends
@pytest.mark.parametrize(
    ("broker", "mqtkind"), [("aws-sqs-queue", "keda"), ("stan", "keda"), ("nats-streaming", "fission")]
)
def test_a_broker_that_hearth_lacks_is_refused_by_name(recorder, hearth, broker, mqtkind):
    trigger = queue_trigger("it", broker, mqtkind=mqtkind)
    reply = recorder.api.request("POST", recorder.path(trigger["kind"]), trigger)
    checked = hearth.run("check", "-", stdin=json.dumps(trigger), check=False)
    assert (reply.status, checked.returncode) == (422, 1)
    for said in (reply.text, checked.stdout):
        assert "spec.messageQueueType" in said and broker in said


def test_check_has_nothing_against_sound_triggers_and_names_a_broker_s_absent_secret(recorder, hearth):
    kafka = kubeless.topic_trigger("KafkaTrigger", "it", KUBELESS_FUNCTION)
    kafka["metadata"]["annotations"] = {"hearth/broker-secret": "login"}
    triggers = [
        time_trigger("it"),
        cron_trigger("it"),
        watch_trigger("it", "pod"),
        queue_trigger("it"),
        kafka,
    ]
    objects = [*recorder.fission_function(), recorder.kubeless_function(), *triggers]
    report = json.loads(hearth.run("check", "-o", "json", "-", stdin=json.dumps(objects)).stdout)
    [finding] = [it for it in report["findings"] if "Trigger" in it["object"]]
    assert "login is not in the input" in finding["message"]


def test_delete_takes_a_function_s_triggers_of_every_kind(recorder, hearth, name, source):
    hearth.deploy(source)
    for trigger in (time_trigger("it", RARELY), watch_trigger("it", "pod"), queue_trigger("it")):
        trigger["spec"]["functionref"]["name"] = name
        recorder.put(trigger)
    recorder.put(time_trigger("other", RARELY))
    hearth.run("delete", name)
    assert [it["name"] for it in listed(hearth)] == ["other"]


def test_the_event_of_a_missing_function_reaches_no_catch_all_route(private_recorder):
    recorder = private_recorder()
    hearth = recorder.hearth
    hearth.apply(manifests.trigger("all", FISSION_FUNCTION, prefix="/"), time_trigger("clock"))
    recorder.put(manifests.event_trigger("TimeTrigger", "orphan", "absent", cron="* * * * * *"))
    recorder.await_ticks("clock", 3)
    assert "route_not_found" in failing(hearth, "trigger", "fire", "orphan")
    assert recorder.calls("orphan") == []
