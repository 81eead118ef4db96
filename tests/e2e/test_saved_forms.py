"""Manifests as people save them give the same objects as clean ones."""

import json
import re

import pytest
from e2e.project import documents
from harness import manifests, write_files

NAMESPACE = "saved-forms"

MAP = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "it"}, "data": {"text": "é\ntwo\n"}}
TIMER = {
    "apiVersion": "fission.io/v1",
    "kind": "TimeTrigger",
    "metadata": {"name": "it", "labels": {"app": "it"}},
    "spec": {"cron": "@daily", "functionref": {"name": "it", "type": "name"}},
}
YAML = """\
apiVersion: v1
kind: ConfigMap
metadata:
  name: it
data:
  text: |
    é
    two
---
apiVersion: fission.io/v1
kind: TimeTrigger
metadata:
  name: it
  labels:
    app: it
spec:
  cron: "@daily"
  functionref:
    name: it
    type: name
"""
ANCHORED = """\
kind: List
items:
- apiVersion: v1
  kind: ConfigMap
  metadata: &named {name: &name it}
  data: {text: "é\\ntwo\\n"}
- apiVersion: fission.io/v1
  kind: TimeTrigger
  metadata: {<<: *named, labels: {app: *name}}
  spec:
    <<: {cron: "@hourly"}
    cron: "@daily"
    functionref: {<<: *named, type: name}
"""


def exported(manifest: dict) -> dict:
    added = {
        "uid": "0b5b9b0e-0000-4000-8000-000000000001",
        "resourceVersion": "123456",
        "generation": 7,
        "creationTimestamp": "2021-03-04T05:06:07Z",
        "selfLink": "/apis/somewhere",
        "managedFields": [{"manager": "kubectl", "operation": "Update", "fieldsV1": {"f:spec": {".": {}}}}],
        "annotations": {"kubectl.kubernetes.io/last-applied-configuration": json.dumps(manifest)},
        "ownerReferences": [{"apiVersion": "v1", "kind": "Secret", "name": "gone", "uid": "0b5b"}],
    }
    status = {"conditions": [{"type": "Ready", "status": "True"}]}
    return manifest | {"metadata": manifest["metadata"] | added, "status": status}


def recased(change) -> str:
    """All keys but the user's own."""
    return re.sub(r"(?m)^( *)(?!text|app)(\w+):", lambda it: f"{it[1]}{change(it[2])}:", YAML)


def listed(*items: dict, kind: str = "List") -> str:
    return json.dumps({"apiVersion": "v1", "kind": kind, "metadata": {}, "items": items}, indent="\t")


FORMS = {
    "clean": YAML,
    "crlf": YAML.replace("\n", "\r\n"),
    "byte-order mark": "\ufeff" + YAML,
    "joined files with marks": "\ufeff" + YAML.replace("---\n", "---\n\ufeff"),
    "utf-16 from powershell": YAML.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + YAML).encode("utf-16-be"),
    "empty documents": "---\n# none\n---\n" + YAML.replace("---\n", "...\n--- # next\n\n---\n") + "---\n~\n",
    "no last newline": YAML.rstrip(),
    "json list": listed(MAP, TIMER),
    "json with a mark and crlf": "\ufeff" + listed(MAP, TIMER).replace("\n", "\r\n"),
    "json objects in a row": json.dumps(MAP, indent=2) + json.dumps(TIMER),
    "json array": json.dumps([MAP, TIMER]),
    "list of one kind": listed({"metadata": MAP["metadata"], "data": MAP["data"]}, kind="ConfigMapList")
    + json.dumps(TIMER),
    "anchors": ANCHORED,
    "nulls": YAML.replace("metadata:\n", "status:\nmetadata:\n  annotations: ~\n  namespace: ''\n")
    + "    functionweights: null\n",
    "upper-case keys": recased(str.upper),
    "lower-case keys": recased(str.lower),
    "export": listed(exported(MAP), exported(TIMER)),
}


@pytest.fixture(scope="module")
def applied(server):
    function = manifests.routed_function("it", "python", "def main(): return ''")[:-1]
    server.run("apply", "-n", NAMESPACE, "-", stdin=documents(MAP, TIMER, *function))
    yield
    server.within(NAMESPACE).remove(TIMER, *function)


@pytest.mark.usefixtures("applied")
@pytest.mark.parametrize("form", FORMS)
def test_a_form_changes_nothing_that_the_clean_one_made(server, form, tmp_path):
    content = FORMS[form] if isinstance(FORMS[form], bytes) else FORMS[form].encode()
    folder = write_files(tmp_path, {"it.yaml": content})
    said = server.run("apply", "-n", NAMESPACE, folder).stderr.splitlines()
    outcomes = [line for line in said if not line.startswith("warning")]
    assert outcomes == [f"{kind} {NAMESPACE}/it unchanged" for kind in ("ConfigMap", "TimeTrigger")]
    report = json.loads(server.run("check", "-o", "json", folder).stdout)
    fields = {it["field"] for it in report["findings"]} - {"metadata.ownerReferences"}
    assert (report["objects"], fields) == (2, {"spec.functionref"})


@pytest.mark.parametrize("form", ["crlf", "byte-order mark", "upper-case keys"])
def test_a_misspelt_field_is_found_on_its_line_in_any_form(server, form):
    result = server.run("check", "-", stdin=FORMS[form] + "  subpth: /a\n", check=False)
    assert (
        '<stdin>:21: error: TimeTrigger it: spec.subpth: unknown field; did you mean "subpath"?'
        in result.stdout
    )


def test_a_forgotten_separator_does_not_lose_an_object(server):
    result = server.run("apply", "-", stdin=YAML.replace("---\n", ""), check=False)
    assert result.returncode == 1
    assert "<stdin>:10: kind: is given twice; put a line with --- between two objects" in result.stderr


def test_a_repeated_key_is_warned_about(server):
    result = server.run("check", "-", stdin=YAML + '  cron: "@weekly"\n')
    assert "<stdin>:21: warning: spec.cron: is given twice" in result.stdout
