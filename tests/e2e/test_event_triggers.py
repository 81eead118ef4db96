"""TimeTrigger, MessageQueueTrigger and KubernetesWatchTrigger, which are stored but not fired."""

import pytest
from harness import manifests, wait_until
from harness.kubernetes import FISSION

KINDS = {
    "TimeTrigger": ({"cron": "@every 5m"}, "schedule @every 5m"),
    "MessageQueueTrigger": ({"messageQueueType": "kafka", "topic": "orders"}, "kafka topic orders"),
    "KubernetesWatchTrigger": ({"type": "pod", "namespace": "default"}, "Pods in namespace default"),
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_trigger_is_stored_says_that_it_never_fires_and_goes_with_its_function(server, name, kind):
    spec, source = KINDS[kind]
    api, collection = server.kubernetes(), f"{FISSION}/{kind.lower()}s"
    server.serve(name, "python", "def main(): return 'hi'")
    applied = server.apply(
        manifests.event_trigger(kind, name, **spec), manifests.event_trigger(kind, f"{name}-other", **spec)
    )
    assert applied.stderr.count("never fires") == 2

    wait_until(lambda: api.ready_condition(f"{collection}/{name}"))
    ready = api.ready_condition(f"{collection}/{name}")
    assert (ready["status"], ready["reason"]) == ("False", "NotFired")
    described = server.run("describe", name).stdout
    assert source in described and "never fires" in described
    assert server.function(name)["ready"]

    server.run("delete", name)
    assert [it for it in api.names(collection) if it.startswith(name)] == [f"{name}-other"]


def test_the_api_refuses_a_bad_schedule(server, name):
    trigger = manifests.event_trigger("TimeTrigger", name, cron="0 25 * * *")
    reply = server.kubernetes().request("POST", f"{FISSION}/timetriggers", trigger)
    assert reply.status == 422
    assert "spec.cron" in reply.text and "0 to 23" in reply.text
