"""Schedules under the real kubectl."""

import json

from e2e.triggers.recorder import Recorder, time_trigger


def test_a_bad_expression_is_refused_with_its_position_and_a_good_one_fires(kubectl, gatehouse, name):
    own = kubectl.within(name)
    with Recorder(kubectl.server, name, gatehouse) as recorder:
        refused = own(
            "apply", "--filename=-", stdin=json.dumps(time_trigger("it", "0 25 * * *")), check=False
        )
        assert refused.returncode == 1
        assert "spec.cron" in refused.stderr and "at character 3" in refused.stderr

        objects = {
            "apiVersion": "v1",
            "kind": "List",
            "items": [time_trigger("it"), *recorder.fission_function()],
        }
        own("apply", "--filename=-", stdin=json.dumps(objects))
        own("wait", "--for=condition=Ready", "timetrigger/it", "--timeout=60s")
        recorder.await_calls("it")
