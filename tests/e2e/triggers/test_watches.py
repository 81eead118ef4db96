"""KubernetesWatchTrigger. The Services are those of Kubeless Functions, which both backends have."""

import json

import pytest
from e2e.triggers.recorder import FISSION_FUNCTION, Recorder, watch_trigger
from harness import wait_until

KIND = "KubernetesWatchTrigger"
FUNCTIONS = "functions.kubeless.io"


def changes(recorder: Recorder, trigger: str) -> list[tuple[str, str]]:
    return [
        (it.headers["x-kubernetes-event-type"], it.headers["ce-subject"]) for it in recorder.calls(trigger)
    ]


def labelled(function: dict, **labels: str) -> dict:
    return function | {"metadata": function["metadata"] | {"labels": labels}}


@pytest.mark.both_backends
def test_an_existing_object_arrives_as_added_in_indented_json(recorder, hearth, name):
    selector = f"?labelSelector=functionName%3D{FISSION_FUNCTION}"
    hearth.run("invoke", FISSION_FUNCTION)
    pods = wait_until(lambda: recorder.api.names(recorder.path("Pod") + selector))
    hearth.apply(watch_trigger(name, "pod", labelselector={"functionName": FISSION_FUNCTION}))

    [call] = recorder.await_calls(name)
    pod = json.loads(call.body)
    assert (call.method, pod["kind"], pod["metadata"]["namespace"]) == ("POST", "Pod", recorder.name)
    assert pod["metadata"]["name"] in pods and call.body.startswith("{\n    ")
    expected = {
        "content-type": "application/json",
        "x-kubernetes-event-type": "ADDED",
        "x-kubernetes-object-type": "Pod",
        "ce-type": "hearth.object.added",
        "ce-subject": pod["metadata"]["name"],
        "ce-source": f"/namespaces/{recorder.name}/kuberneteswatchtriggers.fission.io/{name}",
    }
    assert {header: call.headers.get(header) for header in expected} == expected
    assert recorder.await_status(KIND, name, "lastRunResult")["connected"] is True


@pytest.mark.both_backends
def test_the_changes_of_selected_objects_arrive_in_order(recorder, hearth, name):
    hearth.apply(watch_trigger(name, "service", labelselector={"team": "shop"}))
    chosen, other = map(recorder.kubeless_function, ["chosen", "other"])
    hearth.apply(labelled(other, team="bank"), labelled(chosen, team="shop"))
    recorder.await_calls(name)
    hearth.apply(labelled(chosen, team="shop", tier="gold"))
    wait_until(lambda: '"gold"' in recorder.calls(name)[-1].body)
    for function in ("other", "chosen"):
        recorder.delete(FUNCTIONS, function)
    wait_until(lambda: ("DELETED", "chosen") in changes(recorder, name))

    first, *between, last = changes(recorder, name)
    assert (first, set(between), last) == (
        ("ADDED", "chosen"),
        {("MODIFIED", "chosen")},
        ("DELETED", "chosen"),
    )
    assert {it.headers["ce-type"] for it in recorder.calls(name)} == {
        f"hearth.object.{it}" for it in ("added", "modified", "deleted")
    }


@pytest.mark.both_backends
def test_another_namespace_is_refused(recorder, hearth, name):
    applied = hearth.apply(watch_trigger(name, "service", namespace="default"), check=False)
    assert applied.returncode == 1 and "namespace" in applied.stderr.split("is not ready:")[1]
    assert recorder.api.ready_condition(recorder.path(KIND, name))["reason"] == "ReferenceForbidden"
    assert recorder.calls(name) == []


def test_the_operator_can_allow_another_namespace(private_recorder, name):
    recorder = private_recorder("--watch-any-namespace")
    recorder.hearth.apply(watch_trigger(name, "service", namespace="default", labelselector={"team": "shop"}))
    recorder.server.apply(labelled(recorder.kubeless_function("far"), team="shop"))
    [call] = recorder.await_calls(name)
    assert {"namespace": "default", "name": "far"}.items() <= json.loads(call.body)["metadata"].items()
