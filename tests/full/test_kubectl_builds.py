"""Builds under the real kubectl, as GitOps drives them."""

import json

import pytest
from e2e.builds.sources import Source, script


@pytest.mark.parametrize("flags", [[], ["--server-side"]], ids=["client-side", "server-side"])
def test_a_new_source_is_built_and_the_same_one_is_not(kubectl, name, flags):
    source = Source(kubectl.server, None, name)

    def apply(answer: str) -> dict:
        objects = source.objects(script(f"echo {answer} > made"), deployment={"checksum": {}})
        # As `fission function create --spec` writes it.
        objects[1]["status"] = {"buildstatus": "pending", "lastUpdateTimestamp": "2020-01-01T00:00:00Z"}
        listing = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
        kubectl("apply", "--filename=-", *flags, stdin=listing)
        kubectl("wait", "--for=condition=Ready", f"package/{name}")
        source.wait_for_answer(answer)
        package = source.call("GET")
        return {"generation": package["metadata"]["generation"], **package["status"], **package["spec"]}

    first = apply("one")
    assert apply("one") == first
    assert apply("two")["deployment"] != first["deployment"]
