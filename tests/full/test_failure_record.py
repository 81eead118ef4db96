"""`hearth trigger` on a failure record that takes the server several pages."""

import json

from e2e.triggers.recorder import FISSION_FUNCTION, Recorder
from harness import manifests, wait_until
from harness.brokers import SORTS

COUNT = 230


def test_a_long_record_is_listed_and_replayed_whole(server, gatehouse, name, tmp_path):
    with SORTS["redis_list"](tmp_path) as broker, Recorder(server, name, gatehouse) as recorder:

        def trigger(*args: str, check: bool = True):
            return recorder.hearth.run("trigger", *args, name, check=check)

        def recorded() -> list[dict]:
            return json.loads(trigger("failures", "-o", "json").stdout)

        spec = {"mqtkind": "keda", "messageQueueType": "redis", "metadata": broker.start().metadata(name)}
        queue = manifests.event_trigger("MessageQueueTrigger", name, FISSION_FUNCTION, topic=name, **spec)
        recorder.hearth.apply(*recorder.fission_function(), queue)
        broker.send(name, *[b"fail"] * COUNT)
        wait_until(lambda: len({it["id"] for it in recorded()}) == COUNT)
        heading, *rows = trigger("failures").stdout.splitlines()
        assert len(rows) == COUNT and "ERROR" in heading and "500" in rows[-1]

        assert recorded()[0]["excerpt"] == "fail"
        recorder.await_status("MessageQueueTrigger", name, "recordedFailures")
        kept = recorder.hearth.run("delete", FISSION_FUNCTION, check=False)
        assert kept.returncode == 1 and f"hearth trigger discard {name}" in kept.stderr

        again = trigger("replay", check=False)
        assert again.returncode == 1 and f"0 succeeded, {COUNT} failed" in again.stdout
        recorder.hearth.apply(manifests.package(FISSION_FUNCTION, "python", "def main(): return 'mended'"))
        assert f"{COUNT} succeeded, 0 failed" in trigger("replay").stdout
        assert recorded() == []
