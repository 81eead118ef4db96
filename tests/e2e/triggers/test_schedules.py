"""Fission's TimeTrigger and Kubeless's CronJobTrigger."""

import json
import re
from datetime import UTC, datetime, timedelta

import pytest
from e2e.triggers.recorder import KUBELESS_FUNCTION, Recorder, cron_trigger, time_trigger
from harness import wait_until
from harness.cluster import Cluster

both_backends = pytest.mark.both_backends


def next_run(recorder: Recorder, kind: str, name: str) -> datetime:
    return datetime.fromisoformat(recorder.await_status(kind, name, "nextRunTime")["nextRunTime"])


@both_backends
def test_a_tick_is_an_empty_post_that_names_its_trigger(recorder, hearth, name):
    assert "warning" not in hearth.apply(time_trigger(name)).stderr
    first, second = recorder.await_calls(name, 2)
    assert (first.method, first.url, first.body) == ("POST", "/", "")
    expected = {
        "x-fission-timer-name": name,
        "ce-specversion": "1.0",
        "ce-type": "hearth.schedule.tick",
        "ce-source": f"/namespaces/{recorder.name}/timetriggers.fission.io/{name}",
    }
    assert {header: first.headers.get(header) for header in expected} == expected
    assert first.headers["ce-id"] != second.headers["ce-id"] and first.time < second.time

    status = recorder.await_status("TimeTrigger", name, "lastRunResult")
    assert (status["lastRunResult"], status.get("lastError")) == ("200 OK", None)
    assert first.time <= datetime.fromisoformat(status["lastRunTime"])
    assert first.time < datetime.fromisoformat(status["nextRunTime"])
    assert recorder.api.ready_condition(recorder.path("TimeTrigger", name))["reason"] == "Scheduled"


@both_backends
def test_a_tick_has_the_method_and_subpath_and_an_interval_counts_from_creation(recorder, hearth, name):
    hearth.apply(time_trigger(name, "@every 2s", method="PUT", subpath="/reports/daily?full=1"))
    created = datetime.fromisoformat(recorder.get("TimeTrigger", name)["metadata"]["creationTimestamp"])
    for call in recorder.await_calls(name, 2):
        assert (call.method, call.url) == ("PUT", "/reports/daily?full=1")
        assert (call.time - created) % timedelta(seconds=2) == timedelta(0)


@both_backends
def test_the_next_run_follows_the_fields_and_the_time_zone(recorder, hearth):
    # Each is for the first of July, in UTC.
    times = {
        "five": ("30 6 1 7 *", "07-01 06:30:00"),
        "six": ("15 30 6 1 JUL *", "07-01 06:30:15"),
        "zoned": ("CRON_TZ=America/New_York 30 6 1 7 *", "07-01 10:30:00"),
    }
    triggers = [time_trigger(name, cron) for name, (cron, _) in times.items()]
    hearth.apply(*triggers, cron_trigger("five", times["five"][0]))
    for kind, name in [*(("TimeTrigger", it) for it in times), ("CronJobTrigger", "five")]:
        assert f"{next_run(recorder, kind, name).astimezone(UTC):%m-%d %T}" == times[name][1]


@both_backends
def test_a_failing_function_shows_in_the_status_and_the_schedule_goes_on(recorder, hearth, name):
    hearth.apply(time_trigger(name, subpath="/fail"))
    status = recorder.await_status("TimeTrigger", name, "lastError")
    assert status["lastRunResult"] == "500 Internal Server Error"
    assert "500" in status["lastError"] and status["lastErrorTime"]
    assert len({it.time for it in recorder.await_calls(name, 3)}) == 3
    assert recorder.api.ready_condition(recorder.path("TimeTrigger", name))["status"] == "True"


