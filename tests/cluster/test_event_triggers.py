"""What only a cluster has of schedules and watches: Jobs, a webhook and a leader."""

import json

import pytest
from e2e.triggers.recorder import Recorder, time_trigger, watch_trigger
from harness import apps, wait_until


@pytest.fixture
def recorder(server, name, gatehouse):
    with Recorder(server, name, gatehouse) as own:
        yield own


@pytest.fixture(autouse=True)
def restored(server):
    """No test here changes a setting, so there is nothing to install again."""
    yield
    server.await_installation()


def test_kubectl_is_told_where_an_expression_is_wrong(hearth):
    manifest = json.dumps(time_trigger("bad", "0 25 * * *"))
    assert "at character 3" in hearth.kubectl("apply", "--filename=-", stdin=manifest, check=False).stderr


def test_a_job_is_watched(recorder):
    def latest() -> str:
        return recorder.await_calls("jobs") and recorder.calls("jobs")[-1].headers["x-kubernetes-event-type"]

    recorder.hearth.apply(*recorder.fission_function(), watch_trigger("jobs", "job"))
    pod = {"restartPolicy": "Never", "containers": [{"name": "it", "image": apps.SERVER_IMAGE}]}
    spec = {"suspend": True, "template": {"spec": pod}}
    recorder.put({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "backup"}, "spec": spec})
    [added] = recorder.await_calls("jobs")
    assert [added.headers[f"x-kubernetes-{it}-type"] for it in ("event", "object")] == ["ADDED", "Job"]
    assert json.loads(added.body)["spec"]["suspend"] is True

    recorder.patch("Job", "backup", metadata={"labels": {"tier": "gold"}})
    wait_until(lambda: latest() == "MODIFIED")
    recorder.delete("Job", "backup")
    wait_until(lambda: latest() == "DELETED")


@pytest.mark.disruptive
def test_a_change_of_leader_repeats_no_tick(server, recorder):
    def leader() -> str | None:
        return server.system.get("lease", "hearth-controller")["spec"].get("holderIdentity")

    triggers = [time_trigger("calendar"), time_trigger("interval", "@every 1s")]
    recorder.hearth.apply(*recorder.fission_function(), *triggers)
    recorder.await_ticks("calendar", 2)
    former = leader()
    server.system.kubectl("delete", "pod", server.controller().name)
    wait_until(lambda: leader() not in (former, None, ""))
    for name in ("calendar", "interval"):
        recorder.await_ticks(name, 3)
        times = [it.time for it in recorder.calls(name)]
        assert times == sorted(set(times))
    assert recorder.get("TimeTrigger", "calendar")["status"]["lastScheduleTime"]
