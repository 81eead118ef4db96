"""Variables, Secrets, ConfigMaps and claims, and what a change of them does to a Revision that serves."""

import base64
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import apps, knative, manifests, wait_until, web
from harness.kubernetes import CORE
from harness.revisions import Subject, claim

CLAIMS = f"{CORE}/persistentvolumeclaims"


def test_the_runtime_contracts_variables_and_files_arrive(subject, name):
    subject.server.apply(manifests.secret(name, key="secret"), manifests.config_map(name, key="plain"))
    sources = [
        {"secret": {"name": name, "items": [{"key": "key", "path": "db/password"}]}},
        {"configMap": {"name": name}},
        {"downwardAPI": {"items": [{"path": "namespace", "fieldRef": {"fieldPath": "metadata.namespace"}}]}},
        {"serviceAccountToken": {"path": "token", "audience": "somebody"}},
    ]
    container = knative.container(
        env={"BOTH": "$(S_key) $(C_key)"},
        envFrom=[
            {"prefix": "S_", "secretRef": {"name": name}},
            {"prefix": "C_", "configMapRef": {"name": name}},
        ],
        ports=[{"containerPort": 8801}],
        volumeMounts=[
            {"name": "all", "mountPath": "/all"},
            {"name": "all", "mountPath": "/jwt", "subPath": "token"},
        ],
    )
    service = knative.service(name, container, volumes=[{"name": "all", "projected": {"sources": sources}}])
    created = subject.server.kubernetes().request("POST", f"{knative.SERVING}/services", service)
    assert "is not signed and grants nothing" in created.headers["Warning"]
    subject.serving()

    names = {"K_SERVICE": name, "K_CONFIGURATION": name, "K_REVISION": subject.revision}
    variables = {"PORT": "8801", "BOTH": "secret plain", **names}
    assert {f"{key}={it}" for key, it in variables.items()} <= set(
        json.loads(subject.get("/box/self"))["env"]
    )
    files = {"db/password": "secret", "key": "plain", "namespace": "default"}
    assert {it: subject.file(f"/all/{it}") for it in files} == files
    _, claims, _ = subject.file("/jwt").split(".")
    assert json.loads(base64.urlsafe_b64decode(claims + "=="))["aud"] == ["somebody"]


def test_a_secret_that_changes_breaks_or_goes_fails_no_request(subject, name):
    subject.server.apply(manifests.secret(name, GREETING="0"))
    subject.create(knative.container(envFrom=[{"secretRef": {"name": name}}])).serving()
    done = threading.Event()

    def statuses() -> set[int]:
        with web.Connection(subject.url) as connection:
            return {connection.request().status for _ in iter(done.is_set, True)}

    def change(greeting: str) -> None:
        subject.server.apply(manifests.secret(name, GREETING=greeting))
        wait_until(lambda: subject.get() == greeting and not subject.condition("ConfigCurrent"))

    with ThreadPoolExecutor(2) as pool:
        clients = [pool.submit(statuses) for _ in range(2)]
        try:
            change("1")
            change("2")
            subject.server.apply(manifests.secret(name, GREETING="crash"))
            subject.message_once("Outdated", "cannot go on like this", "ConfigCurrent")
            subject.call("DELETE", f"{CORE}/secrets/{name}")
            subject.message_once("Outdated", f"Secret default/{name} does not exist", "ConfigCurrent")
            assert (subject.get(), subject.condition()["status"]) == ("2", "True")
            change("3")
        finally:
            done.set()
    assert [client.result() for client in clients] == [{200}, {200}]


def test_a_claims_files_last_until_it_is_deleted_and_unused(make_server):
    subject, note = Subject(make_server(), "notes"), "/data/note"
    apps.load(subject.server)

    def create() -> None:
        assert subject.call("POST", CLAIMS, claim("data"))["status"]["phase"] == "Bound"
        container = knative.container(volumeMounts=[{"name": "d", "mountPath": "/data"}])
        subject.create(container, volumes=[{"name": "d", "persistentVolumeClaim": {"claimName": "data"}}])
        subject.serving()

    create()
    subject.get(f"/box/write?path={note}&value=kept")
    assert subject.update(again="1").serving().file(note) == "kept"
    subject.call("DELETE", f"{CLAIMS}/data")
    subject.server.stop()
    subject.server.start()
    assert subject.file(note) == "kept"
    assert "deletionTimestamp" in subject.call("GET", f"{CLAIMS}/data")["metadata"]

    subject.delete()
    wait_until(lambda: subject.server.kubernetes().names(CLAIMS) == [])
    subject = Subject(subject.server, "notes")
    create()
    assert "no such file" in web.request(f"{subject.url}/box/read?path={note}").text


@pytest.mark.parametrize(
    "field",
    [{"volumeMode": "Block"}, {"dataSource": {"name": "other"}}, {"accessModes": ["ReadWriteOncePod"]}],
)
def test_a_claim_for_more_than_an_empty_folder_is_refused(server, name, field):
    reply = server.kubernetes().request("POST", CLAIMS, claim(name, **field))
    assert reply.status == 422
    assert f"spec.{next(iter(field))}" in reply.text