@both_backends
def test_an_edit_or_a_deletion_ends_the_ticks(recorder, hearth):
    hearth.apply(*map(time_trigger, ["clock", "edited", "deleted"]))
    recorder.await_calls("edited")
    recorder.await_calls("deleted")
    recorder.delete("TimeTrigger", "deleted")
    hearth.apply(time_trigger("edited", "@yearly"))
    assert f"{next_run(recorder, 'TimeTrigger', 'edited'):%m-%d %T}" == "01-01 00:00:00"

    recorder.await_ticks("clock", 2)
    counts = [len(recorder.calls(it)) for it in ("edited", "deleted")]
    recorder.await_ticks("clock", 2)
    assert [len(recorder.calls(it)) for it in ("edited", "deleted")] == counts


@both_backends
def test_runs_overlap_only_for_kubeless(recorder, hearth):
    hearth.apply(time_trigger("alone", subpath="/hold"), cron_trigger("crowd", payload="hold"))
    [first] = recorder.await_calls("alone")
    recorder.await_ticks("crowd", 3)
    assert len(recorder.calls("alone")) == 1
    first.release()
    recorder.await_calls("alone", 2)


def test_no_tick_is_repeated_after_a_crash(private_recorder):
    recorder, names = private_recorder(), ["calendar", "interval"]
    recorder.hearth.apply(time_trigger("calendar"), time_trigger("interval", "@every 1s"))
    for _ in range(2):
        recorder.await_ticks("calendar", 1)
        recorder.restart()
    for name in names:
        recorder.await_ticks(name, 2)
        times = [it.time for it in recorder.calls(name)]
        assert times == sorted(set(times))


@both_backends
def test_two_cron_job_triggers_call_one_function_each_in_its_own_way(recorder, hearth):
    hearth.apply(cron_trigger("bare"), cron_trigger("loaded", payload={"city": "Zürich"}))
    [bare], [loaded] = recorder.await_calls("bare"), recorder.await_calls("loaded")
    assert (bare.method, bare.body) == ("GET", "")
    assert (loaded.method, json.loads(loaded.body)) == ("POST", {"city": "Zürich"})
    for headers in (bare.headers, loaded.headers):
        assert headers["event-namespace"] == "cronjobtrigger.kubeless.io"
        assert headers["content-type"] == headers["event-type"] == "application/json"
        assert re.fullmatch(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\+00:00", headers["event-time"])
        assert headers["ce-type"] == "hearth.schedule.tick"
    assert bare.headers["event-id"] != loaded.headers["event-id"]


@both_backends
def test_ten_runs_make_no_job_or_pod_and_the_status_has_the_last(server, gatehouse, name):
    """Kubeless started a pod for each run, and left it: serverless-kubeless issue 195."""
    with Recorder(server, name, gatehouse) as recorder:

        def pods() -> set[str]:
            """A pool's spare pods come in their own time."""
            return set(recorder.api.names(f"{recorder.path('Pod')}?labelSelector=managed!%3Dtrue"))

        recorder.hearth.apply(recorder.kubeless_function())
        recorder.hearth.run("invoke", KUBELESS_FUNCTION)
        wait_until(lambda: recorder.api.names(f"{recorder.path('Pod')}?labelSelector=function"))
        before = pods()
        recorder.hearth.apply(cron_trigger(name))
        tenth = recorder.await_calls(name, 10)[-1]
        assert pods() <= before
        if isinstance(server, Cluster):
            assert recorder.names("Job") == recorder.names("CronJob") == []

        def status() -> dict:
            return recorder.await_status("CronJobTrigger", name, "lastRunTime")

        wait_until(lambda: datetime.fromisoformat(status()["lastRunTime"]) >= tenth.time)
        assert status()["lastRunResult"] == "200 OK"


@both_backends
@pytest.mark.parametrize(
    "trigger",
    [time_trigger("bad", "0 25 * * *"), cron_trigger("bad", "0 25 * * *")],
    ids=lambda it: it["kind"],
)
def test_a_bad_expression_is_refused_at_creation_with_its_position(recorder, hearth, trigger):
    reply = recorder.api.request("POST", recorder.path(trigger["kind"]), trigger)
    applied = hearth.apply(trigger, check=False)
    assert (reply.status, applied.returncode) == (422, 1)
    for said in (reply.text, applied.stderr):
        assert "at character 3" in said and "0 to 23" in said
    assert recorder.names(trigger["kind"]) == []
