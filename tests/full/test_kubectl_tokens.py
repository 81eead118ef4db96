"""The real kubectl, with a token's kubeconfig."""

import json

from full.kubectl import Kubectl
from harness import manifests
from harness.afar import Pipeline


def test_kubectl_works_in_the_tokens_namespace_and_in_no_other(kubectl, server, name):
    pipeline = Pipeline(server, name, "-n", name)
    afar = Kubectl(kubectl.binary, server, f"--kubeconfig={pipeline.kubeconfig}")
    objects = manifests.routed_function(name, "python", "def main():\n    return 'hello'\n")
    afar(
        "apply",
        "--server-side",
        "-f-",
        stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}),
    )
    afar("wait", "--for=condition=Ready", f"fn/{name}")
    assert afar("get", "fn", "--all-namespaces", "-o", "name").stdout == f"function.fission.io/{name}\n"
    assert "(Forbidden)" in afar("get", "secrets", "-n", "default", check=False).stderr
    afar("delete", "fn,environments", name)
